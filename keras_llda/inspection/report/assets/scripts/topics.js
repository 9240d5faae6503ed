// One topic, beside a menu of all.

const answered = Math.max(
  data.topics.reduce((sum, topic) => sum + topic.documents, 0),
  1,
);
const shareOf = (topic) => `${((100 * data.topics[topic].documents) / answered).toFixed(1)}%`;

function topicMenu(current) {
  const entries = data.order.map((topic) =>
    element(
      "div.belief",
      { "aria-current": topic === current && "true" },
      chip(topic, { id: `menu-${topic}`, tabindex: topic === (current ?? data.order[0]) ? "0" : "-1" }),
      muted(shareOf(topic)),
    ),
  );
  const picker = menu("topic-picker", "Topic", topicOptions(), data.topics[current]?.tag, (tag) => go(`topics/${tag}`));
  return [element("aside.card.top.topic-menu", { "aria-label": "Topics", keydown: stepThroughLinks }, entries), picker];
}

/** A link to a topic's documents or items, which says how many it has. */
function listLink(topic, noun, verb = "") {
  const { tag, [`${noun}s`]: count } = data.topics[topic];
  return element("a", { href: `#${listAddress(`${noun}s`, { topic: tag })}` }, verb, counted(count, noun));
}

function examplesCard(title, hint, topic, noun, examples) {
  return card(title, hint, examples, element("p.onward", {}, listLink(topic, noun, "Go to the topic's ")));
}

function topicSummary(topic) {
  const { coherence, words } = data.topics[topic];
  const facts = [
    [listLink(topic, "document"), ` (${shareOf(topic)})`],
    data.kind === "groups" && [" · ", listLink(topic, "item")],
    coherence !== null && ` · coherence ${coherence.toFixed(2)}`,
  ];
  const links = words.map((word) => element("a", { href: `#${searchAddress(word)}` }, word));
  const cloud = links.length && element("div.line.words", {}, links);
  return titled(topicName(topic), card(chip(topic), facts, cloud));
}

function typicalItem({ text, document, name, percentAlone }) {
  const facts = element("div.line", {}, documentLink(document, name), muted(`${percentAlone}% alone`));
  return element("div.entry.brief", {}, element("bdi", {}, text), facts);
}

drawers.topics = ({ key }) => {
  const topic = key ? findTopic(key) : data.order[0];
  if (topic === undefined) return [topicMenu(), element("div.stack", {}, missingTopic(key))];
  const near = data.topics[topic].near.map(([other, similarity]) =>
    element("span.belief", {}, chip(other), muted(similarity.toFixed(2))),
  );
  const trend = {
    "data-plot": "shares_over_time",
    "data-topic": `${topic}`,
    role: "figure",
    "aria-label": "Share over time",
  };
  const items = data.typical_items[topic]?.map(readLoneItem);
  const cards = [
    topicSummary(topic),
    hasPictures &&
      examplesCard(
        "Top images",
        "Each with its probability alone, and its document.",
        topic,
        data.kind === "groups" ? "item" : "document",
        topImages(items),
      ),
    card("Near topics", "By the correlation of their probabilities.", element("div.line", {}, near)),
    data.plots.shares_over_time && card("Share over time", "", element("div", trend)),
    data.groups && groupsCard(topic),
    items &&
      !hasPictures &&
      examplesCard(
        "Typical items",
        "They need no context to show the topic.",
        topic,
        "item",
        paged(items, typicalItem),
      ),
    !(hasPictures && data.kind === "rows") &&
      examplesCard("Typical documents", "", topic, "document", documentList(data.typical_documents[topic])),
  ];
  return [topicMenu(topic), element("div.stack", {}, cards)];
};
