"""Every example in the package's docstrings runs, and prints what it shows."""

import doctest
import importlib
import inspect
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_llda
from keras_llda.models.mlp import MajorityVote
from keras_llda.training.optimizers import RowAdagrad

PACKAGE = Path(keras_llda.__file__).parent
# What an example may use without importing it, besides the names in its own module.
IMPORTED = {"keras": keras, "keras_llda": keras_llda, "np": np, "tf": tf}


def examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>>" not in path.read_text(encoding="utf-8"):
            continue
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        tests = doctest.DocTestFinder().find(module, extraglobs=IMPORTED)
        yield from (test for test in tests if test.examples)


def public_layers(module):
    members = [getattr(module, name) for name in module.__all__]
    return [m for m in members if inspect.isclass(m) and issubclass(m, keras.Layer)]


@pytest.mark.parametrize(
    "part",
    [
        *public_layers(keras_llda),
        *public_layers(keras_llda.layers),
        *public_layers(keras_llda.objectives),
        keras_llda.classic.LDA,
        MajorityVote,
        RowAdagrad,
    ],
)
def test_a_keras_part_has_an_example(part):
    assert doctest.DocTestParser().get_examples(part.__doc__)


# An example has too few labels to hold any out.
@pytest.mark.filterwarnings("ignore:Many classes have a single")
@pytest.mark.parametrize("example", list(examples()), ids=lambda test: test.name)
def test_an_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=report.append).failed, "".join(report)
