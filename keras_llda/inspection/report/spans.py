"""Finds the model's words in a text as it was written."""

import re
import string
from collections.abc import Container, Iterator, Sequence

from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.tokenizer import as_tensor, tokenize

Span = tuple[int, int, str]  # start, end and word


class WordFinder:
    """Tokenises the pieces of `texts` in one call. Only those texts can be searched."""

    def __init__(self, texts: Sequence[str], rules: WordRules = CURRENT_RULES) -> None:
        # No word crosses a space or this punctuation. The model's own tokeniser decides the rest.
        cuts = "".join(char for char in string.punctuation if char not in rules.symbols)
        self._piece = re.compile(rf"[^\s{re.escape(cuts)}]+")
        pieces = list({piece for text in texts for piece in self._piece.findall(text)})
        tokens = tokenize(as_tensor(pieces), rules).to_list() if pieces else []
        self._words = {
            piece: sorted(dict.fromkeys(word.decode() for word in words), key=len, reverse=True)
            for piece, words in zip(pieces, tokens, strict=True)
        }

    def spans(self, text: str, known: Container[str]) -> Iterator[Span]:
        """Yields the places of the known words, in order and without overlap."""
        for piece in self._piece.finditer(text):
            for start, end, word in _locate(piece[0], self._words[piece[0]], known):
                yield piece.start() + start, piece.start() + end, word


def _locate(piece: str, words: list[str], known: Container[str]) -> list[Span]:
    folded = piece.casefold()
    if len(folded) != len(piece) or not all(word in folded for word in words):
        # Normalising changed the letters, as in "Straße", so the piece is taken whole.
        return [(0, len(piece), word) for word in words if word in known][:1]
    spans = []
    # Longer words come first. Where pairs of characters overlap, the earlier pair wins.
    for word in words:
        if word in known or len(word) > 2:
            if word in known:
                spans += [(*match.span(), word) for match in re.finditer(re.escape(word), folded)]
            folded = folded.replace(word, " " * len(word))
    return sorted(spans)
