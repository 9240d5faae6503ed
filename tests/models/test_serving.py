import functools
import pickle
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.core.protobuf import saved_model_pb2

from keras_llda.common.errors import InputError
from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import MajorityVote
from keras_llda.models.serving import export_model
from keras_llda.objectives import Online

TERMS = ["star", "galaxy", "gene", "cell", "café", "宇宙", "star galaxy", "galax*"]
TOPICS = ["космос", "biology", "космос", 7]
NAMES = ["космос", "biology", "7"]

# Answers pickled requests, and tells which ops exist before tensorflow-text adds its own.
SERVER = """
import pickle, sys
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

with open(sys.argv[1], "rb") as file:
    requests, ops = pickle.load(file)
core_ops = {op for op in ops if op_def_registry.get(op) is not None}
import tensorflow_text

models = {path: tf.saved_model.load(path) for path in {path for path, _, _ in requests.values()}}
answers = {}
for key, (path, signature, inputs) in requests.items():
    answer = models[path].signatures[signature](**{k: tf.constant(v) for k, v in inputs.items()})
    answers[key] = {name: tensor.numpy() for name, tensor in answer.items()}
assert "keras_llda" not in sys.modules
with open(sys.argv[1], "wb") as file:
    pickle.dump((answers, core_ops), file)
"""


def texts(rows):
    return {"items": np.array(rows, dtype=object)}


def no_texts(*shape):
    return {"items": np.full(shape, b"", dtype=object)}


def vectors(*shape):
    random = np.random.default_rng(0)
    mask = random.random(shape) < 0.7
    items = random.normal(size=(*shape, 5)).astype("float32")
    items[~mask] = np.nan
    return {"items": items, "mask": mask}


def token_ids(*shape):
    items = np.random.default_rng(0).integers(6, size=(*shape, 3), dtype="int32")
    return {"items": items, "mask": items[..., 0] > 0}


TEXTS = {
    "mixed": texts(
        [
            ["Star galaxy, STAR!", "", "unseen words", "CAFÉ 宇宙"],
            ["unseen", "?!", "", ""],
            ["", "", "", ""],
            ["unseen", b"gene \xff\xfe cell \xc3", "galaxies", ""],
        ]
    ),
    "alone": texts([["Star galaxy, STAR!", "unseen words", "CAFÉ 宇宙"]]),
    "one_each": texts([["gene star gene"], ["unseen"], [""], [b"\xff cell"], ["star galaxy"]]),
    "many": texts(np.random.default_rng(0).choice([*TERMS, "", "unseen"], (7, 60)).tolist()),
    "only_padding": no_texts(2, 1),
    "no_items": no_texts(2, 0),
    "no_documents": no_texts(0, 3),
    "nothing": no_texts(0, 0),
}
SHAPES = {"one": (1, 1), "many": (7, 60), "no_items": (2, 0), "no_documents": (0, 3)}
REQUESTS = {
    "words": TEXTS,
    "texts": TEXTS,
    "vote": TEXTS,
    "vectors": {case: vectors(*shape) for case, shape in SHAPES.items()},
    "own_strings": {case: TEXTS[case] for case in ("alone", "many")},
    "own_integers": {"many": token_ids(7, 60)},
}
CASES = [(kind, case) for kind in REQUESTS for case in REQUESTS[kind]]
STREAM_CASES = [(kind, case) for kind, case in CASES if kind != "vote"]


def make_encoder(kind):
    layers = keras.layers
    if kind == "vectors":
        return VectorEncoder(5, 4, hidden_units=[6, 3])
    if kind == "own_strings":
        counts = layers.TextVectorization(vocabulary=TERMS[:4], output_mode="count")
        return keras.Sequential([counts, layers.Dropout(0.5), layers.Dense(4)])
    if kind == "own_integers":
        tokens = keras.Input((None,), dtype="int32")
        return keras.Model(tokens, layers.GlobalAveragePooling1D()(layers.Embedding(6, 4)(tokens)))
    encoder = WordEncoder if kind == "words" else TextEncoder
    return encoder("\n".join(TERMS), 4, phrases=kind != "words", hidden_units=[6])


