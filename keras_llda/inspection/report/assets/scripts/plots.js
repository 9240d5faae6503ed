// A figure is drawn when it comes into view, so that the page opens quickly.

const PLOT_OPTIONS = { displayModeBar: false, showTips: false };
const darkScheme = matchMedia("screen and (prefers-color-scheme: dark)");
const plotWatcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    // After the next frame, so that the text is there first.
    if (isIntersecting) requestAnimationFrame(() => setTimeout(drawPlot, 0, target));
  }
});

const screenLook = (node) => ({ width: node.clientWidth, dark: darkScheme.matches });

function loadPlotly() {
  if (window.Plotly?.newPlot) return;
  document.head.append(element("script", {}, document.getElementById("plotly").textContent));
}

/** Gives each plot its controls and its height at once, so that nothing moves when it is drawn. */
function watchPlots(view) {
  plotWatcher.disconnect();
  for (const node of view.querySelectorAll("[data-plot]")) {
    const figure = figureOf(node, screenLook(node));
    node.style.height = `${figure.layout.height}px`;
    if (!node.hasChildNodes()) {
      node.append(element("div.drawing", {}));
      node.closest(".card").prepend(saveButtons(node));
      if (pointsOf(figure).length) addPlotKeys(node);
    }
    plotWatcher.observe(node);
  }
}

async function drawPlot(node) {
  const look = screenLook(node);
  if (!look.width || node.dataset.look === JSON.stringify(look)) return;
  node.dataset.look = JSON.stringify(look);
  loadPlotly();
  const figure = figureOf(node, look);
  const drawing = await Plotly.newPlot(node.querySelector(".drawing"), figure.data, figure.layout, PLOT_OPTIONS);
  const addressOf = ({ points: [{ customdata }] }) => customdata;
  drawing.on("plotly_click", (event) => addressOf(event) && go(addressOf(event)));
  drawing.on("plotly_hover", (event) => {
    node.classList.toggle("clickable", Boolean(addressOf(event)));
    previewPictures(node, addressOf(event));
  });
  drawing.on("plotly_unhover", () => {
    node.classList.remove("clickable");
    previewPictures(node);
  });
  // The lines chosen in the legend are those to redraw, print and save.
  drawing.on("plotly_restyle", () => {
    data.plots[node.dataset.plot].data.forEach((trace, at) => (trace.visible = drawing.data[at].visible));
  });
  drawing.querySelector(".hoverlayer").setAttribute("aria-live", "polite");
  if (figure.layout.xaxis.side === "top") pinAxes(node, drawing);
  node.dataset.drawn = look.width;
}

/** Lays copies of the axes over a plot, which stay in sight as it scrolls. */
function pinAxes(node, drawing) {
  const [svg, area] = [drawing.querySelector(".main-svg"), drawing.querySelector(".nsewdrag")];
  function pin(sides, size, layers = []) {
    const copy = svg.cloneNode();
    for (const [name, value] of Object.entries({ class: `axis ${sides}`, "aria-hidden": true, ...size }))
      copy.setAttribute(name, value);
    copy.append(...layers.flatMap((layer) => drawing.querySelector(layer)?.cloneNode(true) ?? []));
    node.append(copy);
  }
  const [width, height] = [area.getAttribute("x"), area.getAttribute("y")];
  for (const old of node.querySelectorAll(".axis")) old.remove();
  pin("above", { height }, [".xaxislayer-above", ".legend"]);
  if (node.closest(".wide")) {
    pin("left", { width }, [".yaxislayer-above"]);
    pin("above left", { width, height });
  }
}
