"""cleanlab's doubts, from out-of-fold logistic regression. It needs nothing of this project.

It reads a Parquet file of `text` and `label`, and prints the numbers of the doubted rows as JSON.
"""

import json
import sys

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

_SHORT_TEXT = 300  # characters


def main() -> None:
    frame = pd.read_parquet(sys.argv[1])
    longest = 2 if frame["text"].str.len().median() < _SHORT_TEXT else 1
    features = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest), min_df=2)
    rows, labels = features.fit_transform(frame["text"]), frame["label"].factorize()[0]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LogisticRegression(C=10, max_iter=300)
    probabilities = cross_val_predict(model, rows, labels, cv=folds, method="predict_proba")
    print(json.dumps(np.flatnonzero(find_label_issues(labels, probabilities, n_jobs=1)).tolist()))


if __name__ == "__main__":
    main()