def as_batch(inputs):
    items = tf.constant(inputs["items"])
    return {"items": items, "weights": inputs["mask"]} if "mask" in inputs else items


@functools.cache
def make_model(kind):
    """Returns a model in which every weight, the calibration's too, affects the answer."""
    model = (MajorityVote if kind == "vote" else LogisticLDA)(
        make_encoder(kind), 4, topic_names=TOPICS, label_weight=2.0, item_dropout=0.5
    )
    model(as_batch(REQUESTS[kind]["many"]))
    random = np.random.default_rng(1)
    for weight in model.weights:
        positive = weight.name in ("idf", "scale", "scales")
        weight.assign(random.uniform(0.5 if positive else -1.5, 1.5, weight.shape))
    return model


def stream_state(inputs):
    """Even documents are new and remember everything. Odd ones have a past, and forget."""
    odd = (np.arange(len(inputs["items"])) % 2).astype("float32")
    return {"counts": np.outer(odd, np.float32([0.5, 4, 0, 2])), "document_size": 8 * odd}


def graph_ops(folder):
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return {node.op for body in bodies for node in body}


def decoded(array):
    return np.vectorize(bytes.decode, otypes=[object])(array).tolist()


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    for kind in REQUESTS:
        export_model(make_model(kind), root / kind)
    return root


