"""Writes JSON Lines, and spells any cell as JSON does."""

import base64
import decimal
import json
import math
from typing import IO, Any

import numpy as np
import pandas as pd

from keras_llda.tables.spool import Spool


def write_json_lines(spool: Spool, stream: IO[bytes]) -> None:
    # DataFrame.to_json would round floats, and DuckDB takes no column of mixed types.
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for frame in spool:
        names = list(frame.columns)
        columns = [map(plain, cells.tolist()) for _, cells in frame.items()]
        rows = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
        stream.write("".join(encode(row) + "\n" for row in rows).encode())


def plain(cell: Any) -> str | float | list | dict | None:
    """The cell in types that JSON has."""
    if isinstance(cell, str | int):
        return cell
    if isinstance(cell, float | np.floating):
        if math.isfinite(cell):
            return float(cell)
        return None if math.isnan(cell) else str(cell)
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" and np.isfinite(cell).all():
        return cell.tolist()
    if isinstance(cell, np.integer | np.bool_) and not isinstance(cell, np.timedelta64):
        return cell.item()
    if isinstance(cell, bytes | bytearray):
        return base64.b64encode(cell).decode()
    if isinstance(cell, dict):
        return {str(key): plain(value) for key, value in cell.items()}
    if pd.api.types.is_list_like(cell):
        return [plain(value) for value in cell]
    if pd.isna(cell):
        return None
    if isinstance(cell, decimal.Decimal):
        return f"{cell:f}"  # 0.00000010, and not 1.0E-7.
    return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)


def as_text(cell: object) -> str | None:
    """The cell for a column of texts, with lists and objects in JSON."""
    cell = plain(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return None if cell is None else str(cell)
