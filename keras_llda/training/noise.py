"""Keeps addresses, boilerplate and copies from shaping the topics."""

import dataclasses
import warnings

import numpy as np
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.data.names import listed
from keras_llda.encoders.counting import TermCounts
from keras_llda.encoders.repeats import Repeats, Thinner, find_repeats
from keras_llda.encoders.vocabulary import keeps_noise
from keras_llda.errors import TopicWarning

_WORDS_NAMED = 8


def without_noise(
    raw: Corpus, table: TermCounts, chooses_words: bool
) -> tuple[Corpus, TermCounts, Repeats]:
    """Marks the words of addresses and boilerplate, and takes the weight off surplus copies.

    A label is evidence, so the copies in labelled documents keep their weight.

    Args:
        chooses_words: False if the user has given a vocabulary, all of which is used.
    """
    repeats = find_repeats(raw.items)
    if chooses_words:
        table = table._replace(noise=frozenset(repeats.boilerplate + repeats.addresses))
        if repeats.boilerplate and not keeps_noise(raw):
            _notice(
                f"Many texts share a passage, such as a signature. {len(repeats.boilerplate)} "
                "word(s) occur mostly there, and are ignored: "
                f"{listed(repeats.boilerplate[:_WORDS_NAMED])}. To keep them, give a vocabulary."
            )
    surplus = np.flatnonzero(
        Thinner(repeats).surplus(raw.items, ~raw.supervised[raw.item_documents])
    )
    if len(surplus):
        _notice(
            f"{len(surplus):,} of {len(raw.rows):,} texts are copies or near copies of others, "
            f"such as row {raw.rows[surplus[0]] + 1}. Training counts only a few of each "
            "kind. The topics' shares and predictions cover all of them."
        )
        kept = np.ones_like(raw.weights)
        kept[surplus] = 0
        raw = dataclasses.replace(raw, weights=raw.weights * kept)
        table = table._replace(counts=sparse.diags_array(kept, format="csr") @ table.counts)
    return raw, table, repeats


def _notice(message: str) -> None:
    warnings.warn(message, TopicWarning, stacklevel=3)
