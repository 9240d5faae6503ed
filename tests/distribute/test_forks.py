"""TensorFlow's threads do not survive a fork, so a child must be told to use spawn."""

import json
import subprocess
import sys

import pytest

from tests.workers import ROOT


def outcomes(when):
    command = [sys.executable, "-m", "tests.distribute.forking", when]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


@pytest.mark.slow
def test_all_that_needs_tensorflow_names_spawn_and_the_rest_works():
    found = outcomes("early")
    working = dict.fromkeys(["only imported", "topics", "parent"], "works")
    assert found == dict.fromkeys(found, "spawn") | working


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows a fork after the event.")
def test_the_package_may_be_imported_after_the_fork():
    assert outcomes("late") == {
        "own TensorFlow, then import": "works",
        "parent's TensorFlow, then import": "spawn",
    }
