"""The page Tree."""

from keras_llda.analysis.trained import Trained
from keras_llda.analysis.tree import Dendrogram, Tree
from keras_llda.common.errors import InputError


def nested_topics(trained: Trained) -> Tree | None:
    """None if the topics are too few to nest, or cannot be compared."""
    try:
        tree = Dendrogram(trained).tree()
    except InputError:
        return None
    return tree if any(branch.children for branch in tree.children) else None
