"""A trained model, with all that is stored of it."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

from keras_llda.analysis.topics import TopicTable
from keras_llda.data.totals import Totals
from keras_llda.tables.columns import Columns

if TYPE_CHECKING:  # The command line reads a description without TensorFlow.
    from keras_llda.models.logistic_lda import LogisticLDA


@dataclasses.dataclass(frozen=True, eq=False)
class Description:
    """What can be known of a model without its network."""

    settings: dict[str, Any]  # as the user gave them
    columns: Columns
    topics: TopicTable
    training: dict[str, Any]  # the plan, the validation scores and any notes


@dataclasses.dataclass(frozen=True, eq=False)
class Trained(Description):
    network: "LogisticLDA"
    totals: Totals | None

    def __post_init__(self) -> None:
        # Predictions and exports have only the network.
        self.network._titles = tuple(self.topics.titles)

    def with_topics(self, topics: TopicTable) -> Self:
        """Returns the same model, with its topics named and merged as in `topics`."""
        network = self.network._variant(topic_names=topics.names)
        return dataclasses.replace(self, network=network, topics=topics)
