"""Keeps TensorFlow from asking a cloud metadata address whether it runs there."""

import contextlib
import os
import threading
from collections.abc import Iterator

_VARIABLE = "NO_GCE_CHECK"

_lock = threading.Lock()
_earlier: list[str | None] = []  # The variable's value as each block that is under way found it.


@contextlib.contextmanager
def without_cloud_check() -> Iterator[None]:
    """Sets the variable only for the block, as it also turns off the user's cloud credentials."""
    with _lock:
        _earlier.append(os.environ.get(_VARIABLE))
        os.environ[_VARIABLE] = "true"
    try:
        yield
    finally:
        # Threads may end in any order. Whichever is last gets the value that the first found.
        with _lock:
            value = _earlier.pop()
            if value is None:
                os.environ.pop(_VARIABLE, None)
            else:
                os.environ[_VARIABLE] = value
