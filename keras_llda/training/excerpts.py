"""Fits how a probability follows a text's evidence, on excerpts of held-out texts.

Training texts are mostly of one length and one language, so they alone cannot show how little two
words say, nor what to make of a text in which few words are known.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Arrays
from keras_llda.data.splits import originals, random_fold, with_copies
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.inference.running import document_logits, run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence, strength
from keras_llda.text.counting import TermCounts
from keras_llda.text.unspaced import CHARACTER
from keras_llda.text.vocabulary import document_frequencies, select_terms

_MOST_EXCERPTS, _MOST_CELLS, _EXCERPTS_A_TEXT = 2000, 400_000, 3
_MOST_WORDS, _MOST_CHARACTERS = 24, 2000
_MOST_MEASURED = 2000
# Where no spaces are written, two characters are about a word.
_WORD = regex.compile(rf"(?:(?:{CHARACTER.pattern}){{1,2}}|\S+)\s*")
# This share of ordinary texts is doubted for its unknown words.
_DOUBTED = 0.03
_USUAL_EXPONENT, _EXPONENT_SPREAD, _ENOUGH_SPREAD = 0.4, 0.5, 1.0
_BRIER_WEIGHT = 2.0  # about what makes it a log likelihood


class Excerpts(NamedTuple):
    corpus: Corpus  # prepared, a document each, with the label of its text
    sources: np.ndarray  # the position in the validation set of the document that each is from


class EvidenceFitter:
    """Sets `enough`, `exponent` and `least_share` of a network's calibration."""

    def __init__(self, network: LogisticLDA, raw: Corpus, seed: int) -> None:
        self.network, self.raw, self.seed = network, raw, seed
        self._head = head_of(network.encoder)
        self._kind = "document" if self._head.items_are_words else "item_alone"
        self._counts = select_terms(self._head._read(raw).terms, self._head.terms)
        self._excerpts: dict[Corpus, Excerpts] = {}

    def _cut(self, validation: Corpus, by_labels: bool) -> Excerpts:
        raw, rng = validation.raw, np.random.default_rng(self.seed)
        has_target = raw.supervised[raw.item_documents] | (not by_labels)
        texts = np.flatnonzero(raw.items.astype(bool) & (raw.weights > 0) & has_target)
        most = min(_MOST_EXCERPTS, _MOST_CELLS // self.network.num_topics)
        texts = rng.permutation(np.repeat(texts, _EXCERPTS_A_TEXT))[:most]
        sources, own = raw.item_documents[texts], raw.item_labels[texts]
        labels = np.where(own == UNKNOWN, raw.labels[sources], own)
        openings = _are_openings(len(texts))
        excerpts = [_excerpt(*pair, rng) for pair in zip(raw.items[texts], openings, strict=True)]
        cut = Corpus.from_rows(excerpts, None, labels)
        if raw.embed and not getattr(self.network.encoder, "most_items", None):
            cut = raw.embed(cut)  # A network that is being fine-tuned reads the texts itself.
        cut = dataclasses.replace(cut, terms=self._as_new(cut.items, validation._split.held_out))
        return Excerpts(self.network.encoder.prepare(cut), sources)

    def observe(self, validation: Corpus, by_labels: bool) -> Arrays:
        """Without labels, an excerpt should predict the belief about its whole document."""
        if validation not in self._excerpts:
            self._excerpts[validation] = self._cut(validation, by_labels)
        excerpts = self._excerpts[validation]
        seen = run(self.network, excerpts.corpus, _lone_belief, self._kind)
        kept = seen["document_evidence"][:, 0] > 0
        targets = excerpts.corpus.labels
        if by_labels:
            kept &= targets != UNKNOWN
        else:
            targets = document_logits(self.network, validation)[excerpts.sources]
        return {
            "excerpt": seen["document"][kept],
            "excerpt_evidence": seen["document_evidence"][kept],
            "excerpt_targets": targets[kept],
            "excerpt_opens": _are_openings(len(kept))[kept],
        }

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Call it once the scales and offsets are set."""
        self.network._follow_evidence()
        calibration, exponent = self.network.calibration, _USUAL_EXPONENT
        enough, least_share = self._usual
        if seen := [part for part in observations if len(part.get("excerpt", ()))]:
            names = "excerpt", "excerpt_evidence", "excerpt_targets", "excerpt_opens"
            logits, evidence, targets, opens = (np.concatenate([s[n] for s in seen]) for n in names)
            # An opening may be a telling title or an empty greeting. The harder kind counts most.
            fits = [self._fit(logits[own], evidence[own], targets[own]) for own in (opens, ~opens)]
            fits.sort(key=lambda fit: np.mean(strength(evidence, *fit)))
            enough, exponent = np.exp(np.average(np.log(fits), axis=0, weights=[3, 1]))
        calibration.enough.assign(enough)
        calibration.exponent.assign(exponent)
        calibration.least_share.assign(least_share)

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
            return float(enough * self._usual[0]), float(exponent * _USUAL_EXPONENT)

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

    @functools.cached_property
    def _usual(self) -> tuple[float, float]:
        """Returns a new text's median amount, and the known share that nearly all reach."""
        raw, families = self.raw, self.raw.copies.documents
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
        is_trained = ~np.isin(self.raw.item_documents, held_out)
        is_unseen = document_frequencies(self._counts[is_trained]) == 0
        # The vocabulary may have further words, which a file of word vectors knows.
        is_unseen &= document_frequencies(self._counts) > 0
        table = self._head._lexicon.count(texts, self._head.phrases, self._head.word_rules)
        counts = table.counts @ sparse.diags_array(~is_unseen, dtype=np.float32, format="csr")
        counts.eliminate_zeros()
        return table._replace(counts=counts)


def _lone_belief(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence, kind: str) -> Tensors:
    logits = beliefs.document if kind == "document" else evidence.summed_logits
    return {"document": logits, "document_evidence": evidence.document}


def _are_openings(count: int) -> np.ndarray:
    return np.arange(count) % 2 == 0


def _excerpt(text: str, is_opening: bool, rng: np.random.Generator) -> str:
    """A few words, from the start of the text or from anywhere."""
    words = _WORD.findall(text[:_MOST_CHARACTERS]) or [""]
    length = int(np.exp(rng.uniform(0, np.log(min(len(words), _MOST_WORDS) + 1))))
    first = 0 if is_opening else rng.integers(len(words) - length + 1)
    return "".join(words[first : first + length]).strip()
