"""One function a command. Each checks what it can before it waits for TensorFlow."""

import dataclasses
import json
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import pandas as pd

from keras_llda.cli import printing
from keras_llda.cli.setting_flags import given_settings
from keras_llda.cli.startup import import_tensorflow
from keras_llda.data.columns import Columns
from keras_llda.data.tables import check_writable, find_column, read_table, write_table
from keras_llda.errors import InputError
from keras_llda.inspection.report import check_report_path
from keras_llda.saving.folder import check_output, read_description
from keras_llda.settings import Settings

if TYPE_CHECKING:
    from keras_llda.topic_model import TopicModel


def demo(arguments: Namespace) -> None:
    import_tensorflow()
    from keras_llda.cli.demo import run_demo

    run_demo()


def train(arguments: Namespace) -> None:
    if arguments.start_from is not None:
        model = _train_further(arguments)
    else:
        frame, columns, settings = _training_input(arguments)
        import_tensorflow()
        from keras_llda.topic_model import TopicModel

        model = TopicModel(**settings).fit(frame, **columns, log_dir=arguments.log_dir)
    _finish_training(model, arguments)


def tune(arguments: Namespace) -> None:
    frame, columns, settings = _training_input(arguments)
    journal = arguments.journal or f"{check_output(arguments.output)}.trials.log"
    import_tensorflow()
    from keras_llda.topic_model import TopicModel

    model = TopicModel(**settings)
    given = model._as_json()
    budget = {"minutes": arguments.minutes, "trials": arguments.trials}
    model.tune(frame, **columns, **budget, journal=journal, log_dir=arguments.log_dir)
    _finish_training(model, arguments)
    printing.print_changes({k: v for k, v in model._as_json().items() if k not in given})


def _training_input(arguments: Namespace) -> tuple[pd.DataFrame, dict[str, Any], dict[str, Any]]:
    settings = given_settings(arguments)
    Settings(**settings)._check()
    check_output(arguments.output)
    names = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Columns)}
    frame = _read(arguments, *names.values())
    if arguments.text is None and arguments.vector is None:
        present = ", ".join(map(repr, frame.columns[:50]))
        raise InputError(f"Name the items with --text or --vector. The columns are: {present}.")
    Columns(**names)
    return frame, names, settings


def _train_further(arguments: Namespace) -> "TopicModel":
    settings = given_settings(arguments)
    for name in ("text", "vector", "group_by", *Settings._FIXED_BY_FIT):
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is fixed by the model of --start-from.")
    check_output(arguments.output)
    model, frame = _model_and_table(arguments, arguments.start_from)
    vars(model).update(settings)
    return model.partial_fit(frame, **_labels(arguments), log_dir=arguments.log_dir)


def _finish_training(model: "TopicModel", arguments: Namespace) -> None:
    model.save(arguments.output)
    printing.print_training(model._fitted.description)
    print(f"Saved the model in {arguments.output}")


def predict(arguments: Namespace) -> None:
    check_writable(arguments.output)
    model, frame = _model_and_table(arguments, arguments.folder)
    answer = model.predict if arguments.level == "documents" else model.predict_items
    result = answer(frame, distribution=arguments.distribution)
    write_table(result, arguments.output)
    print(f"Wrote {len(result):,} {arguments.level} to {arguments.output}")


def evaluate(arguments: Namespace) -> None:
    model, frame = _model_and_table(arguments, arguments.folder)
    scores = model.evaluate(frame, **_labels(arguments))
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
    renamed = read_description(arguments.folder).topics.renamed(names)
    check_output(arguments.folder)
    _load(arguments.folder).rename(names).save(arguments.folder)
    printing.print_topics(renamed.records())


def report(arguments: Namespace) -> None:
    check_report_path(arguments.output)
    model, frame = _model_and_table(arguments, arguments.folder, arguments.date)
    model.report(frame, **_labels(arguments), date=arguments.date).save(arguments.output)
    print(f"Wrote the report to {arguments.output}")


def export(arguments: Namespace) -> None:
    read_description(arguments.folder)
    _load(arguments.folder).export(arguments.directory)
    print(f"Wrote the SavedModel to {arguments.directory}")


def _labels(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name, None) for name in ("label", "item_label")}


def _read(arguments: Namespace, *columns: str | None) -> pd.DataFrame:
    names = [name for name in columns if name is not None]
    frame = read_table(
        arguments.data, names, encoding=arguments.encoding, separator=arguments.separator
    )
    for name in names:
        find_column(frame, name)
    return frame


def _model_and_table(
    arguments: Namespace, folder: str, *others: str | None
) -> tuple["TopicModel", pd.DataFrame]:
    columns = read_description(folder).columns.without_labels()
    frame = _read(arguments, *columns.names, *_labels(arguments).values(), *others)
    return _load(folder), frame


def _load(folder: str) -> "TopicModel":
    import_tensorflow()
    from keras_llda.topic_model import load

    return load(folder)