@pytest.fixture(scope="module")
def fresh_process(exports):
    requests = {}
    for kind, case in CASES:
        path, inputs = str(exports / kind), REQUESTS[kind][case]
        requests[kind, case] = path, "serving_default", inputs
        if (kind, case) in STREAM_CASES:
            requests[kind, case, "stream"] = path, "stream", {**inputs, **stream_state(inputs)}
    exchange = exports / "exchange.pickle"
    ops = set().union(*(graph_ops(exports / kind) for kind in REQUESTS))
    exchange.write_bytes(pickle.dumps((requests, ops)))
    command = [sys.executable, "-c", SERVER, str(exchange)]
    process = subprocess.run(command, cwd=exports, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return pickle.loads(exchange.read_bytes())


@pytest.fixture(scope="module")
def answers(fresh_process):
    return fresh_process[0]


@pytest.fixture(scope="module")
def load(exports):
    return functools.cache(lambda kind: tf.saved_model.load(str(exports / kind)))


def assert_same(answer, expected, names):
    for name in names:
        assert answer[name].shape == expected[name].shape
        assert np.isfinite(answer[name]).all()
        assert_allclose(answer[name], expected[name], atol=1e-4)


def best_names(probabilities, known):
    return np.where(known, np.array(NAMES)[np.argmax(probabilities, axis=-1)], "").tolist()


@pytest.mark.parametrize(("kind", "case"), CASES)
def test_export_equals_the_model(answers, kind, case):
    inputs, answer = REQUESTS[kind][case], answers[kind, case]
    expected = make_model(kind)(as_batch(inputs))
    assert_same(answer, expected, ["document_probabilities", "item_probabilities"])

    weighted = expected["item_weights"].numpy() > 0
    evidence = weighted.any(axis=1)
    present = weighted if kind == "words" else inputs.get("mask", inputs["items"] != "")
    assert decoded(answer["document_topic"]) == best_names(
        expected["document_probabilities"], evidence
    )
    assert decoded(answer["item_topic"]) == best_names(
        expected["item_probabilities"], present & evidence[:, None]
    )
    assert decoded(answer["topic_names"]) == [NAMES] * len(evidence)


@pytest.mark.parametrize(("kind", "case"), STREAM_CASES)
def test_stream_equals_the_model(answers, kind, case):
    inputs = REQUESTS[kind][case]
    expected = make_model(kind).stream(as_batch(inputs), **stream_state(inputs))
    names = ["counts", "document_probabilities", "item_probabilities"]
    assert_same(answers[kind, case, "stream"], expected, names)


def test_only_what_has_evidence_or_context_gets_a_topic(answers):
    answer = answers["texts", "mixed"]
    assert_array_equal(answer["document_topic"] != b"", [1, 0, 0, 1])
    assert_array_equal(
        answer["item_topic"] != b"", [[1, 0, 1, 1], [0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 0]]
    )


def test_in_a_stream_only_earlier_items_are_context(answers):
    answer = answers["texts", "mixed", "stream"]
    assert_array_equal(answer["document_topic"] != b"", [1, 1, 0, 1])
    assert_array_equal(
        answer["item_topic"] != b"", [[1, 0, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 0]]
    )


@pytest.mark.parametrize("kind", ["words", "texts", "vote"])
def test_padding_and_other_documents_change_nothing(answers, kind):
    alone, mixed = answers[kind, "alone"], answers[kind, "mixed"]
    places = [0, 1, 2, 3] if kind == "words" else [0, 2, 3]
    for name, rows in [("document_probabilities", 0), ("item_probabilities", (0, places))]:
        assert_allclose(alone[name][0], mixed[name][rows], atol=1e-5)


def test_words_are_named_once_each_in_order_of_appearance(answers):
    answer = answers["words", "one_each"]
    words = [["gene", "star"], ["", ""], ["", ""], ["cell", ""], ["star", "galaxy"]]
    assert decoded(answer["item_word"]) == words
    assert_array_equal(answer["item_topic"] == b"", answer["item_word"] == b"")
    assert decoded(answers["words", "alone"]["item_word"]) == [["star", "galaxy", "café", "宇宙"]]


def test_a_stream_can_be_cut_anywhere(load):
    stream = load("texts").signatures["stream"]
    items = tf.constant([["unseen", "star", "gene cell", "unseen", *TERMS]])
    state = {"counts": tf.zeros([1, 4]), "document_size": tf.zeros([1])}
    whole = stream(items=items, **state)
    topics = []
    for part in tf.split(items, [1, 2, 1, 8], axis=1):
        step = stream(items=part, **state)
        state["counts"] = step["counts"]
        topics += decoded(step["item_topic"].numpy())[0]
    assert topics == decoded(whole["item_topic"].numpy())[0]
    assert topics[0] == ""
    assert set(topics[1:]) <= set(NAMES)
    assert_allclose(step["counts"], whole["counts"], atol=1e-5)
    assert_allclose(np.sum(step["counts"]), 10, atol=1e-4)


def test_the_signatures_are_as_documented(load):
    def describe(specs):
        return {name: (spec.dtype.name, spec.shape.as_list()) for name, spec in specs.items()}

    text = {"items": ("string", [None, None])}
    mask = {"mask": ("bool", [None, None])}
    outputs = {
        "document_topic": ("string", [None]),
        "document_name": ("string", [None]),
        "document_probabilities": ("float32", [None, 3]),
        "item_name": ("string", [None, None]),
        "topic_titles": ("string", [None, 3]),
        "item_topic": ("string", [None, None]),
        "item_probabilities": ("float32", [None, None, 3]),
        "topic_names": ("string", [None, 3]),
    }
    counts = {"counts": ("float32", [None, 4])}
    for kind, takes, gives in [
        ("texts", text, outputs),
        ("words", text, {**outputs, "item_word": ("string", [None, None])}),
        ("vectors", {"items": ("float32", [None, None, 5]), **mask}, outputs),
        ("own_integers", {"items": ("int32", [None, None, None]), **mask}, outputs),
    ]:
        predict, stream = (load(kind).signatures[name] for name in ("serving_default", "stream"))
        assert describe(predict.structured_input_signature[1]) == takes
        assert describe(predict.structured_outputs) == {
            **gives,
            "document_proportions": ("float32", [None, 3]),
        }
        state = {**counts, "document_size": ("float32", [None])}
        assert describe(stream.structured_input_signature[1]) == {**takes, **state}
        assert describe(stream.structured_outputs) == {**gives, **counts}
    assert list(load("vote").signatures) == ["serving_default"]


def test_a_nan_costs_only_its_own_document_a_topic(load):
    items = np.ones((2, 2, 5), "float32")
    items[0, 0, 0] = np.nan
    predict = load("vectors").signatures["serving_default"]
    answer = predict(items=tf.constant(items), mask=tf.ones([2, 2], tf.bool))
    assert_array_equal(answer["document_topic"].numpy() != b"", [0, 1])


def test_a_mask_of_the_wrong_shape_is_refused(load):
    predict = load("vectors").signatures["serving_default"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="mask must be shaped"):
        predict(items=tf.ones([2, 3, 5]), mask=tf.ones([1, 3], tf.bool))


def test_the_graphs_use_only_ops_that_tf_serving_links(exports, fresh_process):
    # Its model server links TensorFlow's own ops and tensorflow-text's `ops_lib`, whose
    # `normalize_ops` holds this one.
    ops = set().union(*(graph_ops(exports / kind) for kind in REQUESTS))
    assert ops - fresh_process[1] == {"CaseFoldUTF8"}
    assert not [op for op in ops if "PyFunc" in op or op.startswith("Xla")]


def test_the_graph_runs_in_a_session_as_in_tf_serving(exports, answers):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(exports / "words"))
        signature = graph.signature_def["serving_default"]
        answer = session.run(
            {name: tensor.name for name, tensor in signature.outputs.items()},
            {signature.inputs["items"].name: TEXTS["mixed"]["items"]},
        )
    assert_same(answer, answers["words", "mixed"], ["document_probabilities"])
    assert_array_equal(answer["item_word"], answers["words", "mixed"]["item_word"])


