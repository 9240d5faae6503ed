"""Counts how many documents have each term, in all parts of a table."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.data.streaming import arrays
from keras_llda.tables import engine
from keras_llda.text import counting
from keras_llda.text.counting import (
    FindPairs,
    Overall,
    TermCounts,
    look_up,
    move_columns,
    term_columns,
)
from keras_llda.text.rules import WordRules
from keras_llda.text.tokenizer import is_word
from keras_llda.text.vocabulary import MOST_TERMS, document_frequencies

# Some of the commonest are noise, or will be left out for another reason.
_CANDIDATES = 2 * MOST_TERMS
_MOST_ROWS_WITH_EVERY_PAIR = 2_000_000
_TOTALS = "totals.arrow"
# The row without a term counts the documents.
_ADD_UP = """
    SELECT term, sum(frequency)::BIGINT AS total, sum(holders)::BIGINT
    FROM counts GROUP BY term ORDER BY term IS NULL DESC, total DESC, term LIMIT ?
"""


def pair_finder(sample: TermCounts, size: int) -> FindPairs | None:
    """In a large table, a pair of words counts only in the parts that have it twice.

    Nearly all pairs are far too rare to be kept, and adding them up would take most of the time.
    """
    if is_word(sample.terms).all():
        return None
    return counting.all_pairs if size <= _MOST_ROWS_WITH_EVERY_PAIR else counting.repeated_pairs


def write_frequencies(
    part: Corpus,
    is_first: np.ndarray,
    rules: WordRules,
    find_pairs: FindPairs | None,
    by_text: bool,
    file: Path,
) -> None:
    """Counts a part's terms by document, or else `by_text`.

    Args:
        is_first: Marks the documents that no other part will count among a term's holders.
    """
    terms, counts, _ = term_columns(part.items, rules, find_pairs)
    by_document = part.membership @ counts
    pooled = sparse.diags_array(part.weights, format="csr") @ counts if by_text else by_document
    frequencies = document_frequencies(pooled)
    columns = {
        "term": pa.concat_arrays([terms, pa.nulls(1, terms.type)]),
        "frequency": np.append(frequencies, counts.shape[0] if by_text else is_first.sum()),
        "holders": np.append(document_frequencies(by_document[is_first]), 0),
    }
    table = pa.table(columns)
    arrays.append(file, table.filter(pc.field("term").is_null() | (pc.field("frequency") > 0)))


def add_up(folder: Path) -> None:
    """Puts the totals of the commonest terms in place of the parts' files."""
    files = sorted(folder.iterdir())
    with engine.connect(folder) as database:
        database.execute("CREATE TABLE counts (term VARCHAR, frequency BIGINT, holders BIGINT)")
        for file in files:
            database.register("part", arrays.read_table(file))
            database.execute("INSERT INTO counts SELECT * FROM part")
            file.unlink()
        totals = database.sql(_ADD_UP, params=[1 + _CANDIDATES]).to_arrow_table()
    arrays.append(folder / _TOTALS, totals)


def widened(sample: TermCounts, folder: Path) -> TermCounts:
    """Returns the sample's counts, with a column for each common term, and for its own words."""
    totals = arrays.as_arrays(arrays.read_table(folder / _TOTALS))
    common, frequencies, holders = (values[1:] for values in totals.values())
    columns, _ = look_up(sample.terms, common)
    is_added = (columns < 0) & is_word(sample.terms)
    columns[is_added] = len(common) + np.arange(is_added.sum())
    terms = np.concatenate([common, sample.terms[is_added]])
    frequencies, holders = (np.pad(array, (0, is_added.sum())) for array in (frequencies, holders))
    overall = Overall(int(totals["total"][0]), frequencies, holders)
    counts = move_columns(sample.counts, columns, len(terms))
    return sample._replace(terms=terms, counts=counts, overall=overall)
