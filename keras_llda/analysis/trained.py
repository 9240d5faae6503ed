"""A trained model, with all that is stored of it."""

import dataclasses
from typing import TYPE_CHECKING, Any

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
