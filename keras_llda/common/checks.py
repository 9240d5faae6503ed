"""Checks of single settings, with messages that state the rule and the value received."""

import math
from numbers import Integral, Real

from keras_llda.common.errors import InputError


def check_number(name: str, value: float, *, zero: bool = False, below: float = math.inf) -> float:
    """Returns `value` if it is a number above 0 (or 0, with `zero`) and under `below`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not (0 < value < below or (zero and value == 0)):
        rule = "0 or more" if zero else "above 0"
        rule += f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a number {rule}. Received: {value!r}")
    return float(value)


def check_seed(seed: int) -> int:
    return int(check_number("seed", check_count("seed", seed, 0), zero=True, below=2**31 - 1))


def check_count(name: str, value: int, least: int = 1) -> int:
    """Returns `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}. Received: {value!r}")
    return int(value)
