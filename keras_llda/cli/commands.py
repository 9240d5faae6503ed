"""The commands that do not train. Each checks what it can before it waits for TensorFlow."""

import json
from argparse import Namespace
from typing import TYPE_CHECKING

from keras_llda.cli import printing
from keras_llda.cli.inputs import label_columns, load_model, shards_for
from keras_llda.cli.startup import import_tensorflow
from keras_llda.common.errors import InputError
from keras_llda.common.folders import reserved
from keras_llda.inspection.report import check_report_path
from keras_llda.saving.folder import check_output, read_description
from keras_llda.tables.writing import check_writable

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
    import_tensorflow()
    from keras_llda.distribute.strategies import choose_strategy, is_chief

    options["strategy"] = choose_strategy(arguments.strategy)  # before the model runs any op
    count = _load_to_predict(arguments).predict_to_file(shards, arguments.output, **options)
    if is_chief(options["strategy"]):
        print(f"Wrote {count:,} {arguments.level} to {arguments.output}")


def evaluate(arguments: Namespace) -> None:
    shards = shards_for(arguments, arguments.folder)
    scores = _load_to_predict(arguments).evaluate(shards, **label_columns(arguments), verbose=True)
    if arguments.json:
        print(json.dumps(scores, indent=2))
    else:
        printing.print_scores(scores)


def topics(arguments: Namespace) -> None:
    records = read_description(arguments.folder).topics.records(arguments.top, arguments.ranking)
    if arguments.data:
        shards = shards_for(arguments, arguments.folder)
        model = _load_to_predict(arguments)
        found = model.topics(arguments.top, ranking=arguments.ranking, table=shards)["examples"]
        records = [record | {"examples": own} for record, own in zip(records, found, strict=True)]
    if arguments.json:
        print(json.dumps(records, indent=2))
        return
    printing.print_topics(records, with_examples=bool(arguments.data))
    if not any(record["words"] or record["examples"] for record in records):
        print("\nThe model keeps no examples. To see some, name a table after the model.")


def rename(arguments: Namespace) -> None:
    if bool(arguments.topics) == arguments.undo:
        raise InputError("Give topics and --to NAME, or --undo alone.")
    names = dict.fromkeys(arguments.topics, arguments.to)
    with reserved(arguments.folder):
        old = read_description(arguments.folder).topics
        new = old.before_renaming() if arguments.undo else old.renamed(names)
        check_output(arguments.folder)
        model = load_model(arguments.folder)
        model = model.undo_rename() if arguments.undo else model.rename(names)
        model.save(arguments.folder)
    printing.print_topics(new.records())
    if (fewer := len(old.merged_names) - len(new.merged_names)) > 0:
        print(f"\nMerged {fewer + 1} topics into {arguments.to!r}. rename --undo parts them again.")


def report(arguments: Namespace) -> None:
    check_report_path(arguments.output)
    shards = shards_for(arguments, arguments.folder, arguments.date)
    model = _load_to_predict(arguments)
    page = model.report(shards, **label_columns(arguments), date=arguments.date, verbose=True)
    page.save(arguments.output)
    print(f"Wrote the report to {arguments.output}")


def export(arguments: Namespace) -> None:
    read_description(arguments.folder)
    load_model(arguments.folder).export(arguments.directory)
    print(f"Wrote the SavedModel to {arguments.directory}")


def _load_to_predict(arguments: Namespace) -> "TopicModel":
    model = load_model(arguments.folder)
    model.skip_broken |= arguments.skip_broken
    return model
