"""The columns of a model in which one topic is split into several."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

_LEAD = 1.0001  # Rounding must not undo a subtopic's lead.


class Family:
    """Gives each member of a merged topic a column for each subtopic.

    The first subtopic takes the members' own columns, and the others' follow all K.

    Attributes:
        columns: [subtopics, members].
        sources: The earlier topic of each column.
        subtopics: The subtopic of each column, or their number where it has none.
    """

    def __init__(self, num_topics: int, members: Sequence[int], into: int) -> None:
        self.num_topics, self.members, self.into = num_topics, list(members), into
        added = num_topics + np.arange((into - 1) * len(members))
        self.columns = np.concatenate([members, added]).reshape(into, -1)
        self.sources = np.concatenate([np.arange(num_topics), np.tile(members, into - 1)])
        self.subtopics = np.full(len(self.sources), into)
        self.subtopics[self.columns] = np.arange(into)[:, None]

    def join(self, coarse: tf.Tensor, fine: tf.Tensor) -> tf.Tensor:
        """Packs the logits of topics and of subtopics into one tensor, which `part` unpacks."""
        centred = fine - tf.reduce_mean(fine, axis=-1, keepdims=True)
        return self._by_topic(coarse) + self._by_subtopic(centred, 0.0)

    def part(self, joined: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The subtopics' logits come back up to a constant."""
        family = tf.gather(joined, self.columns, axis=-1)
        return self._with_members(joined, tf.reduce_mean(family, axis=-2)), family[..., 0]

    def divide(self, amounts: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
        """Divides the members' amounts, such as probabilities, by the subtopics' shares."""
        return self._by_topic(amounts) * self._by_subtopic(shares, 1.0)

    def sums(self, divided: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The reverse of `divide`: the topics' amounts, and the subtopics'."""
        family = tf.gather(divided, self.columns, axis=-1)
        return self._with_members(divided, tf.reduce_sum(family, -2)), tf.reduce_sum(family, -1)

    def nest(self, log_topics: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
        """ln p(topic) + ln p(subtopic | topic)."""
        return self._by_topic(log_topics) + self._by_subtopic(tf.math.log(shares + 1e-30), 0.0)

    def _by_topic(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.sources, axis=-1)

    def _by_subtopic(self, values: tf.Tensor, elsewhere: float) -> tf.Tensor:
        padded = tf.concat([values, elsewhere * tf.ones_like(values[..., :1])], axis=-1)
        return tf.gather(padded, self.subtopics, axis=-1)

    def _with_members(self, values: tf.Tensor, members: tf.Tensor) -> tf.Tensor:
        places = np.arange(self.num_topics)
        places[self.members] = self.num_topics + np.arange(len(self.members))
        both = tf.concat([values[..., : self.num_topics], members], axis=-1)
        return tf.gather(both, places, axis=-1)


def keeping_lead(shares: tf.Tensor, probabilities: tf.Tensor, topic: int) -> tf.Tensor:
    """Where `topic` is the most probable, moves just enough to its best subtopic that this is.

    Otherwise a document on the border of two subtopics would fall to some other topic.
    """
    own = probabilities[..., topic, None]
    others = probabilities * (1 - tf.one_hot(topic, probabilities.shape[-1]))
    rival = tf.reduce_max(others, axis=-1, keepdims=True)
    needed = tf.where(own > rival, _LEAD * rival / own, 0.0)
    best = tf.reduce_max(shares, axis=-1, keepdims=True)
    moved = tf.clip_by_value(tf.math.divide_no_nan(needed - best, 1 - best), 0, 1)
    return (1 - moved) * shares + moved * tf.one_hot(tf.argmax(shares, -1), shares.shape[-1])
