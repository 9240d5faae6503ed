"""Makes a table of what scikit-learn passes: bare texts or vectors, and labels beside them."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.tables.columns import Columns, as_source
from keras_llda.tables.hugging_face import is_hugging_face
from keras_llda.tables.names import loose


def table_to_fit(
    table: object, y: Collection | None, names: Mapping[str, Any]
) -> tuple[object, Columns]:
    """Returns the table, with `y` as a column, and the roles of its columns."""
    roles = {role: name for role, name in names.items() if name is not None}
    role, cells = _bare_items(table)
    if cells is not None:
        if named := [role for role in roles if role != "label_separator"]:
            what = "A plain list of texts" if role == "text" else "An array of vectors"
            raise InputError(
                f"{what} has no columns, so leave out {', '.join(named)}, and pass any labels as "
                "y. For several files, give their folder or a glob."
            )
        name = getattr(table, "name", None)  # of a Series
        roles[role] = name if isinstance(name, str) and name else role
        table = pd.DataFrame({roles[role]: cells})
    table, roles["label"] = with_labels(table, y, roles.get("label"))
    return table, Columns.of(table, **roles)


def table_to_predict(table: object, columns: Columns) -> object:
    """Puts bare items in the model's own column of items. Their rows then have no group."""
    _, cells = _bare_items(table)
    if cells is None:
        return table
    frame = pd.DataFrame({columns.names[0]: cells})
    others = {columns.group_by: None, columns.order_by: 0} | dict.fromkeys(columns.text_names[1:])
    return frame.assign(**{name: value for name, value in others.items() if name is not None})


def with_labels(
    table: object, y: Collection | None, label: str | None
) -> tuple[object, str | None]:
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


def _bare_items(table: object) -> tuple[str, np.ndarray | None]:
    """Returns the items' role and their cells, or no cells if the table has columns."""
    if sparse.issparse(table):
        raise InputError(
            "A sparse matrix is not supported. Give the texts themselves, or dense vectors."
        )
    if isinstance(table, list) and table and isinstance(table[0], list | np.ndarray):
        return "vector", np.fromiter(table, object, len(table))
    if isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "fiub":
        return "vector", np.fromiter(np.asarray(table), object, len(table))
    return "text", plain_texts(table)


def plain_texts(table: object) -> np.ndarray | None:
    """None unless it is a single column of texts, some of which may be missing."""
    is_column = len(getattr(table, "shape", ())) == 1 or hasattr(table, "is_null")
    if not (is_column or isinstance(table, list | tuple) or is_hugging_face(table, "Column")):
        return None
    cells = np.fromiter(_values(table), object)
    is_text = np.array([isinstance(cell, str) for cell in cells], bool)
    return cells if is_text.any() and (is_text | pd.isna(cells)).all() else None
