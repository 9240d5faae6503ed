// Long lists: pages, filters, and the note that a list is a sample.

const NO_EVIDENCE = "none";

/** Draws `entries` into `holder` a page at a time. */
function paged(entries, draw, { size = 25, holder = element("div", {}), frame = holder } = {}) {
  if (!entries.length) return element("p.muted", {}, "There are none.");
  const more = element("button.more", { click: showMore });
  function showMore() {
    const [shown, hasFocus] = [holder.children.length, document.activeElement === more];
    holder.append(...entries.slice(shown, shown + size).map((entry) => draw(entry)));
    more.textContent = `Show more (${number(entries.length - holder.children.length)} left)`;
    more.hidden = holder.children.length === entries.length;
    more.dataset.pages = Math.ceil(holder.children.length / size);
    if (hasFocus) {
      holder.children[shown].tabIndex = -1;
      holder.children[shown].focus({ preventScroll: true });
    }
  }
  showMore();
  return element("div", {}, frame, more);
}

/** `options` are pairs of a value and a text. The id lets a menu keep the focus when it is redrawn. */
function menu(id, title, options, chosen, onChange) {
  const change = (event) => onChange(event.target.value);
  const select = element(
    "select",
    { id, "aria-label": title, change },
    options.map(([value, text]) => new Option(text, value)),
  );
  select.value = chosen;
  return select;
}

const topicOptions = () => data.order.map((topic) => [data.topics[topic].tag, topicName(topic)]);
const filterTopic = (key) => (key === NO_EVIDENCE ? NO_TOPIC : findTopic(key));
const labelNames = ({ label, labels = [label] }) => labels.filter((one) => one !== null).map(labelName);

function passes(entry, { topic, alone, label }) {
  // With a topic too, these are the members of one cell of the confusions.
  const labels = topic ? [labelName(entry.label)] : labelNames(entry);
  return (
    (!topic || entry.topic === filterTopic(topic)) &&
    (!alone || entry.alone === filterTopic(alone)) &&
    (!label || labels.includes(label))
  );
}

function filterMenus({ view, filters }, entries) {
  function filterMenu(name, title, options) {
    const choose = (value) => stay(listAddress(view, { ...filters, [name]: value }));
    return menu(`${view}-${name}`, title, [["", title], ...options], filters[name] ?? "", choose);
  }
  const unanswered = entries.some(({ topic }) => topic === NO_TOPIC) ? [[NO_EVIDENCE, "No evidence"]] : [];
  const labels = [...new Set([...entries.flatMap(labelNames), filters.label].filter(Boolean))];
  labels.sort(new Intl.Collator("en", { numeric: true }).compare);
  return element(
    "div.line.controls",
    {},
    (view === "context" || filters.alone) && filterMenu("alone", "Any topic alone", topicOptions()),
    filterMenu("topic", "All topics", [...topicOptions(), ...unanswered]),
    labels.length &&
      filterMenu(
        "label",
        "All labels",
        labels.map((name) => [name, name]),
      ),
  );
}

function filteredTitle(title, { filters: { topic, label } }) {
  const found = findTopic(topic);
  return [title, found !== undefined && `in ${topicName(found)}`, label && `labelled ${label}`]
    .filter(Boolean)
    .join(" ");
}

/** How to get what the page has no room for. */
function restNote(noun, topic) {
  const [flag, method] = noun === "document" ? ["", "predict"] : [" --level items", "predict_items"];
  const code = (text) => element("code", {}, text);
  return [
    [" To get them all, run ", code(`keras-llda predict MODEL DATA${flag} --output all.csv`)],
    [" or ", code(`model.${method}(table)`)],
    topic && [", and keep the rows whose ", code("predicted_topic"), " is ", code(topic.name)],
    ".",
  ];
}

/**
 * Menus of filters, above what `draw` makes of the entries that pass those in the address.
 * The table has `total` such entries, and `counts` names the field of a topic that has its own number.
 */
function filtered(route, entries, { noun, total, counts, draw }) {
  const { topic: key, alone, label } = route.filters;
  const unknown = [key, alone].find((one) => one && filterTopic(one) === undefined);
  const kept = entries.filter((entry) => passes(entry, route.filters));
  const topic = data.topics[filterTopic(key)];
  // The whole table's count is known without a filter, and for a topic.
  const count = alone || label ? undefined : key ? topic?.[counts] : total;
  const sample =
    count === undefined
      ? `${counted(kept.length, noun)} in a sample of ${number(entries.length)} of the ${number(total)}.`
      : `A sample: ${number(kept.length)} of the ${counted(count, noun)}.`;
  const isWhole = entries.length >= total || kept.length === count;
  const summary = isWhole
    ? element("p.hint.count", {}, counted(kept.length, noun))
    : element("p.note.count", {}, sample, " The page has no room for more.", restNote(noun, topic));
  return [filterMenus(route, entries), unknown ? missingTopic(unknown) : [summary, draw(kept)]];
}
