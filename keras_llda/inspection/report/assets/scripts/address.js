// The address after # names a view, a key and filters: #topics/18, #documents?topic=18&label=cars.
// Numbers are those that the page shows. addresses.py writes the same.

const topicAddress = (topic) => `topics/${data.topics[topic].tag}`;
const documentAddress = (number) => `document/${documents.get(number).row}`;
const searchAddress = (query) => `results/${encodeURIComponent(query.toWellFormed())}`;

function listAddress(view, filters) {
  const chosen = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  return chosen.size ? `${view}?${chosen}` : view;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function readRoute(address) {
  const [, view, key = "", filters] = address.match(/^#?([^/?]*)(?:\/([^?]*))?(.*)$/);
  return { view: view || "overview", key: decoded(key), filters: Object.fromEntries(new URLSearchParams(filters)) };
}

/** The position of the topic with that number or name, or undefined. */
function findTopic(key) {
  const withKey = (field) => data.order.find((topic) => data.topics[topic][field] === key);
  return withKey("tag") ?? withKey("name") ?? withKey("title");
}

const missingTopic = (key) => missing("topic", `There is no topic “${key}” among this model's ${data.topics.length}.`);

drawers.missing = ({ view }) => missing("page", `This report has no page “${view}”.`);
