// A figure is drawn when it comes into view, so that the page opens quickly.

const NARROW = 560;
const plotWatcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) drawPlot(target);
});

function watchPlots(root) {
  plotWatcher.disconnect();
  for (const node of root.querySelectorAll("[data-plot]")) plotWatcher.observe(node);
}

async function drawPlot(node) {
  plotWatcher.unobserve(node);
  if (Number(node.dataset.drawn) === node.clientWidth) return;
  const figure = structuredClone(data.plots[node.dataset.plot]);
  if (node.dataset.topic) keepOneLine(figure, Number(node.dataset.topic));
  if (node.clientWidth < NARROW) fitNarrow(figure);
  figure.layout.width = node.clientWidth;
  await Plotly.newPlot(node, figure.data, figure.layout, { displayModeBar: false, showTips: false });
  node.on("plotly_click", ({ points: [{ customdata }] }) => {
    if (Number.isInteger(customdata)) go(`topics/${customdata}`);
  });
  node.dataset.drawn = figure.layout.width;
}

function keepOneLine(figure, topic) {
  const line = figure.data.find((trace) => trace.meta === topic);
  const style = { visible: true, fill: "tozeroy", fillcolor: `${data.topics[topic].colour}66` };
  figure.data = [{ ...line, ...style, line: { color: "#39424f", width: 1.5 }, marker: { size: 4 } }];
  Object.assign(figure.layout, { height: 220, showlegend: false });
}

function fitNarrow(figure) {
  figure.data = figure.data.filter((trace) => trace.name !== "names");
  for (const { name, marker } of figure.data) {
    if (name === "topics") marker.size = marker.size.map((size) => Math.max(0.7 * size, 18));
  }
  const { layout } = figure;
  const { colorbar } = figure.data[0];
  if (colorbar) Object.assign(colorbar, { thickness: 6, xpad: 2 });
  layout.font.size = 11;
  if (layout.xaxis.nticks) layout.xaxis.nticks = 5;
  if (layout.legend.orientation === "v") {
    layout.legend = { orientation: "h", y: 1.02, yanchor: "bottom", maxheight: 105 };
  }
}
