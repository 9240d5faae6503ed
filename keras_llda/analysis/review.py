"""What a review of a table has found."""

from typing import NamedTuple

import pandas as pd

from keras_llda.analysis.doubts import Doubts


class Review(NamedTuple):
    """Each table is indexed by row, as those of `Doubts` are, with the most deserving first."""

    doubts: Doubts
    to_label: pd.DataFrame  # Its `suggestion` is the model's answer, as is any `item_suggestion`.
    novel: pd.DataFrame  # Its `suggestion` names a candidate for a new topic.
