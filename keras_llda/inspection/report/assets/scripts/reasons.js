// What spoke for and against a document's answer. reasons.py writes it.

const explained = data.documents.filter(({ reasons }) => reasons).length;

function reasonList(title, side, reasons, largest) {
  const row = ([name, weight, label]) =>
    element(
      "div.measure",
      {},
      element("span", {}, element("bdi", {}, name), label && muted(" for ", element("bdi", {}, label))),
      element("span.track", {}, element(`span.${side}`, { style: `width: ${(100 * Math.abs(weight)) / largest}%` })),
      element("span.number", {}, `${weight > 0 ? "+" : "−"}${Math.abs(weight)}`),
    );
  return element(
    "div",
    {},
    element("div", {}, element("h3", {}, title), reasons.length ? reasons.map(row) : muted("None")),
  );
}

function reasonsCard(entry) {
  const { reasons, topic } = entry;
  if (topic === NO_TOPIC || (data.kind === "rows" && !data.has_texts)) return null;
  const command = element("code", {}, "keras-llda predict MODEL DATA --explain --output all.csv");
  if (!reasons)
    return card("Why this answer", [
      `This report explains ${counted(explained, "other document")}. For all, run `,
      command,
    ]);
  const lists = ["words", "items"].flatMap((kind) => {
    const both = ["for", "against"].flatMap((side) => reasons[`${kind}_${side}`] ?? []);
    const largest = Math.max(...both.map(([, weight]) => Math.abs(weight)));
    const list = (side) =>
      reasonList(`${kind === "words" ? "Words" : "Items"} ${side}`, side, reasons[`${kind}_${side}`], largest);
    return both.length ? [list("for"), list("against")] : [];
  });
  return card(
    "Why this answer",
    "A weight is the log odds that the answer loses without the word or item: 2.3 is a factor of ten.",
    data.kind === "words" && entry.marks && markedText(entry),
    lists.length ? element("div.columns.even.reasons", {}, lists) : muted("Nothing makes a difference by itself."),
  );
}

/** A text with the words that weighed marked. */
function markedText({ text, marks = [] }) {
  const characters = Array.from(text);
  let position = 0;
  const upTo = (end) => characters.slice(position, (position = end)).join("");
  const pieces = marks.map(([start, end, isFor]) => {
    const side = isFor ? "for" : "against";
    return [upTo(start), element(`mark.${side}`, { title: `Speaks ${side} the answer` }, upTo(end))];
  });
  return element("div.passage", { dir: "auto" }, pieces, upTo(characters.length));
}
