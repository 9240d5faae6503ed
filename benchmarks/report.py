"""Measures the size and the opening time of reports on generated tables.

python benchmarks/report.py [--items N] [--topics K] [--kinds groups words vectors]
It needs playwright, and chromium on PATH.
"""

import argparse
import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from keras_llda import TopicModel

KINDS = ("groups", "words", "vectors")
TRAINING_ROWS, GROUP_SIZE, TOPIC_WORDS = 20_000, 10, 200
CHROMIUM_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]
# The moment at which both plots of the first screen are drawn.
DRAWN = "document.querySelectorAll('[data-drawn]').length >= 2 && performance.now()"
PAINTED = "performance.getEntriesByName('first-contentful-paint')[0].startTime"
# From here on, the other pages and search respond.
READY = "performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"


def generate(kind: str, items: int, topics: int) -> pd.DataFrame:
    """A quarter of the rows stray from their document's topic, and most words are noise."""
    rng = np.random.default_rng(0)
    length = 100 if kind == "words" else 12
    rows = items // length if kind == "words" else items
    groups = np.arange(rows) // (1 if kind == "words" else GROUP_SIZE)
    labels = groups % topics
    own = np.where(rng.random(rows) < 0.25, (labels + rng.integers(1, 3, rows)) % topics, labels)
    days = np.datetime64("2015-01-01") + rng.integers(0, 3650, rows)
    frame = pd.DataFrame({"group": groups, "label": labels, "own": own, "date": days.astype(str)})
    if kind == "vectors":
        points = rng.normal(size=(topics, 32))[own] + 2 * rng.normal(size=(rows, 32))
        return frame.assign(item=list(points.astype(np.float32)))
    letters = rng.choice(list("abcdefghiklmnoprstu"), (topics * TOPIC_WORDS, 7))
    vocabulary = np.array(["".join(word) for word in letters], dtype=object)
    shape = (rows, length)
    sources = np.where(rng.random(shape) < 0.3, own[:, None], rng.integers(0, topics, shape))
    words = vocabulary[sources * TOPIC_WORDS + rng.integers(0, TOPIC_WORDS, shape)]
    return frame.assign(item=[" ".join(text) for text in words])


def write_report(kind: str, items: int, topics: int, path: Path) -> float:
    """Returns the seconds that it took, without training."""
    frame = generate(kind, items, topics)
    columns = {"vector" if kind == "vectors" else "text": "item", "label": "label"}
    if kind != "words":
        columns["group_by"] = "group"
    model = TopicModel(epochs=0).fit(frame[:TRAINING_ROWS], **columns, verbose=False)
    start = time.perf_counter()
    model.report(frame, item_label=None if kind == "words" else "own", date="date").save(path)
    return time.perf_counter() - start


def time_opening(path: Path, repeats: int) -> np.ndarray:
    """Returns the median seconds to text, working links and plots, and of the page's own thread."""
    results = []
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        for _ in range(repeats):
            tab = browser.new_page(viewport={"width": 1280, "height": 800})  # with empty caches
            session = tab.context.new_cdp_session(tab)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            tab.goto(path.as_uri())
            drawn = tab.wait_for_function(DRAWN).json_value()
            metrics = session.send("Performance.getMetrics")["metrics"]
            busy = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
            moments = np.array([tab.evaluate(PAINTED), tab.evaluate(READY), drawn]) / 1000
            results.append((*moments, busy))
            tab.close()
    return np.median(results, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--topics", type=int, default=40)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the reports here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in arguments.kinds:
            path = Path(arguments.keep or scratch, f"{kind}-{arguments.topics}.html").absolute()
            seconds = write_report(kind, arguments.items, arguments.topics, path)
            text, links, plots, busy = time_opening(path, arguments.repeats)
            print(
                f"{kind}: {path.stat().st_size / 1e6:.1f} MB, made in {seconds:.0f} s; text after "
                f"{text:.2f} s, links after {links:.2f} s, plots after {plots:.2f} s "
                f"({busy:.2f} s of processor time, load average {os.getloadavg()[0]:.1f})",
                flush=True,
            )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