def test_statistics_and_optimiser_state_are_left_out(tmp_path):
    sizes = []
    for num_documents in (10, 100_000):
        model = LogisticLDA(VectorEncoder(5, 4), 4, Online(num_documents))
        model.compile(optimizer="adam")
        model.optimizer.build(model.trainable_variables)
        export_model(model, tmp_path / "export")
        sizes.append(sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file()))
        stored = tf.train.list_variables(str(tmp_path / "export" / "variables" / "variables"))
        # The kernel, the mean and the scale; the calibration's scales and offsets.
        assert sorted(shape for _, shape in stored if shape) == [[3], [3, 4], [5], [5], [6, 4]]
    # The table would take 1.6 MB. Only the numbers in generated names may differ.
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)


def test_a_bare_layer_is_exported_with_the_shape_it_has_seen(tmp_path):
    model = LogisticLDA(keras.layers.Dense(3), 3)
    with pytest.raises(InputError, match="seen no data"):
        export_model(model, tmp_path)
    items = tf.random.stateless_normal([2, 3, 7], seed=[0, 0])
    expected = model(items)
    export_model(model, tmp_path)
    served = tf.saved_model.load(str(tmp_path))
    answer = served.signatures["serving_default"](items=items, mask=tf.ones([2, 3], tf.bool))
    assert_allclose(answer["item_probabilities"], expected["item_probabilities"], atol=1e-4)
    assert decoded(answer["topic_names"].numpy()) == [["0", "1", "2"]] * 2


def test_an_encoder_of_unknown_items_can_declare_them(tmp_path):
    encoder = keras.layers.StringLookup(vocabulary=["star", "gene"], output_mode="one_hot")
    model = LogisticLDA(encoder, 3)
    items = tf.constant([["gene"], ["star"], [""]])
    model(items)
    with pytest.raises(InputError, match="item_spec"):
        export_model(model, tmp_path)
    encoder.item_spec = tf.TensorSpec([], tf.string)
    export_model(model, tmp_path)
    served = tf.saved_model.load(str(tmp_path))
    answer = served.signatures["serving_default"](items=items)
    assert decoded(answer["document_topic"].numpy()) == ["2", "1", ""]


def test_an_encoder_that_calls_python_is_refused(tmp_path):
    class InPython(keras.layers.Layer):
        def call(self, items):
            return tf.ensure_shape(tf.numpy_function(np.tanh, [items], tf.float32), [None, 3])

    model = LogisticLDA(InPython(), 3)
    model(tf.ones([1, 2, 3]))
    with pytest.raises(InputError, match="calls Python"):
        export_model(model, tmp_path / "export")
    assert list(tmp_path.iterdir()) == []


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        export_model(make_model("vectors"), tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]
