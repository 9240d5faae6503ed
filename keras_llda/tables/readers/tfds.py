"""Reads a split of a TensorFlow Datasets data set, in the order of its files."""

import functools
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.tables import catalog
from keras_llda.tables.catalog import explained, without_cloud
from keras_llda.tables.names import listed
from keras_llda.tables.readers.dataset import Convert, column_specs, flat, records
from keras_llda.tables.readers.records import RecordReader, SizedRecord

if TYPE_CHECKING:
    from tensorflow.data import Dataset
    from tensorflow_datasets.features import FeatureConnector


class TfdsReader(RecordReader):
    def __init__(self, source: str) -> None:
        super().__init__(Path(source))
        self._source, self._address = source, catalog.parse_address(source)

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

    def _records(self) -> Iterator[SizedRecord]:
        dataset, converters = self._opened
        with explained(f"Cannot read {self._source}", "Delete its folder, and prepare it again."):
            yield from records(dataset, is_batched=False, converters=converters)

    @functools.cached_property
    @without_cloud()
    def _opened(self) -> tuple["Dataset", dict[str, Convert]]:
        tfds = catalog.import_tfds()
        builder = catalog.prepared_builder(self._address.target)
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
                converters[name] = functools.partial(_class_names, feature.names)
        config = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
        with explained(f"Cannot read {self._source}", "Prepare it in the TFRecord format."):
            dataset = builder.as_dataset(
                split, shuffle_files=False, decoders=_decoders(tfds, features), read_config=config
            )
        return dataset, converters


def _features(tfds: ModuleType, feature: "FeatureConnector") -> object:
    """The features as nested dictionaries, in the form that the elements have."""
    while isinstance(feature, tfds.features.Sequence):
        feature = feature.feature
    if isinstance(feature, tfds.features.FeaturesDict):
        return {name: _features(tfds, inner) for name, inner in feature.items()}
    return feature


def _decoders(tfds: ModuleType, feature: object) -> object:
    if isinstance(feature, dict):
        inner = {name: _decoders(tfds, value) for name, value in feature.items()}
        return {name: decoder for name, decoder in inner.items() if decoder} or None
    return tfds.decode.SkipDecoding() if isinstance(feature, tfds.features.Image) else None


def _encoded(value: bytes | np.ndarray) -> bytes | list:
    return list(map(_encoded, value)) if isinstance(value, np.ndarray) else value


def _class_names(names: list[str], value: int | np.ndarray) -> str | list | None:
    if isinstance(value, np.ndarray):
        return [_class_names(names, inner) for inner in value]
    return names[value] if value >= 0 else None
