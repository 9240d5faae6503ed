// Lists of items: the rows of groups, the parts of texts, or words.

const [NEIGHBOURS, AROUND] = [12, 34];

/** A word among its neighbours. */
function inSentence({ text, pieces, at }) {
  const join = (start, end) =>
    pieces
      .slice(Math.max(start, 0), end)
      .map((piece) => piece.text ?? piece)
      .join("")
      .replace(/\s+/g, " ");
  const before = join(at - NEIGHBOURS, at)
    .slice(-AROUND)
    .replace(/^\S* (?=\S)/, "");
  const after = join(at + 1, at + NEIGHBOURS + 1)
    .slice(0, AROUND)
    .replace(/(?<=\S) \S*$/, "");
  return [muted(`…${before}`), element("b", {}, text), muted(`${after}…`)];
}

function itemTable(items, size) {
  if (hasPictures) return captionedPictures(items, size);
  const labelled = items.some((item) => item.label !== null);
  const doubted = items.every((item) => item.suggested);
  const headings = doubted
    ? ["In context", "Label", "Suggested"]
    : ["Alone", "In context", ...(labelled ? ["Label"] : [])];
  const mixed = items.some((item) => item.changed) && !items.every((item) => item.changed);
  function row(item) {
    const cells = {
      Alone: belief(item.alone, item.percentAlone, item.label),
      "In context": belief(item.topic, item.percent, item.label),
      Label: labelChip(item.label),
      Suggested: item.suggested?.map(labelChip),
    };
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
      headings.map((heading) => element("td", { "data-heading": heading }, cells[heading])),
    );
  }
  const first = data.kind === "words" ? "Word" : "Item";
  const head = element(
    "tr",
    {},
    [first, ...headings].map((text) => element("th", {}, text)),
  );
  const holder = element("tbody", {});
  const frame = element(labelled ? "table.items.labelled" : "table.items", {}, element("thead", {}, head), holder);
  return paged(items, row, { size, holder, frame });
}

const clearestFirst = (a, b) => b.percent * b.percentAlone - a.percent * a.percentAlone;

function listedItems() {
  const own = (entry) => itemsOf(entry).map((item) => ({ ...item, document: entry.number, name: entry.name }));
  return data.documents.flatMap(own).sort((a, b) => a.row - b.row);
}

/** Moves each word's repeats in further documents behind all other words. */
function repeatsLast(words) {
  const kinds = Map.groupBy(words, (word) => `${word.text.toLowerCase()} ${word.topic}`);
  const all = [...kinds.values()];
  return [...all.map(([first]) => first), ...all.flatMap(([, ...repeats]) => repeats)];
}

drawers.items = (route) => {
  if (data.kind !== "groups") return drawers.missing(route);
  const list = filtered(route, listedItems(), {
    noun: "item",
    total: data.total_items,
    counts: "items",
    draw: itemTable,
  });
  return titled(filteredTitle("Items", route), card("Items", "In the table's order.", list));
};

drawers.changes = (route, node) => {
  const changes = listedItems().filter((item) => item.changed);
  const [noun, entries] =
    data.kind === "words" ? ["word", repeatsLast(changes.sort(clearestFirst))] : ["item", changes];
  return filtered(route, entries, { noun, total: Number(node.dataset.total), draw: itemTable });
};

drawers.suspect_items = () => itemTable(data.suspect_items.map(readLoneItem), 8);
