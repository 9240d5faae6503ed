import importlib
import inspect
import re
import subprocess
import sys

import pytest

import keras_llda
from tests.docs.examples import ROOT

pytestmark = pytest.mark.slow

PUBLIC = ("classic", "datasets", "encoders", "layers", "objectives")


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    return set(re.findall(r' id="(.*?)"', read(page)))


def anchor_of(module, name):
    """A module's anchor is where it is defined, whatever the package calls it."""
    member = getattr(module, name)
    return member.__name__ if inspect.ismodule(member) else f"{module.__name__}.{name}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder


def test_the_site_fetches_nothing_from_other_hosts(site):
    pages, sheets = list(site.rglob("*.html")), list(site.rglob("*.css"))
    assert pages
    assert sheets
    for page in pages:
        assert not re.findall(r'<(?!a )[^>]* (?:href|src)="(?:https?:)?//[^"]*', read(page)), page
    for sheet in sheets:
        assert not re.findall(r"""(?:url\(|@import )["']?(?:https?:)?//""", read(sheet)), sheet


def test_the_api_page_has_every_public_name(site):
    modules = [keras_llda, *(importlib.import_module(f"keras_llda.{name}") for name in PUBLIC)]
    modules += [keras_llda.callbacks, keras_llda.optimizers]
    names = {anchor_of(module, name) for module in modules for name in module.__all__}
    assert names - anchors(site / "api.html") <= {"keras_llda.__version__"}
    assert "keras_llda.TopicModel.fit" in anchors(site / "api.html")
    assert "_setting(" not in re.sub("<.*?>", "", read(site / "api.html"))


def test_the_command_line_page_has_the_commands_and_their_flags(site):
    assert {"demo", "train", "export"} <= anchors(site / "cli.html")
    assert "--num-topics" in read(site / "cli.html")


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md", "saved_models/README.md"])
def test_links_into_the_manual_lead_somewhere(site, name):
    page = ROOT / name
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)#?([^)]*)\)", read(page))
    assert links
    for path, anchor in links:
        target = page.parent / path
        assert target.exists(), path
        if anchor:
            assert anchor in anchors(site / f"{target.stem}.html"), f"{path}#{anchor}"
