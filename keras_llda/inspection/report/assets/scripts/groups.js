// One topic's share in each group. groups.py writes them.

function groupsCard(topic) {
  const { names, count, shares } = data.groups;
  const rows = shares[topic].map(([share, low, high], at) => ({ name: names[at], share, low, high }));
  const widest = Math.max(...rows.map(({ high }) => high), 0.1);
  const across = (percent) => `${(100 * percent) / widest}%`;
  const draw = ({ name, share, low, high }) =>
    element(
      "div.measure.ranged",
      {},
      element("bdi", {}, name),
      element(
        "span.track",
        {},
        element("span", { style: `width: ${across(share)}; ${tint(topic, 100)}` }),
        element("span.interval", { style: `left: ${across(low)}; width: ${across(high - low)}` }),
      ),
      element("span.number", {}, `${share.toFixed(1)}% `, muted(`(${low.toFixed(1)} to ${high.toFixed(1)})`)),
    );
  const hint = ["Lines are 95% intervals.", count > names.length && ` These are the ${names.length} largest groups.`];
  rows.sort((a, b) => b.share - a.share);
  return card("Share in each group", hint, paged(rows, draw, { size: 10 }));
}
