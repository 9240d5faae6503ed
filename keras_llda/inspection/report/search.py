"""What the page's search needs to know of the table's languages."""

import numpy as np

from keras_llda.inspection.report.listing import Listing
from keras_llda.inspection.report.records import text_of
from keras_llda.inspection.report.results import Results
from keras_llda.text.counting import count_terms
from keras_llda.text.languages import function_words
from keras_llda.text.rules import VERSION
from keras_llda.text.word_lists import word_list

_CHARACTERS = 300  # of each text, which show its language


def function_words_of(results: Results, listing: Listing) -> list[str]:
    """The words of a query that a match need not have: those of English, and of these texts."""
    words = word_list("en", VERSION)
    if results.columns.text is not None:
        texts = [text_of(record)[:_CHARACTERS] for record in listing.documents]
        table = count_terms(np.array(texts, object))
        if len(table.terms):
            words |= set(table.terms[function_words(table)])
    return sorted(words)
