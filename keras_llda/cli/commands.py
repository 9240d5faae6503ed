"""The commands that do not train. Each checks what it can before it waits for TensorFlow."""

import json
from argparse import Namespace
from typing import TYPE_CHECKING

from keras_llda.cli import printing
from keras_llda.cli.inputs import label_columns, load_model, shards_for
from keras_llda.cli.startup import import_tensorflow
from keras_llda.data.writing import check_writable
from keras_llda.folders import reserved
from keras_llda.inspection.report import check_report_path
from keras_llda.saving.folder import check_output, read_description

if TYPE_CHECKING:
    from keras_llda.topic_model import TopicModel


def demo(arguments: Namespace) -> None:
    import_tensorflow()
    from keras_llda.cli.demo import run_demo

    run_demo()


def predict(arguments: Namespace) -> None:
    check_writable(arguments.output)
    shards = shards_for(arguments, arguments.folder)
    options = {name: getattr(arguments, name) for name in ("level", "distribution", "interval")}
    count = _load_to_answer(arguments).predict_to_file(shards, arguments.output, **options)
    print(f"Wrote {count:,} {arguments.level} to {arguments.output}")


def evaluate(arguments: Namespace) -> None:
    shards = shards_for(arguments, arguments.folder)
    scores = _load_to_answer(arguments).evaluate(shards, **label_columns(arguments))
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
    with reserved(arguments.folder):
        old = read_description(arguments.folder).topics
        renamed = old.renamed(names)
        check_output(arguments.folder)
        load_model(arguments.folder).rename(names).save(arguments.folder)
    printing.print_topics(renamed.records())
    if fewer := len(old.merged_names) - len(renamed.merged_names):
        print(f"\nMerged {fewer + 1} topics into {arguments.to!r}.")


def report(arguments: Namespace) -> None:
    check_report_path(arguments.output)
    shards = shards_for(arguments, arguments.folder, arguments.date)
    page = _load_to_answer(arguments).report(
        shards, **label_columns(arguments), date=arguments.date
    )
    page.save(arguments.output)
    print(f"Wrote the report to {arguments.output}")


def export(arguments: Namespace) -> None:
    read_description(arguments.folder)
    load_model(arguments.folder).export(arguments.directory)
    print(f"Wrote the SavedModel to {arguments.directory}")


def _load_to_answer(arguments: Namespace) -> "TopicModel":
    model = load_model(arguments.folder)
    model.skip_broken |= arguments.skip_broken
    return model
