"""What the package raises and warns with."""


class InputError(ValueError):
    """A mistake in the user's data or settings. The message says how to mend it."""


class MissingColumnError(InputError):
    """A table lacks a column. Whoever asked for it may know what to do about that."""


class TopicWarning(UserWarning):
    """Something about the data or the trained model that the user should know."""


class WorkerLostError(RuntimeError):
    """Another worker has stopped, so this one cannot go on."""


class ForkError(RuntimeError):
    """This process was forked from one that had used TensorFlow, which cannot work in it."""
