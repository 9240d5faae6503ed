"""Judges which shares have changed."""

import numpy as np
import pandas as pd

from keras_llda.analysis.proportions import ERROR_RATE, Proportions, change_interval, widened

STATUSES = NEW, GONE, GROWN, SHRUNK, UNCHANGED = "new", "gone", "grown", "shrunk", "unchanged"
# A table without a topic still has some rows that are mistaken for it. Their share is below the
# first of these parts of the topic's share elsewhere, and not clearly above the second.
_MOST_MISTAKEN, _USUALLY_MISTAKEN = 0.2, 0.1


def changes(
    before: Proportions, after: Proportions, *others: np.ndarray, error_rate: float | None = None
) -> pd.DataFrame:
    """Returns each topic's `status`, `before`, `after`, `change`, `low` and `high`.

    Of the intervals that exclude 0, 5% are expected to be wrong: each has an error rate of 5% times
    the share of such intervals (Benjamini and Yekutieli, 2005). So if nothing has changed, at most
    one comparison in twenty says that anything has.

    Args:
        others: Other estimates of the changes. An interval holds for each of them too.
        error_rate: Of each interval, if it has been chosen in another way.
    """
    change, count = after.shares - before.shares, len(before.shares)
    assumed, found = count + 1, 1 if error_rate else count
    while found < assumed:
        assumed = found
        interval = change_interval(before, after, error_rate or ERROR_RATE * assumed / count)
        low, high = widened(interval, *(other - change for other in others))
        found = max(int(np.sum((low > 0) | (high < 0))), 1)
    conditions = [(low > 0) & _lacks(before, after), (high < 0) & _lacks(after, before)]
    return pd.DataFrame(
        {
            "status": np.select([*conditions, low > 0, high < 0], STATUSES[:4], UNCHANGED),
            "before": before.shares,
            "after": after.shares,
            "change": change,
            "low": low.clip(-1, 1),
            "high": high.clip(-1, 1),
        }
    )


def _lacks(table: Proportions, other: Proportions) -> np.ndarray:
    shares = other.distinct_shares
    is_rare = table.distinct_shares < _MOST_MISTAKEN * shares
    return is_rare & (table.distinct_interval(ERROR_RATE)[0] < _USUALLY_MISTAKEN * shares)


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorts by status, and then by the size of the change."""
    order = np.lexsort([-rows["change"].abs(), rows["status"].map(STATUSES.index)])
    return rows.iloc[order].reset_index(drop=True)
