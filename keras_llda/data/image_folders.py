"""Reads a folder of images as a table, with the folders' names as boards and labels."""

import os

import pandas as pd

from keras_llda.data.folder_files import FileKind, absolute, count_files, list_files, printable

_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif")

IMAGES = FileKind(
    matches=lambda name: name.lower().endswith(_EXTENSIONS),
    plural="images",
    formats="JPEG, PNG, WebP or GIF",
    layouts="photo.jpg, board/photo.jpg or label/board/photo.jpg, or list their paths in a table",
)


def is_image_folder(path: str | os.PathLike) -> bool:
    """Whether `path` is a folder with an image where `image_folder` would look for one."""
    return count_files(path, IMAGES) > 0


def image_folder(path: str | os.PathLike) -> pd.DataFrame:
    """Lists a folder's images in natural order ("2.jpg" before "10.jpg"), without opening them.

    The column `image` holds absolute paths. `board/photo.jpg` adds the column `board`, and
    `label/board/photo.jpg` adds `label` too. There a board is named "label/board", since two
    labels may each have one of the same name. Hidden files are passed over, and other files are
    named in a warning.

    Raises:
        InputError: If there are no images, or they lie too deep or at different depths.
    """
    root, images = absolute(path), list_files(path, IMAGES)
    # Objects, because pandas's strings refuse a file name that is not valid UTF-8.
    frame = pd.DataFrame(
        {"image": pd.Series([str(root.joinpath(*p)) for p in images], dtype=object)}
    )
    if len(images[0]) > 1:
        frame["board"] = [printable(parts[:-1]) for parts in images]
    if len(images[0]) > 2:
        frame["label"] = [printable(parts[:1]) for parts in images]
    return frame
