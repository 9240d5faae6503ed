// Reads the documents and items that records.py writes.

const documents = new Map(data.documents.map((entry) => [entry.number, entry]));
const isCut = (entry) => entry.items?.length < entry.size || entry.characters > Array.from(entry.text ?? "").length;
const isSample = documents.size < data.total;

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

const readLoneItem = ({ item, ...others }) => ({ ...readItem(item), ...others });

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

const textOf = (entry) => entry.text ?? (entry.items ?? []).map((item) => readItem(item).text).join(" · ");

const topicsOf = (entry) => (entry.topics?.length ? entry.topics : [[entry.topic, entry.percent]]);

/** A label as the table writes it. */
const labelName = (label) => (Number.isInteger(label) ? data.topics[label].name : label);
