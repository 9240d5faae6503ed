"""The commands that give a table's rows their topics."""

import json
from argparse import Namespace

from keras_llda.cli import printing
from keras_llda.cli.inputs import label_columns, load_to_predict, shards_for
from keras_llda.cli.startup import import_tensorflow
from keras_llda.tables.writing import check_writable


def predict(arguments: Namespace) -> None:
    check_writable(arguments.output)
    shards = shards_for(arguments, arguments.folder)
    names = "level", "distribution", "interval", "explain"
    options = {name: getattr(arguments, name) for name in names}
    import_tensorflow()
    from keras_llda.distribute.strategies import choose_strategy, is_chief

    options["strategy"] = choose_strategy(arguments.strategy)  # before the model runs any op
    count = load_to_predict(arguments).predict_to_file(shards, arguments.output, **options)
    if is_chief(options["strategy"]):
        print(f"Wrote {count:,} {arguments.level} to {arguments.output}")


def evaluate(arguments: Namespace) -> None:
    shards = shards_for(arguments, arguments.folder)
    scores = load_to_predict(arguments).evaluate(shards, **label_columns(arguments), verbose=True)
    if arguments.json:
        print(json.dumps(scores, indent=2))
    else:
        printing.print_scores(scores)
