"""Chooses the documents whose labels would teach most: uncertain, varied and typical ones."""

import heapq

import numpy as np

_CANDIDATES = 3000
_MOST_CELLS = 2**25


def uncertainty(probabilities: np.ndarray, has_sets: bool) -> np.ndarray:
    """From 0 to 1: how close the two likeliest topics are, or any label of a set is to ½."""
    if has_sets:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


def choose_covering(
    points: np.ndarray, weights: np.ndarray, labelled: np.ndarray, count: int
) -> np.ndarray:
    """Returns `count` of the points, each the best addition to those before it.

    It maximises Σ_i weight_i · max_j cos(i, j), where j is chosen or labelled. This is facility
    location, so the greedy choice is near the best, and gains only fall (Minoux, 1978).

    Args:
        points: Of unit length and in random order, [documents, dimensions].
        weights: How uncertain each is.
        labelled: The points of the documents that have a label.
    """
    candidates = np.argsort(-weights, kind="stable")[: max(_CANDIDATES, count)]
    served = slice(_MOST_CELLS // len(candidates))
    cosines, weights = points[candidates] @ points[served].T, weights[served]
    covered = np.zeros(len(weights), np.float32)
    for start in range(0, len(labelled), _CANDIDATES):
        nearest = (labelled[start : start + _CANDIDATES] @ points[served].T).max(axis=0)
        covered = np.maximum(covered, nearest)

    chosen: list[int] = []
    queue = [(-np.inf, place) for place in range(len(candidates))]
    while queue and len(chosen) < count:
        _, place = heapq.heappop(queue)
        entry = -float(np.maximum(cosines[place] - covered, 0) @ weights), place
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(place)
            covered = np.maximum(covered, cosines[place])
    return candidates[chosen]
