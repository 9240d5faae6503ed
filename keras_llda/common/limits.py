"""Refuses work that is too large, before any of it is allocated. See docs/limits.md."""

import math

from keras_llda.common.checks import check_count, check_number
from keras_llda.common.errors import InputError
from keras_llda.common.ram import free_memory

MOST_CELLS = 20_000_000_000
# A float32 belief, and the two copies of it that a softmax makes.
BELIEF_BYTES = 12
# Logistic LDA's rounds are unrolled into its graph.
MOST_ITERATIONS = 1000
# The counted start takes the eigenvectors of a [dimensions, dimensions] matrix in every round.
MOST_DIMENSIONS = 8192
# Within these, ψ(α̂) and λ ψ(α̂) stay finite in float32, and above an impossible topic's logit.
_CONCENTRATIONS = 1e-5, 1e9
_MOST_WEIGHT = 1e12


def check_table(advice: str, cell_bytes: int = 4, **sides: int) -> None:
    """Refuses a table past `MOST_CELLS`, or one that the memory cannot hold.

    Args:
        cell_bytes: The least that the work takes for each cell, with its copies.
        **sides: The table's sizes, by name: `documents=1000, topics=20`.
    """
    cells = math.prod(map(int, sides.values()))
    shape = " × ".join(f"{size:,} {name.replace('_', ' ')}" for name, size in sides.items())
    if cells > MOST_CELLS:
        raise InputError(f"{shape} is past the limit of {MOST_CELLS:,} numbers. {advice}")
    check_memory(shape, cells * cell_bytes, advice)


def check_memory(work: str, num_bytes: int, advice: str) -> None:
    memory = free_memory()
    if num_bytes > memory.size:
        raise InputError(
            f"{work} needs at least {num_bytes / 1e9:,.1f} GB, and {memory.limit} leaves "
            f"{memory.size / 1e9:,.1f} GB. {advice}"
        )


def check_stored_counts(num_documents: int, num_topics: int) -> None:
    advice = "Use fewer topics, or an objective that stores no counts, such as variational."
    check_table(advice, documents=num_documents, topics=num_topics)


def check_largest_document(num_items: int, num_topics: int) -> None:
    advice = "Split the document. To train on it, give the data as files, which are streamed."
    check_table(advice, BELIEF_BYTES, items_in_one_document=num_items, topics=num_topics)


def check_concentration(name: str, value: float) -> float:
    """For the parameter of any Dirichlet prior."""
    least, most = _CONCENTRATIONS
    if not least <= check_number(name, value) <= most:
        raise InputError(f"{name} must be from {least:g} to {most:g}. Received: {value!r}")
    return float(value)


def check_weight(name: str, value: float, *, zero: bool = False) -> float:
    """For λ, γ and the like, which multiply a part of the loss."""
    return check_number(name, value, zero=zero, below=_MOST_WEIGHT)


def check_iterations(name: str, value: int) -> int:
    if check_count(name, value, least=0) > MOST_ITERATIONS:
        raise InputError(f"{name} can be at most {MOST_ITERATIONS}. Received: {value}")
    return int(value)
