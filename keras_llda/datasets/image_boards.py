"""A user's own folder of images as a data set of TFDS."""

from collections.abc import Mapping
from typing import Any

from keras_llda.data.sources import Source, default_columns
from keras_llda.datasets.grouped_table import GroupedTable, by_split
from keras_llda.errors import InputError


class ImageBoards(GroupedTable):
    """Prepares folders of `board/photo.jpg` or `label/board/photo.jpg`.

    The features are `image`, `board` and, if any split has labels, `label`. Once an image is
    added, removed or changed, a new builder prepares the data anew.

    Args:
        splits: Each split's folder. A lone folder is "train".
        **kwargs: For TFDS, such as `data_dir`.
    """

    def __init__(self, splits: Mapping[str, Source] | Source, **kwargs: Any) -> None:
        columns: dict[str, str] = {}
        for folder in by_split(splits).values():
            columns |= (own := default_columns(folder))
            if not {"image", "group_by"} <= own.keys():
                raise InputError(
                    f"{folder} must be a folder of board/photo.jpg or label/board/photo.jpg, with "
                    "no table in it."
                )
        super().__init__(splits, **columns, **kwargs)
