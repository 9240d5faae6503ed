"""Finds the separator, the header and the quoting of CSV and TSV as people save them."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.formats import format_of
from keras_llda.tables.names import loose
from keras_llda.tables.options import Options
from keras_llda.tables.readers import text

SAMPLE_ROWS = 50
_QUOTED_LINES = 1000  # of a TSV, which show how it uses quotes
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_QUOTED_TSV_CELL = re.compile(r'"(?<![^\t\r\n]")[^"]*+(?:""[^"]*+)*+"(?![^\t\r\n])')


class Layout(NamedTuple):
    header: list[str]  # Empty if the file is.
    top_rows: int  # How many rows come before the data.
    separator: str
    is_spaced: bool  # Whether a space follows each separator.


def find_layout(path: Path, options: Options) -> Layout:
    """Reads only the top of the file. The wanted columns help to find separator and header."""
    separator = "\t" if options.separator in ("tab", r"\t") else options.separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(
            f"--separator must be one character, such as ';', or 'tab'. Received: {separator!r}."
        )
    csv.field_size_limit(text.LONGEST_ROW)
    wanted = set(map(loose, options.wanted))
    default = "," if format_of(path) == "CSV" else "\t"
    with text.open_text(path, options.encoding) as file:
        first = file.read(0)
        if hint := _EXCEL_HINT.match(first):
            separator, first = separator or hint[1], ""
        marks = separator or default + ",;\t|"
        *copies, lines = itertools.tee(itertools.chain([first], file.lines()), len(marks) + 1)
        samples = {mark: _sample(copy, mark) for mark, copy in zip(marks, copies, strict=True)}
        if not options.has_header and any(map(_filled, samples[marks[0]])):
            return _numbered_layout(samples, path)
        separator = max(samples, key=lambda mark: _separator_score(samples[mark], wanted))
        rows = samples[separator]
        start = header_position(rows, wanted)
        header = trimmed(rows[start])
        is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
        if is_spaced:
            header = trimmed(_sample(lines, separator, is_spaced)[start])
        # A file that is wrongly taken for empty would be skipped silently among other shards.
        if not header and any(line.strip().strip(marks + '" ') for line in lines):
            raise InputError(
                f"{path} has no header in its first {SAMPLE_ROWS} rows. Remove the empty rows "
                'at its top, and close any " there.'
            )
    for line, row in enumerate(rows[: start + 1], start=1):
        text.refuse_fence(f"{path}, line {line}", "".join(row))
    if titles := [line for line, row in enumerate(rows[:start], start=1) if _filled(row)]:
        notify(
            f"{path}, from line {titles[0]}: skipped {len(titles)} row(s) above the header as a "
            "title."
        )
    return Layout(header, start + 1, separator, is_spaced)


def _numbered_layout(samples: dict[str, list[list[str]]], path: Path) -> Layout:
    """Without names to go by, only a separator that splits all rows alike beats the first."""
    widths = {mark: [len(row) for row in rows if _filled(row)] for mark, rows in samples.items()}
    even = (mark for mark, found in widths.items() if len(set(found)) == 1 and found[0] > 1)
    usual = next(iter(samples))
    separator = usual if min(widths[usual]) > 1 else next(even, usual)
    rows = samples[separator]
    start = next(i for i, row in enumerate(rows) if _filled(row))
    text.refuse_fence(f"{path}, line {start + 1}", "".join(rows[start]))
    return Layout([str(i + 1) for i in range(len(rows[start]))], start, separator, False)


def _sample(lines: Iterable[str], separator: str, is_spaced: bool = False) -> list[list[str]]:
    rows: list[list[str]] = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced)
    with contextlib.suppress(csv.Error):  # An endless cell, which the reader will report.
        rows.extend(itertools.islice(reader, SAMPLE_ROWS))
    return rows or [[]]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def trimmed(row: list[str]) -> list[str]:
    """The row without the empty cells that trailing separators leave."""
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


def _matches(row: list[str], wanted: set[str]) -> int:
    return len(wanted & set(map(loose, row)))


def _separator_score(rows: list[list[str]], wanted: set[str]) -> tuple[int, float]:
    """Ranks a separator: by the wanted names it reveals, then by how evenly it splits the rows."""
    header, *body = rows[header_position(rows, wanted) :]
    widths = [len(row) for row in (header, *body) if _filled(row)]
    evenness = widths.count(len(header)) / len(widths) if widths and len(header) > 1 else 0.0
    return _matches(header, wanted), evenness


def header_position(rows: list[list[str]], wanted: set[str]) -> int:
    """The first row that is not empty, unless a later one is clearly the header."""
    used = [i for i, row in enumerate(rows) if _filled(row)]
    if not used:
        return 0
    best = max(used, key=lambda i: _matches(rows[i], wanted))
    if matches := _matches(rows[best], wanted):
        # One match may be a cell of data that happens to spell a column's name.
        is_widest = all(_filled(row) < _filled(rows[best]) for row in rows[:best])
        is_set_off = best - 1 not in used and all(_filled(row) < 2 for row in rows[:best])
        if (matches > 1 or is_widest or is_set_off) and len(trimmed(rows[best])) > 1:
            return best
        if is_set_off:
            used = used[used.index(best) :]

    # Lone cells above an even table are a title. A space after the separator suggests prose.
    table = list(itertools.dropwhile(lambda i: len(trimmed(rows[i])) == 1, used))
    is_even = len(table) > 1 and len({len(rows[i]) for i in table}) == 1
    is_named = is_even and not any(cell.startswith(" ") for cell in rows[table[0]])
    if is_named and _matches(rows[table[0]], wanted) >= _matches(rows[used[0]], wanted):
        return table[0]
    return used[0]


def quotes_enclose_cells(path: Path, encoding: str | None, width: int) -> bool:
    """Whether a TSV quotes cells as spreadsheets do, or its `"` are part of the texts."""
    quoted: dict[int, str] = {}  # The first lines that have a quote, by number.
    lines_are_rows = True
    with text.open_text(path, encoding) as file:
        for block in filter(lambda block: '"' in block, file.blocks()):
            for number, line in enumerate(
                text.lines_of(block), file.line - text.count_lines(block)
            ):
                if '"' in line:
                    quoted[number] = line
                if quoted and line.count("\t") < width - 1 and line.strip():
                    lines_are_rows = False
            if len(quoted) >= _QUOTED_LINES:
                break
    sample = "".join(quoted.values())
    # The sample may end inside a cell, which one more quote would close.
    endings = ["", '"'] if len(quoted) >= _QUOTED_LINES else [""]
    has_strays = all('"' in _QUOTED_TSV_CELL.sub("", sample + ending) for ending in endings)
    spanning = [cell for cell in _QUOTED_TSV_CELL.finditer(sample) if text.count_lines(cell[0])]
    if not spanning:
        return not has_strays

    # Either one text of several lines, or two rows that each have a stray quote.
    above = text.count_lines(sample[: spanning[0].start()])
    enclose = not (lines_are_rows and (width > 1 or has_strays))
    if enclose == has_strays:  # The two signs disagree.
        notify(
            f'{path}, line {list(quoted)[above]}: the " was read as '
            f"{'opening a text of several lines' if enclose else 'part of the text'}. "
            "If that is wrong, save the table as CSV or JSON Lines."
        )
    return enclose
