"""Opens the tables and the models that a command names."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from keras_llda import datasets  # noqa: F401 (adds "tfds:newsgroups20" to the catalog)
from keras_llda.cli.startup import import_tensorflow
from keras_llda.saving.folder import read_description
from keras_llda.tables.shards import Shards

if TYPE_CHECKING:
    from keras_llda.topic_model import TopicModel


def label_columns(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name, None) for name in ("label", "item_label")}


def reading_options(arguments: Namespace) -> dict[str, Any]:
    names = "encoding", "separator", "sheet", "table", "has_header", "stray_rows"
    return {name: getattr(arguments, name) for name in names}


def shards_for(arguments: Namespace, folder: str, *others: str | None) -> Shards:
    """Returns DATA as the model in `folder` reads it, with any labels and the columns `others`."""
    wanted = *label_columns(arguments).values(), *others
    columns = read_description(folder).columns
    return columns.shards_to_predict(
        arguments.data, *wanted, vectors=arguments.vector, **reading_options(arguments)
    )


def load_model(folder: str) -> "TopicModel":
    import_tensorflow()
    from keras_llda.topic_model import load

    return load(folder)


def load_to_predict(arguments: Namespace) -> "TopicModel":
    model = load_model(arguments.folder)
    model.skip_broken |= arguments.skip_broken
    return model
