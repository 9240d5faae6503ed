"use strict";
// The user's text enters the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const NO_TOPIC = -1;
// What fills each element that has `data-draw`, whenever its view opens: (route, element) => children.
const drawers = {};

/** `element("a.chip", {href}, ...children)`. Attributes and children that are empty are skipped. */
function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value) node.setAttribute(name, value);
  }
  fill(node, children);
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const muted = (...children) => element("span.muted", {}, children);
const topicName = (topic) => `${data.topics[topic].tag} · ${data.topics[topic].title}`;

function card(title, hint, ...children) {
  const heading = [element("h2", {}, title), hint && element("p.hint", {}, hint)];
  return element("section.card", {}, heading, children);
}

/** Gives the browser's tab this title while `node` is shown. */
function titled(title, node) {
  node.dataset.title = title;
  return node;
}

function missing(noun, ...explanation) {
  return titled(`No such ${noun}`, card(`No such ${noun}`, explanation));
}

/** A topic's colour as the ground of text. `strength` is in percent. */
const tint = (topic, strength) =>
  `background: color-mix(in srgb, ${data.topics[topic].colour} calc(${strength}% * var(--tint)), var(--card))`;

function chip(topic, attributes = {}) {
  if (topic === NO_TOPIC) return muted("no evidence");
  const { tag, title, colour } = data.topics[topic];
  return element(
    "a.chip",
    { href: `#${topicAddress(topic)}`, title, ...attributes },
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
