// Fits a figure to a width, a theme and paper.

const NARROW = 560;
// The room that a topic needs on the map with its name, in pixels.
const NAMED_TOPIC = { width: 106, height: 66, diameter: 30 };
const LABEL = { character: 6.4, height: 18 };

/** `look` has a `width`, and may be `dark`, or `still` if nobody can click on the figure. */
function figureOf(node, { width, dark, still }) {
  const figure = structuredClone(data.plots[node.dataset.plot]);
  figure.layout.width = width;
  if (node.dataset.topic) keepOneLine(figure, Number(node.dataset.topic));
  if (still) figure.data = figure.data.filter(({ visible }) => visible !== "legendonly");
  if (width < NARROW) fitNarrow(figure);
  if (node.dataset.plot === "map") fitTopicMap(figure);
  if (node.dataset.plot === "document_map") fitDocumentMap(figure);
  return dark ? darkened(figure) : figure;
}

/** Changes only what is under a key that names a colour, as a user's text may look like one. */
function darkened(value, isColour = false) {
  if (Array.isArray(value)) return value.map((part) => darkened(part, isColour));
  if (value === null || typeof value !== "object") return (isColour && data.dark[value]) || value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, darkened(part, key.includes("color"))]));
}

function keepOneLine(figure, topic) {
  const line = figure.data.find((trace) => trace.meta === topic);
  const style = { visible: true, fill: "tozeroy", fillcolor: `${data.topics[topic].colour}66` };
  figure.data = [{ ...line, ...style, line: { color: figure.layout.font.color, width: 1.5 }, marker: { size: 4 } }];
  Object.assign(figure.layout, { height: 220, showlegend: false });
}

function fitNarrow({ data: [{ colorbar }], layout }) {
  if (colorbar) Object.assign(colorbar, { thickness: 6, xpad: 2 });
  layout.font.size = 11;
  if (layout.xaxis.nticks) layout.xaxis.nticks = 5;
  if (layout.legend.orientation === "v") {
    layout.legend = { orientation: "h", y: 1.02, yanchor: "bottom", maxheight: 105 };
  }
}

/** Where names would collide, topics move to the rows of a taller map, in their order down and across. */
function fitTopicMap({ data: [links, circles, names], layout }) {
  const count = circles.x.length;
  if (!names || (layout.width >= NARROW && layout.width / Math.sqrt(count) >= NAMED_TOPIC.width)) return;
  const columns = Math.max(Math.floor(layout.width / NAMED_TOPIC.width), 1);
  const rows = Math.ceil(count / columns);
  const downward = [...circles.x.keys()].sort((a, b) => circles.y[b] - circles.y[a]);
  for (let row = 0; row < rows; row++) {
    const across = downward.slice(row * columns, (row + 1) * columns).sort((a, b) => circles.x[a] - circles.x[b]);
    across.forEach((topic, column) => {
      circles.x[topic] = (column + 0.5) / across.length;
      circles.y[topic] = 1 - (row + 0.3) / rows;
    });
  }
  const scale = NAMED_TOPIC.diameter / Math.max(...circles.marker.size);
  circles.marker.size = circles.marker.size.map((size) => Math.max(scale * size, 20));
  Object.assign(names, { x: circles.x, y: circles.y, marker: { size: 0.8 * NAMED_TOPIC.diameter, opacity: 0 } });
  // Each link is a topic, its nearest, and a gap.
  const ends = data.topics.flatMap(({ near: [[other, similarity]] }, topic) =>
    similarity > 0 ? [topic, other, null] : [],
  );
  for (const axis of ["x", "y"]) {
    links[axis] = ends.map((topic) => circles[axis][topic] ?? null);
    layout[`${axis}axis`].range = [0, 1];
  }
  Object.assign(layout, { height: rows * NAMED_TOPIC.height + 10, margin: { l: 0, r: 0, t: 5, b: 5 } });
}

/** Names come the largest topic first. One that would cover another shrinks to its number, or goes. */
function fitDocumentMap({ data: [dots], layout }) {
  if (layout.width < NARROW) dots.marker.size *= 0.7;
  const taken = [];
  function placed(label) {
    const half = (LABEL.character * label.text.replace(/<\/?b>/g, "").length) / 2 + 3;
    const centre = label.x * layout.width;
    const x = Math.min(Math.max(centre, half), layout.width - half);
    const y = label.y * layout.height;
    if (taken.some((box) => Math.abs(box.x - x) < box.half + half && Math.abs(box.y - y) < LABEL.height)) return null;
    taken.push({ x, y, half });
    return { ...label, xshift: x - centre };
  }
  const numberOnly = (label) => ({ ...label, text: label.text.split(" ")[0] });
  layout.annotations = layout.annotations.map((label) => placed(label) ?? placed(numberOnly(label))).filter(Boolean);
}
