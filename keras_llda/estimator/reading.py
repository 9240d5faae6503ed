"""Shows what the topics are."""

import copy
import dataclasses
import os
import warnings
from collections.abc import Callable
from typing import Self

import pandas as pd

from keras_llda.analysis.answers import as_title
from keras_llda.analysis.comparison import compare_tables
from keras_llda.analysis.profile import Profile
from keras_llda.analysis.summary import find_examples
from keras_llda.analysis.two_models import compare_models
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.estimator.comparing import Comparing
from keras_llda.estimator.reviewing import Reviewing
from keras_llda.inspection.report import Report, Request, make_report
from keras_llda.procedure.reviewing import review
from keras_llda.saving.folder import holds_model, read_model
from keras_llda.tables.labels import name_key
from keras_llda.tables.names import find_column

_TO_LABEL = 24  # documents, in a report


class Reading(Reviewing, Comparing):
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

    def name_topics(
        self, function: Callable[[list[str], list[str]], str | None], *, table: object = None
    ) -> Self:
        """Lets a function, such as a call to a language model, write the topics' names.

        It is called for each numbered topic, or for every topic if none is numbered. The ids in
        `topic` and `predicted_topic` stay. If it raises an error, the names so far are kept.

        Args:
            function: Takes a topic's `words` and `examples`, and returns its name. Quotes, markup
                and further lines are removed. With None or "", the topic keeps the name it has.
            table: Where to find the examples, as for `topics`.
        """
        if not callable(function):
            raise InputError(
                "name_topics takes a function of words and examples. To give names yourself, use "
                f"rename. Received: {function!r:.80}"
            )
        topics, shown = self._trained.topics, self.topics(table=table)
        if not any([*shown["words"], *shown["examples"]]):
            raise InputError("The topics have no words or examples to go by. Give a table (DATA).")
        asked, written, unnamed = topics.numbered_topics or topics.merged_names, {}, []
        try:
            for topic, words, examples in zip(
                topics.merged_names, shown["words"], shown["examples"], strict=True
            ):
                if topic not in asked:
                    continue
                if (words or examples) and (title := as_title(function(words, examples))):
                    written[name_key(topic)] = title
                else:
                    unnamed.append(topic)
        except BaseException as error:
            error.add_note(f"{len(written)} of {len(asked)} topics were named, and stay so.")
            raise
        finally:
            topics = dataclasses.replace(topics, written_titles=topics.written_titles | written)
            self._state = self._trained.with_topics(topics)
        if unnamed:
            message = f"{len(unnamed)} topic(s) got no new name: {topics.listed(unnamed)}."
            warnings.warn(message, TopicWarning, stacklevel=2)
        return self

    def report(
        self,
        table: object,
        *,
        label: str | None = None,
        item_label: str | None = None,
        date: str | None = None,
        by: str | None = None,
        compare: object = None,
        verbose: bool = False,
    ) -> Report:
        """Returns a page about the model and a table, to `save` or to show in a notebook.

        Args:
            date: A column of dates, to show the topics' shares over time.
            by: A column of groups, such as parties or products, to show the shares in each.
            compare: An earlier table, or an earlier model or its folder, to show what has changed.
        """
        for name, column in {"date": date, "by": by}.items():
            if not isinstance(column, str | None):
                raise InputError(f"{name} must be the name of one column. Received: {column!r:.80}")
        source = self._reader().source(table, label, item_label, date, by)
        if isinstance(source, pd.DataFrame):  # Files have been checked as they were opened.
            for column in filter(None, (date, by)):
                find_column(source, column)
        _, present, wanted = self._open_to_review(source, label, item_label, _TO_LABEL)
        reader, trained = self._reader(present, verbose), self._trained
        comparison = None if compare is None else self._comparison(compare, table, verbose)
        with reader.parts(source, date, by) as parts:
            # The report gives these notices, as it reads every row.
            with warnings.catch_warnings(action="ignore", category=TopicWarning):
                found = review(
                    reader, trained, parts, wanted, _TO_LABEL, self.seed, every_label=False
                )
            return make_report(reader, trained, parts, Request(found, date, by, comparison))

    def _comparison(
        self, earlier: object, table: object, verbose: bool
    ) -> Callable[[Profile], pd.DataFrame]:
        """Reads the earlier side. The function that it returns takes the profile of `table`."""
        if isinstance(earlier, str | os.PathLike) and holds_model(earlier):
            trained = read_model(earlier)
            earlier = copy.copy(self)
            earlier._state = trained
        if not isinstance(earlier, Comparing):
            (before,) = self._profiles([earlier], verbose)
            return lambda after: compare_tables(before, after)
        old, by_old = earlier._trained.topics, earlier._profiles([table], verbose)
        return lambda after: compare_models(old, after.topics, by_old, [after])
