"""Reads Feather, and Arrow's IPC files and streams, a record batch at a time."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import feather

from keras_llda.tables.formats import reading, unpacked
from keras_llda.tables.options import Options
from keras_llda.tables.readers.batches import BatchReader


class ArrowReader(BatchReader):
    def __init__(self, path: Path, options: Options) -> None:
        self._path = path
        schema, rows = pa.schema([]), 0
        for batch in self._read(None):
            schema, rows = batch.schema, rows + len(batch)
            if rows:
                break
        if schema.pandas_metadata:  # Its index may need the number of all rows.
            rows = sum(map(len, self._read([0])))
        self._columns = schema.names
        super().__init__(schema, rows)

    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        asked = set(names)
        return self._read([i for i, name in enumerate(self._columns) if name in asked])

    def _read(self, columns: list[int] | None) -> Iterator[pa.RecordBatch]:
        with (
            reading(self._path, pa.ArrowException, ValueError),
            unpacked(self._path) as path,
            path.open("rb") as stream,
        ):
            start = stream.read(6)
            stream.seek(0)
            options = pa.ipc.IpcReadOptions(included_fields=columns)
            if start == b"ARROW1":
                file = pa.ipc.open_file(stream, options=options)
                batches = map(file.get_batch, range(file.num_record_batches))
            elif start.startswith(b"FEA1"):
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    batches = feather.read_table(stream, columns).to_batches()
            else:
                batches = pa.ipc.open_stream(stream, options=options)
            for batch in batches:
                batch.validate(full=True)  # Arrow would trust the offsets of a damaged file.
                yield batch
