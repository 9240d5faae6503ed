"""Results as plain text."""

from collections.abc import Sequence

from keras_llda.analysis.topics import topics_chosen
from keras_llda.saving.folder import Description

_SCORES = {
    "accuracy": ("accuracy", ".1%"),
    "micro_f1": ("micro F1", ".3f"),
    "macro_f1": ("macro F1", ".3f"),
    "calibration_error": ("calibration error", ".3f"),
    "nmi": ("NMI", ".3f"),
    "purity": ("purity", ".3f"),
}
_LEVELS = {"document": "documents", "item": "items", "item_alone": "items alone"}


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[_printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _printable(text: str) -> str:
    """Control characters in a user's text must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_topics(records: list[dict], with_examples: bool = False) -> None:
    """Topics without words show their examples in any case."""
    shown = "words" if any(record["words"] for record in records) else "examples"
    rows: list[tuple] = [("topic", "name", " share", shown)]
    for record in records:
        share = f"{record['share']:6.1%}"
        rows.append((record["topic"], record["name"], share, ", ".join(record[shown])))
        if with_examples and shown == "words":
            rows += [("", "", "", f"> {example}") for example in record["examples"]]
    if all(str(record["topic"]) == record["name"] for record in records):
        rows = [(topic, *rest) for topic, _, *rest in rows]
    print_table(rows)


def print_training(description: Description) -> None:
    print_topics(description.topics.records(top=8))
    held_out = description.training["held_out"]
    epochs = description.training["settings"]["epochs"]
    remarks = [] if epochs else ["it keeps the weights it started from"]
    if (context := description.training["settings"].get("context", "paper")) != "paper":
        has_order = context == "learned" and description.columns.is_ordered
        remarks.append(f"context: {context}" + (", with order" if has_order else ""))
    print()
    if (others := description.training.get("other_num_topics")) is not None:
        print(topics_chosen(len(description.topics.names), others, "--num-topics"))
    print(f"Epochs: {epochs}" + (f" ({'; '.join(remarks)})" if remarks else ""))
    count = f"{held_out['count']:,} held-out"
    accuracies = [
        f"{held_out[score]:.1%} of {level}"
        for score, level in (("accuracy", "documents"), ("item_accuracy", "items"))
        if score in held_out
    ]
    if accuracies:
        print(f"Validation accuracy: {', '.join(accuracies)} ({count} labels)")
    elif "micro_f1" in held_out:
        print(f"Validation micro F1: {held_out['micro_f1']:.3f} ({count} documents)")
    elif "context_gain" in held_out:
        print(
            f"Context gain: {held_out['context_gain']:.3f} nats on {count} documents (0 is chance)"
        )
    if split := description.columns.split:
        print(f"Texts are split into {split}. For whole texts, train with --split none.")
    if "bound" in held_out:
        print(f"Bound: {held_out['bound']:.3f} nats a word")
    if "perplexity" in held_out:
        print(f"Perplexity: {held_out['perplexity']:,.1f} on {count} documents")


def print_changes(settings: dict[str, object]) -> None:
    flags = [
        f"--{name.replace('_', '-')} {' '.join(map(str, v)) if isinstance(v, list) else v}"
        for name, v in settings.items()
    ]
    print(f"Best settings: {' '.join(flags)}" if flags else "No trial clearly beat the defaults.")


def _cell(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def print_scores(scores: dict[str, float]) -> None:
    print(f"{scores['documents']:,} documents, {scores['items']:,} items")
    levels = [level for level in _LEVELS if any(f"{level}_{name}" in scores for name in _SCORES)]
    if levels:
        rows = [
            (title, *(_cell(scores.get(f"{level}_{name}"), style) for level in levels))
            for name, (title, style) in _SCORES.items()
        ]
        rows = [row for row in rows if any(row[1:])]
        print()
        print_table([("", *(_LEVELS[level] for level in levels)), *rows])
    else:
        print("\nNo labels were scored. To score some, name their column with --label.")
    if "npmi" in scores:
        print(f"\nTop words: NPMI {scores['npmi']:.3f}, diversity {scores['diversity']:.2f}")
        if scores["npmi"] < 0:
            print("NPMI is measured within this table, so a small one scores low.")
    if "perplexity" in scores:
        print(f"Perplexity: {scores['perplexity']:,.1f}")
