// The page of one document.

/** A text with each word in its topic's colour, which is stronger when the model is surer. */
function colouredText(entry, alone) {
  const tally = new Map();
  const pieces = readWords(entry).map((word) => {
    if (!word.text) return word;
    const [topic, percent] = alone ? [word.alone, word.percentAlone] : [word.topic, word.percent];
    const { tag } = data.topics[topic];
    const coloured = percent >= data.telling;
    // Context makes the model sure of every "the". Those stay pale.
    const strength = word.percentAlone < data.telling ? 22 : 35 + 0.65 * percent;
    if (coloured) tally.set(topic, (tally.get(topic) ?? 0) + 1);
    return element(
      word.changed && !alone ? "span.changed" : "span",
      {
        style: coloured && tint(topic, strength),
        title: `${topicName(topic)}: ${percent}%`,
        "data-tag": coloured && topic !== entry.topic && tag,
      },
      word.text,
    );
  });
  const commonest = [...tally].sort((a, b) => b[1] - a[1]);
  const legend = element(
    "div.line.key",
    {},
    commonest.map(([topic]) => chip(topic)),
  );
  const text = element("div.passage", { dir: "auto" });
  for (const piece of pieces) text.append(piece);
  return [commonest.length && legend, text];
}

const cutNote = ({ text, characters }) =>
  `These are the first ${number(Array.from(text).length)} of ${number(characters)} characters.`;

function wordCards(entry) {
  const cut = `${cutNote(entry)} The model read them all.`;
  const hints = [
    "Each word by itself. A small number marks a topic that is not the document's. Plain words say little.",
    "Each word, given the rest of the document. A dotted line marks a telling word whose topic changed.",
  ];
  const changed = itemsOf(entry).filter((word) => word.changed);
  return [
    isCut(entry) && element("p.note", {}, cut),
    element(
      "div.columns.even",
      {},
      card("Alone", hints[0], colouredText(entry, true)),
      card("In context", hints[1], colouredText(entry, false)),
    ),
    card("Words that context changed", "", itemTable(changed.sort(clearestFirst), 10)),
  ];
}

function mixCard({ mix }) {
  const segments = mix.map(([topic, percent]) =>
    element("span", {
      style: `width: ${percent}%; background: ${data.topics[topic].colour}`,
      title: `${topicName(topic)}: ${percent}%`,
    }),
  );
  const legend = element(
    "div.line",
    {},
    mix.map(([topic, percent]) => belief(topic, percent)),
  );
  return card(
    "Mix of topics",
    "The share of the document that each topic has.",
    element("div.mix", {}, segments),
    legend,
  );
}

/** A split text, with each part in its topic's colour. */
function partsCard(entry) {
  const parts = itemsOf(entry).map(({ text, topic, percent }) => {
    if (topic === NO_TOPIC) return [text, " "];
    const { tag } = data.topics[topic];
    const style = tint(topic, 20 + 0.6 * percent);
    return [element("span", { style, title: `${topicName(topic)}: ${percent}%`, "data-tag": tag }, text), " "];
  });
  const hint = [
    "The colour is stronger where the model is surer.",
    isCut(entry) &&
      ` An even sample of ${number(entry.items.length)} of the ${number(entry.size)} ${data.split} is shown.`,
  ];
  return card("Text", hint, element("div.passage", { dir: "auto" }, parts));
}

function itemCard(entry) {
  const hint = [
    `Context changed the topic of ${number(entry.changed)} of ${counted(entry.size, "item")}.`,
    isCut(entry) && ` An even sample of ${number(entry.items.length)} is shown.`,
  ];
  return card("Items", hint, itemTable(itemsOf(entry), 100));
}

/** The one item of a document that is a row. A vector has nothing to show. */
function rowCard(entry) {
  if (hasPictures) {
    const [item] = itemsOf(entry);
    return card("Image", element("bdi", {}, item.text), picture(item));
  }
  return entry.text && card("Text", isCut(entry) && cutNote(entry), markedText(entry));
}

drawers.document = ({ key }) => {
  const entry = data.documents.find(({ row }) => `${row}` === key);
  if (!entry)
    return missing(
      "document",
      `This report lists none that starts in row ${key}.`,
      isSample && " It lists only a sample.",
    );
  const found = topicsOf(entry);
  const judged = ([topic, percent]) => belief(topic, percent, entry.labels?.includes(topic) ? topic : entry.label);
  const others = entry.others.filter(([other]) => !found.some(([topic]) => topic === other));
  const facts = element(
    "div.line",
    {},
    captioned(found.length > 1 ? "topics" : "topic", found.map(judged)),
    others.map(([topic, percent]) => captioned(entry.topics ? "not" : "or", belief(topic, percent))),
    labelsOf(entry),
  );
  return [
    titled(entry.name, card([data.group_by && muted(data.group_by, " "), element("bdi", {}, entry.name)], "", facts)),
    data.kind === "rows" && rowCard(entry),
    reasonsCard(entry),
    entry.mix && mixCard(entry),
    data.split && partsCard(entry),
    data.kind === "words" && wordCards(entry),
    data.kind === "groups" && itemCard(entry),
  ];
};
