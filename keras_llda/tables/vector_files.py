"""Pairs a table with the .npy files that hold its vectors, row for row."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from keras_llda.common.errors import InputError, MissingColumnError
from keras_llda.common.folders import expanded
from keras_llda.tables.names import no_column
from keras_llda.tables.readers.npy import NpyFile
from keras_llda.tables.shard import Shard

Pairs = list[tuple[NpyFile, Sequence[Shard]]]  # each file, and the shards that it spans

_UNNAMED_COLUMN = "npy_vector"


class VectorFiles:
    """Supplies the columns that shards lack.

    A column's name that ends in .npy is a file that spans all shards. Any other column comes from
    `posts.COLUMN.npy` or else `posts.npy`, beside the file `posts.csv` or the folder `posts`.
    A file that does not fit is an error: no other takes its place.

    Args:
        folder: The source, if it is one folder.
        vectors: A file that the user names in place of all those.
        remembered: Whether the names come from a model. In format 1 a name may be the path of the
            training table's file, which is never opened.
    """

    def __init__(
        self, shards: Sequence[Shard], folder: Path | None, vectors: str | None, remembered: bool
    ) -> None:
        self._shards, self._vectors, self._remembered = shards, vectors, remembered
        self._is_done = False
        # The whole table's paths, less any extension.
        self._bases = [Path(os.path.abspath(folder))] if folder else []  # noqa: PTH100 (drops "..")
        if len(shards) == 1:
            self._bases = _bases(shards[0]) + self._bases

    def may_supply(self, shard: Shard, name: str) -> bool:
        """Whether a .npy file could supply the column. No table is opened."""
        is_named = self._vectors is not None or is_npy(name)
        return is_named or any(map(os.path.isfile, _candidates(_bases(shard) + self._bases, name)))

    def supply(self, columns: Sequence[str]) -> None:
        """Gives each shard the files for those of the `columns` that it lacks."""
        if self._is_done:
            return
        shards = [shard for shard in self._shards if shard.names(columns) is not None]
        lacking = {name: [s for s in shards if s.match(name) is None] for name in columns}
        lacking = {name: some for name, some in lacking.items() if some}
        found: dict[str, Pairs] = {}
        if self._vectors is not None and shards:
            name = next(iter([*filter(is_npy, columns), *lacking]), None)
            if name is None:
                raise InputError(
                    f"{shards[0].path} has every column that is needed, so {self._vectors} has no "
                    "use. Leave it out, or remove the table's own vectors."
                )
            found[name] = self._found_by_name(self._vectors, shards)
        for name in sorted(lacking, key=lambda name: not is_npy(name)):
            if name in found:
                continue
            if is_npy(name) and not self._remembered:
                found[name] = self._found_by_name(name, lacking[name])
            else:
                # `posts.npy` supplies one column only. A second missing one is misspelt.
                is_first = not any(found.values())
                found[name] = self._found_beside(name, lacking[name], unnamed_too=is_first)
        for name, pairs in found.items():
            for file, spanned in pairs:
                start = 0
                for shard in spanned:
                    shard.vectors[name] = file, start
                    start += shard.num_rows
        self._is_done = True

    def column_for(self, name: str) -> str:
        """The column that a name stands for. For a .npy file, it holds no part of the path.

        It is COLUMN for `posts.COLUMN.npy` with the table `posts.csv`, so that a model goes on to
        find `new.COLUMN.npy` beside `new.csv`.
        """
        if not is_npy(name):
            return name
        column = _UNNAMED_COLUMN
        table, _, ending = Path(name).stem.rpartition(".")
        if ending and table in (base.name for base in self._bases):
            column = ending
        # Avoid the name of one of the table's own columns.
        while any(s.match(column) and column not in s.vectors for s in self._shards):
            column += "_file"
        return column

    def _found_by_name(self, name: str, shards: list[Shard]) -> Pairs:
        path = expanded(name)
        folders = [base.parent for base in _bases(self._shards[0]) + self._bases]
        found = _existing([path, *(folder / path for folder in folders)])
        if found is None:
            raise InputError(f"There is no file {name}, here or beside {self._shards[0].path}.")
        return [(_open_for(found, shards), shards)]

    def _found_beside(self, name: str, shards: list[Shard], unnamed_too: bool) -> Pairs:
        """The files beside the shards, or else the one beside their folder."""
        column = self.column_for(name)
        places = [(_existing(_candidates(_bases(s), column, unnamed_too)), [s]) for s in shards]
        if not any(path for path, _ in places):
            places = [(_existing(_candidates(self._bases, column, unnamed_too)), shards)]
        try:
            pairs: Pairs = [(_open_for(path, some), some) for path, some in places if path]
        except InputError as error:
            raise InputError(f"There is no column {name!r}, and {error}") from error
        if self._remembered and not pairs:
            first = shards[0]
            bases = _bases(first) or self._bases
            beside = f", or save it as {bases[0]}.npy" if bases else ""
            raise MissingColumnError(
                f"{first.path}: {no_column(first.names([name]) or [], name)} If its vectors are in "
                f"a .npy file, name that with --vector{beside}."
            )
        return pairs


def is_npy(name: str) -> bool:
    return name.lower().endswith(".npy")


def _existing(paths: Iterable[Path]) -> Path | None:
    return next(filter(os.path.isfile, paths), None)


def _bases(shard: Shard) -> list[Path]:
    return [shard.path.parent / shard.stem] if shard.stem else []


def _candidates(bases: list[Path], name: str, unnamed_too: bool = True) -> list[Path]:
    endings = [f".{name}.npy", ".npy"] if unnamed_too else [f".{name}.npy"]
    return [Path(f"{base}{ending}") for ending in endings for base in bases]


def _open_for(path: Path, shards: Sequence[Shard]) -> NpyFile:
    """Opens the file, which must hold one vector for each row of the shards."""
    file = NpyFile(path)
    rows = sum(shard.num_rows for shard in shards)
    if file.num_rows != rows:
        table = f"{shards[0].path} has" if len(shards) == 1 else f"the {len(shards)} tables have"
        raise InputError(
            f"{path} has {file.num_rows:,} vectors, but {table} {rows:,} rows. Each row needs "
            "one, in order; a table's empty rows are skipped, and take none."
        )
    return file
