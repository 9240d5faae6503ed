"""A map of some listed documents. It needs only their probabilities, so it serves every model."""

import numpy as np
import plotly.graph_objects as go
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.report.addresses import document_address
from keras_llda.inspection.report.excerpts import Record
from keras_llda.inspection.report.figures import HALO, PAPER, figure, literal, wrapped
from keras_llda.inspection.report.listing import Listing
from keras_llda.inspection.report.records import text_of
from keras_llda.inspection.report.shortlist import Shortlist
from keras_llda.inspection.report.topics import Topic, largest_first

_FEWEST_MAPPED, _MOST_MAPPED = 10, 1500
_DIMENSIONS, _PERPLEXITY, _STEPS = 50, 20, 300
_NAME_LENGTH = 28


def document_map(
    shortlist: Shortlist, listing: Listing, topics: list[Topic], topic_positions: np.ndarray
) -> go.Figure | None:
    """Returns None if too few documents have a topic."""
    listed = {record["number"]: record for record in listing.documents}
    shuffled = (listed[number] for number in shortlist.shuffled() if number in listed)
    records = [record for record in shuffled if record["topic"] != UNKNOWN][:_MOST_MAPPED]
    if len(records) < _FEWEST_MAPPED:
        return None
    own = np.array([record["topic"] for record in records])
    profiles = np.array([shortlist.excerpts[record["number"]].profile for record in records])
    points = document_positions(profiles, topic_positions[own]).round(4)
    dots = go.Scatter(
        name="documents",
        x=points[:, 0].tolist(),
        y=points[:, 1].tolist(),
        mode="markers",
        marker={"size": 7 if len(records) > 400 else 11, "color": [topics[k].colour for k in own]},
        marker_line={"color": HALO, "width": 0.5},
        customdata=[document_address(record["row"]) for record in records],
        hovertext=[_summary(record, topics[record["topic"]]) for record in records],
        hoverinfo="text",
    )
    names = [_name(topics[k], points[own == k]) for k in largest_first(topics) if k in own]
    axis = {"visible": False, "range": (-0.04, 1.04)}
    return figure([dots], height=720, annotations=names, xaxis=axis, yaxis=axis)


def document_positions(profiles: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Returns t-SNE's points in the unit square. `profiles` are log-probabilities of topics.

    Documents start at their topics' places on the map of topics, so a few steps are enough.
    """
    rng = np.random.default_rng(0)
    profiles = profiles.astype(np.float32)
    # The roots hold a topic together. The logarithms tell its all but certain documents apart.
    tastes = normalize(profiles - profiles.mean(axis=1, keepdims=True))
    features = np.hstack([np.exp(profiles / 2), tastes])
    if features.shape[1] > _DIMENSIONS:
        left, lengths, _ = randomized_svd(features, _DIMENSIONS, random_state=0)
        features = left * lengths
    # Copies of a document would cover each other.
    features += rng.normal(scale=1e-3, size=features.shape)
    tsne = TSNE(
        perplexity=min(len(features) / 4, _PERPLEXITY),
        init=20 * starts + rng.normal(scale=0.1, size=starts.shape),
        early_exaggeration=1.0,
        max_iter=_STEPS,
        angle=0.8,
    )
    with threadpool_limits(1):  # On a busy machine, its threads mostly wait for each other.
        points = tsne.fit_transform(features)
    return ((points - points.min(axis=0)) / np.ptp(points, axis=0)).astype(float)


def _summary(record: Record, topic: Topic) -> str:
    heading = f"<b>{literal(topic.caption, 40)}</b> {record['percent']}%"
    return f"{heading}<br>{literal(record['name'], 40)}<br>{wrapped(text_of(record), 42, 4)}"


def _name(topic: Topic, points: np.ndarray) -> dict[str, object]:
    """A topic's name, above the most central of its documents."""
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    x, y = points[distances.sum(axis=1).argmin()].tolist()
    text = f"<b>{topic.tag}</b> {literal(topic.title, _NAME_LENGTH)}"
    style = {"showarrow": False, "bgcolor": PAPER, "opacity": 0.8, "font": {"size": 11}}
    return {"x": x, "y": y, "yshift": 16, "text": text, **style}
