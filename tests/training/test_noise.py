import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from keras_llda import TopicModel, TopicWarning
from keras_llda.text.counting import count_terms
from keras_llda.text.rules import WordRules, is_ngram
from keras_llda.text.vocabulary import choose_vocabulary
from tests.marks import slow

WORDS = ["".join(letters) for letters in itertools.product("bdg", "aeiou", "lnrs", "ao")]
TOPICS = [WORDS[:40], WORDS[40:80], WORDS[80:]]
DISCLAIMER = "Confidential: unless you are the intended recipient, delete this message immediately"
CLEAN, COPIES = 360, 2000


@pytest.fixture(scope="module")
def posts():
    rng, rows = np.random.default_rng(0), []
    for number in range(CLEAN):
        text = " ".join(rng.choice(TOPICS[number % 3], 8))
        text += f" @{rng.choice(['anna', 'boris'])} https://news.example/story/{number}"
        text += f"\n{DISCLAIMER}" * (rng.random() < 0.5)
        rows.append((text, f"author {number % 60}", f"class {number % 3}"))
    for number in range(COPIES):
        text = f"RT @fan{number}: win free tickets tonight, click quickly https://t.co/{number}"
        rows.append((text, f"robot {number % 100}", "class 0"))
    return pd.DataFrame(rows, columns=["text", "author", "label"])


@pytest.mark.parametrize(
    ("settings", "group_by"),
    [
        ({}, None),
        slow({}, "author"),
        slow({"sample_size": 1200}, None),
        slow({"model": "variational-lda"}, None),
    ],
)
def test_the_topics_are_those_of_the_clean_texts(posts, tmp_path, settings, group_by):
    posts.to_parquet(tmp_path / "posts.parquet")
    model = TopicModel(num_topics=3, **settings)
    with pytest.warns(TopicWarning) as caught:
        model.fit(tmp_path / "posts.parquet", text="text", group_by=group_by, verbose=False)
    notices = [str(warning.message) for warning in caught]
    assert sum("are copies or near copies" in notice for notice in notices) == 1
    assert sum("occur mostly there" in notice and "confid" in notice for notice in notices) == 1

    topics = (model.predict_items if group_by else model.predict)(posts)["predicted_topic"]
    assert len(topics) == CLEAN + COPIES
    assert topics.notna().all()
    assert adjusted_rand_score(posts["label"][:CLEAN], topics[:CLEAN]) > 0.95
    assert all(set(words) < set(WORDS) for words in model.topics()["words"])


def test_with_labels_all_is_learnt_but_noise_describes_no_class(posts):
    model = TopicModel().fit(posts, text="text", label="label", verbose=False)
    assert {"confidential", "anna"} < set(model.network.encoder.terms)
    assert (model.predict(posts)["predicted_topic"] == posts["label"]).mean() > 0.99
    for words, own in zip(model.topics()["words"], TOPICS, strict=True):
        assert set(words) < set(own)


def test_noise_is_no_evidence_even_by_its_letters_unless_it_is_a_seed_word(posts):
    model = TopicModel(num_topics=3, epochs=0, seed_words={"legal": ["recipient"]})
    with pytest.warns(TopicWarning, match="occur mostly there"):
        model.fit(posts[:CLEAN], text="text", verbose=False)
    assert {"confidential", "https"} < model.network.encoder.word_rules.stop_words
    assert model.predict(["confidential", "recipient"])["predicted_topic"].tolist()[0] == ""
    assert "recipient" in model.network.encoder.terms


def test_a_vocabulary_keeps_its_words_and_warns_once_of_a_split_entry(posts):
    model = TopicModel(num_topics=3, epochs=0, vocabulary=[*WORDS, "intended recipient"])
    with pytest.warns(TopicWarning) as caught:
        model.fit(posts[:CLEAN], text="text", verbose=False)
    assert sum("more than one word" in str(warning.message) for warning in caught) == 1
    assert "recipient" in model.network.encoder.terms


def test_a_long_disclaimer_does_not_make_short_texts_long(posts):
    frame = posts[:CLEAN].assign(text=posts["text"] + f"\n{DISCLAIMER}" * 4)
    assert frame["text"].str.len().min() > 300
    model = TopicModel(num_topics=3, epochs=0)
    with pytest.warns(TopicWarning, match="share a passage"):
        model.fit(frame, text="text", group_by="author", verbose=False)
    assert model.network.encoder.phrases
    assert not model.plan.items_alone


def test_without_labels_the_ngrams_of_rare_words_are_left_out():
    texts = [WORDS[number % 9] for number in range(60)] + [f"zyxw{end}" for end in "abcde"]
    table = count_terms(texts, phrases=True, rules=WordRules(ngrams=True))
    terms = choose_vocabulary(table, labelled=False).terms
    ngrams = terms[is_ngram(terms)]
    assert len(ngrams)
    assert not any("yxw" in ngram for ngram in ngrams)
