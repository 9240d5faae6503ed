"""A whole table with the rows to look at first, to be corrected and trained on."""

import dataclasses
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.tables import formats
from keras_llda.tables.columns import Columns
from keras_llda.tables.names import find_column, loose, match_name
from keras_llda.tables.readers.cells import joined
from keras_llda.tables.shards import Chunk, Shards
from keras_llda.tables.writers import excel
from keras_llda.tables.writers.json_lines import as_text
from keras_llda.tables.writing import check_writable, write_tables

ADVICE = ("reason", "suggestion", "item_suggestion")
ROW = "review_row"  # It also marks a table as an earlier sheet.
# So many rows are sorted in memory. Any further ones are marked where they are.
MOST_MOVED = 100_000


class Table(NamedTuple):
    """All the columns of a table, in memory or in files."""

    source: pd.DataFrame | Shards

    def has(self, name: str) -> bool:
        if isinstance(self.source, Shards):
            return self.source.spelling(name) is not None
        return loose(name) in map(loose, self.source.columns)

    def chunks(self) -> Iterator[Chunk]:
        """Each frame's index holds its rows' numbers in the whole table."""
        whole = [Chunk(self.source, Path("table"), 0)]
        start = 0
        for chunk in self.source.chunks() if isinstance(self.source, Shards) else whole:
            rows = pd.RangeIndex(start, start + len(chunk.frame))
            yield chunk._replace(frame=chunk.frame.set_axis(rows))
            start = rows.stop

    def rows(self, numbers: pd.Index) -> pd.DataFrame:
        """Returns those rows in that order, with the table's own index if it has one."""
        if isinstance(self.source, pd.DataFrame):
            return self.source.iloc[numbers]
        return _gathered((chunk.frame for chunk in self.chunks()), numbers)

    @property
    def prefix(self) -> str:
        """Keeps the names of the sheet's columns apart from the table's own."""
        prefix = ""
        while not self.has(prefix + ROW) and any(self.has(prefix + name) for name in ADVICE):
            prefix += "model_"
        return prefix

    @property
    def new_label(self) -> str:
        """The column that a sheet has, or is to get, if no column of labels is known."""
        name, is_sheet = "label", self.has(self.prefix + ROW)
        while self.has(f"new_{name}" if is_sheet else name):
            name = f"new_{name}"
        return name


