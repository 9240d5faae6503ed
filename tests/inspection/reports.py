"""Reports of tiny models, which the tests read as data and in a browser."""

import json
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from keras_llda import TopicModel, TopicWarning
from keras_llda.inspection.report import Report
from tests.browsers import eventually

MARKUP = '</script><script>window.ran = 1</script><img src="x.png"> **bold** [a](b) {{ 7*7 }} <!--'
ODD_NAME = "<b>sea</b> $x$ %{y} &lt;"
ODD_ID, ODD_COLUMN = "<i>author</i>", "<u>when</u>"
WORDS = {
    "food": ["bread", "cheese", "soup", "butter", "onion", "pepper"],
    "space": ["orbit", "rocket", "planet", "comet", "lunar", "galaxy"],
    ODD_NAME: ["whale", "coral", "harbour", "tide", "sailor", "anchor"],
}
NAMES = list(WORDS)
VIEWS = ("overview", "topics", "tree", "documents", "map", "context", "labels", "review")
VIEWS += ("groups", "changes", "time")


class Case(NamedTuple):
    model: TopicModel
    frame: pd.DataFrame
    report: Report

    @property
    def html(self):
        return self.report._page

    @property
    def data(self):
        return json.loads(re.search('type="application/json">(.*?)</script>', self.html)[1])

    @property
    def titles(self):
        return [topic["title"] for topic in self.data["topics"]]

    @property
    def prose(self):
        """The words of the page before any script has run."""
        body = self.html[self.html.index("<body>") : self.html.index("<script")]
        return " ".join(re.sub("<[^>]*>", " ", body).split())


def case(model, frame, **options):
    return Case(model, frame, model.report(frame, **options))


def posts(authors=45, each=6, length=4, seed=0):
    """Each author keeps to a subject, but one post in six strays by a word or two."""
    rng, rows = np.random.default_rng(seed), []
    for post in range(authors * each):
        author = post % authors
        name = NAMES[author % 3]
        words = list(rng.choice(WORDS[name], length))
        if post // authors == 5:
            words[length // 3 :] = rng.choice(WORDS[NAMES[(author + 1) % 3]], length // 2)
        year = 2020 + (post // authors) % 2 + (name == "space")
        rows.append((f"a{author}", " ".join(words), name, name, str(year)))
    return pd.DataFrame(rows, columns=["author", "text", "subject", "own", ODD_COLUMN])


@pytest.fixture(scope="session")
def grouped():
    model = TopicModel(epochs=0, concentration=0.1)
    model.fit(posts(), text="text", group_by="author", label="subject", verbose=False)
    frame = posts(seed=1)
    frame.loc[frame["author"] == "a0", "subject"] = "space"  # It is about food.
    frame.loc[frame["author"] == "a1", "subject"] = "poetry"
    frame.loc[frame["author"] == "a2", "subject"] = None
    frame.loc[frame["author"] == "a3", "text"] = ""
    frame.loc[4, "text"] = f"rocket zebra {MARKUP}"
    frame.loc[[5, 6], ODD_COLUMN] = ""
    frame["author"] = frame["author"].replace("a4", ODD_ID)
    earlier = posts(seed=2).query("subject != @ODD_NAME")
    options = {"date": ODD_COLUMN, "by": "own", "compare": earlier}
    with pytest.warns(TopicWarning, match="have no topic, and are in no topic's share"):
        return case(model, frame, item_label="own", **options)


@pytest.fixture(scope="session")
def words():
    training = posts(length=60)
    model = TopicModel(epochs=0, num_topics=3).fit(training, text="text", verbose=False)
    frame = posts(authors=12, length=60, seed=1)
    frame.loc[0, "text"] = f"🚀 Orbit, ROCKET!\nplanet comet lunar galaxy bread {MARKUP}"
    frame.loc[1, "text"] = None
    frame.loc[2, "text"] = "whale " * 20_000
    return case(model, frame, label="subject")


@pytest.fixture(scope="session")
def vectors():
    rng = np.random.default_rng(0)
    labels = np.arange(240) % 12
    points = np.eye(12)[labels] + rng.normal(scale=0.1, size=(240, 12))
    # The last two classes are all but the same.
    points[labels == 11] += 0.9 * (np.eye(12)[10] - np.eye(12)[11])
    frame = pd.DataFrame({"point": list(points), "kind": labels})
    model = TopicModel(epochs=0).fit(frame, vector="point", label="kind", verbose=False)
    frame.loc[0, "point"] = None
    return case(model, frame.drop(columns="kind"))


def open_view(tab, view):
    """Opens a tab of the report, and waits for its plots."""
    tab.click(f"nav a[href='#{view}']")
    for name in tab.each(f"#{view}-view [data-plot]", "node.dataset.plot"):
        drawn(tab, name)


def drawn(tab, name):
    """Brings a plot of the open view into sight, and returns its selector."""
    selector = f".view:not([hidden]) [data-plot={name}]"
    tab.run("arguments[0].closest('.card').scrollIntoView()", tab.find(selector))
    eventually(lambda: tab.each(selector, "node.dataset.drawn == node.clientWidth"), [True])
    return selector


def walk_through(tab):
    """Returns the text of each view. None is wider than the window."""
    texts = {}
    for view in tab.each("nav a", "node.getAttribute('href').slice(1)"):
        open_view(tab, view)
        (texts[view],) = tab.each(f"#{view}-view:not([hidden])", "node.innerText")
        assert tab.run("document.documentElement.scrollWidth <= innerWidth")
        assert not re.search("undefined|NaN|null|object Object", texts[view])
    return texts
