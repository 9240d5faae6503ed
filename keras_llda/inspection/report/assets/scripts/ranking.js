// Ranks the topics and the listed documents for a query. MiniSearch scores them by BM25.

const SHORTEST_PREFIX = 3;
// A topic is found too if it has this share of the best documents, each weighed by 1 / its rank.
const [BEST_DOCUMENTS, LEAST_SHARE] = [20, 0.15];
let indexes;

function indexOf(entries, boost) {
  const tokenize = (text) => tokensOf(text).map(({ term }) => term);
  const options = { fields: Object.keys(boost), tokenize, processTerm: (term) => term };
  const index = new MiniSearch({ ...options, searchOptions: { boost, tokenize: (terms) => terms.split(" ") } });
  index.addAll(entries);
  return index;
}

/** They are made for the first search, so that the page opens without them. */
function searchIndexes() {
  const topicFields = ({ tag, name, title, words }, id) => ({
    id,
    title: `${tag} ${title}`,
    name,
    words: words.join(" "),
  });
  const documentFields = (entry) => ({
    id: entry.number,
    name: entry.name,
    text: textOf(entry),
    label: labelNames(entry).join(" "),
  });
  return (indexes ??= {
    topics: indexOf(data.topics.map(topicFields), { title: 3, name: 1, words: 1 }),
    documents: indexOf(data.documents.map(documentFields), { text: 1, name: 1, label: 1 }),
  });
}

const betterFirst = (a, b) => b.covered - a.covered || b.whole - a.whole || b.score - a.score;

/** Those with more of the needed terms come first, and then those with more of them as whole words. */
function matchesIn(index, { terms, needed }, options = {}) {
  const prefix = (term) => needed.includes(term) && term.length >= SHORTEST_PREFIX && !/^\d/.test(term);
  const shareIn = (found) => needed.filter((term) => found.includes(term)).length / needed.length;
  return index
    .search(terms.join(" "), { prefix, ...options })
    .map((result) => ({ ...result, covered: shareIn(result.queryTerms), whole: shareIn(result.terms) }))
    .filter(({ covered }) => covered)
    .sort(betterFirst);
}

/** A label that holds the whole query finds its documents too, after those whose own text does. */
function rankDocuments(query, options) {
  const [own, labelled] = [["text", "name"], ["label"]].map((fields) =>
    matchesIn(searchIndexes().documents, query, { ...options, fields }),
  );
  const matches = new Map(own.map((match) => [match.id, match]));
  for (const match of labelled) {
    if (match.covered === 1 && matches.get(match.id)?.covered !== 1) matches.set(match.id, { ...match, whole: -1 });
  }
  return [...matches.values()].sort(betterFirst);
}

/** A topic whose name is the query comes first. Its name, its words and its share of the best documents rank the rest. */
function rankTopics(query, documentMatches, options) {
  const index = searchIndexes().topics;
  const byId = (matches) => new Map(matches.map((match) => [match.id, match]));
  const [own, named] = [options, { ...options, fields: ["title"] }].map((given) =>
    byId(matchesIn(index, query, given)),
  );
  const best = documentMatches.filter(({ covered }) => covered === documentMatches[0].covered).slice(0, BEST_DOCUMENTS);
  const weightOf = (counts) => best.reduce((sum, match, rank) => sum + counts(match) / (rank + 1), 0);
  const ranked = data.order.map((id) => {
    const { covered = 0, whole = 0, terms = [] } = own.get(id) ?? {};
    const share = weightOf((match) => documents.get(match.id).topic === id) / (weightOf(() => true) || 1);
    const { tag, title } = data.topics[id];
    const isMeant = [tag, title].some((name) => `${readQuery(name).needed}` === `${query.needed}`);
    const inName = named.get(id)?.whole ?? 0;
    const score = 3 * isMeant + inName + whole + covered + 2 * share;
    return { id, terms, score, isFound: covered > 0.5 || share >= LEAST_SHARE };
  });
  return ranked.filter(({ isFound }) => isFound).sort((a, b) => b.score - a.score);
}

/** Returns the matches, each with its `id` and the `terms` to mark. Only if there are none are other spellings tried. */
function search(text) {
  const query = readQuery(text);
  const find = (options) => {
    const found = rankDocuments(query, options);
    return { query, documents: found, topics: rankTopics(query, found, options) };
  };
  const exact = find({});
  return exact.documents.length || exact.topics.length ? exact : find({ fuzzy: (term) => term.length > 4 && 0.2 });
}
