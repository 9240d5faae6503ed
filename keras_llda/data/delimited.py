"""CSV and TSV as people save them: finds the separator and the header, and checks the rows."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from keras_llda.errors import InputError, TopicWarning

_SAMPLE_ROWS = 50
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_QUOTED_TSV_CELL = re.compile(r'"(?<![^\t\r\n]")[^"]*+(?:""[^"]*+)*+"(?![^\t\r\n])')


def read_delimited(
    text: str, path: Path, columns: Sequence[str], separator: str | None, default: str
) -> pd.DataFrame:
    """Reads every cell as text. `columns` are evidence for the separator and the header row."""
    csv.field_size_limit(2**31 - 1)  # The default refuses texts over 128 kB.
    if separator in ("tab", r"\t"):
        separator = "\t"
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(
            f"--separator must be one character, such as ';', or 'tab'. Received: {separator!r}."
        )
    if hint := _EXCEL_HINT.match(text):
        separator = separator or hint[1]
        text = text[hint.end() :]  # Its line break stays, so that line numbers are the file's.

    stream = io.StringIO(text, newline="")
    wanted = {str(name).strip().casefold() for name in columns}
    samples = {mark: _sample(stream, mark) for mark in separator or default + ",;\t|"}
    separator = max(samples, key=lambda mark: _fit(samples[mark], wanted))
    start = _header_position(samples[separator], wanted)
    header = _trimmed(samples[separator][start])
    if not header:
        return pd.DataFrame()

    dialect: dict[str, Any] = {"delimiter": separator}
    if separator == "\t" and not _quotes_enclose_cells(text, len(header), path):
        dialect["quoting"] = csv.QUOTE_NONE
    if len(header) > 1 and all(name.startswith(" ") for name in header[1:]):
        dialect["skipinitialspace"] = True
    names, is_data, width = _check_rows(stream, dialect, start, path)

    stream.seek(0)
    frame = pd.read_csv(
        stream,
        header=None,
        names=range(width),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        **dialect,
    )
    frame = frame.iloc[is_data, : len(names)].set_axis(names, axis="columns")
    is_used = [bool(name.strip()) or (cells != "").any() for name, cells in frame.items()]
    return frame.loc[:, is_used].reset_index(drop=True)


def _sample(stream: io.StringIO, separator: str) -> list[list[str]]:
    stream.seek(0)
    return list(itertools.islice(csv.reader(stream, delimiter=separator), _SAMPLE_ROWS)) or [[]]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _trimmed(row: list[str]) -> list[str]:
    """The row without the empty cells that trailing separators leave."""
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


def _matches(row: list[str], wanted: set[str]) -> int:
    return len(wanted & {cell.strip().casefold() for cell in row})


def _fit(rows: list[list[str]], wanted: set[str]) -> tuple[int, float]:
    """Ranks a separator: by the wanted names it reveals, then by how evenly it splits the rows."""
    header, *body = rows[_header_position(rows, wanted) :]
    widths = [len(row) for row in (header, *body) if _filled(row)]
    evenness = widths.count(len(header)) / len(widths) if widths and len(header) > 1 else 0.0
    return _matches(header, wanted), evenness


def _header_position(rows: list[list[str]], wanted: set[str]) -> int:
    """The first row that is not empty, unless a later one is clearly the header."""
    used = [i for i, row in enumerate(rows) if _filled(row)]
    if not used:
        return 0
    best = max(used, key=lambda i: _matches(rows[i], wanted))
    if matches := _matches(rows[best], wanted):
        # One match may be a cell of data that happens to spell a column's name.
        is_widest = all(_filled(row) < _filled(rows[best]) for row in rows[:best])
        is_set_off = best - 1 not in used and all(_filled(row) < 2 for row in rows[:best])
        if (matches > 1 or is_widest or is_set_off) and len(_trimmed(rows[best])) > 1:
            return best
        if is_set_off:
            used = used[used.index(best) :]

    # Lone cells above an even table are a title. A space after the separator betrays prose.
    table = list(itertools.dropwhile(lambda i: len(_trimmed(rows[i])) == 1, used))
    is_even = len(table) > 1 and len({len(rows[i]) for i in table}) == 1
    is_named = is_even and not any(cell.startswith(" ") for cell in rows[table[0]])
    if is_named and _matches(rows[table[0]], wanted) >= _matches(rows[used[0]], wanted):
        return table[0]
    return used[0]


def _quotes_enclose_cells(text: str, width: int, path: Path) -> bool:
    """Whether a TSV quotes cells as spreadsheets do, or its `"` are part of the texts."""
    cells = _QUOTED_TSV_CELL.findall(text)
    has_strays = text.count('"') > sum(cell.count('"') for cell in cells)
    spanning = next((cell for cell in cells if "\n" in cell or "\r" in cell), None)
    if spanning is None:
        return not has_strays

    # Either one text of several lines, or two rows that each have a stray quote.
    lines = itertools.dropwhile(lambda line: "\t" not in line, io.StringIO(text, newline=""))
    lines_are_rows = all(line.count("\t") >= width - 1 for line in lines if line.strip())
    enclose = not (lines_are_rows and (width > 1 or has_strays))
    if enclose == has_strays:  # The two signs disagree.
        line = text.count("\n", 0, text.index(spanning)) + 1
        warnings.warn(
            f'{path}, line {line}: the " was read as '
            f"{'opening a text of several lines' if enclose else 'part of the text'}. "
            "If that is wrong, save the table as CSV or JSON Lines.",
            TopicWarning,
            stacklevel=4,
        )
    return enclose


def _check_rows(
    stream: io.StringIO, dialect: dict[str, Any], start: int, path: Path
) -> tuple[list[str], list[bool], int]:
    """Returns the column names, which rows are data, and the width of the widest row.

    pandas alone would join rows at a stray quote, pad short ones without a word, and count
    rows instead of lines in its errors.
    """
    stream.seek(0)
    reader = csv.reader(stream, strict=True, **dialect)
    names: list[str] = []
    is_data: list[bool] = []
    titles, short, line, width = [], [], 1, 1
    try:
        for position, row in enumerate(reader):
            is_filled = any(map(str.strip, row))
            if position < start and is_filled:
                titles.append(line)
            elif position == start:
                names, header_line = _trimmed(row), line
            elif len(row) > len(names) and _filled(row[len(names) :]):
                raise InputError(
                    f"{path}, line {line}: {len(_trimmed(row))} fields, but the header on line "
                    f"{header_line} names {len(names)}. Put texts that contain "
                    f"{dialect['delimiter']!r} in double quotes, name every column, remove any "
                    "title above the header, or give the right --separator."
                )
            elif len(row) < len(names) and is_filled:
                short.append(line)
            is_data.append(position > start and (is_filled or len(row) == len(names) == 1))
            line, width = reader.line_num + 1, max(width, len(row))
    except csv.Error as error:
        raise InputError(
            f'{path}, line {line}: a cell opens with " and does not end with one. Put the whole '
            'text in double quotes, and write each " inside it as "".'
        ) from error

    for lines, notice in (
        (titles, "skipped {} row(s) above the header as a title"),
        (short, "{} row(s) have fewer fields than the header; the missing cells are left empty"),
    ):
        if lines:
            message = f"{path}, from line {lines[0]}: {notice.format(len(lines))}."
            warnings.warn(message, TopicWarning, stacklevel=4)
    return names, is_data, width