@dataclasses.dataclass(frozen=True)
class ReviewSheet:
    """Refuses at once a table that would not come back from `output` as it is."""

    table: Table
    columns: Columns  # Any column of labels that the table lacks is made.
    output: str | os.PathLike

    def __post_init__(self) -> None:
        check_writable(self.output)
        if isinstance(self.table.source, Shards):
            self.table.source.check_not_among(self.output)
        extension = formats.extension_of(Path(self.output))
        if extension == ".xlsx" or (self.columns.image and extension != ".parquet"):
            for chunk in self.table.chunks():
                self._check_images(chunk)
                if extension == ".xlsx":
                    _check_fits_excel(chunk.frame)

    def write(self, found: pd.DataFrame) -> None:
        """`found` has `ADVICE` and a `document` for some rows, by their numbers and in order."""
        write_tables(self._frames(found), self.output, title="Review")

    def _frames(self, found: pd.DataFrame) -> Iterator[pd.DataFrame]:
        advice, moved = self._advice(found), found.index[:MOST_MOVED]
        first = _gathered(self._portable(), moved)
        yield self._laid_out(self._with_labels_once(first, found), advice)
        for frame in self._portable():
            yield self._laid_out(frame[~frame.index.isin(moved)], advice)

    def _advice(self, found: pd.DataFrame) -> pd.DataFrame:
        """Suggestions as they would be typed. A document's stands on its first row."""
        advice = found[[name for name in ADVICE if name in found]].copy()
        if self.columns.label is not None:
            advice.loc[found["document"].duplicated(), "suggestion"] = None
        cells = advice["suggestion"].dropna()
        if separator := self.columns.label_separator:
            cells = cells.map(lambda c: separator.join(map(str, c)) if isinstance(c, list) else c)
        if cells.map(type).nunique() > 1:  # A new topic's name may stand among numbers or lists.
            cells = cells.map(as_text)
        return advice.assign(suggestion=cells.astype(object))

    def _with_labels_once(self, frame: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
        """Leaves a doubted group's label on its first row alone, so that one cell corrects it."""
        label = self.columns.label
        if label is None or self.columns.names.count(label) > 1 or not self.table.has(label):
            return frame
        name, found = find_column(frame, label), found.loc[frame.index]
        doubted = found.loc[found["suggestion"].notna(), "document"]
        cells = frame[name].astype(object)
        for rows in doubted[doubted.duplicated(keep=False)].groupby(doubted).groups.values():
            distinct = {str(cell): cell for cell in cells[rows].dropna() if str(cell).strip()}
            own = np.fromiter([*distinct.values(), *[None] * len(rows)], object, len(rows))
            cells[rows] = pd.Series(own, rows, object)
        frame[name] = cells
        return frame

    def _laid_out(self, frame: pd.DataFrame, advice: pd.DataFrame) -> pd.DataFrame:
        prefix, advice = self._prefix, advice.reindex(frame.index)
        empty = pd.Series(None, frame.index, object)
        front = {prefix + "reason": advice["reason"]}
        labels = dict.fromkeys(filter(None, (self.columns.label, self.columns.item_label)))
        for suggestion, label in zip(ADVICE[1:], labels, strict=False):
            name = match_name(list(frame.columns), label)
            front[prefix + suggestion] = advice[suggestion]
            front[name or label] = empty if name is None else frame[name]
        replaced = {loose(prefix + name) for name in ADVICE}
        others = frame.loc[:, [n not in front and loose(n) not in replaced for n in frame.columns]]
        if prefix + ROW not in others:
            others = others.assign(**{prefix + ROW: frame.index + 1})
        return pd.concat([pd.DataFrame(front), others], axis="columns")

    @functools.cached_property
    def _prefix(self) -> str:
        return self.table.prefix

    def _portable(self) -> Iterator[pd.DataFrame]:
        """Makes an image's path absolute, unless it leads there from the sheet's folder too."""
        folder = Path(self.output).absolute().parent
        for frame, path, first_row in self.table.chunks():
            if self.columns.image is not None:
                name = find_column(frame, self.columns.image)
                images = self.columns.items(frame, first_row, path.parent)[0]
                cells = (_findable(*pair, folder) for pair in zip(frame[name], images, strict=True))
                frame[name] = pd.Series(np.fromiter(cells, object), frame.index, object)
            yield frame

    def _check_images(self, chunk: Chunk) -> None:
        images = self.columns.items(chunk.frame, chunk.first_row)[0] if self.columns.image else ()
        if any(isinstance(image, bytes) for image in images):
            raise InputError(
                f"Column {self.columns.image!r} holds images as bytes, which only .parquet can "
                "keep. Write that, or give the images' paths."
            )


def _gathered(frames: Iterator[pd.DataFrame], numbers: pd.Index) -> pd.DataFrame:
    pieces = [frame[frame.index.isin(numbers)] for frame in frames]
    rows = np.concatenate([piece.index for piece in pieces])
    return joined(pieces).set_axis(rows).loc[numbers]


def _findable(cell: object, image: str | bytes, folder: Path) -> object:
    if isinstance(image, bytes) or not image or not isinstance(cell, str | os.PathLike):
        return cell
    return cell if folder / cell == Path(image).absolute() else str(Path(image).absolute())


def _check_fits_excel(frame: pd.DataFrame) -> None:
    """The writer would refuse too, but only once the review is done."""
    if frame.index[-1] + 1 >= excel.MOST_ROWS:
        raise InputError(
            f"The sheet holds the whole table, and Excel only {excel.MOST_ROWS - 1:,} rows. "
            "Write .csv or .parquet instead, or review one file at a time."
        )
    for _, cells in frame.select_dtypes(exclude=["number", "bool"]).items():
        excel._values(cells, frame.index[0])
