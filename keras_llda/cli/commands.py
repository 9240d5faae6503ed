"""The commands that show a model. Each checks what it can before it waits for TensorFlow."""

import json
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from keras_llda.cli import printing
from keras_llda.cli.inputs import (
    label_columns,
    load_model,
    load_to_predict,
    reading_options,
    shards_for,
)
from keras_llda.cli.startup import import_tensorflow
from keras_llda.common.errors import InputError
from keras_llda.common.folders import reserved
from keras_llda.inspection.report import check_report_path
from keras_llda.saving.folder import check_output, holds_model, read_description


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


def name(arguments: Namespace) -> None:
    with reserved(arguments.folder):
        read_description(arguments.folder)
        check_output(arguments.folder)
        shards = shards_for(arguments, arguments.folder) if arguments.data else None
        function = _imported(arguments.function)
        model = load_to_predict(arguments)
        try:
            model.name_topics(function, table=shards)
        finally:  # The names so far may have been paid for.
            model.save(arguments.folder)
    printing.print_topics(read_description(arguments.folder).topics.records())


def _imported(reference: str) -> Callable:
    """Finds MODULE:FUNCTION, also in the working folder, which a script's path lacks."""
    module, _, function = reference.partition(":")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(f"{module.removesuffix('.py')}:{function}")
    except (ImportError, AttributeError, ValueError) as error:
        found = error
    if not callable(found):
        raise InputError(
            "--with takes MODULE:FUNCTION, such as naming:ask for the function ask in ./naming.py. "
            f"Received {reference!r}, which gives: {found}"
        )
    return found


def report(arguments: Namespace) -> None:
    check_report_path(arguments.output)
    earlier, further = arguments.compare, [arguments.date, arguments.by]
    if earlier is not None and holds_model(earlier):  # It reads DATA too, by its own columns.
        further += read_description(earlier).columns.without_labels().names
    elif earlier is not None:
        columns = read_description(arguments.folder).columns.without_labels()
        earlier = columns.shards_to_predict(earlier, **reading_options(arguments))
    shards = shards_for(arguments, arguments.folder, *further)
    page = load_to_predict(arguments).report(
        shards,
        **label_columns(arguments),
        date=arguments.date,
        by=arguments.by,
        compare=earlier,
        verbose=True,
    )
    page.save(arguments.output)
    print(f"Wrote the report to {arguments.output}")


def export(arguments: Namespace) -> None:
    read_description(arguments.folder)
    load_model(arguments.folder).export(arguments.directory)
    print(f"Wrote the SavedModel to {arguments.directory}")
