"""Reads vectors from a .npy file, mapped into memory and never unpickled."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.tables import chunking
from keras_llda.tables.formats import reading
from keras_llda.tables.sources import Stamp


class NpyFile:
    """It is mapped only during a pass, since each map holds one of the system's few handles."""

    def __init__(self, path: Path) -> None:
        self.path, self.stamp = path, Stamp.of(path)
        array = self.open()
        if array.ndim != 2 or array.shape[1] == 0 or array.dtype.kind not in "fiub":
            raise InputError(
                f"{path} must hold numbers shaped [rows, dimensions]. It holds {array.dtype} "
                f"shaped {list(array.shape)}."
            )
        self.num_rows = len(array)

    def open(self) -> np.ndarray:
        with reading(self.path):
            try:
                return np.lib.format.open_memmap(self.path, mode="r")
            except ValueError as error:
                raise InputError(
                    f"{self.path} is not a whole .npy file of numbers ({error!s:.80}). Write it "
                    "with numpy.save(path, numpy.stack(vectors))."
                ) from error


def with_vectors(
    frames: Iterable[pd.DataFrame], files: Mapping[str, tuple[NpyFile, int]]
) -> Iterator[pd.DataFrame]:
    """Adds a column for each file, from the given row on, and cuts chunks that grow too large."""
    if not files:
        yield from frames
        return
    arrays = {name: file.open()[start:] for name, (file, start) in files.items()}
    step = max(1, chunking.CHUNK_BYTES // sum(4 * array.shape[1] for array in arrays.values()))
    row = 0
    for whole in frames:
        for frame in chunking.cut(whole, step):
            for name, array in arrays.items():
                files[name][0].stamp.check()  # To read a map of a shortened file is to crash.
                with np.errstate(over="ignore"):
                    vectors = np.asarray(array[row : row + len(frame)], np.float32)
                frame[name] = np.fromiter(vectors, object, len(vectors))
            row += len(frame)
            yield frame
