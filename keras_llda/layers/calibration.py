"""The layer that turns beliefs into probabilities that can be taken at their word."""

from typing import Any

from keras_llda.layers.base import Float32Layer
from keras_llda.ops.beliefs import Beliefs


class Calibration(Float32Layer):
    """Scales and shifts the logits of each kind of belief. It changes nothing until fitted.

    The shift is where the class prior enters: inside f, n items would count it n times.
    """

    def __init__(self, num_topics: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        kinds = len(Beliefs._fields)
        self.scales = self.add_statistic("scales", (kinds,), "ones")
        self.offsets = self.add_statistic("offsets", (kinds, num_topics), "zeros")
        self.built = True

    def call(self, beliefs: Beliefs) -> Beliefs:
        return Beliefs(*(self.scales[i] * f + self.offsets[i] for i, f in enumerate(beliefs)))
