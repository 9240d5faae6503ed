// Images as items. listing.py writes the thumbnails, by row.

const hasPictures = data.pictures !== null;

function picture({ row, text }) {
  const content = data.pictures[row];
  if (content) return element("img.picture", { src: `data:image/webp;base64,${content}`, alt: text, title: text });
  return element("span.picture.absent", { title: text }, content === null ? "no image" : "not shown");
}

/** A picture that opens its document, if that is listed. */
function linkedPicture(item, document = item.document) {
  return documents.has(document)
    ? element("a", { href: `#${documentAddress(document)}` }, picture(item))
    : picture(item);
}

const markedIf = (changed, selector) => (changed ? `${selector}.changed` : selector);

/** One line of small pictures. */
function strip(items, document) {
  const draw = (item) =>
    element(
      markedIf(item.changed, "div"),
      {},
      linkedPicture(item, document),
      item.changed && element("span.flag", {}, "changed"),
    );
  return element("div.strip", {}, items.map(draw));
}

function topImages(items) {
  const caption = (item) => [muted(`${item.percentAlone}% `), documentLink(item.document, item.name)];
  const draw = (item) => element("figure", {}, linkedPicture(item), element("figcaption", {}, caption(item)));
  return paged(items, draw, { holder: element("div.gallery.tops", {}) });
}

/** Pictures with their topics alone and in context (Appendix G). */
function captionedPictures(items, size = 24) {
  const mixed = !items.every((item) => item.changed);
  function draw(item) {
    const facts = [
      ["Alone", belief(item.alone, item.percentAlone, item.label)],
      ["In context", belief(item.topic, item.percent, item.label)],
      item.label !== null && ["Label", labelChip(item.label)],
      item.suggested && ["Suggested", item.suggested.map(labelChip)],
    ];
    const heading = element(
      "div.heading",
      {},
      element("bdi", { title: `Row ${item.row}: ${item.text}` }, item.text),
      item.name && documentLink(item.document, item.name),
      mixed && item.changed && element("span.flag", {}, "changed"),
    );
    const list = facts.filter(Boolean).map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
    const caption = element("figcaption", {}, heading, element("dl", {}, list));
    return element(markedIf(mixed && item.changed, "figure"), {}, linkedPicture(item), caption);
  }
  // A multiple of 6 fills the last line of two or three columns.
  return paged(items, draw, { size: 6 * Math.ceil(size / 6), holder: element("div.gallery.captioned", {}) });
}

/** Plotly's labels cannot hold an image, so the map shows the images of a point at its edge. */
function previewPictures(node, address) {
  node.querySelector(".preview")?.remove();
  const entry = hasPictures && data.documents.find(({ number }) => documentAddress(number) === address);
  if (entry) node.append(element("div.preview", {}, strip(itemsOf(entry))));
}

drawers.top_images = (route, cell) => strip(data.typical_items[cell.dataset.topic].map(readLoneItem));
