import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from keras_llda.data.small_images import SmallImage
from keras_llda.tables.spool import from_arrow, to_arrow

DAY, TIME = datetime.date(1, 1, 2), datetime.datetime(9999, 1, 2, 3)
OBJECTS = [
    ["a", None, ""],
    ["a", np.nan, "\ud83d"],
    ["a", None, "\ud83d"],
    [None, None, None],
    [b"\xff", None, b""],
    [b"a", "a", SmallImage(b"a")],
    [1, 1.0, True],
    [2**70, None, 1],
    [DAY, None, DAY],
    [DAY, TIME, decimal.Decimal("1.50")],
    [[1, 0.5], {"a": [None]}, []],
    [np.float32([1, np.nan]), None, np.float32([])],
    [np.float32([1]), np.int64([2**62 + 1]), np.ones((1, 1))],
]
COLUMNS = [
    *(pd.Series(np.fromiter(cells, object), dtype=object) for cells in OBJECTS),
    *(pd.Series(["007", None, ""], dtype=dtype) for dtype in ("str", "string", "category")),
    *(pd.Series([1, None, 0], dtype=dtype) for dtype in ("float32", "boolean", "Float64")),
    *(pd.Series([1, 0, 1], dtype=dtype) for dtype in ("int8", "bool", "uint64", "m8[s]")),
    pd.Series([2**62 + 1, None, 0], dtype="Int64"),
    pd.Series([1, "a", None], dtype="category"),
    pd.Series([TIME, None, TIME]),
    pd.Series([1, None, 2], dtype="datetime64[ns, Asia/Tokyo]"),
    pd.Series([[("a", 1)], None, []], dtype=pd.ArrowDtype(pa.map_(pa.string(), pa.int8()))),
]


@pytest.mark.parametrize("rows", [[0, 1, 2], [2, 0, 0], [1], []])
@pytest.mark.parametrize("cells", COLUMNS)
def test_a_frame_comes_back_exactly(tmp_path, cells, rows):
    frame = pd.concat([cells, cells], axis="columns", keys=["a", "a"])
    table = to_arrow(frame.set_axis([7, 7, 0])).take(pa.array([0, *rows])).slice(1)
    with pa.ipc.new_file(tmp_path / "a", table.schema) as writer:
        writer.write_table(table)
    with pa.ipc.open_file(tmp_path / "a") as reader:
        found = from_arrow(reader.read_all())
    expected = frame.take(rows).reset_index(drop=True)
    assert list(found.columns) == ["a", "a"]
    assert list(map(str, found.dtypes)) == list(map(str, expected.dtypes))
    assert repr(found.to_numpy().tolist()) == repr(expected.to_numpy().tolist())
    assert list(map(type, found.iloc[:, 0])) == list(map(type, expected.iloc[:, 0]))


def test_a_frame_without_columns_keeps_its_length():
    assert from_arrow(to_arrow(pd.DataFrame(index=range(3)))).shape == (3, 0)
