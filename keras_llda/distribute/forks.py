"""Refuses work in a forked child, where TensorFlow would wait for ever for its parent's threads."""

import inspect
import os
import traceback
from pathlib import Path

from tensorflow.python.eager import context

from keras_llda.common.errors import ForkError

_POOL_READERS = ("multiprocessing.connection", "multiprocessing.queues")
_FLAGS, _FORKED_FLAG = 6, 0x40  # a field of /proc/self/stat, after the name, and PF_FORKNOEXEC


def check_not_forked() -> None:
    if _forked:
        raise ForkError(
            "This process was forked after TensorFlow had been used, so TensorFlow would hang in "
            "it. Start processes with spawn, as in multiprocessing.get_context('spawn'), or fork "
            "before any model is made, fitted or loaded."
        )


def can_unpickle() -> bool:
    """As `check_not_forked`, but returns False while a pool's worker receives a task.

    An error there would kill the worker, and the pool would wait for ever for the answer. So the
    model must arrive empty, and raise the error when the task uses it.
    """
    if _forked and _is_receiving():
        return False
    check_not_forked()
    return True


def _is_receiving() -> bool:
    callers = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_globals.get("__name__") in _POOL_READERS for frame, _ in callers)


def _has_started() -> bool:
    runtime = context.context_safe()
    return runtime is not None and runtime._initialized


def _was_forked_before_import() -> bool:
    """Looks for a forked process without TensorFlow's threads. Only Linux can tell."""
    try:
        status = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        threads = [file.read_bytes() for file in Path("/proc/self/task").glob("*/comm")]
    except OSError:
        return False
    is_fork = bool(int(status[_FLAGS]) & _FORKED_FLAG)
    return is_fork and not any(name.startswith(b"tf_") for name in threads)


def _note_fork() -> None:
    global _forked
    _forked = _has_started()


_forked = _has_started() and _was_forked_before_import()
os.register_at_fork(after_in_child=_note_fork)
