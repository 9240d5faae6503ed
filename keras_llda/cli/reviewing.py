"""The command that writes a sheet of labels to correct and to add."""

from argparse import Namespace

from keras_llda.cli.inputs import label_columns, load_to_predict, shards_for
from keras_llda.common.checks import check_count
from keras_llda.tables.writing import check_writable

_MEANINGS = {
    "wrong_label": "the label looks wrong",
    "label_next": "a label would teach the most",
    "novel": "unlike every topic, in groups that may be new ones",
}


def review(arguments: Namespace) -> None:
    check_count("--count", arguments.count, least=0)
    check_writable(arguments.output)
    shards = shards_for(arguments, arguments.folder)
    shards.check_not_among(arguments.output)
    model, labels = load_to_predict(arguments), label_columns(arguments)
    counts = model.review_to_file(shards, arguments.output, **labels, count=arguments.count)
    for reason, count in counts.items():
        print(f"{reason:<11} {count:>7,}  {_MEANINGS[reason]}")
    print(f"\nWrote the whole table to {arguments.output}, with these rows first.")
    print("Correct and fill in the labels beside the suggestions, and train on that file.")
