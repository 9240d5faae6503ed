"""Predicts the rows of files, a part at a time. Workers share the shards and the parts."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_llda.common.errors import InputError
from keras_llda.common.threads import map_parts
from keras_llda.data.streaming import arrays
from keras_llda.data.streaming.grouping import GroupedRows, read_shards
from keras_llda.data.streaming.whole import WholeDocuments
from keras_llda.distribute.workers import Workers
from keras_llda.inference.explanations import COLUMNS, REASON_COLUMNS, Cells, check_explainable
from keras_llda.inference.predictions import Predictions
from keras_llda.inference.rows import (
    Output,
    beside,
    find_answers,
    find_reasons,
    predict_rows,
    prediction_columns,
)
from keras_llda.inference.tables import TableReader, scratch_for_rows
from keras_llda.tables.names import find_column
from keras_llda.tables.shards import Chunk, Shards
from keras_llda.tables.spool import from_arrow, to_arrow


@contextlib.contextmanager
def predicting(
    reader: TableReader,
    source: pd.DataFrame | Shards,
    output: Output,
    workers: Workers,
    target: Path | None = None,
) -> Iterator[Iterable[pd.DataFrame]]:
    """Yields the rows of `predict_rows`, in order. Those of files wait beside `target`."""
    if output.explain:
        check_explainable(reader.columns)
    if isinstance(source, pd.DataFrame):
        yield [predict_rows(reader, source, reader.corpus(source), output)]
        return
    predict = _predict_chunks if reader.columns.group_by is None else _predict_groups
    with scratch_for_rows(target) as folder:
        yield predict(reader, source, output, folder, workers)


def _predict_chunks(
    reader: TableReader, shards: Shards, output: Output, folder: Path, workers: Workers
) -> Iterator[pd.DataFrame]:
    columns, kept = reader.columns, folder / "read"

    def write(chunk: Chunk, shard: int, number: int) -> None:
        frame, path, first_row = chunk
        try:
            raw = reader.raw(frame, first_row=first_row, folder=path.parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        corpus = reader.prepare(raw, lambda row: f"row {first_row + row + 1} of {path}")
        found = predict_rows(reader, frame, corpus, output)
        _keep(kept, found, len(frame), shard, number)

    def frames() -> Iterator[pd.DataFrame]:
        start = 0
        for file, rows in _kept(kept):
            frame = from_arrow(arrays.read_table(file))
            if output.level == "items" and (columns.items_are_words or columns.split):
                frame["text_row"] += start
            start += rows
            yield frame

    read_shards(shards, None, kept, workers, write, reader.verbose, "Predicting")
    return frames()


def _predict_groups(
    reader: TableReader, shards: Shards, output: Output, folder: Path, workers: Workers
) -> Iterator[pd.DataFrame]:
    """A group's rows may be anywhere, so they are brought together, and the answers sent back."""
    kept, answers, by_chunk = (folder / name for name in ("read", "answers", "by chunk"))
    columns, is_by_item = reader.columns, output.level == "items"

    def keep(chunk: Chunk, shard: int, number: int) -> None:
        frame = chunk.frame
        frame = frame if is_by_item else frame[[find_column(frame, str(columns.group_by))]]
        _keep(kept, frame, len(frame), shard, number)

    rows = GroupedRows(
        shards, columns, {}, kept, workers, reader.verbose, reader.dimensions, keep, is_by_item
    )
    documents = WholeDocuments(rows, {}, folder / "parts", reader.part_size)
    files, sizes = zip(*_kept(kept), strict=True)
    starts = np.cumsum([0, *sizes])

    def answer(number: int) -> None:
        frame = documents.frame(number)
        corpus = reader.prepare(reader.raw(frame), lambda row: rows.describe(frame.index[row]))
        raw, found = corpus.raw, find_answers(reader.network, corpus, output)
        firsts = slice(None) if is_by_item else np.minimum.reduceat(raw.rows, raw.offsets[:-1])
        places = frame.index.to_numpy()[firsts]
        named = {"row": places, "part": np.searchsorted(starts, places, "right") - 1}
        reasons = find_reasons(reader, corpus, found, output, frame.index.to_numpy())
        arrays.append(answers / f"{number}.arrow", arrays.as_table(named | _flat(found, reasons)))

    def answered(number: int) -> list[pd.DataFrame]:
        """A chunk may hold the first row of no document."""
        if not (pieces := list(arrays.read_pieces(by_chunk / f"{number}.arrow"))):
            return []
        found = arrays.as_arrays(pa.concat_tables(pieces).sort_by("row"))
        own = arrays.read_table(files[number]).take(found.pop("row") - starts[number])
        return [beside(from_arrow(own), prediction_columns(reader.network, *_nested(found)))]

    answers.mkdir()
    parts = [1] * documents.num_parts
    workers.share(answers, parts, answer, "Predicting", reader.verbose, reader.threads)
    by_chunk.mkdir()
    if workers.index == 0:
        arrays.deal(itertools.chain(*map(arrays.read_pieces, answers.iterdir())), by_chunk)
    chunks = map_parts(answered, range(len(files)), "Writing", reader.verbose, threads=1)
    return itertools.chain.from_iterable(chunks)


def _keep(folder: Path, frame: pd.DataFrame, rows: int, shard: int, number: int) -> None:
    """Saves a frame that stands for so many rows of a shard. The names sort as the rows do."""
    table, file = to_arrow(frame), folder / f"frame-{shard:09}-{number:09}-{rows}"
    with file.open("wb") as stream, pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)


def _kept(folder: Path) -> list[tuple[Path, int]]:
    return [(file, int(file.name.split("-")[-1])) for file in sorted(folder.glob("frame-*"))]


def _flat(found: Predictions, reasons: Cells) -> dict[str, np.ndarray | None]:
    """Lists of reasons travel as JSON, whose type is the same in every part."""
    alone = {} if found.alone is None else {"alone": found.alone.topics}
    return vars(found) | {"alone": None} | alone | _each_list(json.dumps, reasons)


def _nested(named: dict[str, np.ndarray]) -> tuple[Predictions, Cells]:
    reasons = {name: named.pop(name) for name in COLUMNS if name in named}
    alone = named.pop("alone", None)
    found = Predictions(**named, alone=None if alone is None else Predictions(alone, np.zeros(0)))
    return found, _each_list(json.loads, reasons)


def _each_list(function: Callable, reasons: Cells) -> Cells:
    return {
        name: np.fromiter(map(function, cells), object) if name in REASON_COLUMNS else cells
        for name, cells in reasons.items()
    }
