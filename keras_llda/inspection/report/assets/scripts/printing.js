// Prints the whole report, or just the topic, document or list that is open. Every plot is drawn for paper.

// In pixels, within the margins of both A4 and Letter.
const SHEET = { width: 680, height: 850, rowHeight: 13 };

/** A figure with a row for each name is cut into pieces that fit a sheet, each with its axes. */
function sheetsOf(node) {
  const draft = () => figureOf(node, { width: SHEET.width, still: true });
  const { meta, yaxis } = draft().layout;
  const rows = yaxis.categoryarray?.length;
  if (!rows) return [draft()];
  const [margins, rowHeight] = [meta.margins, meta.lines * SHEET.rowHeight];
  const each = Math.floor((SHEET.height - margins) / rowHeight);
  return Array.from({ length: Math.ceil(rows / each) }, (_, sheet) => {
    const figure = draft();
    const [first, end] = [sheet * each, Math.min((sheet + 1) * each, rows)];
    figure.layout.yaxis.range = [end - 0.5, first - 0.5];
    figure.layout.height = Math.max((end - first) * rowHeight, 40) + margins;
    figure.layout.font.size = 10;
    if (figure.layout.xaxis.dtick) figure.layout.xaxis.tickfont = { size: 8 };
    return figure;
  });
}

/** A browser does not wait for a promise here. Plotly draws before it returns one. */
function drawForPaper() {
  if (document.querySelector(".paper")) return;
  const open = document.querySelector(".view:not([hidden])");
  const views = open.matches(".in-print") ? document.querySelectorAll(".in-print") : [open];
  // Plotly measures text as it draws, so it needs a place that is not hidden.
  const desk = document.body.appendChild(element("div.desk", {}));
  for (const view of views) {
    view.classList.add("printing");
    if (view !== open) drawParts(view, readRoute(view.id.replace(/-view$/, "")));
    for (const node of view.querySelectorAll("[data-plot]")) {
      loadPlotly();
      const sheets = sheetsOf(node).map((figure) => {
        const sheet = desk.appendChild(element("div.paper", {}));
        Plotly.newPlot(sheet, figure.data, figure.layout, { staticPlot: true });
        sheet.style.zoom = Math.min(SHEET.height / figure.layout.height, 1);
        return sheet;
      });
      node.after(...sheets);
    }
  }
  desk.remove();
}

function clearPaper() {
  for (const view of document.querySelectorAll(".printing")) view.classList.remove("printing");
  for (const sheet of document.querySelectorAll(".paper")) sheet.remove();
}

let isPrinting = false;
addEventListener("beforeprint", () => {
  isPrinting = true;
  drawForPaper();
});
addEventListener("afterprint", () => {
  isPrinting = false;
  clearPaper();
});
// A preview may only change the medium. Chromium also changes it back and forth as it counts the sheets.
matchMedia("print").addEventListener("change", ({ matches }) => {
  if (matches) drawForPaper();
  else if (!isPrinting) clearPaper();
});
