"""Shows what the topics are."""

import dataclasses

import pandas as pd

from keras_llda.analysis.evaluation import label_columns
from keras_llda.analysis.summary import find_examples
from keras_llda.estimator.base import Estimator
from keras_llda.inspection.report import Report, make_report


class Reading(Estimator):
    def topics(
        self, top: int = 10, *, ranking: str = "relevance", table: object = None
    ) -> pd.DataFrame:
        """Returns each `topic`, its `name`, `share` of training documents, `words` and `examples`.

        Args:
            ranking: "relevance", or "probability" for p(topic | word), as in Appendix I.
            table: Where to find the examples. Without it they are from the training data, which a
                model that was saved has only with `keep_examples`.
        """
        topics = self._trained.topics
        if table is not None:
            reader = self._reader(self._trained.columns.without_labels())
            with reader.parts(reader.source(table)) as parts:
                examples = find_examples(self.network, map(reader.in_table, parts), reader.columns)
            topics = dataclasses.replace(topics, examples=examples, unsaved_examples=[])
        return pd.DataFrame(topics.records(top, ranking))

    def report(
        self,
        table: object,
        *,
        label: str | None = None,
        item_label: str | None = None,
        date: str | None = None,
        verbose: bool = False,
    ) -> Report:
        """Returns a page about the model and a table, to `save` or to show in a notebook.

        Args:
            date: A column of dates, to show the topics' shares over time.
        """
        source = self._reader().source(table, label, item_label, date)
        reader = self._reader(
            label_columns(self._trained.columns, source, label, item_label), verbose
        )
        with reader.parts(source, date) as parts:
            return make_report(reader, self._trained.topics, parts, date)
