"""Shards as small tables of whole documents, for a trained model to read."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_llda.common.limits import check_memory
from keras_llda.data.streaming import arrays
from keras_llda.data.streaming.cells import cells_of, items_of
from keras_llda.data.streaming.grouping import ROW_BYTES, GroupedRows, costs_of
from keras_llda.tables.columns import RANKS, TEXTS
from keras_llda.tables.ids import CHECKED


class WholeDocuments:
    """Deals the rows into a new folder. The documents keep their order, and so do their rows.

    Args:
        others: As `rows` was given them.
        part_size: What the rows of a part cost, unless a document alone costs more.
    """

    def __init__(
        self, rows: GroupedRows, others: Mapping[str, str], folder: Path, part_size: int
    ) -> None:
        self._rows, self._others, self._folder = rows, others, folder
        costs = np.zeros(rows.num_documents)
        for table in rows.read("Measuring"):
            np.add.at(costs, table["document"].to_numpy(), costs_of(table))
        largest = int(costs.max())
        advice = "Split it into several. A trained model reads each document whole."
        check_memory(f"A document of {largest:,} rows, or kB of text,", largest * ROW_BYTES, advice)
        places = (np.cumsum(costs) - costs) // part_size
        parts = np.cumsum(np.diff(places, prepend=0) > 0, dtype=np.int32)
        self.num_parts = int(parts[-1]) + 1

        def with_parts(table: pa.Table) -> pa.Table:
            return table.append_column("part", pa.array(parts[table["document"].to_numpy()]))

        folder.mkdir()
        arrays.deal(map(with_parts, rows.read("Sorting")), folder)

    def frame(self, number: int) -> pd.DataFrame:
        """Has the columns in use, and each row's number in the whole table as its index."""
        table, columns = arrays.read_table(self._folder / f"{number}.arrow"), self._rows.columns
        own: dict[str, object] = {}
        if columns.text is not None:
            own[TEXTS] = table["item"].to_pandas()
        else:
            items, weights = items_of(table, self._rows.dimensions)
            cells = (item if weight else None for item, weight in zip(items, weights, strict=True))
            own[columns.names[0]] = pd.Series(np.fromiter(cells, object), dtype=object)
        if columns.group_by is not None:
            own[columns.group_by] = table["id"].to_pandas()
        if columns.order_by is not None:
            own[RANKS] = table["rank"].to_pandas()
        frame = pd.DataFrame(own).assign(**cells_of(table, self._others))
        frame.attrs[CHECKED] = True
        return frame.set_axis(table["row"].to_numpy())
