"""Scores a cut of the tree, a split and a new class, each beside a fresh fit.

python benchmarks/steering.py DATA [--encoder NAME] [--seeds 3]
"""

import argparse
import copy
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from keras_llda import TopicModel, TopicWarning

FEW = 20  # documents of each new class


def read(folder: Path) -> list[pd.DataFrame]:
    return [pd.read_parquet(folder / f"{split}.parquet") for split in ("train", "test")]


def fit(table: pd.DataFrame, label: str | None = None, **settings: object) -> TopicModel:
    return TopicModel(**settings).fit(table, text="text", label=label, verbose=False)


def answers(model: TopicModel, table: pd.DataFrame) -> pd.Series:
    return model.predict(table)["predicted_topic"].astype(str)


def ami(model: TopicModel, table: pd.DataFrame, column: str) -> float:
    return adjusted_mutual_info_score(table[column], answers(model, table).fillna(""))


def cut_and_split(folder: Path, **settings: object) -> dict[str, float]:
    train, test = read(folder)
    fine, coarse = (fit(train, num_topics=count, **settings) for count in (150, 10))
    scores = {"distinct names of 150": fine.topics()["name"].nunique()}
    scores["AMI, 150 cut to 10"] = ami(fine.merge(10), test, "domain")
    scores["AMI, fresh 10"] = ami(coarse, test, "domain")

    domains, topic = fit(train, "domain", **settings), train["domain"].min()
    own_train, own_test = (table[answers(domains, table) == topic] for table in (train, test))
    domains.split(topic, into=15, data=train, verbose=False)
    scores["AMI, a domain split into 15"] = ami(domains, own_test, "label")
    scores["AMI, fresh 15"] = ami(fit(own_train, num_topics=15, **settings), own_test, "label")
    return scores


def new_classes(folder: Path, **settings: object) -> dict[str, float]:
    train, test = read(folder)
    new = train["label"].drop_duplicates().sample(4, random_state=settings["seed"])
    added = train[train["label"].isin(new)]
    old = fit(train.drop(added.index), "label", **settings)
    models = {
        "fresh": fit(train, "label", **settings),
        "added": copy.deepcopy(old).partial_fit(added, verbose=False),
        f"added from {FEW}": old.partial_fit(added.groupby("label").head(FEW), verbose=False),
    }
    scores, is_new = {}, test["label"].isin(new)
    for name, model in models.items():
        is_right = answers(model, test) == test["label"]
        scores[f"old classes, {name}"] = is_right[~is_new].mean()
        scores[f"new classes, {name}"] = is_right[is_new].mean()
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", TopicWarning)
    runs = []
    for seed in range(arguments.seeds):
        given = {"seed": seed, "encoder": arguments.encoder}
        runs.append(cut_and_split(arguments.data / "requests", **given))
        runs[-1] |= new_classes(arguments.data / "banking", **given)
    table = pd.DataFrame(runs).T
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())
