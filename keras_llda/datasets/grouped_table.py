"""A user's own table, or folder of images, as a data set of TFDS."""

import functools
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.datasets.base import LocalBuilder, tfds
from keras_llda.tables.columns import Columns
from keras_llda.tables.images import read_image
from keras_llda.tables.labels import read_labels
from keras_llda.tables.names import match_name
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import Source, Stamp, default_columns
from keras_llda.tables.vector_files import is_npy


class GroupedTable(LocalBuilder):
    """Prepares the named columns of a table, under their own names and in the table's order.

    The constructor reads the tables once, and names the builder's config after their contents and
    the size and time of each image file. So changed files are prepared anew, in another folder.

    Example:
        builder = GroupedTable({"train": "posts/"}, text="body", group_by="author", label="forum")
        builder.download_and_prepare()
        builder.as_dataset(split="train")

    Args:
        splits: Each split's file, folder, glob or list of those. A lone source is "train".
        text, image, vector: The column of items. Name one.
        group_by: Its ids become texts, "" for a gap.
        label, item_label: They become `ClassLabel`s with the same names, and −1 for a gap. A split
            may lack them.
        encoding, separator, sheet, table, has_header, stray_rows: As for `Shards`.
        **kwargs: For TFDS, such as `data_dir`.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        splits: Mapping[str, Source] | Source,
        *,
        text: str | Sequence[str] | None = None,
        image: str | None = None,
        vector: str | None = None,
        group_by: str | None = None,
        label: str | None = None,
        item_label: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        sheet: str | int | None = None,
        table: str | None = None,
        has_header: bool = True,
        stray_rows: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._columns = columns = Columns(
            text=text,
            image=image,
            vector=vector,
            group_by=group_by,
            label=label,
            item_label=item_label,
        )
        self._labels = [name for name in (label, item_label) if name is not None]
        needed = columns.without_labels().names
        self._item = needed[0]
        if vector is not None and is_npy(vector) and len(_by_split(splits)) > 1:
            raise InputError(
                f"{vector} cannot hold the vectors of several splits. Save each split's beside its "
                'table, as test.npy beside test.csv, and pass a name such as vector="embedding".'
            )
        open_table = functools.partial(
            Shards,
            encoding=encoding,
            separator=separator,
            sheet=sheet,
            table=table,
            has_header=has_header,
            stray_rows=stray_rows,
        )
        self._shards = {
            split: open_table(source, needed, hints=self._labels)
            for split, source in _by_split(splits).items()
        }
        self._classes: set[str] = set()
        self._lengths: set[int] = set()
        self._config = tfds.core.BuilderConfig(name=self._scan())
        super().__init__(config=self._config, **kwargs)

    def get_builder_config(self, name: str, version: object = None) -> tfds.core.BuilderConfig:
        """TFDS would warn of a config that the class does not list."""
        return self._config

    def _scan(self) -> str:
        """Finds the classes and the vectors' length, and returns a digest of all rows."""
        digest = hashlib.sha256(repr(self._columns).encode())
        labelled: set[str] = set()
        for split, shards in self._shards.items():
            digest.update(repr(split).encode())
            for row in self._rows(shards):
                labels = {name: row[name] for name in self._labels if row[name] != -1}
                labelled |= labels.keys()
                self._classes.update(labels.values())
                item = row.pop(self._item)
                if self._columns.vector is not None:
                    self._lengths.add(len(item))
                    item = item.tobytes()
                elif self._columns.image is not None and isinstance(item, str):
                    item = _stamp(item)
                digest.update(repr((item, row)).encode())
        if unused := [name for name in self._labels if name not in labelled]:
            raise InputError(f"No split has a label in a column {unused[0]!r}. Check its name.")
        if broken := [name for name in self._classes if re.search(r"[\r\n]", name)]:
            raise InputError(f"TFDS cannot keep a label with a line break: {broken[0]!r:.80}.")
        if len(lengths := sorted(self._lengths - {0})) > 1:
            raise InputError(f"The vectors must have one length. Received: {lengths}.")
        return digest.hexdigest()[:16]

    def _rows(self, shards: Shards) -> Iterator[dict]:
        for frame, path, first_row in shards.chunks():
            try:
                cells = self._cells(frame, path, first_row)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            for row in zip(*cells.values(), strict=True):
                yield dict(zip(cells, row, strict=True))

    def _cells(self, frame: pd.DataFrame, path: Path, first_row: int) -> dict[str, Iterable]:
        columns = self._columns
        items, weights = columns.items(frame, first_row, path.parent)
        if columns.image is not None and not weights.all():
            raise InputError(f"Row {first_row + weights.argmin() + 1} has no image. Remove it.")
        items_or_empty = [v if weight else v[:0] for v, weight in zip(items, weights, strict=True)]
        cells: dict[str, Iterable] = {self._item: items_or_empty}
        if len(names := columns.text_names) > 1:  # Each stays a feature of its own.
            cells = {name: Columns(text=name).texts(frame, first_row) for name in names}
        if columns.group_by is not None:
            codes, ids = columns.groups(frame, first_row)
            cells[columns.group_by] = np.array([*ids, ""], object)[codes]
        for name in self._labels:
            cells[name] = [-1] * len(frame)
            if (own := match_name(list(frame), name)) is not None:
                labels = read_labels(frame[own])
                cells[name] = np.array([*map(str, labels.spellings), -1], object)[labels.codes]
        return cells

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: tfds.features.Text() for name in self._columns.names}
        if self._columns.image is not None:
            features[self._item] = tfds.features.Image()
        elif self._columns.vector is not None:
            length = None if 0 in self._lengths else max(self._lengths)
            features[self._item] = tfds.features.Tensor(shape=(length,), dtype=np.float32)
        for name in self._labels:
            features[name] = tfds.features.ClassLabel(names=sorted(self._classes))
        return tfds.core.DatasetInfo(
            builder=self,
            description="Items in groups, prepared from local files.",
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
        return {split: self._generate_examples(shards) for split, shards in self._shards.items()}

    def _generate_examples(self, shards: Shards) -> Iterator[tuple[int, dict]]:
        for number, row in enumerate(self._rows(shards)):
            if self._columns.image is not None:
                row[self._item] = read_image(row[self._item])
            yield number, row


class ImageBoards(GroupedTable):
    """Prepares folders of `board/photo.jpg` or `label/board/photo.jpg`.

    The features are `image`, `board` and, if any split has labels, `label`. Once an image is
    added, removed or changed, a new builder prepares the data anew.

    Args:
        splits: Each split's folder. A lone folder is "train".
        **kwargs: For TFDS, such as `data_dir`.
    """

    def __init__(self, splits: Mapping[str, Source] | Source, **kwargs: Any) -> None:
        columns: dict[str, Any] = {}
        for folder in _by_split(splits).values():
            own = default_columns(folder)
            columns |= own
            if not {"image", "group_by"} <= own.keys():
                raise InputError(
                    f"{folder} must be a folder of board/photo.jpg or label/board/photo.jpg, with "
                    "no table in it."
                )
        super().__init__(splits, **columns, **kwargs)


def _stamp(image: str) -> Stamp:
    try:
        return Stamp.of(Path(image).expanduser().absolute())
    except (OSError, ValueError, RuntimeError):
        read_image(image)  # It says what is wrong.
        raise


def _by_split(splits: Mapping[str, Source] | Source) -> Mapping[str, Source]:
    splits = splits if isinstance(splits, Mapping) else {"train": splits}
    if not splits or not all(re.fullmatch(r"(?ai)(?!all$)\w+", str(name)) for name in splits):
        raise InputError(
            "Name each split with letters, digits and _, and none 'all', which TFDS reserves. "
            f"Received: {list(splits)}."
        )
    return splits
