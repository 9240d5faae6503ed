"""Stores a tiny model of each kind, with its input and its predictions, for a new format version.

    python -m tests.formats.make

Once a format is released its folder is never written again, so this refuses one that exists.
"""

import contextlib
import os
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pandas as pd

from keras_llda import Corpus, LogisticLDA, TopicModel, document_batches, item_batches, load
from keras_llda.classic import LDA, CountEncoder, GibbsSampler, VariationalEM
from keras_llda.encoders import TextEncoder
from keras_llda.objectives import Discriminative, Online, Variational
from keras_llda.procedure import resuming
from keras_llda.saving.checkpoints import CheckpointFolder
from keras_llda.saving.folder import FORMAT_VERSION
from tests import presets
from tests.boards import boards
from tests.planted import planted, with_vectors

# A change to the tokeniser must not change what a stored model reads.
HARD_TEXTS = [
    "Café STRASSE Straße ＦＵＬＬ don't e-mail #hashtag 2024 İstanbul",
    "宇宙探査機 ひらがな ภาษาไทย 한국어를",
    "كِتَاب العـربية می‌خواهم हिन्दी",
    "👍🏽 ❤️ 🇯🇵 @someone https://example.org/page someone@example.org",
]
GROUPED = {"group_by": "author", "label": "label"}
# For each kind of model folder, its settings and its columns.
FOLDERS = {
    "words": ({}, {"text": "text", "label": "item_label"}),
    "texts": ({"hidden_units": [4]}, {"text": "text", **GROUPED}),
    "discovered": ({"num_topics": 4}, {"text": "text", "group_by": "author"}),
    "vectors": ({"objective": "online"}, {"vector": "vector", **GROUPED}),
    "mlp": ({"model": "mlp"}, {"text": "text", **GROUPED}),
    "variational-lda": ({"model": "variational-lda", "num_topics": 3}, {"text": "text"}),
    "gibbs-lda": ({"model": "gibbs-lda", "num_topics": 3}, {"text": "text"}),
    "sentences": ({"encoder": "bert"}, {"text": "text", **GROUPED}),
    "images": ({"encoder": "dino"}, {"image": "image", **GROUPED}),
}
# Kinds that format 1 lacks.
LATER_FOLDERS = {
    "ordered": (
        {},
        {"text": "text", "group_by": "author", "order_by": "place", "item_label": "turn"},
    ),
    "parts": ({"num_topics": 3, "split": "sentences"}, {"text": "story"}),
    "named": ({"topic_names": {"birds": "aabirds", "cars": "aacars"}}, {"text": "text"}),
    "split": ({}, {"text": "text", **GROUPED}),
    "tags": ({}, {"text": "text", "label": "tags", "label_separator": ";"}),
    "grouped-tags": (
        {},
        {"text": "text", "group_by": "author", "label": "tags", "label_separator": ";"},
    ),
}
KERAS_FILES = ("online", "variational", "discriminative", "em", "gibbs")
RESUMED = {"objective": "online", "epochs": 2}, {"text": "text", **GROUPED}


