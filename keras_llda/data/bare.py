"""Makes a table of what scikit-learn passes: a plain list of texts, and labels apart from it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_llda.data.columns import Columns, as_source
from keras_llda.data.names import loose
from keras_llda.errors import InputError


def table_to_fit(table: Any, y: Any, names: Mapping[str, Any]) -> tuple[Any, Columns]:
    """Returns the table, with `y` as a column, and the roles of its columns."""
    roles = {role: name for role, name in names.items() if name is not None}
    if (texts := _plain_texts(table)) is not None:
        if roles:
            raise InputError(
                f"A plain list of texts has no columns, so leave out {', '.join(roles)}, and pass "
                "any labels as y. For several files, give their folder or a glob."
            )
        name = getattr(table, "name", None)  # of a Series
        roles["text"] = name if isinstance(name, str) and name else "text"
        table = pd.DataFrame({roles["text"]: texts})
    table, roles["label"] = with_labels(table, y, roles.get("label"))
    return table, Columns.of(table, **roles)


def table_to_answer(table: Any, columns: Columns) -> Any:
    """Puts a plain list in the model's own column of items. Its rows then have no group."""
    if (texts := _plain_texts(table)) is None:
        return table
    frame = pd.DataFrame({columns.names[0]: texts})
    return frame if columns.group_by is None else frame.assign(**{columns.group_by: None})


def with_labels(table: Any, y: Any, label: str | None) -> tuple[Any, str | None]:
    """Adds `y`, if it is given, and returns the name of the column of labels."""
    if y is None:
        return table, label
    if label is not None or isinstance(y, str) or not hasattr(y, "__len__"):
        raise InputError(
            "Give either y, a list of one label a row, or label, the name of a column. "
            f"Received: y={y!r:.60}, label={label!r}"
        )
    frame = as_source(table, lambda _: None)
    if not isinstance(frame, pd.DataFrame):
        raise InputError("y needs a table in memory. For files, name their column with label.")
    if len(y) != len(frame) or getattr(y, "ndim", 1) != 1:
        shape = getattr(y, "shape", (len(y),))
        raise InputError(f"y must hold one label for each of {len(frame)} rows. Received: {shape}")
    label = "label"
    while label in map(loose, frame.columns):
        label += "_y"
    # By position, as in scikit-learn, whatever the index.
    return frame.assign(**{label: np.fromiter(_values(y), object)}), label


def _values(column: Any) -> list:
    """Takes a list, or a column of NumPy, pandas, Polars or Arrow."""
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def _plain_texts(table: Any) -> np.ndarray | None:
    """None unless it is a single column of texts, some of which may be missing."""
    is_column = len(getattr(table, "shape", ())) == 1 or hasattr(table, "is_null")
    if not (is_column or isinstance(table, list | tuple)):
        return None
    cells = np.fromiter(_values(table), object)
    is_text = np.array([isinstance(cell, str) for cell in cells], bool)
    return cells if is_text.any() and (is_text | pd.isna(cells)).all() else None
