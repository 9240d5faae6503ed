import contextlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from keras_llda import TopicModel, TopicWarning

# Function words, and the words of a topic.
LANGUAGES = {
    "French": ("le la les de et dans pour avec", "café crème gâteau fromage beurre pâtes"),
    "German": ("der die das und nicht mit für ist", "fußball tor spieler trainer stadion ecke"),
    "Spanish": ("el los que por con una del muy", "montaña río bosque árbol valle nieve"),
    "Russian": ("и в не на что это как по", "ракета орбита спутник планета комета луна"),
    "Arabic": ("في من على إلى عن هذا التي مع", "مدرسة كتاب معلم طالب أستاذ قلم"),
    "Hindi": ("का के में है और से को पर", "क्रिकेट गेंद खिलाड़ी मैदान टीम विकेट"),
    "Korean": ("그리고 그러나 또한 매우 있습니다 우리", "학교 선생님 학생 교실 숙제 시험"),
    "Chinese": ("的 了 是 我们 在 和 这个 因为", "股票 银行 投资 市场 利率 基金"),
    "Japanese": ("の は を に です から ます これ", "電車 新幹線 切符 ホーム 旅行 ホテル"),
    "Thai": ("ที่ และ ของ ใน เป็น ได้ ไม่ จะ", "อาหาร ข้าว ผลไม้ กาแฟ ขนม ทะเล"),
    "English": ("the of and with that from", "🎉 🎂 🇫🇷 party cake candles"),
}
UNSPACED = ("Chinese", "Japanese", "Thai")


@pytest.fixture(scope="module")
def posts():
    rng, rows = np.random.default_rng(0), []
    for language, kinds in LANGUAGES.items():
        for _ in range(80):
            words = np.transpose([rng.choice(kind.split(), 4, replace=False) for kind in kinds])
            rows.append((("" if language in UNSPACED else " ").join(words.flat), language))
    return pd.DataFrame(rows, columns=["text", "language"])


@pytest.mark.parametrize("label", [None, "language"])
def test_a_mixed_table_shows_whole_words_and_no_function_words(posts, label):
    model = TopicModel(num_topics=len(LANGUAGES), epochs=0)
    notice = pytest.warns(TopicWarning, match="several languages")
    with contextlib.nullcontext() if label else notice:
        model.fit(posts, text="text", label=label, verbose=False)
    shown = {frozenset(words) for words in model.topics(top=6)["words"]}
    assert shown == {frozenset(words.split()) for _, words in LANGUAGES.values()}


SCRIPT = """
import locale
import pandas as pd, tensorflow as tf, keras_llda
assert locale.getencoding() != "UTF-8"
posts = pd.read_csv("posts.csv")
model = keras_llda.TopicModel(epochs=0, keep_examples=True)
model.fit("posts.csv", text="text", label="language", verbose=False).save("model")
loaded = keras_llda.load("model")
assert loaded.topics().equals(model.topics())
loaded.export("export")
serve = tf.saved_model.load("export").signatures["serving_default"]
topics = serve(items=tf.constant(posts[["text"]].to_numpy()))["document_topic"].numpy()
assert [topic.decode() for topic in topics] == posts["language"].tolist()
"""


@pytest.mark.slow
def test_training_saving_and_serving_need_no_utf8_locale(posts, tmp_path):
    posts.assign(language="语言 " + posts["language"]).to_csv(tmp_path / "posts.csv", index=False)
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | locale, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
