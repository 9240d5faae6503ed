"""Leaves single cases of a test to `pytest -m slow`."""

import pytest


def slow(*values):
    """A case for `parametrize`, or for a fixture's `params`, that plain `pytest` deselects."""
    return pytest.param(*values, marks=pytest.mark.slow)


def first_quick(cases):
    """For a matrix with one parameter: its first case stands for it, and the others are slow."""
    first, *others = cases
    return [first, *map(slow, others)]
