"""Calls the package in forked children, and prints how each call ended, as JSON."""

import json
import multiprocessing
import operator
import os
import pickle
import signal
import sys
import tempfile
from pathlib import Path

import keras
import tensorflow as tf

from tests.planted import planted

COLUMNS = {"text": "text", "group_by": "author", "label": "label", "verbose": False}
_HANG_SECONDS = 120


def outcome(call):
    try:
        call()
    except Exception as error:
        return "spawn" if "spawn" in str(error) else repr(error)
    return "works"


def in_child(call):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(_HANG_SECONDS)
        os.write(writer, outcome(call).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as stream:
        return stream.read() or "hangs"


def in_pool(function, argument):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return outcome(lambda: pool.apply_async(function, [argument]).get(_HANG_SECONDS))


def fit():
    import keras_llda

    return keras_llda.TopicModel(epochs=0).fit(planted(), **COLUMNS)


def before_import():
    def use_then_fit():
        tf.add(1, 1)
        fit()

    found = {"own TensorFlow, then import": in_child(use_then_fit)}
    tf.add(1, 1)
    return found | {"parent's TensorFlow, then import": in_child(fit)}


def after_import(folder):
    import keras_llda

    found = {"only imported": in_child(fit)}
    frame, model = planted(), fit()
    network, texts = model.network, frame[["text"]].to_numpy()
    network.compile()
    network.predict_on_batch(texts)
    model.save(folder / "model")
    packed, packed_network = pickle.dumps(model), pickle.dumps(network)
    corpus = keras_llda.Corpus.from_rows(frame["text"], frame["author"])
    calls = {
        "topics": model.topics,
        "fit": fit,
        "partial_fit": lambda: model.partial_fit(frame),
        "tune": lambda: keras_llda.TopicModel().tune(frame, **COLUMNS),
        "predict": lambda: model.predict(frame),
        "predict_items": lambda: model.predict_items(frame),
        "predict_to_file": lambda: model.predict_to_file(frame, folder / "topics.csv"),
        "evaluate": lambda: model.evaluate(frame),
        "report": lambda: model.report(frame),
        "rename": lambda: model.rename({"birds": "owls"}),
        "save": lambda: model.save(folder / "copy"),
        "export": lambda: model.export(folder / "export"),
        "load": lambda: keras_llda.load(folder / "model"),
        "pickle": lambda: pickle.dumps(model),
        "unpickle": lambda: pickle.loads(packed),
        "encoder": lambda: keras_llda.encoders.TextEncoder.from_corpus(corpus, 3),
        "prepare": lambda: network.encoder.prepare(corpus),
        "network": lambda: keras_llda.LogisticLDA(keras.layers.Dense(3), 3),
        "network call": lambda: network(tf.constant(texts)),
        "network.fit": lambda: network.fit(texts),
        "network.evaluate": lambda: network.evaluate(texts),
        "network.predict": lambda: network.predict(texts),
        "network.predict_on_batch": lambda: network.predict_on_batch(texts),
        "network.train_on_batch": lambda: network.train_on_batch(tf.constant(texts)),
        "network.save": lambda: network.save(folder / "copy.keras"),
        "network.export": lambda: network.export(folder / "export"),
        "network load": lambda: keras.saving.load_model(folder / "model" / "network.keras"),
        "network unpickle": lambda: pickle.loads(packed_network),
    }
    found |= {name: in_child(call) for name, call in calls.items()}
    found["pool"] = in_pool(model.predict, frame)
    found["pool, as an argument"] = in_pool(operator.methodcaller("evaluate", frame), model)
    found["pool, network"] = in_pool(network.predict, texts)
    found["parent"] = outcome(lambda: model.predict(frame))
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        is_late = sys.argv[1] == "late"
        print(json.dumps(before_import() if is_late else after_import(Path(scratch))))
