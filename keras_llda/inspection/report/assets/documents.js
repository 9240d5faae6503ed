// Documents and their items. records.py writes what this reads.

const documents = new Map(data.documents.map((entry) => [entry.number, entry]));
const isCut = (entry) => entry.items?.length < entry.size || entry.characters > Array.from(entry.text ?? "").length;
const isSample = documents.size < data.total;
const PREVIEW_LENGTH = 180;
const [NEIGHBOURS, AROUND] = [12, 34];

const beliefsOf = ([topic, percent, alone, percentAlone]) => ({
  topic,
  percent,
  alone,
  percentAlone,
  changed: alone !== NO_TOPIC && alone !== topic && (data.kind !== "words" || percentAlone >= data.telling),
});

function readItem([row, text, label, ...beliefs]) {
  return { row, text: text ?? `Row ${row}`, label, ...beliefsOf(beliefs) };
}

const readLoneItem = ({ item, document, name }) => ({ ...readItem(item), document, name });

/** A text in order: plain strings, and the model's words with their beliefs. */
function readWords({ text, spans, words }) {
  // Python counts characters as Array.from does; a string's own indices split emoji.
  const characters = Array.from(text);
  const pieces = [];
  let position = 0;
  const take = (length) => characters.slice(position, (position += length)).join("");
  for (let i = 0; i < spans.length; i += 3) {
    const [gap, length, place] = spans.slice(i, i + 3);
    pieces.push(take(gap), { text: take(length), label: null, place, ...beliefsOf(words[place]) });
  }
  return [...pieces, take(characters.length)];
}

/** A document's items. A repeated word is one item. */
function itemsOf(entry) {
  if (data.kind !== "words") return (entry.items ?? []).map(readItem);
  const pieces = readWords(entry);
  const words = pieces.flatMap((word, at) => (word.text ? [{ ...word, pieces, at }] : []));
  return [...new Map(words.map((word) => [word.place, word])).values()];
}

/** A word among its neighbours. */
function inSentence({ text, pieces, at }) {
  const join = (start, end) =>
    pieces.slice(Math.max(start, 0), end).map((piece) => piece.text ?? piece).join("").replace(/\s+/g, " ");
  const before = join(at - NEIGHBOURS, at).slice(-AROUND).replace(/^\S* (?=\S)/, "");
  const after = join(at + 1, at + NEIGHBOURS + 1).slice(0, AROUND).replace(/(?<=\S) \S*$/, "");
  return [muted(`…${before}`), element("b", {}, text), muted(`${after}…`)];
}

const textOf = (entry) => entry.text ?? (entry.items ?? []).map((item) => readItem(item).text).join(" · ");

function documentLink(number, name) {
  const text = element("bdi", {}, name);
  return documents.has(number) ? element("a.name", { href: `#document/${number}` }, text) : text;
}

