// The page of a search's results.

const LEAD_IN = 60;

/** The places of a match's terms in a text. Function words are marked only if the query needs them. */
function placesOf(text, { terms }, { needed }) {
  const marked = terms.filter((term) => needed.includes(term) || !functionWords.has(term));
  return tokensOf(text).filter(({ term }) => marked.includes(term));
}

function highlighted(text, match, query) {
  let position = 0;
  const take = (end) => text.slice(position, (position = Math.max(end, position)));
  const pieces = placesOf(text, match, query).map(({ start, end }) => [take(start), element("mark", {}, take(end))]);
  return [pieces, take(text.length)];
}

function snippet(text, match, query) {
  const first = placesOf(text, match, query)[0]?.start ?? 0;
  const start = text.length > PREVIEW_LENGTH ? Math.max(first - LEAD_IN, 0) : 0;
  return [start && "…", highlighted(opening(text.slice(start)), match, query)];
}

drawers.results = ({ key }) => {
  const { query, topics, documents: found } = search(key);
  const drawTopic = (match) => {
    const words = highlighted(data.topics[match.id].words.join(", "), match, query);
    return element(
      "div.entry",
      {},
      element("div.line", {}, chip(match.id), listLink(match.id, "document")),
      element("p", {}, words),
    );
  };
  const drawDocument = (match) => {
    const entry = documents.get(match.id);
    return documentEntry(entry, snippet(textOf(entry), match, query));
  };
  const { whole = [], partial = [] } = Object.groupBy(found, ({ covered }) => (covered === 1 ? "whole" : "partial"));
  const scope = [
    "The best first.",
    data.documents.some(isCut) && " Of a long document, only the part that its page shows is searched.",
    isSample && [
      ` Only a sample is searched: ${number(documents.size)} of the ${number(data.total)} documents.`,
      restNote("document"),
    ],
  ];
  return [
    titled(`Search: ${key}`, card(counted(topics.length, "topic"), "", paged(topics, drawTopic, { size: 3 }))),
    card(counted(whole.length, "document"), scope, paged(whole, drawDocument)),
    partial.length &&
      card(`${number(partial.length)} with some of the words`, "", paged(partial, drawDocument, { size: 10 })),
  ];
};
