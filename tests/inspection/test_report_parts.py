"""The parts of the report that need no model."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from keras_llda.common.errors import InputError
from keras_llda.inspection.report import Report, check_report_path
from keras_llda.inspection.report.figures import ticks
from keras_llda.inspection.report.similarity import map_positions
from keras_llda.inspection.report.spans import WordFinder


@pytest.mark.parametrize(
    ("text", "known", "found"),
    [
        ("An ORBIT, an orbit's end", "orbit end", "ORBIT:orbit orbit:orbit end:end"),
        ("“data”—a", "a", "a:a"),
        ("Die Straße", "strasse", "Straße:strasse"),
        ("Cafe\u0301 ＮＡＳＡ", "café nasa", "Cafe\u0301:café ＮＡＳＡ:nasa"),
        ("go🚀now", "🚀 now", "🚀:🚀 now:now"),
        ("我爱北京。", "北京 我爱 爱北", "我爱:我爱 北京:北京"),
        ("", "a", ""),
    ],
)
def test_words_are_found_as_they_were_written(text, known, found):
    spans = WordFinder([text]).spans(text, known.split())
    assert [f"{text[start:end]}:{word}" for start, end, word in spans] == found.split()


@pytest.mark.parametrize("count", [2, 3, 7, 8, 40])
def test_topics_do_not_cover_each_other_even_when_all_are_alike(count):
    for similarity in (np.eye(count), np.ones((count, count))):
        points = map_positions(similarity)
        assert ((points >= 0) & (points <= 1)).all()
        assert pdist(points).min() > 0.05


def test_the_map_keeps_families_of_topics_together():
    families = np.arange(24) % 4
    related = families[:, None] == families
    distances = squareform(pdist(map_positions(0.7 * related + 0.3 * np.eye(24))))
    np.fill_diagonal(distances, np.inf)
    assert distances[related & np.isfinite(distances)].mean() < 0.5 * distances[~related].mean()


def test_names_that_are_cut_alike_stay_apart_on_an_axis():
    first, second = ticks(["x" * 50 + "a", "x" * 50 + "b"])
    assert second == f"{first} (2)"


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "is a directory"), ("posts.csv", "end its name in .html"), ("no/a.html", "no folder")],
)
def test_a_bad_path_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_report_path(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_saving_replaces_a_file_whole_or_not_at_all(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    Report("old", {}).save(path)
    path.chmod(0o600)
    Report("né", {}).save(path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("né".encode(), 0o600)

    def fill_the_disk(self, content):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        Report("newer", {}).save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == ("né".encode(), [path])


def test_the_command_line_can_check_a_path_without_the_heavy_libraries():
    code = (
        "import sys; sys.argv = ['keras-llda'];"
        "from keras_llda.inspection.report import check_report_path;"
        "print([name for name in ('tensorflow', 'plotly', 'jinja2') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
