"""Gathers the report's parts, and fills its template."""

import base64
import hashlib
import json
from importlib import resources

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from keras_llda.common.version import __version__
from keras_llda.inspection.report.addresses import list_address, topic_address
from keras_llda.inspection.report.figures import DARK
from keras_llda.inspection.report.listing import embed_pictures, to_json
from keras_llda.inspection.report.search import function_words_of
from keras_llda.inspection.report.sections import sections
from keras_llda.inspection.report.similarity import SAMPLED_ITEMS
from keras_llda.inspection.report.survey import Survey
from keras_llda.inspection.report.topics import describe_topics, largest_first, short_name

_ASSETS = resources.files(__package__) / "assets"


def render(survey: Survey) -> tuple[str, dict[str, Figure]]:
    """Returns the page, and the figures that these results allow."""
    results, shortlist = survey.results, survey.shortlist
    topics = describe_topics(results, survey.similarity, survey.coherences)
    order, listing = largest_first(topics), survey.listing
    tabs = list(sections(survey, topics))
    plots = {name: figure for tab in tabs for name, figure in tab.plots.items()}
    script_data = {
        "kind": results.kind,
        "has_texts": results.columns.text is not None,
        "telling": results.telling_percent,
        "group_by": short_name(results.columns.group_by or ""),
        "split": results.columns.split,
        "total": results.num_documents,
        "total_items": results.num_items,
        "topics": [topic._asdict() for topic in topics],
        "order": order,
        "plots": {name: json.loads(figure.to_json()) for name, figure in plots.items()},
        "groups": survey.groups.for_script() if survey.groups and survey.groups.count else None,
        "dark": DARK,
        "function_words": function_words_of(results, listing),
        "pictures": embed_pictures(shortlist, listing) if results.has_images else None,
        **listing._asdict(),
    }
    variables = {
        "sections": tabs,
        "results": results,
        "topics": topics,
        "order": order,
        "listing": listing,
        "plots": plots,
        "sampled_items": SAMPLED_ITEMS,
        "version": __version__,
        "data": to_json(script_data),
        "style": _joined("styles", first="page.css", last="print.css"),
        "plotly": get_plotlyjs(),
        "scripts": [_minisearch(), _joined("scripts", first="elements.js", last="main.js")],
    }
    for tab in tabs:
        variables |= tab.variables
    page = _environment().get_template("page.html").render(variables)
    return page.encode(errors="replace").decode(), plots


def _asset(path: str) -> str:
    return _ASSETS.joinpath(path).read_text(encoding="utf-8")


def _joined(folder: str, first: str, last: str) -> str:
    """All files of a folder. The order of the others must not matter."""
    names = {file.name for file in (_ASSETS / folder).iterdir() if not file.name.startswith(".")}
    others = sorted(names - {first, last})
    return "\n".join(_asset(f"{folder}/{name}") for name in (first, *others, last))


def _minisearch() -> str:
    """Its licence asks to be in every copy."""
    licence, code = (_asset(f"vendor/minisearch/{name}") for name in ("LICENSE.txt", "index.js"))
    return f"/* MiniSearch\n{licence}*/\n{code}"


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _asset(f"templates/{name}")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(topic_address=topic_address, list_address=list_address)
    environment.filters.update(
        number="{:,}".format,
        percent="{:.1%}".format,
        counted=lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
        short=short_name,
        script_hash=_script_hash,
    )
    return environment


def _script_hash(script: str) -> str:
    """How a content security policy names the only scripts that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
