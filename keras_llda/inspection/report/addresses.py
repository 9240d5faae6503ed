"""What follows # in the page's links. address.js reads them.

A point of a figure whose `customdata` is an address opens it, by a click or from the keyboard.
"""

from urllib.parse import urlencode

from keras_llda.inspection.report.topics import Topic


def topic_address(topic: Topic) -> str:
    return f"topics/{topic.tag}"


def document_address(row: int) -> str:
    """`row` is the document's first in the table, counted from 1."""
    return f"document/{row}"


def list_address(view: str, **filters: str) -> str:
    """The list "documents", "items" or "context". The filters are those of lists.js."""
    return f"{view}?{urlencode(filters)}"
