"""Shows which number of topics `tune` picks for corpora sampled from LDA.

python benchmarks/topic_count.py
"""

import math
from pathlib import Path

import pandas as pd

from keras_llda.classic import sample_corpus
from keras_llda.common.settings import Settings
from keras_llda.procedure.training_data import read_training_data
from keras_llda.procedure.tuning.search import Search
from keras_llda.tables.columns import Columns

DOCUMENTS, LENGTH, WORDS = 2000, 80, 2000
TRUE_COUNTS = (3, 8, 20)
# The sum of α: the larger it is, the more topics a document mixes.
MIXINGS = (0.2, 1.0, 4.0)


def sample(topics: int, mixing: float) -> pd.DataFrame:
    corpus = sample_corpus(DOCUMENTS, topics, WORDS, length=LENGTH, concentration=mixing / topics)
    return pd.DataFrame({"text": corpus.texts})


def pick(table: pd.DataFrame) -> int:
    read = read_training_data(table, Columns(text="text"), Settings(), None, Path)
    search = Search(read, Settings(), None, None)
    while search._next_num_topics() is not None:
        search._try_next(deadline=math.inf)
    return search._best()["num_topics"]


if __name__ == "__main__":
    print("Σα", *(f"K={count}" for count in TRUE_COUNTS), sep="\t")
    for mixing in MIXINGS:
        picks = [pick(sample(count, mixing)) for count in TRUE_COUNTS]
        print(mixing, *picks, sep="\t", flush=True)
