"""The report's plots in a browser: pointing, keys, themes, saving and printing."""

import base64
import io
import itertools

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader
from selenium.webdriver import Keys

from keras_llda import TopicModel
from keras_llda.inspection.report import Report
from tests.browsers import eventually
from tests.inspection.reports import VIEWS, case, drawn, open_view, walk_through

CLASSES = [f"class {number:02} of many" for number in range(70)]
BOX = "node.getBoundingClientRect().toJSON()"


@pytest.fixture(scope="module")
def many():
    """More classes than a screen or a sheet has room for."""
    rng = np.random.default_rng(0)
    labels = np.arange(280) % len(CLASSES)
    points = np.eye(len(CLASSES))[labels] + rng.normal(scale=0.05, size=(280, len(CLASSES)))
    frame = pd.DataFrame({"point": list(points), "kind": np.array(CLASSES)[labels]})
    model = TopicModel(epochs=0).fit(frame, vector="point", label="kind", verbose=False)
    return case(model, frame)


def saved(tab, plot, kind):
    """Clicks a plot's button, and returns the file."""
    path = tab.downloads / f"{plot}.{kind.lower()}"
    path.unlink(missing_ok=True)
    tab.click(f".card:has([data-plot={plot}]) .save [aria-label$={kind}]")
    eventually(lambda: path.exists() and path.stat().st_size)
    return path.read_bytes()


def brightness(png):
    return np.median(Image.open(io.BytesIO(png)).convert("L")) / 255


def overlap(first, second):
    sides = (("left", "right"), ("top", "bottom"))
    return all(first[low] < second[high] and second[low] < first[high] for low, high in sides)


def test_plotly_waits_until_a_plot_is_in_sight(grouped, visit):
    tab = visit(grouped.report)
    tab.go("documents")
    tab.driver.refresh()
    assert tab.texts("#documents-view .entry")
    assert tab.run("typeof Plotly") == "undefined"


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_the_map_names_every_topic_and_a_tap_opens_the_top_of_its_page(many, visit, width):
    tab = visit(many.report, width)
    plot = drawn(tab, "map")
    names = f"{plot} .trace:last-child .textpoint text"
    assert tab.texts(names) == CLASSES
    boxes = tab.each(names, BOX)
    assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2)))
    assert all(0 <= box["left"] < box["right"] <= width for box in boxes)
    lowest = int(np.argmax([box["top"] for box in boxes]))
    name = tab.reveal(names, lowest)
    assert tab.run("scrollY") > 0
    tab.point_at(name).click().perform()
    eventually(lambda: tab.texts("#topics-view h2 bdi"), [CLASSES[lowest]])
    assert tab.run("scrollY") == 0


def test_the_keyboard_reaches_the_map_and_opens_a_topic(grouped, visit):
    tab = visit(grouped.report)
    plot = drawn(tab, "map")
    tab.find("#overview-view .save button", 1).send_keys(Keys.TAB)
    assert tab.run("document.activeElement.dataset.plot") == "map"
    first = eventually(lambda: tab.texts(f"{plot} .hovertext"))
    tab.press(Keys.RIGHT)
    eventually(lambda: tab.texts(f"{plot} .hovertext") not in ([], first))
    tag = tab.texts(f"{plot} .hovertext")[0].split()[0]
    tab.press(Keys.ENTER)
    assert tab.address == f"topics/{tag}"


def test_a_dot_on_the_map_of_documents_can_be_read_and_opened(grouped, visit):
    tab = visit(grouped.report)
    open_view(tab, "map")
    mouse = tab.point_at(tab.reveal("#map-view .point"))
    lines = eventually(lambda: tab.texts("#map-view .hovertext .line"))
    mouse.click().perform()
    eventually(lambda: tab.texts("#document-view h2 bdi"), [lines[1]])
    assert lines[2].startswith(tab.texts("#document-view td bdi")[0])


