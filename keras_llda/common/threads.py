"""Works on two parts of a table at a time. Arrow, NumPy and TensorFlow let go of Python's lock."""

import collections
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from keras_llda.common.progress import progress_bar

T = TypeVar("T")

# Each has a part in memory, and threads of its own.
THREADS = 2


def map_parts(
    work: Callable[[int], T],
    parts: Sequence[int],
    description: str,
    verbose: bool,
    threads: int = THREADS,
) -> Iterator[T]:
    """Yields the results in order. The first part runs alone, and fills the caches for the rest."""
    alone = 1 if threads > 1 else len(parts)
    with progress_bar(description, len(parts), " parts", verbose, delay=1) as bar:
        for part in parts[:alone]:
            yield work(part)
            bar.update()
        with ThreadPoolExecutor(threads) as pool:
            waiting = collections.deque(parts[alone:])
            running = collections.deque()  # type: ignore[var-annotated]
            while waiting or running:
                while waiting and len(running) < threads:
                    running.append(pool.submit(work, waiting.popleft()))
                yield running.popleft().result()
                bar.update()
