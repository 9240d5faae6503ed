"""Finds the rows that deserve a look."""

import dataclasses
import os

import pandas as pd

from keras_llda.analysis.evaluation import label_columns
from keras_llda.common.checks import check_count
from keras_llda.estimator.base import Estimator
from keras_llda.inference.rows import beside
from keras_llda.procedure.reviewing import REASONS, review, with_reasons
from keras_llda.tables.columns import Columns
from keras_llda.tables.review_sheet import ADVICE, ROW, ReviewSheet, Table


class Reviewing(Estimator):
    def review(
        self,
        table: object,
        *,
        label: str | None = None,
        item_label: str | None = None,
        count: int = 100,
        verbose: bool = False,
    ) -> pd.DataFrame:
        """Returns the rows that deserve a look, with a `reason` and a `suggestion`.

        The reasons come in this order, and within each the most deserving rows come first:

        - "wrong_label": a model that was trained without this label finds another more likely.
        - "label_next": an unlabelled document that is uncertain, typical, and unlike the others.
        - "novel": it is unlike every topic. The suggestion names the new topic that it would join.

        A group comes with all its rows. With both columns of labels, `item_suggestion` is for the
        rows' own. Those columns are by default the ones that `fit` was given.

        Args:
            count: How many documents to choose for "label_next".
        """
        source, present, wanted = self._open_to_review(table, label, item_label, count)
        found = self._review(source, present, wanted, count, verbose).drop(columns="document")
        rows = source.rows(found.index)
        if source.has(ROW):  # An earlier sheet's advice is out of date.
            rows = rows.drop(columns=list(ADVICE), errors="ignore")
        return beside(rows, dict(found.items()))

    def review_to_file(
        self,
        table: object,
        output: str | os.PathLike,
        *,
        label: str | None = None,
        item_label: str | None = None,
        count: int = 100,
        verbose: bool = True,
    ) -> dict[str, int]:
        """Writes the whole table with the rows of `review` first, to correct and to give to `fit`.

        It makes a column of labels if there is none, and never fills in a suggestion.

        Args:
            output: A .xlsx, .csv, .tsv, .jsonl or .parquet file.

        Returns:
            For each reason, how many documents or single items have it.
        """
        source, present, wanted = self._open_to_review(table, label, item_label, count)
        sheet = ReviewSheet(source, wanted, output)
        found = self._review(source, present, wanted, count, verbose)
        sheet.write(found)
        return _counted(found, wanted)

    def _open_to_review(
        self, table: object, label: str | None, item_label: str | None, count: int
    ) -> tuple[Table, Columns, Columns]:
        """Also returns the columns with the labels that it has, and with those that it needs."""
        check_count("count", count, least=0)
        source, usual = (
            Table(self._reader().source(table, label, item_label)),
            self._trained.columns,
        )
        if not (label or item_label or usual.label or usual.item_label):
            usual = dataclasses.replace(usual, label=source.new_label)
        present = label_columns(usual, source.source, label, item_label)
        return source, present, present if present.label or present.item_label else usual

    def _review(
        self, table: Table, present: Columns, wanted: Columns, count: int, verbose: bool
    ) -> pd.DataFrame:
        reader = self._reader(present, verbose)
        with reader.parts(table.source) as parts:
            found = review(reader, self._trained, parts, wanted, count, self.seed)
        return with_reasons(found, wanted)


def _counted(found: pd.DataFrame, columns: Columns) -> dict[str, int]:
    is_item = found["suggestion"].isna() | (columns.label is None)
    is_item &= found["reason"] == "wrong_label"
    reasons = found.loc[is_item | ~found["document"].duplicated(), "reason"]
    return {reason: int((reasons == reason).sum()) for reason in REASONS}
