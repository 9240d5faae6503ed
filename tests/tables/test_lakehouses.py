from pathlib import Path

import pandas as pd
import pytest

from keras_llda import InputError, TopicModel
from keras_llda.cli.main import main
from tests.table_files import read_table

LOGS = {
    "_delta_log/00000000000000000000.json": "a Delta Lake table.*Name that folder",
    "metadata/00001-9f2c.metadata.json": "an Iceberg table.*pyiceberg",
    "metadata/v2.gz.metadata.json": "an Iceberg table",
    ".hoodie/hoodie.properties": 'a Hudi table.*format."hudi"',
}
PART = Path("lake/posts/data/day=1/part-0.parquet")


@pytest.fixture(autouse=True)
def posts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PART.parent.mkdir(parents=True)
    pd.DataFrame({"text": ["kept", "deleted"]}).to_parquet(PART)


def add(name):
    path = Path("lake/posts", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("{}")


SOURCES = ["lake", PART.parent, PART, "lake/**/*.parquet", [PART, PART], "link.parquet"]


@pytest.mark.parametrize(
    ("log", "source"),
    [
        *((log, source) for log in LOGS for source in SOURCES),
        *((log, "lake/posts") for log in LOGS if "delta" not in log),
    ],
    ids=str,
)
def test_a_table_is_refused_however_it_is_named(log, source):
    add(log)
    Path("link.parquet").symlink_to(PART)
    with pytest.raises(InputError, match=f"posts is {LOGS[log]}"):
        read_table(source)


def test_it_is_refused_from_within_and_by_training(monkeypatch, capsys):
    add("_delta_log/0.json")
    monkeypatch.chdir(PART.parent)
    with pytest.raises(InputError, match="Delta Lake"):
        TopicModel().fit(".", text="text")
    assert main(["train", PART.name, "--text", "text", "--output", "model"]) == 2
    assert "Delta Lake" in capsys.readouterr().err


def test_a_table_of_other_files_is_not_taken_for_a_folder_of_texts():
    PART.rename(PART.with_suffix(".orc"))
    add("metadata/version-hint.text")
    with pytest.raises(InputError, match="Iceberg"):
        read_table("lake/posts")


def test_what_is_no_part_of_such_a_table_is_read():
    add("metadata/survey.metadata.json")
    assert read_table(PART)["text"].tolist() == ["kept", "deleted"]
    add("_delta_log/0.json")
    pd.DataFrame({"text": ["kept"]}).to_csv("lake/posts/export.csv")
    assert read_table("lake/posts/export.csv")["text"].tolist() == ["kept"]
