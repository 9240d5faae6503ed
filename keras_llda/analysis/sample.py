"""A random sample of a table's distinct documents, with their contents."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_llda.analysis.part import Part
from keras_llda.analysis.topics import TopicTable
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.running import encode_singly
from keras_llda.text.rules import CURRENT_RULES, WordRules

MOST_DOCUMENTS = 10_000
_MOST_CHARACTERS = 4000


@dataclasses.dataclass(eq=False)
class Sample:
    """Keeps the documents with the lowest hashes, so the table's order and parts do not matter.

    Attributes:
        documents: For each, its `key`, its first `row` in the table, its number of `rows`, its
            `topic`, `confidence` and `novelty`, and its `text` or `vector` or both.
        rules: How the model reads texts.
        topics: The model's, once a part has been added.
    """

    documents: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)
    rules: WordRules = CURRENT_RULES
    topics: TopicTable | None = None

    def add(self, part: Part) -> None:
        raw, found, self.topics = part.corpus.raw, part.documents, part.topics
        self.rules = getattr(part.network.encoder, "word_rules", self.rules)
        keys = np.add.reduceat(part.item_keys, raw.offsets[:-1])
        # A text without a known word has no topic, and is the most novel of all.
        filled = np.flatnonzero(_has_content(raw, found.topics))
        kept = filled[np.unique(keys[filled], return_index=True)[1][:MOST_DOCUMENTS]]
        if len(self.documents) == MOST_DOCUMENTS:
            kept = kept[keys[kept] < self.documents["key"].to_numpy()[-1]]
        if not len(kept):
            return
        is_unknown = found.topics[kept] == UNKNOWN
        columns = {
            "key": keys[kept],
            "row": part.frame.index[np.minimum.reduceat(raw.rows, raw.offsets[:-1])[kept]],
            "rows": raw.sizes[kept] if raw.spans is None else 1,
            "topic": found.topics[kept],
            "confidence": np.where(is_unknown, 0, found.confidences[kept]),
        }
        if found.novelty is not None:
            columns["novelty"] = np.where(is_unknown, 1, found.novelty[kept])
        added = pd.DataFrame(columns | _contents(part, kept))
        both = pd.concat([self.documents, added]) if len(self.documents) else added
        lowest = both.drop_duplicates("key").sort_values("key")[:MOST_DOCUMENTS]
        self.documents = lowest.reset_index(drop=True)


def novelties(documents: pd.DataFrame) -> np.ndarray:
    """For a model without `novelty`, the share of these documents that it is surer of."""
    if "novelty" in documents:
        return documents["novelty"].to_numpy()
    return (documents["confidence"].rank(ascending=False).to_numpy() - 0.5) / len(documents)


def _has_content(raw: Corpus, topics: np.ndarray) -> np.ndarray:
    marked = topics != UNKNOWN
    if raw.has_texts:
        unsure = np.flatnonzero(~marked[raw.item_documents])
        has_letters = [any(map(str.isalpha, text)) for text in raw.items[unsure]]
        marked[raw.item_documents[unsure[has_letters]]] = True
    return marked


def _contents(part: Part, documents: np.ndarray) -> dict[str, object]:
    raw, contents = part.corpus.raw, dict[str, object]()
    own = raw.subset(documents)
    if raw.has_texts:
        texts = map(_joined, np.split(own.items, own.offsets[1:-1]))
        contents["text"] = pd.Series(texts, dtype=object).array
    vectors = own.vectors
    if vectors is None and own.items.dtype != object:
        vectors = own.items.reshape(len(own.items), -1)
    if vectors is None and not raw.has_texts:  # Only the user's own encoder can read these.
        vectors = np.asarray(encode_singly(part.network, part.corpus.subset(documents)).logits)
    if vectors is not None:
        means = sparse.csr_array(normalize(own.membership, "l1")) @ vectors
        contents["vector"] = list(means.astype(np.float32))
    return contents


def _joined(texts: np.ndarray) -> str:
    """Of a long document, takes items from all over it."""
    step = 1 + sum(map(len, texts)) // (2 * _MOST_CHARACTERS)
    return "\n\n".join(texts[::step])[:_MOST_CHARACTERS]
