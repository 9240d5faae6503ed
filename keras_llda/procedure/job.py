"""What the training loop is given, whichever model it trains."""

import dataclasses
from collections.abc import Callable, Collection
from typing import NamedTuple

from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings
from keras_llda.data.documents import Documents
from keras_llda.data.totals import Totals
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Objective
from keras_llda.training.initialization import initialize
from keras_llda.training.scorers import Scorer


class Stopping(NamedTuple):
    """How long to train, if the plan leaves that open."""

    most_epochs: int
    patience: int
    fewest_epochs: int = 0
    unvalidated_epochs: int = 0  # if nothing can be held out


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    """Logistic LDA, the MLP, classic LDA, fine-tuning and further training differ only in these."""

    network: LogisticLDA  # trained in place
    objective: type[Objective]
    documents: Documents  # prepared for the network's encoder
    settings: Settings
    plan: Plan
    scorer: Scorer
    stopping: Stopping
    totals: Callable[[Documents, Plan], Totals | None]  # what further training will need

    initialize: Callable[..., None] = initialize
    other_starts: tuple[dict[str, object], ...] = ()  # changes to the plan that are worth trying
    other_counts: list[int] | None = None  # of topics, if their number was chosen
    orders_rows: bool = False  # whether the user named a column for that
    most_folds: int | None = None
    # A trained network keeps its calibration. It is not diagnosed by new documents, which may well
    # be all of one kind.
    continues: bool = False

    public_terms: Collection[str] = ()  # that the user gave, or that a model shows already
    identity: tuple[object, ...] = ()  # what tells it from a job with the same data and settings
    notes: tuple[str, ...] = ()
