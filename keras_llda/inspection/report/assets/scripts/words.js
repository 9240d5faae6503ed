// Cuts a text into the terms that search compares. Case, accents, apostrophes and plurals make no difference.

// These scripts have no spaces, or join particles to words, so their characters and pairs of them are terms.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((name) => `\\p{scx=${name}}`)
  .join("");
const SPACED_LETTER = `(?:(?![${UNSPACED}])[\\p{L}\\p{N}]\\p{M}*)`;
const APOSTROPHE = /['’‘ʼ`´]/g;
const PIECE = new RegExp(
  `${SPACED_LETTER}+(?:${APOSTROPHE.source}${SPACED_LETTER}+)*|(?<unspaced>\\p{L}\\p{M}*)|\\p{Extended_Pictographic}`,
  "gu",
);
// French and Italian join an article to the next word: l'école.
const ELISION = new RegExp(`^(?:[cdjlmnst]|qu|un|[dns]?[aeu]ll)${APOSTROPHE.source}(?=\\p{L}{3})`, "iu");
// Accents, and the vowel marks that Arabic and Hebrew mostly leave out. Other scripts' marks are letters.
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0640\u0670]/g;
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const knownTerms = new Map();

/** After Harman's S stemmer (1991). A singular loses the same letters as its plural: movie, cache. */
function singular(word) {
  if (word.length < 4) return word;
  return word
    .replace(/(?<![su]|.{3}si)s$/, "")
    .replace(/(?<=..)ie$/, "y")
    .replace(/(?<=.(?:ss|x|z|ch|sh|us))e$/, "");
}

function termOf(word) {
  if (!knownTerms.has(word)) {
    const bare = word.replace(ELISION, "").replace(APOSTROPHE, "").normalize("NFKD").replace(ACCENTS, "");
    const plain = bare
      .normalize("NFC")
      .toLowerCase()
      .replace(/[ßæœøłđıς]/g, (letter) => PLAIN_LETTERS[letter]);
    knownTerms.set(word, singular(plain));
  }
  return knownTerms.get(word);
}

/** Each term with its place. A character is `paired` if a pair holds it too. */
function tokensOf(text) {
  const tokens = [];
  let previous = null; // the last character of an unspaced script
  for (const { 0: piece, index: start, groups } of text.matchAll(PIECE)) {
    const token = { term: termOf(piece), start, end: start + piece.length };
    if (groups.unspaced && previous?.end === start) {
      tokens.push({ term: previous.term + token.term, start: previous.start, end: token.end });
      previous.paired = token.paired = true;
    }
    tokens.push(token);
    previous = groups.unspaced ? token : null;
  }
  return tokens;
}

const functionWords = new Set(data.function_words.map(termOf));

/** All of a query's terms, and those that a match needs: all but the function words, if it has others. */
function readQuery(query) {
  const terms = [...new Set(tokensOf(query).flatMap(({ term, paired }) => (paired ? [] : [term])))];
  const content = terms.filter((term) => !functionWords.has(term));
  return { terms, needed: content.length ? content : terms };
}
