"""Reads the elements of a `tf.data.Dataset` as rows of plain cells."""

from __future__ import annotations

import functools
import io
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from keras_llda.common.errors import InputError
from keras_llda.tables import chunking
from keras_llda.tables.readers.cells import text_or_bytes
from keras_llda.tables.readers.records import RecordReader, SizedRecord
from keras_llda.tables.spool import Spool

if TYPE_CHECKING:
    import tensorflow as tf

# TensorFlow cannot always tell that a dataset is endless, and one would fill the disk.
_LEAST_FREE_BYTES = 256 * 2**20

Convert = Callable[[Any], object]

_ROWS_AT_ONCE = 64  # Each may be a photograph of several megabytes.


class DatasetReader(RecordReader):
    """Reads a user's dataset once into a temporary file, as it may give other rows next time."""

    path = Path("tf.data.Dataset")

    def __init__(self, dataset: tf.data.Dataset) -> None:
        import tensorflow as tf

        super().__init__(self.path)
        self._dataset, self._columns = dataset, list(column_specs(dataset))
        if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise InputError("The dataset never ends. Remove its repeat(), or add take(count).")

    def names(self, wanted: Collection[str]) -> list[str]:
        return self._columns

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        return iter(self._spool)

    def _records(self) -> Iterator[SizedRecord]:
        import tensorflow as tf

        try:
            yield from records(self._dataset)
        except tf.errors.OpError as error:
            raise InputError(f"The dataset failed as it was read: {error.message:.500}") from error

    @functools.cached_property
    def _spool(self) -> Spool:
        folder = Path(tempfile.gettempdir())
        spool = Spool(folder)
        for frame in super().frames(None):
            if spool.rows and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
                spool.close()
                raise InputError(
                    f"{folder} is nearly full after {spool.rows:,} rows of the dataset. If it "
                    "never ends, add take(count). Otherwise set TMPDIR to a folder with more room."
                )
            spool.append(frame)
        return spool


def flat(element: Mapping, prefix: str = "") -> dict:
    """`{"a/b": 1}` for `{"a": {"b": 1}}`."""
    leaves: dict = {}
    for key, value in element.items():
        name = f"{prefix}{key}"
        leaves |= flat(value, f"{name}/") if isinstance(value, Mapping) else {name: value}
    return leaves


def column_specs(dataset: tf.data.Dataset) -> dict[str, tf.TypeSpec]:
    import tensorflow as tf

    if not isinstance(spec := dataset.element_spec, Mapping) or not flat(spec):
        raise InputError(
            f"A dataset's elements must be dictionaries, whose keys name the columns. Received: "
            f'{spec!r:.120}. Name them, as in dataset.map(lambda x, y: {{"text": x, "label": y}}).'
        )
    for name, leaf in flat(spec).items():
        if not isinstance(leaf, tf.TensorSpec | tf.RaggedTensorSpec | tf.SparseTensorSpec):
            raise InputError(
                f"The dataset's feature {name!r} is not a tensor, but {leaf!r:.80}. Drop it with "
                "dataset.map."
            )
    return flat(spec)


def records(
    dataset: tf.data.Dataset,
    is_batched: bool | None = None,
    converters: Mapping[str, Convert] | None = None,
) -> Iterator[SizedRecord]:
    """Yields each row, and about how many bytes it has. It reads the dataset exactly once.

    Args:
        is_batched: By default the shapes tell: those of the first element, if ranks are unknown.
        converters: By column, what makes a cell of a value, in place of the usual.
    """
    specs = list(column_specs(dataset).values())
    if is_batched is None and all(spec.shape.rank is not None for spec in specs):
        is_batched = _is_batch(specs)
    if is_batched is False and (size := _batch_size(specs)) > 1:
        dataset, is_batched = dataset.ragged_batch(size), True
    for element in dataset:
        tensors = flat(element)
        if is_batched is None:
            is_batched = _is_batch(list(tensors.values()))
        columns, size = [], 0
        for name, tensor in tensors.items():
            values = _rows(tensor) if is_batched else [_array(tensor)]
            size += _size(values)
            convert = (converters or {}).get(name, _cell)
            columns.append(list(map(convert, values)))
        if len(lengths := set(map(len, columns))) > 1:
            raise InputError(
                f"The dataset seems batched, but one element's features have {sorted(lengths)} "
                "rows. If an element is one row, add dataset.ragged_batch(64)."
            )
        for cells in zip(*columns, strict=True):
            yield dict(zip(tensors, cells, strict=True)), size // len(columns[0])


def _is_batch(leaves: list) -> bool:
    """A batch has no scalar, no lone image, one first size, and a column that could be items."""
    if any(leaf.shape.rank == 0 or _is_image(leaf.dtype.name, leaf.shape) for leaf in leaves):
        return False
    has_items = any(leaf.dtype.name == "string" or leaf.shape.rank > 1 for leaf in leaves)
    return has_items and len({leaf.shape[0] for leaf in leaves} - {None}) <= 1


def _is_image(dtype: str, shape: tf.TensorShape | tuple[int, ...]) -> bool:
    return dtype == "uint8" and len(shape) == 3 and shape[2] in (None, 1, 2, 3, 4)


def _batch_size(specs: list) -> int:
    """Python takes about as long to fetch a batch as to fetch a row."""
    import tensorflow as tf

    size = 1
    for spec in specs:
        is_fixed = spec.shape.is_fully_defined()
        if not isinstance(spec, tf.TensorSpec) or not (is_fixed or spec.shape.rank == 1):
            return 1
        size += spec.shape.num_elements() * spec.dtype.size if is_fixed else 0
    return min(_ROWS_AT_ONCE, chunking.piece_bytes() // size)


def _array(tensor: tf.Tensor) -> Any:
    import tensorflow as tf

    if isinstance(tensor, tf.SparseTensor):
        tensor = tf.sparse.to_dense(tf.sparse.reorder(tensor))
    if tensor.dtype == tf.bfloat16:
        tensor = tf.cast(tensor, tf.float32)
    array = tensor.numpy()
    return array.item() if isinstance(array, np.generic) else array


def _rows(tensor: tf.Tensor) -> list:
    ragged_rank = getattr(tensor, "ragged_rank", 0)
    if ragged_rank > 1:  # Each row alone may be a plain array, as an image is.
        return [_array(row) for row in tensor]
    if ragged_rank == 1:  # Its own `numpy` is slow.
        values, ends = _array(tensor.values), tensor.row_splits.numpy()
        return np.split(values, ends[1:])[:-1]
    array = _array(tensor)
    return array.tolist() if array.ndim == 1 else list(array)


def _size(values: list | np.ndarray) -> int:
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values.nbytes
    if not len(values) or not isinstance(values[0], bytes | np.ndarray):
        return 8 * len(values)
    return sum(map(len if isinstance(values[0], bytes) else _size, values))


def _cell(value: object) -> object:
    if isinstance(value, bytes):
        return text_or_bytes(value)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == object:
        return list(map(_cell, value))
    if _is_image(value.dtype.name, value.shape):
        return _png(value) if value.size else None
    return value if value.ndim == 1 else value.tolist()


def _png(pixels: np.ndarray) -> bytes:
    output = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.save(output, "PNG", compress_level=1)
    return output.getvalue()
