"""What the package raises and warns with."""

import warnings


class InputError(ValueError):
    """A mistake in the user's data or settings. The message says how to fix it."""


class MissingColumnError(InputError):
    """A table lacks a column. Whoever asked for it may know what to do about that."""


class TopicWarning(UserWarning):
    """Something about the data or the trained model that the user should know."""


class WorkerLostError(RuntimeError):
    """Another worker has stopped, so this one cannot go on."""


class ForkError(RuntimeError):
    """This process was forked from one that had used TensorFlow, which cannot work in it."""


def notify(message: str) -> None:
    """Issues a `TopicWarning`, which the command line prints as a note."""
    warnings.warn(message, TopicWarning, stacklevel=3)
