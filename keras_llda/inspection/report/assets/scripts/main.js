// Shows the view that the address names, so that Back, Reload and links work.

const searchBox = document.getElementById("search");
const views = [...document.querySelectorAll(".view")];
const reportTitle = document.title;
let shown = { view: null, hash: null };
let beforeSearch = "overview";
let isStaying = false;

/** Opens an address at its top, as a new step of the history. */
function go(address) {
  rememberPlace();
  const before = location.hash;
  location.hash = address;
  if (location.hash === before) scrollTo(0, 0);
}

/** Changes the address, but not the step of the history or the reader's place. */
function stay(address) {
  const before = location.hash;
  location.replace(`${location.href.split("#")[0]}#${address}`);
  isStaying ||= location.hash !== before;
}

function rememberPlace() {
  if (shown.hash === location.hash) history.replaceState(placeIn(shown.view), "");
}

function drawParts(view, route) {
  for (const node of view.querySelectorAll("[data-draw]")) fill(node, drawers[node.dataset.draw](route, node));
}

function showHeader(view, route) {
  const { title } = (view.querySelector("[data-title]") ?? view).dataset;
  view.ariaLabel = title;
  document.title = view === views[0] ? reportTitle : `${title} – ${reportTitle}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${view.dataset.tab ?? route.view}` ? "page" : null;
  }
  const query = route.view === "results" ? route.key : "";
  if (searchBox.value !== query) searchBox.value = query;
}

function show() {
  if (shown.hash === location.hash) return;
  const route = readRoute(location.hash);
  // A view's id differs from its address, or the browser would scroll past the header to it.
  const view = views.find(({ id }) => id === `${route.view}-view`) ?? document.getElementById("missing-view");
  const [isFirst, focused] = [shown.view === null, document.activeElement?.id];
  const carried = view === shown.view ? { frames: placeIn(view).frames, scroll: isStaying ? scrollY : 0 } : {};
  for (const other of views) other.hidden = other !== view;
  drawParts(view, route);
  showHeader(view, route);
  watchPlots(view);
  const left = returnTo(view, history.state ?? carried);
  // A menu or the search box keeps the focus. A page that has only just loaded must not take it from a notebook.
  const kept = focused && document.getElementById(focused);
  if (!isFirst) (left ?? (kept?.checkVisibility?.() ? kept : view)).focus({ preventScroll: true });
  if (route.view !== "results") beforeSearch = location.hash.slice(1) || "overview";
  shown = { view, hash: location.hash };
  isStaying = false;
}

function afterPause(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

searchBox.addEventListener("input", () => {
  const address = searchBox.value.trim() ? searchAddress(searchBox.value) : beforeSearch;
  // One search is one step of the history, however many keys it took.
  if (readRoute(location.hash).view === "results") stay(address);
  else if (searchBox.value.trim()) go(address);
});

// In a notebook's frame, a link to "#topics" would load the notebook's own address.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href").slice(1));
});

const rememberSoon = afterPause(rememberPlace, 100);
const refit = afterPause(() => watchPlots(shown.view), 150);
for (const kind of ["scroll", "click"]) addEventListener(kind, rememberSoon, { capture: true });
addEventListener("beforeunload", rememberPlace);
addEventListener("resize", refit);
darkScheme.addEventListener("change", refit);
addEventListener("hashchange", show);
history.scrollRestoration = "manual";
show();
