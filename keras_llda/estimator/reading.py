"""Shows what the topics are."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Self

import pandas as pd

from keras_llda.analysis.answers import as_title
from keras_llda.analysis.evaluation import label_columns
from keras_llda.analysis.summary import find_examples
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.estimator.base import Estimator
from keras_llda.inspection.report import Report, make_report
from keras_llda.tables.labels import name_key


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