def table(seed):
    frame = with_vectors(planted((5, 5, 5), items=3, seed=seed), seed=seed)
    for position, text in enumerate(HARD_TEXTS):
        own = frame["label"] == ("birds", "cars", "food")[position % 3]
        frame.loc[own & (frame.index % 3 == position // 3), "text"] += " " + text
    photos = boards(seed=seed)["image"]
    place = frame.groupby("author").cumcount()
    return frame.assign(
        image=photos[: len(frame)].tolist(),
        place=-place,
        turn=place.map(["first", "second", "third"].__getitem__),
        story="Dr. Who paid 1.5. " + frame["text"] + '? "Yes." ' + frame["text"] + "\n\nEnd",
        tags=frame["label"] + ";" + frame["item_label"],
    )


def keras_corpus(kind, frame):
    labels = frame["label"].factorize(sort=True)[0]
    if kind in ("em", "gibbs"):
        return Corpus.from_rows(frame["text"])
    items = np.stack(frame["vector"]) - 100 if kind == "online" else frame["text"]
    return Corpus.from_rows(items, frame["author"], labels)


def keras_batches(kind, corpus):
    return item_batches(corpus) if kind == "online" else document_batches(corpus)


def keras_model(kind, corpus):
    count = corpus.num_documents
    if kind in ("em", "gibbs"):
        learner = VariationalEM(count) if kind == "em" else GibbsSampler(count, burn_in=1)
        model = LDA(CountEncoder.from_corpus(corpus, 3), learner)
    elif kind == "online":
        model = LogisticLDA(keras.layers.Dense(5, activation="relu"), 3, Online(count))
    else:
        objective = Variational(balance=2) if kind == "variational" else Discriminative()
        model = LogisticLDA(TextEncoder.from_corpus(corpus, 3), 3, objective)
    model.compile()
    model.fit(keras_batches(kind, corpus), epochs=2, shuffle=False, verbose=0)
    return model


def store_answers(model, test, path):
    for level, predict in (("documents", model.predict), ("items", model.predict_items)):
        rows = predict(test, distribution=True)
        rows.drop(columns=test.columns, errors="ignore").to_parquet(f"{path}.{level}.parquet")


def store_checkpoint(training, test, folder):
    """Keeps the checkpoint from the start of the second epoch, and the unbroken run's answers."""
    write = CheckpointFolder.write

    def write_early(self, fingerprint, state):
        if len(state["curves"]) == 1:
            write(self, fingerprint, state)

    with (
        mock.patch.multiple(resuming, _LEAST_INTERVAL=-1, _COST_FACTOR=-1),
        mock.patch.object(CheckpointFolder, "write", write_early),
    ):
        model = TopicModel(**RESUMED[0])
        model.fit(training, **RESUMED[1], checkpoint_dir=folder / "checkpoint", verbose=False)
    store_answers(model, test, folder / "checkpoint")


def main(folder):
    folder.mkdir()
    table(0).to_parquet(folder / "training.parquet")
    table(1).head(12).to_parquet(folder / "test.parquet")
    training, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("training", "test"))
    presets.save_text_preset("bert")
    presets.save_image_preset("dino", "DINOV2")
    for kind, (settings, columns) in (FOLDERS | LATER_FOLDERS).items():
        model = TopicModel(epochs=2, keep_examples=kind == "texts", **settings).fit(
            training, **columns, verbose=False
        )
        if kind == "discovered":
            model.rename({0: "première", 1: "première"})
        if kind == "split":
            model.merge(2).split(3, data=training, verbose=False)
            model.name_topics(lambda words, _: f"About {words[0]}")
        model.save(folder / kind)
        store_answers(model, test, folder / kind)
        load(folder / kind).topics().astype({"topic": str}).to_json(
            folder / f"{kind}.topics.json", orient="records"
        )
        if kind == "words":
            (folder / "words.pickle").write_bytes(pickle.dumps(model))
    for kind in KERAS_FILES:
        model = keras_model(kind, keras_corpus(kind, training))
        model.save(folder / f"{kind}.keras")
        answers = model.predict(document_batches(keras_corpus(kind, test)), verbose=0)
        state = [*model.variables, *(model.optimizer.variables if model.optimizer else ())]
        np.savez_compressed(folder / f"{kind}.npz", **answers, sums=sums_of(state))
    store_checkpoint(training, test, folder)


def sums_of(variables):
    """Tells whether all state came back, in whatever order. Random generators' is left out."""
    kept = [variable for variable in variables if "seed" not in variable.path]
    return np.sort([np.abs(variable.numpy()).sum(dtype=float) for variable in kept])


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(str(FORMAT_VERSION))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["KERAS_LLDA_CACHE"] = scratch
        main(target)
