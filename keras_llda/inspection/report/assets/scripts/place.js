// The reader's place in a view. It is kept in the history, for Back, Forward and Reload.

const partsOf = (view) => ({
  lists: [...view.querySelectorAll("button.more")],
  frames: [...view.querySelectorAll(".tall, .wide, .topic-menu")],
  stops: [...view.querySelectorAll("a, button, select, [data-plot]")],
});

function placeIn(view) {
  const { lists, frames, stops } = partsOf(view);
  return {
    scroll: scrollY,
    pages: lists.map((more) => Number(more.dataset.pages)),
    frames: frames.map((frame) => [frame.scrollLeft, frame.scrollTop]),
    focus: stops.indexOf(document.activeElement),
  };
}

/** Returns the element that had the focus there, if any. */
function returnTo(view, { scroll = 0, pages = [], frames = [], focus }) {
  partsOf(view).lists.forEach((more, at) => {
    for (let page = 1; page < pages[at]; page++) more.click();
  });
  const parts = partsOf(view);
  parts.frames.forEach((frame, at) => frame.scrollTo(...(frames[at] ?? [0, 0])));
  revealCurrent(view.querySelector(".topic-menu"));
  scrollTo(0, scroll);
  return parts.stops[focus];
}

/** Unlike scrollIntoView, this moves neither the page nor the notebook around it. */
function revealCurrent(frame) {
  const current = frame?.querySelector("[aria-current]");
  if (!current) return;
  const least = current.offsetTop + current.offsetHeight - frame.clientHeight;
  frame.scrollTop = Math.min(Math.max(frame.scrollTop, least), current.offsetTop);
}
