// Documents and their items. records.py writes what this reads.

const documents = new Map(data.documents.map((entry) => [entry.number, entry]));
const isSample = documents.size < data.total;
const PREVIEW_LENGTH = 180;
const LEGEND_LENGTH = 8;

const beliefsOf = ([topic, percent, alone, percentAlone]) => ({
  topic,
  percent,
  alone,
  percentAlone,
  changed: alone !== NO_TOPIC && alone !== topic,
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
  const words = readWords(entry).filter((piece) => piece.text);
  return [...new Map(words.map((word) => [word.place, word])).values()];
}

const textOf = (entry) => entry.text ?? (entry.items ?? []).map((item) => readItem(item).text).join(" · ");

function documentLink(number, name) {
  const text = element("bdi", {}, name);
  return documents.has(number) ? element("a.name", { href: `#document/${number}` }, text) : text;
}

function opening(text) {
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH).trimEnd()}…` : text;
}

function documentEntry(entry, preview = opening(textOf(entry))) {
  const facts = [
    documentLink(entry.number, entry.name),
    belief(entry.topic, entry.percent),
    entry.label !== null && captioned("label", labelChip(entry.label)),
    entry.size && muted(counted(entry.size, "item")),
  ];
  const text = element("p", { dir: "auto" }, preview);
  return element("div.entry", {}, element("div.line", {}, facts), text);
}

function documentList(numbers, size) {
  return paged(numbers, (number) => documentEntry(documents.get(number)), { size });
}

function itemTable(items, size) {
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
        element("bdi", {}, item.text || muted("empty")),
        flagged && element("span.flag", {}, "changed"),
        item.name && muted(" in ", documentLink(item.document, item.name)),
      ),
      headings.map((heading, i) => element("td", { "data-heading": heading }, cells[i])),
    );
  }
  const first = data.kind === "words" ? "Word" : "Item";
  const head = element("tr", {}, [first, ...headings].map((text) => element("th", {}, text)));
  const holder = element("tbody", {});
  const frame = element("table.items", {}, element("thead", {}, head), holder);
  return paged(items, row, { size, holder, frame });
}

/** A text with each word in its topic's colour, which is stronger when the model is surer. */
function colouredText(entry, alone) {
  const tally = new Map();
  const pieces = readWords(entry).map((word) => {
    if (!word.text) return word;
    const [topic, percent] = alone ? [word.alone, word.percentAlone] : [word.topic, word.percent];
    const { tag, colour } = data.topics[topic];
    const chance = 100 / data.topics.length;
    const strength = Math.sqrt(Math.max(percent - chance, 0) / (100 - chance));
    const telling = strength >= 0.35;
    if (telling) tally.set(topic, (tally.get(topic) ?? 0) + 1);
    return element(
      word.changed && !alone ? "span.changed" : "span",
      {
        style: telling && `background: color-mix(in srgb, ${colour} ${100 * strength}%, white)`,
        title: `${topicName(topic)}: ${percent}%`,
        "data-tag": telling && topic !== entry.topic && tag,
      },
      word.text,
    );
  });
  const commonest = [...tally].sort((a, b) => b[1] - a[1]).slice(0, LEGEND_LENGTH);
  const legend = element("div.line.legend", {}, commonest.map(([topic]) => chip(topic)));
  const text = element("div.text", { dir: "auto" });
  for (const piece of pieces) text.append(piece);
  return [commonest.length && legend, text];
}

const clearestFirst = (a, b) => b.percent * b.percentAlone - a.percent * a.percentAlone;

function wordCards(entry) {
  const shown = Array.from(entry.text).length;
  const cut = `These are the first ${number(shown)} of ${number(entry.characters)} characters. The model read them all.`;
  const hints = [
    "Each word by itself. A small number marks a topic that is not the document's. Plain words say little.",
    "Each word, given the rest of the document. A dotted line marks a word whose topic changed.",
  ];
  const changed = itemsOf(entry).filter((word) => word.changed);
  return [
    shown < entry.characters && element("p.note", {}, cut),
    element(
      "div.columns.even",
      {},
      card("Alone", hints[0], colouredText(entry, true)),
      card("In context", hints[1], colouredText(entry, false)),
    ),
    card("Words that context changed", "", itemTable(changed.sort(clearestFirst), 10)),
  ];
}

function itemCard(entry) {
  const cut = entry.items.length < entry.size;
  const hint = [
    `Context changed the topic of ${number(entry.changed)} of ${counted(entry.size, "item")}.`,
    cut && ` An even sample of ${number(entry.items.length)} is shown.`,
  ];
  return card("Items", hint, itemTable(itemsOf(entry), 100));
}

function documentView(key) {
  const entry = documents.get(Number(key));
  if (!entry) return [element("p.note", {}, "This report does not list that document.")];
  const facts = element(
    "div.line",
    {},
    captioned("topic", belief(entry.topic, entry.percent, entry.label)),
    entry.others.map(([topic, percent]) => captioned("or", belief(topic, percent))),
    entry.label !== null && captioned("label", labelChip(entry.label)),
  );
  return [
    card(element("bdi", {}, entry.name), "", facts),
    data.kind === "words" && wordCards(entry),
    data.kind === "groups" && itemCard(entry),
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
  // Rows keep the table's order, which is a fair sample. Most changed words say little.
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
