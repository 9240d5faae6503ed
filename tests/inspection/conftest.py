import pytest

from tests.browsers import BROWSERS, Tab
from tests.inspection.reports import grouped, vectors, words  # noqa: F401


@pytest.fixture(scope="session")
def open_browser(tmp_path_factory):
    """Returns a function that gives a browser's tab. Each is started once."""
    tabs = {}

    def open_browser(name, dark):
        if (name, dark) not in tabs:
            tabs[name, dark] = Tab(name, tmp_path_factory.mktemp("downloads"), dark)
        return tabs[name, dark]

    yield open_browser
    for tab in tabs.values():
        tab.driver.quit()


@pytest.fixture(params=[BROWSERS[0], pytest.param(BROWSERS[1], marks=pytest.mark.slow)])
def visit(request, open_browser, tmp_path):
    """Opens a report in each browser, and fails the test on any complaint in the console."""
    tabs = []

    def visit(report, width=1280, dark=False):
        tabs.append(open_browser(request.param, dark))
        path = tmp_path / f"report-{len(tabs)}.html"
        report.save(path)
        return tabs[-1].open(path, width)

    yield visit
    problems = [problem for tab in tabs for problem in tab.problems]
    for tab in tabs:
        tab.problems.clear()
    assert problems == []
