"""Fits how a probability follows a text's evidence, on excerpts of held-out texts.

Training texts are mostly of one length and one language, so they alone cannot show how little two
words say, nor what to make of a text in which few words are known.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
import tensorflow as tf
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.splits import originals, random_fold, with_copies
from keras_llda.encoders.counting import TermCounts, count_terms
from keras_llda.encoders.pretrained import head_of
from keras_llda.encoders.unspaced import CHARACTER
from keras_llda.encoders.vocabulary import document_frequencies, select_terms
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence, strength
from keras_llda.training.folds import Fold
from keras_llda.training.material import Material
from keras_llda.training.predictions import Arrays, Predictor

_MOST_EXCERPTS, _MOST_CELLS, _EXCERPTS_A_TEXT = 2000, 400_000, 3
_MOST_WORDS, _MOST_CHARACTERS = 24, 2000
_MOST_MEASURED = 2000
# Where no spaces are written, two characters are about a word.
_WORD = regex.compile(rf"(?:{CHARACTER.pattern}){{1,2}}|\S+")
# This share of ordinary texts is doubted for its unknown words.
_DOUBTED = 0.03
_USUAL_EXPONENT, _EXPONENT_SPREAD, _ENOUGH_SPREAD = 0.4, 0.5, 1.0
_BRIER_WEIGHT = 2.0  # about what makes it a log likelihood


class Excerpts(NamedTuple):
    corpus: Corpus  # prepared, a document each, with the label of its text
    sources: np.ndarray  # the position in the fold of the document that each is from


class EvidenceFitter:
    """Sets `enough`, `exponent` and `least_share` of a network's calibration."""

    def __init__(self, network: LogisticLDA, material: Material, seed: int) -> None:
        assert material.terms is not None
        self.network, self.material, self.seed = network, material, seed
        self._head = head_of(network.encoder)
        self._kind = "document" if self._head.items_are_words else "item_alone"
        self._counts = select_terms(material.terms, self._head.terms)
        self._predict = Predictor(network, self._lone_belief)
        self._predict_sources = Predictor(network, lambda beliefs, _: {"document": beliefs[0]})
        self._most_enough, self._least_share = self._measure_usual()

    def prepare(self, fold: Fold) -> Excerpts:
        raw, rng = self.material.raw.subset(fold.scored), np.random.default_rng(self.seed)
        texts = np.flatnonzero(raw.items.astype(bool) & (raw.weights > 0))
        most = min(_MOST_EXCERPTS, _MOST_CELLS // self.network.num_topics)
        texts = rng.permutation(np.repeat(texts, _EXCERPTS_A_TEXT))[:most]
        sources, own = raw.item_documents[texts], raw.item_labels[texts]
        labels = np.where(own == UNKNOWN, raw.labels[sources], own)
        openings = _are_openings(len(texts))
        excerpts = [_excerpt(*pair, rng) for pair in zip(raw.items[texts], openings, strict=True)]
        cut = Corpus.from_rows(excerpts, None, labels)
        if self.network.encoder is not self._head:  # It is fine-tuned, and reads raw texts.
            return Excerpts(self.network.encoder.prepare(cut), sources)
        if embed := self.material.embed:
            cut = embed._replace(verbose=False)(cut)
        return Excerpts(self._head._prepare(cut, self._as_new(cut.items, fold.held_out)), sources)

    def observe(self, excerpts: Excerpts, fold: Fold, by_labels: bool) -> Arrays:
        """Without labels, an excerpt should foretell the belief about its whole document."""
        seen = self._predict(excerpts.corpus)
        kept = seen["document_evidence"][:, 0] > 0
        targets = excerpts.corpus.labels
        if by_labels:
            kept &= targets != UNKNOWN
        else:
            targets = self._predict_sources(fold.corpus)["document"][excerpts.sources]
        return {
            "excerpt": seen["document"][kept],
            "excerpt_evidence": seen["document_evidence"][kept],
            "excerpt_targets": targets[kept],
            "excerpt_opens": _are_openings(len(kept))[kept],
        }

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Call it once the scales and offsets are set."""
        calibration, enough, exponent = self.network.calibration, self._most_enough, _USUAL_EXPONENT
        if seen := [part for part in observations if len(part.get("excerpt", ()))]:
            names = "excerpt", "excerpt_evidence", "excerpt_targets", "excerpt_opens"
            logits, evidence, targets, opens = (np.concatenate([s[n] for s in seen]) for n in names)
            # An opening may be a telling title or an empty greeting. The harder kind counts most.
            fits = [self._fit(logits[own], evidence[own], targets[own]) for own in (opens, ~opens)]
            fits.sort(key=lambda fit: np.mean(strength(evidence, *fit)))
            enough, exponent = np.exp(np.average(np.log(fits), axis=0, weights=[3, 1]))
        calibration.enough.assign(enough)
        calibration.exponent.assign(exponent)
        calibration.least_share.assign(self._least_share)

    def _fit(
        self, logits: np.ndarray, evidence: np.ndarray, targets: np.ndarray
    ) -> tuple[float, float]:
        scales, offsets = self.network.calibration.get_weights()[:2]
        kind = Beliefs._fields.index(self._kind)
        if targets.ndim == 1:
            targets = targets[:, None] == np.arange(logits.shape[1])
        else:
            targets = softmax(scales[0] * targets + offsets[0], axis=1)

        def unpack(standard: np.ndarray) -> tuple[float, float]:
            enough, exponent = np.exp(standard * [_ENOUGH_SPREAD, _EXPONENT_SPREAD])
            return float(enough * self._most_enough), float(exponent * _USUAL_EXPONENT)

        def cost(standard: np.ndarray) -> float:
            t = strength(evidence, *unpack(standard)).numpy()
            beliefs = softmax(t * scales[kind] * logits + offsets[kind], axis=1)
            # The Brier loss: the log loss would let hopeless excerpts make the others too sure.
            return standard @ standard / 2 + _BRIER_WEIGHT * np.square(beliefs - targets).sum()

        options = {"xatol": 0.02, "fatol": 0.1, "initial_simplex": [[0, 0], [-0.5, 0], [0, 0.5]]}
        bounds = [(-4, 0), (-6, 3)]
        return unpack(
            minimize(cost, [0, 0], method="Nelder-Mead", bounds=bounds, options=options).x
        )

    def _lone_belief(self, beliefs: Beliefs, evidence: Evidence) -> dict[str, tf.Tensor]:
        logits = beliefs.document if self._kind == "document" else evidence.summed_logits
        return {"document": logits, "document_evidence": evidence.document}

    def _measure_usual(self) -> tuple[float, float]:
        """Returns a new text's median amount, and the known share that nearly all reach."""
        raw, families = self.material.raw, self.material.families
        documents = originals(np.arange(raw.num_documents), families)
        fold = next(iter(random_fold(documents, self.seed)), documents[:0])
        texts = raw.subset(fold if len(fold) else documents).items
        texts = texts[:: 1 + len(texts) // _MOST_MEASURED]
        evidence = self._head._weigh_table(self._as_new(texts, with_copies(fold, families)))[1]
        amounts, known, unknown = evidence[evidence[:, 1] > 0].T
        if not len(known):
            return 1.0, 0.0
        shares = known / (known + unknown)
        return np.median(amounts), np.quantile(shares, _DOUBTED)

    def _as_new(self, texts: np.ndarray, held_out: np.ndarray) -> TermCounts:
        """Counts terms as if the vocabulary had been chosen without the documents `held_out`."""
        is_trained = ~np.isin(self.material.raw.item_documents, held_out)
        is_unseen = document_frequencies(self._counts[is_trained]) == 0
        # The vocabulary may have further words, which a file of word vectors knows.
        is_unseen &= document_frequencies(self._counts) > 0
        table = count_terms(texts, self._head.phrases, self._head.terms)
        counts = table.counts @ sparse.diags_array(~is_unseen, dtype=np.float32, format="csr")
        counts.eliminate_zeros()
        return table._replace(counts=counts)


def _are_openings(count: int) -> np.ndarray:
    return np.arange(count) % 2 == 0


def _excerpt(text: str, is_opening: bool, rng: np.random.Generator) -> str:
    """A few words, from the start of the text or from anywhere."""
    words = [word.span() for word in _WORD.finditer(text[:_MOST_CHARACTERS])] or [(0, 0)]
    length = int(np.exp(rng.uniform(0, np.log(min(len(words), _MOST_WORDS) + 1))))
    first = 0 if is_opening else rng.integers(len(words) - length + 1)
    return text[words[first][0] : words[first + length - 1][1]]
