"""Names the sentence encoder to try, after a training on short texts without one."""

import warnings
from collections import Counter

import numpy as np
import regex
import stopwordsiso

from keras_llda.analysis.trained import Description
from keras_llda.common.errors import InputError
from keras_llda.common.settings import Settings
from keras_llda.encoders.pretrained import DEFAULT_ENCODERS
from keras_llda.tables.columns import Columns
from keras_llda.tables.shards import Shards

_MULTILINGUAL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SHORT_TEXT, _ROWS_MEASURED = 300, 5000  # characters at the median, in the first rows
_MOST_FOREIGN_LETTERS = 0.1


def encoder_hint(description: Description, shards: Shards) -> str | None:
    """Texts in groups get none: their context gives most of what an encoder would."""
    settings, columns = Settings(**description.settings), description.columns
    if columns.text is None or columns.has_groups or settings.encoder or settings._classic:
        return None
    texts = _first_texts(shards, columns)
    if not texts or np.median([len(text) for text in texts]) >= _SHORT_TEXT:
        return None
    name = DEFAULT_ENCODERS["text"] if _is_english(texts) else _MULTILINGUAL
    return f"These texts are short, so a sentence encoder may do better. Try:\n  --encoder {name}"


def _first_texts(shards: Shards, columns: Columns) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # The training gave the file's notices.
            frame = next(shards.chunks(columns.text_names)).frame
        return [text for text in columns.texts(frame.iloc[:_ROWS_MEASURED]) if text]
    except InputError:  # The file has changed since, which must not fail a finished training.
        return []


def _is_english(texts: list[str]) -> bool:
    """Whether the letters are mostly ASCII, and no other language's stop words are commoner."""
    words = regex.findall(r"\p{L}{2,}", " ".join(texts).lower())
    letters = "".join(words)
    if sum(not letter.isascii() for letter in letters) > _MOST_FOREIGN_LETTERS * len(letters):
        return False
    counts = Counter(words)
    hits = {
        language: sum(counts[word] for word in stopwordsiso.stopwords(language))
        for language in stopwordsiso.langs()
    }
    # A stray word of another list does not make a language.
    return max(hits.values()) <= max(hits["en"], len(words) / 10)