def test_a_cell_of_the_confusions_lists_its_documents(grouped, visit):
    tab = visit(grouped.report)
    tab.go("labels")
    area = f"{drawn(tab, 'confusion')} .nsewdrag"
    cells = tab.reveal(area)
    # The third of four rows, "space", in the middle column, "food".
    tab.point_at(cells, 0, round(tab.each(area, BOX)[0]["height"] / 8)).click().perform()
    eventually(lambda: tab.address, "documents?topic=2&label=space")
    eventually(lambda: tab.texts("#documents-view a.name"), ["a0"])

    tab.driver.back()
    tab.find(".card:has([data-plot=confusion]) .save button", 1).send_keys(Keys.TAB)
    tab.press(Keys.RIGHT)  # Empty cells are skipped.
    eventually(lambda: tab.texts("[data-plot=confusion] .hovertext .line")[:1], ["Label: 2 · food"])
    tab.press(Keys.ENTER)
    assert tab.address == "documents?topic=2&label=food"


@pytest.mark.slow
def test_an_axis_stays_while_its_rows_scroll(many, visit):
    tab = visit(many.report)
    tab.go("labels")
    plot = drawn(tab, "accuracy")
    assert "100%" in tab.texts(f"{plot} .axis text")
    before = tab.each(f"{plot} .axis", BOX)
    tab.each(plot, "node.parentNode.scrollTo(0, 600)")
    assert tab.each(plot, "node.parentNode.scrollTop") == [600]
    assert tab.each(f"{plot} .axis", BOX) == before


@pytest.mark.slow
def test_the_dark_theme_takes_in_the_plots_but_not_what_is_saved(grouped, visit):
    for dark in (False, True):
        tab = visit(grouped.report, dark=dark)
        plot = tab.find(drawn(tab, "map"))
        for png in (tab.driver.get_screenshot_as_png(), plot.screenshot_as_png):
            assert brightness(png) < 0.2 if dark else brightness(png) > 0.9
        assert brightness(saved(tab, "map", "PNG")) == 1


@pytest.mark.slow
def test_a_notebook_shows_the_page_in_a_frame_of_its_own_where_plots_can_be_saved(vectors, visit):
    tab = visit(Report(f"<!doctype html><h1>Notebook</h1>{vectors.report._repr_html_()}", {}))
    assert tab.run("document.querySelector('iframe').contentDocument") is None
    tab.driver.switch_to.frame(tab.find("iframe"))
    tab.find("#overview-view .save")
    assert Image.open(io.BytesIO(saved(tab, "sizes", "PNG"))).width == 2000
    assert b"11 \xc2\xb7 11" in saved(tab, "sizes", "SVG")
    assert list(walk_through(tab)) == [*VIEWS[:5], "review"]
    tab.find("#search").send_keys("row 240")
    eventually(lambda: tab.texts("#results-view a.name")[:1], ["Row 240"])
    tab.click("#results-view a.name")
    assert tab.texts("#document-view h2") == ["Row 240"]
    tab.driver.switch_to.default_content()
    assert tab.address == ""


@pytest.mark.slow
def test_print_has_every_plot_whole_and_light(many, visit):
    def printed():
        sheets = PdfReader(io.BytesIO(base64.b64decode(tab.driver.print_page()))).pages
        return "".join("".join(sheet.extract_text().split()) for sheet in sheets)

    tab = visit(many.report, dark=True)
    text = printed()
    captions = [f"{tag}·{name}".replace(" ", "") for tag, name in enumerate(CLASSES, 1)]
    # Sizes, Coherence and Accuracy name every class. Both axes of Confusions name the first 50.
    assert all(text.count(caption) >= 3 + 2 * (at < 50) for at, caption in enumerate(captions))
    assert "Probabilitythatthemodelgave" in text
    assert "Madewithkeras-llda" in text  # the last line
    eventually(lambda: tab.texts(".paper"), [])

    tab.run("dispatchEvent(new Event('beforeprint'))")
    grounds = tab.each(".paper .main-svg:first-child", "node.style.background")
    assert set(grounds) == {"rgb(255, 255, 255)"}
    tab.run("dispatchEvent(new Event('afterprint'))")
    tab.go("document/1")
    assert "Sizes" not in printed()
