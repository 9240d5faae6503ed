"use strict";
// The user's text enters the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const NO_TOPIC = -1;

/** `element("a.chip", {href}, ...children)`. Attributes and children that are empty are skipped. */
function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const muted = (...children) => element("span.muted", {}, children);
const topicName = (topic) => `${data.topics[topic].tag} · ${data.topics[topic].title}`;

function card(title, hint, ...children) {
  const heading = [element("h2", {}, title), hint && element("p.hint", {}, hint)];
  return element("section.card", {}, heading, children);
}

function chip(topic) {
  if (topic === NO_TOPIC) return muted("no evidence");
  const { tag, title, colour } = data.topics[topic];
  return element(
    "a.chip",
    { href: `#topics/${topic}`, title },
    element("b", { style: `background: ${colour}` }, tag),
    element("bdi", {}, title),
  );
}

/** A topic with its probability, and a tick or a cross if the label names a topic. */
function belief(topic, percent, label = null) {
  if (topic === NO_TOPIC) return chip(topic);
  const [verdict, sign] = label === topic ? ["right", "✓"] : ["wrong", "✗"];
  const judged = Number.isInteger(label);
  const mark = judged && element(`span.verdict.${verdict}`, { title: verdict }, sign);
  return element("span.belief", {}, chip(topic), muted(`${percent}%`), mark);
}

/** A label is a topic's position, or a name if the model has no such topic. */
function labelChip(label) {
  if (label === null) return muted("none");
  return Number.isInteger(label) ? chip(label) : element("bdi", {}, label);
}

const captioned = (caption, content) => element("span.belief", {}, muted(caption), content);

/** Draws `entries` into `holder` a page at a time. */
function paged(entries, draw, { size = 25, holder = element("div", {}), frame = holder } = {}) {
  if (!entries.length) return element("p.muted", {}, "There are none.");
  const more = element("button.more", { click: showMore });
  function showMore() {
    const shown = holder.children.length;
    holder.append(...entries.slice(shown, shown + size).map((entry) => draw(entry)));
    more.textContent = `Show more (${number(entries.length - holder.children.length)} left)`;
    more.hidden = holder.children.length === entries.length;
  }
  showMore();
  return element("div", {}, frame, more);
}

function topicSelect(onChange, first = []) {
  const options = [...first, ...data.order.map((topic) => [topic, topicName(topic)])];
  return element(
    "select",
    { "aria-label": "Topic", change: (event) => onChange(event.target.value) },
    options.map(([value, text]) => new Option(text, value)),
  );
}

/** A menu of topics, above what `draw(keeps)` makes of the choice. */
function byTopic(draw, extras = []) {
  const holder = element("div", {}, draw(() => true));
  const choose = (value) =>
    holder.replaceChildren(draw((topic) => value === "all" || topic === Number(value)));
  const select = topicSelect(choose, [["all", "All topics"], ...extras]);
  return [element("div.controls", {}, select), holder];
}
