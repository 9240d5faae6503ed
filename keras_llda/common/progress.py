"""Progress bars, on standard error."""

import sys

from tqdm.auto import tqdm


def progress_bar(
    description: str, total: int | None, unit: str, show: bool, **options: float
) -> tqdm:
    """`options` go to tqdm."""
    # A log file gets a line now and then, not ten a second.
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval = 0.1 if live else 10.0
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not show,
        mininterval=interval,
        miniters=0,
        **options,
    )
