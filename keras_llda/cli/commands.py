"""The commands that show a model. Each checks what it can before it waits for TensorFlow."""

import json
from argparse import Namespace

from keras_llda.cli import printing
from keras_llda.cli.inputs import label_columns, load_model, load_to_predict, shards_for
from keras_llda.cli.startup import import_tensorflow
from keras_llda.inspection.report import check_report_path
from keras_llda.saving.folder import read_description


def demo(arguments: Namespace) -> None:
    import_tensorflow()
    from keras_llda.cli.demo import run_demo

    run_demo()


def topics(arguments: Namespace) -> None:
    records = read_description(arguments.folder).topics.records(arguments.top, arguments.ranking)
    if arguments.data:
        shards = shards_for(arguments, arguments.folder)
        model = load_to_predict(arguments)
        found = model.topics(arguments.top, ranking=arguments.ranking, table=shards)["examples"]
        records = [record | {"examples": own} for record, own in zip(records, found, strict=True)]
    if arguments.json:
        print(json.dumps(records, indent=2))
        return
    printing.print_topics(records, with_examples=bool(arguments.data))
    if not any(record["words"] or record["examples"] for record in records):
        print("\nThe model keeps no examples. To see some, name a table after the model.")


def report(arguments: Namespace) -> None:
    check_report_path(arguments.output)
    shards = shards_for(arguments, arguments.folder, arguments.date)
    model = load_to_predict(arguments)
    page = model.report(shards, **label_columns(arguments), date=arguments.date, verbose=True)
    page.save(arguments.output)
    print(f"Wrote the report to {arguments.output}")


def export(arguments: Namespace) -> None:
    read_description(arguments.folder)
    load_model(arguments.folder).export(arguments.directory)
    print(f"Wrote the SavedModel to {arguments.directory}")
