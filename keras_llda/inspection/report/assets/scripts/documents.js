// Lists of documents.

const PREVIEW_LENGTH = 180;

function documentLink(number, name) {
  const text = element("bdi", {}, name);
  return documents.has(number) ? element("a.name", { href: `#${documentAddress(number)}` }, text) : text;
}

function opening(text) {
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH).trimEnd()}…` : text;
}

function labelsOf({ label, labels = [label], suggested }) {
  return [
    label !== null && captioned(labels.length > 1 ? "labels" : "label", labels.map(labelChip)),
    suggested && captioned("suggested", suggested.map(labelChip)),
  ];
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

drawers.documents = (route) => {
  const inOrder = data.documents.toSorted((a, b) => a.row - b.row);
  const draw = (entries) => paged(entries, (entry) => documentEntry(entry));
  const list = filtered(route, inOrder, { noun: "document", total: data.total, counts: "documents", draw });
  const items =
    data.kind === "groups" &&
    element("a", { href: `#${listAddress("items", route.filters)}` }, "List the items instead");
  return titled(filteredTitle("Documents", route), card("Documents", ["In the table's order. ", items], list));
};

drawers.suspect_documents = () => documentList(data.suspect_documents, 8);
drawers.next_documents = () => documentList(data.next_documents, 8);
drawers.novel_documents = (route, node) => documentList(data.novel_documents[node.dataset.candidate]);
