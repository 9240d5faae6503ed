"""Reads formats such as TFRecord, which have no header: each row names its own cells."""

import abc
import contextlib
import functools
import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.tables import chunking, nested
from keras_llda.tables.formats import open_bytes, packing_of, reading, unpacked
from keras_llda.tables.options import Options
from keras_llda.tables.readers.cells import text_or_bytes, typed

if TYPE_CHECKING:
    from tensorflow.train import Feature

Record = dict[str, object]
SizedRecord = tuple[Record, int]  # a row, and about how many bytes it has

_RECORDS_AT_ONCE = 64
_FRAMING_BYTES = 16  # A length and two checksums.


class RecordReader(abc.ABC):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._names: dict[str, None] = {}
        self._has_rows = self._was_read = False

    @abc.abstractmethod
    def _records(self) -> Iterator[SizedRecord]:
        """Yields the rows from the first on, each time that it is called."""

    def names(self, wanted: Collection[str]) -> list[str] | None:
        # Reading stops early only on exact matches, as a later row may match a name better.
        missing = set(wanted).difference(self._names)
        if missing and not self._was_read:
            for record, _ in self._records():
                self._has_rows = True
                if not record.keys() <= self._names.keys():
                    self._names |= dict.fromkeys(record)
                    missing -= record.keys()
                # A nested field such as `post.body` is among no record's own keys.
                if all("." in name for name in missing):
                    missing = {name for name in missing if not nested.keys_to(record, name)}
                    if not missing:
                        break
            else:
                self._was_read = True
        return list(self._names) if self._has_rows else None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        return (self._frame(records, only) for records in chunking.batched(self._records()))

    def _frame(self, records: list[Record], only: list[str] | None) -> pd.DataFrame:
        names = dict.fromkeys(key for row in records for key in row) if only is None else only
        try:
            columns = {name: typed([row.get(name) for row in records]) for name in names}
            return pd.DataFrame(columns, index=pd.RangeIndex(len(records)))
        except UnicodeError as error:
            raise InputError(
                f"{self._path} holds half of a character, {error.args[1][error.args[2]]!a}, as "
                "when a text is cut inside an emoji. Remove it."
            ) from error


class TFRecordReader(RecordReader):
    """Reads a file of `tf.train.Example`."""

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path)

    def _records(self) -> Iterator[SizedRecord]:
        import tensorflow as tf
        from google.protobuf.message import DecodeError

        is_gzip = packing_of(self._path) == ".gz"
        file = contextlib.nullcontext(self._path) if is_gzip else unpacked(self._path)
        with reading(self._path, tf.errors.OpError), file as path:
            # TensorFlow takes a relative path such as `gs://posts` for cloud storage.
            dataset = tf.data.TFRecordDataset(str(path.resolve()), "GZIP" if is_gzip else "")
            batches = dataset.batch(_RECORDS_AT_ONCE).as_numpy_iterator()
            parse = tf.train.Example.FromString
            left = self._unzipped_size if is_gzip else path.stat().st_size
            for number, data in enumerate(itertools.chain.from_iterable(batches), start=1):
                try:
                    features = parse(data).features.feature
                except DecodeError as error:
                    raise InputError(
                        f"{self._path}, record {number}: this is not a tf.train.Example."
                    ) from error
                # A protocol buffer's map has no fixed order.
                yield {name: _feature_cell(features[name]) for name in sorted(features)}, len(data)
                left -= len(data) + _FRAMING_BYTES
            if left:  # TensorFlow takes some cut files for complete.
                raise EOFError("it ends inside a record")

    @functools.cached_property
    def _unzipped_size(self) -> int:
        with open_bytes(self._path, "rb") as stream:
            return stream.seek(0, os.SEEK_END)


def _feature_cell(feature: "Feature") -> object:
    kind = feature.WhichOneof("kind")
    values = getattr(feature, kind).value[:] if kind else []
    if kind == "bytes_list":
        values = list(map(text_or_bytes, values))
    return values[0] if len(values) == 1 else values or None
