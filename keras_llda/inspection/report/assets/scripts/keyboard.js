// A menu or a plot is one stop of the Tab key. The arrow keys move within it.

const KEY_STEPS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Home: -Infinity, End: Infinity };

/** The position that a key leads to, or undefined if it is another key. */
function stepped(event, at, count) {
  if (!(event.key in KEY_STEPS) || event.altKey || event.metaKey) return undefined;
  event.preventDefault();
  return Math.min(Math.max(at + KEY_STEPS[event.key], 0), count - 1);
}

function stepThroughLinks(event) {
  const links = [...event.currentTarget.querySelectorAll("a")];
  links[stepped(event, links.indexOf(event.target), links.length)]?.focus();
}

/** The points of a figure that have an address, in the terms of Plotly's hover. A map's are in reading order. */
function pointsOf(figure) {
  const points = figure.data.flatMap(({ customdata = [], x, y }, curveNumber) =>
    customdata.flatMap((value, at) =>
      Array.isArray(value)
        ? value.map((address, column) => ({ curveNumber, xval: column, yval: at, address }))
        : { curveNumber, pointNumber: at, address: value, x: x[at], y: y[at] },
    ),
  );
  const band = ({ y }) => Math.round(-12 * y);
  if (figure.layout.yaxis.visible === false) points.sort((a, b) => band(a) - band(b) || a.x - b.x);
  return points.filter(({ address }) => address);
}

/** Lets the keyboard point at each point of a plot, and open it with Enter. */
function addPlotKeys(node) {
  let at = 0;
  async function point(event) {
    await drawPlot(node);
    const drawing = node.querySelector(".drawing");
    const chosen = pointsOf(drawing)[at];
    Plotly.Fx.hover(drawing, [chosen]);
    previewPictures(node, chosen.address);
    // Plotly waits up to 50 ms between labels.
    if (event.key)
      setTimeout(
        () => drawing.querySelector(".hovertext")?.scrollIntoView({ block: "nearest", inline: "nearest" }),
        60,
      );
  }
  node.tabIndex = 0;
  node.ariaDescription = "The arrow keys choose a point, and Enter opens it.";
  node.addEventListener("focus", (event) => node.matches(":focus-visible") && point(event));
  node.addEventListener("blur", () => {
    if (node.dataset.drawn) Plotly.Fx.unhover(node.querySelector(".drawing"));
    previewPictures(node);
  });
  node.addEventListener("keydown", (event) => {
    const points = pointsOf(figureOf(node, screenLook(node)));
    if (event.key === "Enter") return go(points[at].address);
    const next = stepped(event, at, points.length);
    if (next === undefined) return;
    at = next;
    point(event);
  });
}
