// Saves a plot as a picture: whole, light, and wide enough for a document.

const SAVED_WIDTH = 1000;
const MOST_PIXELS = 16000; // of a side, which browsers limit

function saveButtons(node) {
  const button = (format) => {
    const kind = format.toUpperCase();
    return element(
      "button",
      { "aria-label": `Save ${node.ariaLabel} as ${kind}`, click: () => savePlot(node, format) },
      kind,
    );
  };
  return element("div.save", {}, ["png", "svg"].map(button));
}

async function savePlot(node, format) {
  loadPlotly();
  const figure = figureOf(node, { width: SAVED_WIDTH, still: true });
  const { width, height } = figure.layout;
  const scale = format === "png" ? Math.min(2, MOST_PIXELS / height) : 1;
  const filename = [node.dataset.plot, data.topics[node.dataset.topic]?.tag].filter(Boolean).join("_");
  await Plotly.downloadImage(figure, { format, width, height, scale, filename });
}
