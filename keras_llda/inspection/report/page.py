"""Gathers the report's parts, and fills its template."""

import base64
import hashlib
import json
from importlib import resources

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from keras_llda.common.version import __version__
from keras_llda.inspection.report import labels
from keras_llda.inspection.report.listing import Listing, choose_listing, embed_pictures, to_json
from keras_llda.inspection.report.overview import overview_figures
from keras_llda.inspection.report.similarity import SAMPLED_ITEMS
from keras_llda.inspection.report.survey import Survey
from keras_llda.inspection.report.timeline import time_figures
from keras_llda.inspection.report.topics import describe_topics, largest_first, short_name

_MOST_BYTES = 9_500_000  # without thumbnails
# More would fit beside Plotly, and open more slowly.
_MOST_LISTED_BYTES = 3_500_000
_SCRIPTS = ("elements", "plots", "documents", "pictures", "topics", "search", "main")


def render(survey: Survey) -> tuple[str, dict[str, Figure]]:
    """Returns the page, and the figures that these results allow."""
    results, shortlist, similarity, coherences, timeline = survey
    topics = describe_topics(results, similarity, coherences)
    plots = overview_figures(topics, similarity)
    if levels := {name: labels.Level(results, name) for name in results.levels}:
        plots |= labels.label_figures(levels, topics)
    suspects = {name: level.num_suspects for name, level in levels.items() if name != "item_alone"}
    if timeline:
        plots |= time_figures(timeline, [topic.caption for topic in topics])

    template = _environment().get_template("page.html")
    variables = {
        "results": results,
        "topics": topics,
        "order": largest_first(topics),
        "plots": plots,
        "context": None if results.kind == "rows" else results.context_effect(),
        "levels": levels,
        "suspects": suspects,
        "timeline": timeline,
        "unanswered": results.num_documents - int(results.topic_documents.sum()),
        "sampled_items": SAMPLED_ITEMS,
        "smallest_bin": labels.SMALLEST_BIN,
        "most_classes": labels.MOST_CLASSES,
        "version": __version__,
        "style": _asset("page.css"),
        "scripts": [get_plotlyjs(), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)],
    }
    script_data = {
        "kind": results.kind,
        "telling": results.telling_percent,
        "group_by": short_name(results.columns.group_by or ""),
        "split": results.columns.split,
        "total": results.num_documents,
        "topics": [topic._asdict() for topic in topics],
        "order": variables["order"],
        "plots": {name: json.loads(figure.to_json()) for name, figure in plots.items()},
    }

    def fill(listing: Listing, pictures: dict[int, str | None] | None = None) -> bytes:
        data = to_json({**script_data, **listing._asdict(), "pictures": pictures})
        return template.render(variables, listing=listing, data=data).encode(errors="replace")

    empty_page = fill(Listing([], [], [], [], []))
    room = min(_MOST_BYTES - len(empty_page), _MOST_LISTED_BYTES)
    listing = choose_listing(shortlist, room)
    pictures = embed_pictures(shortlist, listing) if results.has_images else None
    return fill(listing, pictures).decode(), plots


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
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
