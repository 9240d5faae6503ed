"""Further headers, units and totals, which are no data."""

import warnings

import numpy as np
import pandas as pd
import pytest

from keras_llda.cli.main import main
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables import chunking
from keras_llda.tables.shards import Shards
from tests.table_files import write_table

TEXTS = ["soup", "bread", "comet", "orbit"]
HEADER = "id,text,StartDate,mass\n"
BODY = "".join(f"{i},{text},2024-03-0{i},{i}.5\n" for i, text in enumerate(TEXTS, start=1))
QUESTIONS = "Response ID,Tell us more,Start Date,What does it weigh?\n"
IDS = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in "abcd") + "\n"


@pytest.fixture(params=[1, 1000], ids=["in pieces", "whole"])
def read(request, tmp_path, monkeypatch):
    """Returns the texts and the notices, which must not depend on the columns that are read."""
    monkeypatch.setattr(chunking, "CHUNK_ROWS", request.param)

    def read(content, **options):
        path = tmp_path / "a.csv"
        path.write_text(content, encoding="utf-8")
        with warnings.catch_warnings(record=True, action="always") as notices:
            shards = Shards(path, ["text"], **options)
            texts = [text for chunk in shards.chunks(["text"]) for text in chunk.frame["text"]]
            assert shards.frame()["text"].tolist() == texts
        return texts, [str(n.message) for n in notices if n.category is TopicWarning]

    return read


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (HEADER + QUESTIONS + IDS + BODY, ["row 1 below", "row 2 below"]),
        (HEADER.replace("mass", "EndDate") + "Id,Why?,Start Date,End Date\n" + BODY, ["header"]),
        (HEADER.replace("id", "V1") + "ResponseID,Why?,When?,\n" + BODY, ["a further header"]),
        (HEADER + ",,,-\n" + BODY, ["a row of units"]),
        (HEADER + ",Open-Ended Response,,Response\n" + BODY, ["a further header"]),
        (HEADER + ",,,kg\n" + BODY, ["a row of units: 'kg'"]),
        (HEADER + "-,text,yyyy-mm-dd,[stone]\n" + BODY, ["a row of units"]),
        (HEADER + BODY + "Total:,,,12.0\n", ["row 5 below the header, as a row of totals"]),
        (HEADER + BODY + ",Sum,,12.0\nAverage,,,3\n", ["row 6", "row 5"]),
    ],
)
def test_what_is_certain_is_skipped_with_one_notice(read, content, said):
    texts, notices = read(content)
    assert texts == TEXTS
    assert all(part in notice for part, notice in zip(said, notices, strict=True))
    texts, notices = read(content, stray_rows="keep")
    assert (len(texts), notices) == (len(TEXTS) + len(said), [])


@pytest.mark.parametrize("header", [HEADER, '\ufeff"id"' + HEADER[2:], HEADER + QUESTIONS + IDS])
def test_files_that_were_joined_repeat_their_headers(read, header):
    texts, notices = read((header + BODY) * 20)
    assert texts == TEXTS * 20
    assert sum("any later row like it, as the header again" in notice for notice in notices) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + QUESTIONS + BODY, "row 1 below the header may be a further header.*'Tell us"),
        (HEADER + ",remarks,,kg\n" + BODY, "row 1 below the header may be a row of units"),
        ("text,mass\n" + ",1\n".join(TEXTS) + ",1\nTotal,4\n", "row 5 .* may be a row of totals"),
    ],
)
def test_the_user_settles_what_is_ambiguous(read, content, message):
    with pytest.raises(InputError, match=f"{message}.*--stray-rows skip.*keep.*In Python"):
        read(content)
    assert read(content, stray_rows="skip")[0] == TEXTS
    assert len(read(content, stray_rows="keep")[0]) == len(TEXTS) + 1


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "0,,pending,kg\n" + BODY,
        HEADER + "n/a,[deleted],[deleted],NA\n" + BODY,
        HEADER + "first,salt,,\n" + BODY,
        HEADER + "0,Response,,\n" + BODY,
        HEADER + BODY + "5,Total,,3\n",
        HEADER + BODY + "id,salt,,\n" + BODY,
        "text,label\nsoup,0\nbread,1\nsalt,0\ntotal,1\n",
        "text,label\nsoup,food\ntotal,\n",
        "text,label\ntext,food\nTotal,finance\n",
        "text\nsoup\ntext\ntotal\n",
    ],
)
def test_ordinary_rows_stay(read, content):
    texts, notices = read(content)
    assert (len(texts), notices) == (content.count("\n") - 1, [])


def test_a_workbook_and_its_vectors(tmp_path):
    rows = [
        [None, None, "kg"],
        *([i, text, 1.5] for i, text in enumerate(TEXTS)),
        ["Total", None, 6],
    ]
    write_table(pd.DataFrame(rows, columns=["id", "text", "mass"]), tmp_path / "a.xlsx")
    np.save(tmp_path / "a.npy", np.arange(4)[:, None])
    with pytest.warns(TopicWarning, match="a row of (units|totals)"):
        frame = Shards(tmp_path / "a.xlsx", ["vector"]).frame()
    assert frame["text"].tolist() == TEXTS
    assert np.concatenate(frame["vector"]).tolist() == frame["id"].tolist() == [0, 1, 2, 3]


def test_the_flag_reaches_training(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{i},{text} {text},{i % 2}\n" for i, text in enumerate(TEXTS * 2))
    (tmp_path / "a.csv").write_text("id,text,label\nRespondent ID,Why?,Which?\n" + rows)
    command = "train a.csv --text text --label label --epochs 0 --output model"
    assert main(command.split()) == 2
    assert main([*command.split(), "--stray-rows", "skip"]) == 0
    assert "skipped row 1 below the header" in capsys.readouterr().err
