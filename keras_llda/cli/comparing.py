"""The command that compares two tables, or two models."""

from argparse import Namespace

import pandas as pd

from keras_llda.cli.inputs import load_model, reading_options
from keras_llda.cli.printing import print_table
from keras_llda.common.errors import InputError
from keras_llda.saving.folder import holds_model, read_description
from keras_llda.tables.writing import check_writable, write_tables

_LONGEST_NAME = 60


def compare(arguments: Namespace) -> None:
    folders, paths = [arguments.folder], list(arguments.others)
    if holds_model(paths[0]):
        folders.append(paths.pop(0))
    if len(paths) > 2 or len(folders) + len(paths) < 2 + (len(folders) == 1):
        raise InputError(
            "Give MODEL and two tables; or two models, and up to two tables. A table of several "
            f"files is their folder, or a glob in quotes. Received {len(folders)} model(s) and "
            f"{len(paths)} other path(s)."
        )
    vectors = arguments.vector or [None] * len(paths)
    if len(vectors) != len(paths):
        raise InputError(
            f"Give --vector once for each table, in their order. Received {len(vectors)} for "
            f"{len(paths)} table(s)."
        )
    if arguments.output:
        check_writable(arguments.output)
    # Both models read the same files, each its own columns.
    first, *later = (read_description(folder).columns.without_labels() for folder in folders)
    wanted = [name for columns in later for name in columns.names]
    tables = [
        first.shards_to_predict(path, *wanted, vectors=own, **reading_options(arguments))
        for path, own in zip(paths, vectors, strict=True)
    ]
    for table in tables if arguments.output else ():
        table.check_not_among(arguments.output)

    model, *others = map(load_model, folders)
    for own in (model, *others):
        own.skip_broken |= arguments.skip_broken
    rows = model.compare(*others, *tables, verbose=True)
    if arguments.output:
        write_tables([rows], arguments.output, title="Changes")
    if arguments.json:
        print(rows.to_json(orient="records", indent=2))
    else:
        _print_changes(rows)


def _print_changes(rows: pd.DataFrame) -> None:
    """Leaves out the topics that are as they were."""
    is_shown = rows["status"] != "unchanged"
    if "match" in rows:
        is_shown |= rows["match"] != "same"
    lines = [("status", "topic", "before", " after", "change, in points", "")]
    for row in rows[is_shown].to_dict("records"):
        change = "{:+5.1f} ({:+.1f} to {:+.1f})".format(
            *(100 * row[name] for name in ("change", "low", "high"))
        )
        shares = f"{row['before']:6.1%}", f"{row['after']:6.1%}"
        lines.append((row["status"], _title(row), *shares, change, _remark(row)))
    if is_shown.any():
        print_table(lines)
    if not is_shown.all():
        print(f"\n{(~is_shown).sum()} other topic(s)" if is_shown.any() else "The topics", end=" ")
        print("show no clear change.")
    for row in rows[rows["examples"].map(bool)].to_dict("records"):
        print()
        print_table([(f"{row['name']}:",), *((f"> {text}",) for text in row["examples"])])


def _title(row: dict) -> str:
    """A discovered topic has its number before its name."""
    topics = row.get("topics", [row["topic"]]) or row["old_topics"]
    numbers = [str(topic) for topic in topics if isinstance(topic, int)]
    is_numbered = numbers and " + ".join(numbers) != row["name"]
    return _short(f"{' + '.join(numbers)}: {row['name']}" if is_numbered else row["name"])


def _remark(row: dict) -> str:
    if row["examples"]:
        return "not a topic" + (f"; mostly within {row['within']}" if row["within"] else "")
    match, old_name = row.get("match"), _short(row.get("old_name", ""))
    if match == "same":
        return "" if row["old_name"] == row["name"] else f"was {old_name}"
    return f"{match} from {old_name}" if match else ""


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
