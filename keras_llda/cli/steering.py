"""The commands that nest, merge, split and rename a saved model's topics."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from keras_llda.cli import printing
from keras_llda.cli.inputs import load_model, load_to_predict, shards_for
from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.common.folders import reserved
from keras_llda.saving.folder import check_output, read_description

if TYPE_CHECKING:
    from keras_llda.analysis.topics import TopicTable
    from keras_llda.topic_model import TopicModel


def tree(arguments: Namespace) -> None:
    read_description(arguments.folder)
    found = load_model(arguments.folder).tree(*arguments.levels)
    if arguments.json:
        print(found.to_frame().to_json(orient="records", indent=2))
    else:
        printing.print_table([[line] for line in repr(found).split("\n")])


def merge(arguments: Namespace) -> None:
    with _changing(arguments.folder):
        check_count("--num-topics", arguments.num_topics, least=2)
        _save(load_model(arguments.folder).merge(arguments.num_topics), arguments.folder)


def split(arguments: Namespace) -> None:
    with _changing(arguments.folder) as old:
        old.number_of(arguments.topic)
        shards = shards_for(arguments, arguments.folder)
        model = load_to_predict(arguments).split(arguments.topic, arguments.into, data=shards)
        _save(model, arguments.folder)


def undo(arguments: Namespace) -> None:
    with _changing(arguments.folder):
        _save(load_model(arguments.folder).undo(), arguments.folder)


def rename(arguments: Namespace) -> None:
    if bool(arguments.topics) == arguments.undo:
        raise InputError("Give topics and --to NAME, or --undo alone.")
    names = dict.fromkeys(arguments.topics, arguments.to)
    with _changing(arguments.folder) as old:
        new = old.before_renaming() if arguments.undo else old.renamed(names)
        model = load_model(arguments.folder)
        _save(model.undo_rename() if arguments.undo else model.rename(names), arguments.folder)
    if (fewer := len(old.merged_names) - len(new.merged_names)) > 0:
        print(f"\nMerged {fewer + 1} topics into {arguments.to!r}. rename --undo parts them again.")


@contextlib.contextmanager
def _changing(folder: str) -> Iterator["TopicTable"]:
    """Keeps other commands from the folder, and yields its topics."""
    with reserved(folder):
        topics = read_description(folder).topics
        check_output(folder)
        yield topics


def _save(model: "TopicModel", folder: str) -> None:
    model.save(folder)
    printing.print_topics(model._trained.topics.records())
