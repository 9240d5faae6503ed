"""The commands that train. Each checks what it can before it waits for TensorFlow."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_llda.cli import inputs, printing
from keras_llda.cli.setting_flags import given_settings
from keras_llda.cli.startup import import_tensorflow
from keras_llda.common.errors import InputError
from keras_llda.common.folders import check_apart, real_path, reserved
from keras_llda.common.settings import Settings
from keras_llda.distribute.cluster import will_be_chief
from keras_llda.saving import prepared
from keras_llda.saving.checkpoints import CheckpointFolder
from keras_llda.saving.folder import check_output, holds_model
from keras_llda.tables.columns import ITEM_ROLES, ROLES, Columns
from keras_llda.tables.names import listed
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import default_columns

if TYPE_CHECKING:
    import tensorflow as tf

    from keras_llda.topic_model import TopicModel


def train(arguments: Namespace) -> None:
    if arguments.start_from is not None:
        _train_further(arguments)
        return
    with _reserve_outputs(arguments) as checkpoints:
        shards, columns, settings = _training_input(arguments)
        options = _start(arguments, checkpoints)
        model = _new_model(settings).fit(shards, **columns, **options)
        _finish(model, arguments.output, checkpoints, options["strategy"], shards)


def tune(arguments: Namespace) -> None:
    with _reserve_outputs(arguments) as checkpoints:
        shards, columns, settings = _training_input(arguments)
        journal = arguments.journal or f"{real_path(arguments.output)}.trials.log"
        search = {"minutes": arguments.minutes, "trials": arguments.trials, "journal": journal}
        options = _start(arguments, checkpoints)
        model = _new_model(settings)
        given = model._as_json()
        model.tune(shards, **columns, **search, **options)
        _finish(model, arguments.output, checkpoints, options["strategy"])
    printing.print_changes({k: v for k, v in model._as_json().items() if k not in given})


def prepare(arguments: Namespace) -> None:
    prepared.check_output(arguments.output)
    with reserved(arguments.output):
        shards, columns, settings = _training_input(arguments)
        import_tensorflow()
        count = _new_model(settings).prepare(shards, arguments.output, **columns)
    print(f"Prepared {count:,} documents in {arguments.output}")


def _train_further(arguments: Namespace) -> None:
    settings = given_settings(arguments)
    for name in (
        "text",
        "image",
        "group_by",
        "order_by",
        "label_separator",
        *Settings._FIXED_BY_FIT,
    ):
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is fixed by the model of --start-from.")
    with _reserve_outputs(arguments) as checkpoints:
        shards = inputs.shards_for(arguments, arguments.start_from)
        options = _start(arguments, checkpoints)
        model = inputs.load_model(arguments.start_from)
        model.set_params(**settings)
        model.partial_fit(shards, **inputs.label_columns(arguments), **options)
        _finish(model, arguments.output, checkpoints, options["strategy"])


@contextlib.contextmanager
def _reserve_outputs(arguments: Namespace) -> Iterator[CheckpointFolder]:
    """Reserves the output, and yields the place for checkpoints."""
    output = check_output(arguments.output)
    beside = Path(f"{output}.checkpoint")
    folder = arguments.checkpoint_dir or beside
    check_apart(
        {"--output": output, "--checkpoint-dir": folder},
        {"--log-dir": arguments.log_dir, "--journal": getattr(arguments, "journal", None)},
    )
    with contextlib.ExitStack() as stack:
        # The other workers do not write the model, and may share the chief's disk.
        if will_be_chief(arguments.strategy):
            stack.enter_context(reserved(arguments.output))
        is_shared = real_path(folder) != real_path(beside)
        yield stack.enter_context(CheckpointFolder(folder, output if is_shared else None))


def _training_input(arguments: Namespace) -> tuple[Shards | Path, dict, dict]:
    """Returns the table, its columns by role, and the settings."""
    settings = given_settings(arguments)
    Settings(**settings)._check()
    reading = inputs.reading_options(arguments)
    names = {role: name for role in ROLES if (name := getattr(arguments, role)) is not None}
    if found := prepared.open_prepared(arguments.data):
        found.check_names(names | {"label_separator": arguments.label_separator})
        return found.folder, {}, settings
    if names.keys().isdisjoint(ITEM_ROLES):
        names = default_columns(arguments.data) | names
    if names.keys().isdisjoint(ITEM_ROLES):
        head = next(Shards(arguments.data, **reading).chunks()).frame
        raise InputError(
            "Name the items with --text, --image or --vector. "
            f"The columns are: {listed(list(head), 50)}."
        )
    Settings(**settings)._check_columns(names)
    names["label_separator"] = arguments.label_separator
    return Columns.of(None, **names).shards(arguments.data, **reading), names, settings


def _start(arguments: Namespace, checkpoints: CheckpointFolder) -> dict[str, Any]:
    """Starts TensorFlow, joins any other workers, and returns the options of every training."""
    import_tensorflow()
    from keras_llda.distribute.strategies import choose_strategy

    strategy = choose_strategy(arguments.strategy)
    return {"log_dir": arguments.log_dir, "checkpoint_dir": checkpoints, "strategy": strategy}


def _new_model(settings: dict[str, Any]) -> "TopicModel":
    from keras_llda.topic_model import TopicModel

    return TopicModel(**settings)


def _finish(
    model: "TopicModel",
    output: str,
    checkpoints: CheckpointFolder,
    strategy: "tf.distribute.Strategy",
    shards: object = None,
) -> None:
    """Saves the model, and only then deletes the run's checkpoint. `shards` are for a hint."""
    from keras_llda.cli.hints import encoder_hint
    from keras_llda.distribute.strategies import from_chief, is_chief, reporting_lost_workers

    if is_chief(strategy):
        ending = ", in place of the old one" if holds_model(output) else ""
        model.save(output)
        printing.print_training(model._trained)
        if isinstance(shards, Shards) and (hint := encoder_hint(model._trained, shards)):
            print(hint)
        print(f"Saved the model in {output}{ending}")
    checkpoints.remove()
    # TensorFlow would take the others' early exit for a crash.
    with reporting_lost_workers():
        from_chief(strategy, b"")
