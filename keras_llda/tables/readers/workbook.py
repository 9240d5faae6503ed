"""Opens a workbook with calamine, and chooses the sheet that holds the table."""

import contextlib
import io
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import python_calamine as calamine

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.formats import FURTHER_SHEET, open_bytes, reading
from keras_llda.tables.names import listed, loose
from keras_llda.tables.options import Options
from keras_llda.tables.readers.layout import SAMPLE_ROWS, header_position
from keras_llda.tables.readers.sheet import Sheet, texts_of

MOST_BYTES = 2 * 10**9  # Unpacked.
# Real sheets unpack to about ten times their size. Small ones may have any ratio.
_MOST_RATIO, _SMALL_BYTES = 200, 50 * 10**6
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_PROPERTIES = "docProps/custom.xml"


@contextlib.contextmanager
def open_sheet(path: Path, options: Options) -> Iterator[Sheet]:
    """Yields the sheet that the user named, or else the one with the columns."""
    with reading(path, calamine.CalamineError, LookupError, ValueError, SyntaxError):
        with open_bytes(path, "rb") as stream:
            content = stream.read()
        archive = _checked_archive(content, path) if content.startswith(b"PK") else None
        try:
            book = calamine.load_workbook(io.BytesIO(content))
        except calamine.CalamineError as error:
            if content.startswith(_OLD_OR_LOCKED):
                raise InputError(
                    f"{path} has a password, or is damaged. Save it again without one."
                ) from error
            raise
        about = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        sheets = {s.name: Sheet(book, s.name, archive, path) for s in about}
        shown = [s.name for s in about if s.visible == calamine.SheetVisibleEnum.Visible]
        shown = shown or list(sheets)
        if options.sheet is not None:
            yield sheets[_by_name(list(sheets), shown, options.sheet, path)]
        else:
            further = _further_sheets(archive)
            tables = [name for name in shown if name not in further] or shown
            yield sheets[_by_columns({name: sheets[name] for name in tables}, options, path)]


def _further_sheets(archive: zipfile.ZipFile | None) -> set[str]:
    """The titles of the sheets that `write_tables` has put beside a table, such as its topics."""
    if archive is None or _PROPERTIES not in archive.namelist():
        return set()
    names = (entry.get("name", "") for entry in ElementTree.fromstring(archive.read(_PROPERTIES)))
    return {name.removeprefix(FURTHER_SHEET) for name in names if name.startswith(FURTHER_SHEET)}


def _checked_archive(content: bytes, path: Path) -> zipfile.ZipFile:
    """Refuses a decompression bomb."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    size = sum(entry.file_size for entry in archive.infolist())
    limit = min(MOST_BYTES, max(_SMALL_BYTES, _MOST_RATIO * path.stat().st_size))
    if size > limit:
        raise InputError(
            f"{path} would unpack to {size:,} bytes, and the limit for a workbook of its size "
            f"is {limit:,}. Save the table as CSV."
        )
    # calamine would unpack more than an entry declares. zipfile stops there, and checks the sum.
    if entry := archive.testzip():
        raise ValueError(f"{entry} fails its checksum")
    return archive


def _by_name(names: list[str], shown: list[str], choice: str | int, path: Path) -> str:
    """A name comes before a number, since sheets are often named after years."""
    known = {str(number): name for number, name in enumerate(shown, start=1)}
    if isinstance(choice, str):
        known |= {loose(name): name for name in names}
    if (name := str(choice) if choice in names else known.get(loose(choice))) is None:
        raise InputError(
            f"{path} has no sheet {choice!r}. Give --sheet a number from 1 to {len(shown)}, or "
            f"one of: {listed(names, 50)}."
        )
    return name


def _by_columns(sheets: dict[str, Sheet], options: Options, path: Path) -> str:
    needed = list(options.needed or options.wanted)
    wanted = set(map(loose, needed))
    matches = {}
    for name, sheet in sheets.items() if len(sheets) > 1 else ():
        if top := texts_of([row for _, row in itertools.islice(sheet.stored_rows(), SAMPLE_ROWS)]):
            header = top[header_position(top, wanted)]
            matches[name] = len(wanted & set(map(loose, header)))
    if len(matches) < 2:
        return [*matches, *sheets][0]
    most = max(matches.values())
    best = [name for name, count in matches.items() if count == most]
    if len(best) > 1:
        which = "with" if most == len(wanted) else "and none has"
        columns = f" {which} the column(s) {listed(needed)}" if wanted else ""
        raise InputError(
            f"{path} has {len(best)} sheets{columns}: {listed(best, 50)}. Choose one with --sheet."
        )
    others = listed([name for name in matches if name not in best], 50)
    notify(f"{path}: read the sheet {best[0]!r}, and not {others}. --sheet chooses another.")
    return best[0]
