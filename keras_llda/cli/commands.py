"""One function a command. Each checks what it can before it waits for TensorFlow."""

import contextlib
import json
from argparse import Namespace
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from keras_llda.cli import printing
from keras_llda.cli.setting_flags import given_settings
from keras_llda.cli.startup import import_tensorflow
from keras_llda.data.columns import ROLES, Columns
from keras_llda.data.names import listed
from keras_llda.data.shards import Shards
from keras_llda.data.sources import default_columns
from keras_llda.data.writing import check_writable
from keras_llda.errors import InputError
from keras_llda.folders import check_apart
from keras_llda.inspection.report import check_report_path
from keras_llda.saving.checkpoints import CheckpointFolder
from keras_llda.saving.folder import check_output, holds_model, read_description
from keras_llda.settings import Settings

if TYPE_CHECKING:
    from keras_llda.topic_model import TopicModel


def demo(arguments: Namespace) -> None:
    import_tensorflow()
    from keras_llda.cli.demo import run_demo

    run_demo()


def train(arguments: Namespace) -> None:
    if arguments.start_from is not None:
        _train_further(arguments)
        return
    shards, columns, settings = _training_input(arguments)
    with _training(arguments) as run:
        from keras_llda.topic_model import TopicModel

        run.model = TopicModel(**settings).fit(shards, **columns, **run.options)


def tune(arguments: Namespace) -> None:
    shards, columns, settings = _training_input(arguments)
    journal = arguments.journal or f"{check_output(arguments.output)}.trials.log"
    with _training(arguments) as run:
        from keras_llda.topic_model import TopicModel

        run.model = TopicModel(**settings)
        given = run.model._as_json()
        budget = {"minutes": arguments.minutes, "trials": arguments.trials}
        run.model.tune(shards, **columns, **budget, journal=journal, **run.options)
    printing.print_changes({k: v for k, v in run.model._as_json().items() if k not in given})


def _training_input(arguments: Namespace) -> tuple[Shards, dict[str, Any], dict[str, Any]]:
    settings = given_settings(arguments)
    Settings(**settings)._check()
    check_output(arguments.output)
    names = {
        role: getattr(arguments, role) for role in ROLES if getattr(arguments, role) is not None
    }
    if not names.keys() & {"text", "image", "vector"}:
        names = default_columns(arguments.data) | names
    if not names.keys() & {"text", "image", "vector"}:
        head = next(Shards(arguments.data, **_reading(arguments)).chunks()).frame
        raise InputError(
            "Name the items with --text, --image or --vector. "
            f"The columns are: {listed(list(head), 50)}."
        )
    Settings(**settings)._check_columns(names)
    return Columns(**names).shards(arguments.data, **_reading(arguments)), names, settings


def _train_further(arguments: Namespace) -> None:
    settings = given_settings(arguments)
    for name in ("text", "image", "group_by", *Settings._FIXED_BY_FIT):
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is fixed by the model of --start-from.")
    shards = _shards_for(arguments, arguments.start_from)
    with _training(arguments) as run:
        run.model = _load(arguments.start_from)
        vars(run.model).update(settings)
        run.model.partial_fit(shards, **_labels(arguments), **run.options)


@contextlib.contextmanager
def _training(arguments: Namespace) -> Iterator[SimpleNamespace]:
    """Yields the `options` of any training, and saves the `model` that the block sets."""
    beside = f"{check_output(arguments.output)}.checkpoint"
    checkpoints = CheckpointFolder(arguments.checkpoint_dir or beside)
    check_apart(
        {"--output": arguments.output, "--checkpoint-dir": checkpoints.path},
        {"--log-dir": arguments.log_dir, "--journal": getattr(arguments, "journal", None)},
    )
    import_tensorflow()
    from keras_llda.distribute.strategies import (
        choose_strategy,
        from_chief,
        is_chief,
        reporting_lost_workers,
    )

    strategy = choose_strategy(arguments.strategy)
    options = {"log_dir": arguments.log_dir, "checkpoint_dir": checkpoints.path}
    run = SimpleNamespace(options=options | {"strategy": strategy})
    yield run
    if is_chief(strategy):
        replaces = holds_model(arguments.output)
        run.model.save(arguments.output)
        # A folder that the user named may hold other runs' checkpoints.
        checkpoints.remove(run.model._fingerprint if arguments.checkpoint_dir else "*")
        printing.print_training(run.model._fitted.description)
        print(f"Saved the model in {arguments.output}" + ", in place of the old one" * replaces)
    # TensorFlow would take the others' early exit for a crash.
    with reporting_lost_workers():
        from_chief(strategy, b"")


def predict(arguments: Namespace) -> None:
    check_writable(arguments.output)
    shards = _shards_for(arguments, arguments.folder)
    options = {name: getattr(arguments, name) for name in ("level", "distribution", "interval")}
    count = _load_to_answer(arguments).predict_to_file(shards, arguments.output, **options)
    print(f"Wrote {count:,} {arguments.level} to {arguments.output}")


def evaluate(arguments: Namespace) -> None:
    shards = _shards_for(arguments, arguments.folder)
    scores = _load_to_answer(arguments).evaluate(shards, **_labels(arguments))
    if arguments.json:
        print(json.dumps(scores, indent=2))
    else:
        printing.print_scores(scores)


def topics(arguments: Namespace) -> None:
    records = read_description(arguments.folder).topics.records(arguments.top, arguments.ranking)
    if arguments.json:
        print(json.dumps(records, indent=2))
    else:
        printing.print_topics(records)


def rename(arguments: Namespace) -> None:
    names = dict.fromkeys(arguments.topics, arguments.to)
    old = read_description(arguments.folder).topics
    renamed = old.renamed(names)
    check_output(arguments.folder)
    _load(arguments.folder).rename(names).save(arguments.folder)
    printing.print_topics(renamed.records())
    if fewer := len(old.merged_names) - len(renamed.merged_names):
        print(f"\nMerged {fewer + 1} topics into {arguments.to!r}.")


def report(arguments: Namespace) -> None:
    check_report_path(arguments.output)
    shards = _shards_for(arguments, arguments.folder, arguments.date)
    page = _load_to_answer(arguments).report(shards, **_labels(arguments), date=arguments.date)
    page.save(arguments.output)
    print(f"Wrote the report to {arguments.output}")


def export(arguments: Namespace) -> None:
    read_description(arguments.folder)
    _load(arguments.folder).export(arguments.directory)
    print(f"Wrote the SavedModel to {arguments.directory}")


def _labels(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name, None) for name in ("label", "item_label")}


def _reading(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("encoding", "separator", "sheet")}


def _shards_for(arguments: Namespace, folder: str, *others: str | None) -> Shards:
    wanted = *_labels(arguments).values(), *others
    columns = read_description(folder).columns
    return columns.shards_to_answer(
        arguments.data, *wanted, vectors=arguments.vector, **_reading(arguments)
    )


def _load_to_answer(arguments: Namespace) -> "TopicModel":
    model = _load(arguments.folder)
    model.skip_broken |= arguments.skip_broken
    return model


def _load(folder: str) -> "TopicModel":
    import_tensorflow()
    from keras_llda.topic_model import load

    return load(folder)
