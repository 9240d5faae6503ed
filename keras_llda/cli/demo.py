"""Shows what context does for an item, on the docstrings of Python's standard library."""

import numpy as np

from keras_llda.cli.docstrings import read_docstrings
from keras_llda.cli.printing import print_table, print_topics
from keras_llda.common.errors import InputError
from keras_llda.topic_model import TopicModel

_EXAMPLES = 8


def run_demo() -> None:
    frame = read_docstrings()
    if frame.empty:
        raise InputError("This Python has no source files of its library, which the demo reads.")
    modules = frame.drop_duplicates("module")
    unseen = modules["module"][modules.groupby("subject").cumcount() % 3 == 1]
    training, test = frame[~frame["module"].isin(unseen)], frame[frame["module"].isin(unseen)]
    print(
        "A document is a module of Python's library, and its items are its docstrings.\n"
        f"Learning the subjects of {training['module'].nunique()} modules from "
        f"{len(training):,} docstrings.\n",
        flush=True,
    )
    model = TopicModel().fit(training, text="summary", group_by="module", label="subject")
    print_topics(model.topics(top=8).to_dict("records"))

    items = model.predict_items(test)
    alone = items["predicted_topic_alone"] == items["subject"]
    in_context = items["predicted_topic"] == items["subject"]
    print(
        f"\nOf {len(items):,} docstrings in {len(unseen)} other modules, the subject is right for"
    )
    print(f"  {alone.mean():.0%} when each is read alone,")
    print(f"  {in_context.mean():.0%} when its module's other docstrings are its context.")
    print(f"Context mended {np.sum(in_context & ~alone)} and spoilt {np.sum(alone & ~in_context)}.")

    mended = items[in_context & ~alone & items["summary"].str.len().between(25, 50)]
    mended = mended.drop_duplicates("module").groupby("subject").head(2).head(_EXAMPLES)
    print("Some that it mended:\n")
    shown = mended[["module", "summary", "predicted_topic_alone", "predicted_topic"]]
    print_table([("module", "docstring", "alone", "in context"), *shown.to_numpy()])
    print("\nYour own table: keras-llda train posts.csv --text body --output model")