function opening(text) {
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH).trimEnd()}…` : text;
}

const topicsOf = (entry) => (entry.topics?.length ? entry.topics : [[entry.topic, entry.percent]]);

function labelsOf({ label, labels = [label] }) {
  return label !== null && captioned(labels.length > 1 ? "labels" : "label", labels.map(labelChip));
}

function documentEntry(entry, preview = !hasPictures && opening(textOf(entry))) {
  const facts = [
    documentLink(entry.number, entry.name),
    topicsOf(entry).map(([topic, percent]) => belief(topic, percent)),
    labelsOf(entry),
    data.kind === "groups" && muted(counted(entry.size, "item")),
  ];
  const text = preview && element("p", { dir: "auto" }, preview);
  const pictures = hasPictures && strip(itemsOf(entry), entry.number);
  return element("div.entry", {}, element("div.line", {}, facts), text, pictures);
}

function documentList(numbers, size) {
  return paged(numbers, (number) => documentEntry(documents.get(number)), { size });
}

function itemTable(items, size) {
  if (hasPictures) return captionedPictures(items, size);
  const labelled = items.some((item) => item.label !== null);
  const headings = ["Alone", "In context", ...(labelled ? ["Label"] : [])];
  const mixed = items.some((item) => item.changed) && !items.every((item) => item.changed);
  function row(item) {
    const cells = [
      belief(item.alone, item.percentAlone, item.label),
      belief(item.topic, item.percent, item.label),
      labelChip(item.label),
    ];
    const flagged = mixed && item.changed;
    return element(
      flagged ? "tr.changed" : "tr",
      { style: item.topic !== NO_TOPIC && `--colour: ${data.topics[item.topic].colour}` },
      element(
        "td",
        { title: item.row && `Row ${item.row}` },
        element("bdi", {}, item.pieces ? inSentence(item) : item.text || muted("empty")),
        flagged && element("span.flag", {}, "changed"),
        item.name && element("span.source", {}, documentLink(item.document, item.name)),
      ),
      headings.map((heading, i) => element("td", { "data-heading": heading }, cells[i])),
    );
  }
  const first = data.kind === "words" ? "Word" : "Item";
  const head = element("tr", {}, [first, ...headings].map((text) => element("th", {}, text)));
  const holder = element("tbody", {});
  const frame = element(labelled ? "table.items.labelled" : "table.items", {}, element("thead", {}, head), holder);
  return paged(items, row, { size, holder, frame });
}

/** A text with each word in its topic's colour, which is stronger when the model is surer. */
function colouredText(entry, alone) {
  const tally = new Map();
  const pieces = readWords(entry).map((word) => {
    if (!word.text) return word;
    const [topic, percent] = alone ? [word.alone, word.percentAlone] : [word.topic, word.percent];
    const { tag, colour } = data.topics[topic];
    const coloured = percent >= data.telling;
    // Context makes the model sure of every "the". Those stay pale.
    const strength = word.percentAlone < data.telling ? 22 : 35 + 0.65 * percent;
    if (coloured) tally.set(topic, (tally.get(topic) ?? 0) + 1);
    return element(
      word.changed && !alone ? "span.changed" : "span",
      {
        style: coloured && `background: color-mix(in srgb, ${colour} ${strength}%, white)`,
        title: `${topicName(topic)}: ${percent}%`,
        "data-tag": coloured && topic !== entry.topic && tag,
      },
      word.text,
    );
  });
  const commonest = [...tally].sort((a, b) => b[1] - a[1]);
  const legend = element("div.line.key", {}, commonest.map(([topic]) => chip(topic)));
  const text = element("div.passage", { dir: "auto" });
  for (const piece of pieces) text.append(piece);
  return [commonest.length && legend, text];
}

const clearestFirst = (a, b) => b.percent * b.percentAlone - a.percent * a.percentAlone;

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
  const legend = element("div.line", {}, mix.map(([topic, percent]) => belief(topic, percent)));
  return card("Mix of topics", "The share of the document that each topic has.", element("div.mix", {}, segments), legend);
}

/** A split text, with each part in its topic's colour. */
function partsCard(entry) {
  const parts = itemsOf(entry).map(({ text, topic, percent }) => {
    if (topic === NO_TOPIC) return [text, " "];
    const { tag, colour } = data.topics[topic];
    const style = `background: color-mix(in srgb, ${colour} ${20 + 0.6 * percent}%, white)`;
    return [element("span", { style, title: `${topicName(topic)}: ${percent}%`, "data-tag": tag }, text), " "];
  });
  const hint = [
    "The colour is stronger where the model is surer.",
    isCut(entry) && ` An even sample of ${number(entry.items.length)} of the ${number(entry.size)} ${data.split} is shown.`,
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
  return entry.text && card("Text", isCut(entry) && cutNote(entry), element("div.passage", { dir: "auto" }, entry.text));
}

function documentView(key) {
  const entry = documents.get(Number(key));
  if (!entry) return [element("p.note", {}, "This report does not list that document.")];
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
    card([data.group_by && muted(data.group_by, " "), element("bdi", {}, entry.name)], "", facts),
    entry.mix && mixCard(entry),
    data.split && partsCard(entry),
    data.kind === "words" && wordCards(entry),
    data.kind === "groups" && itemCard(entry),
    data.kind === "rows" && rowCard(entry),
  ];
}

function documentsView() {
  const hint = isSample
    ? `A sample of ${number(documents.size)} of the ${number(data.total)} documents: each topic's ` +
      "most typical, any whose label looks most wrong, and others at random."
    : `All ${counted(data.total, "document")}, in the table's order.`;
  const inOrder = [...documents.keys()].sort((a, b) => a - b);
  const list = (keeps) => documentList(inOrder.filter((key) => keeps(documents.get(key).topic)));
  const unanswered = data.documents.some((entry) => entry.topic === NO_TOPIC);
  return [card("Documents", hint, byTopic(list, unanswered ? [[NO_TOPIC, "No evidence"]] : []))];
}

function changesView() {
  let changes = data.documents.flatMap((entry) =>
    itemsOf(entry)
      .filter((item) => item.changed)
      .map((item) => ({ ...item, document: entry.number, name: entry.name })),
  );
  // Rows keep the table's order, which is a fair sample. Words repeat, so each comes once.
  if (data.kind === "words") {
    const byKind = new Map();
    for (const word of changes.sort(clearestFirst)) {
      const key = `${word.text.toLowerCase()} ${word.topic}`;
      if (!byKind.has(key)) byKind.set(key, word);
    }
    changes = [...byKind.values()];
  } else changes.sort((a, b) => a.row - b.row);
  return byTopic((keeps) => itemTable(changes.filter((item) => keeps(item.topic))));
}
