"""Reads a split of a TensorFlow Datasets data set, in the order of its files."""

import functools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_llda.data.catalog import (
    explained,
    import_tfds,
    parse_address,
    prepared_builder,
    without_cloud,
)
from keras_llda.data.names import listed
from keras_llda.data.readers.records import RecordReader
from keras_llda.data.readers.tensors import Convert, column_specs, flat, records
from keras_llda.errors import InputError


class TfdsReader(RecordReader):
    def __init__(self, source: str) -> None:
        super().__init__(Path(source))
        self._source, self._address = source, parse_address(source)

    def names(self, wanted: Collection[str]) -> list[str]:
        return list(column_specs(self._opened[0]))

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        frames = super().frames(only)
        while True:
            with without_cloud():  # Not around the yield, where the caller's own code runs.
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def _records(self) -> Iterator[tuple[dict[str, Any], int]]:
        dataset, converters = self._opened
        with explained(f"Cannot read {self._source}", "Delete its folder, and prepare it again."):
            yield from records(dataset, is_batched=False, converters=converters)

    @functools.cached_property
    @without_cloud()
    def _opened(self) -> tuple[Any, dict[str, Convert]]:
        tfds, builder = import_tfds(), prepared_builder(self._address.target)
        splits = list(map(str, builder.info.splits))
        advice = f"Name one of its splits after a colon: {listed(splits)}."
        split = self._address.split or (splits[0] if len(splits) == 1 else "train")
        if not self._address.split and split not in splits:
            raise InputError(f"{self._source} has no split 'train'. {advice}")
        with explained(f"{self._source} has no split {split!r}", advice):
            if not builder.info.splits[split].num_examples:
                raise InputError(f"{self._source} has no rows.")

        features = _features(tfds, builder.info.features)
        converters: dict[str, Convert] = {}
        for name, feature in flat(features if isinstance(features, dict) else {}).items():
            if isinstance(feature, tfds.features.Image):
                converters[name] = _encoded
            elif isinstance(feature, tfds.features.ClassLabel) and feature.num_classes:
                converters[name] = functools.partial(_named, feature.names)
        config = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
        with explained(f"Cannot read {self._source}", "Prepare it in the TFRecord format."):
            dataset = builder.as_dataset(
                split, shuffle_files=False, decoders=_decoders(tfds, features), read_config=config
            )
        return dataset, converters


def _features(tfds: Any, feature: Any) -> Any:
    """The features as nested dictionaries, in the form that the elements have."""
    while isinstance(feature, tfds.features.Sequence):
        feature = feature.feature
    if isinstance(feature, tfds.features.FeaturesDict):
        return {name: _features(tfds, inner) for name, inner in feature.items()}
    return feature


def _decoders(tfds: Any, feature: Any) -> Any:
    if isinstance(feature, dict):
        inner = {name: _decoders(tfds, value) for name, value in feature.items()}
        return {name: decoder for name, decoder in inner.items() if decoder} or None
    return tfds.decode.SkipDecoding() if isinstance(feature, tfds.features.Image) else None


def _encoded(value: Any) -> Any:
    return list(map(_encoded, value)) if isinstance(value, np.ndarray) else value


def _named(names: list[str], value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_named(names, inner) for inner in value]
    return names[value] if value >= 0 else None
