import pytest

from keras_llda.text.tokenizer import as_tensor, is_word, tokenize


def terms(text, phrases=False):
    return [term.decode() for term in tokenize(as_tensor([text]), phrases).to_list()[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, WORLD! x2_y", "hello world x2 y"),
        ("Straße STRASSE", "strasse strasse"),
        ("ΟΔΟΣ οδος МОСКВА", "οδοσ οδοσ москва"),
        ("CAFÉ cafe\u0301 cafe", "café café cafe"),
        ("ﬁne Ｗｉｄｅ", "fine wide"),
        ("a\tb\r\nc\u00a0d\u2028e\x00f", "a b c d e f"),
        ("机器学习", "机 机器 器 器学 学 学习 习"),
        ("gpu加速ok", "gpu 加 加速 速 ok"),
        ("猫", "猫"),
        ("データ ﾃﾞｰﾀ", "データ データ"),
        ("猫とデータの話です", "猫 と と データ の の 話 で です す"),
        ("ภาษาไทย", "ภา ภาษา ษาไท ไทย ย"),
        ("학교에서 학교", "학교 학교에서 학교"),
        ("İSTANBUL İstanbul IŞIK ışık", "istanbul istanbul işik işik"),
        ("كِتَابٌ كتـــاب أحمد احمد", "كتاب كتاب احمد احمد"),
        ("שָׁלוֹם", "שלום"),
        ("می\u200cشود میشود", "میشود میشود"),
        ("क्\u200dष \u095bरा ज\u093cरा", "क्ष ज\u093cरा ज\u093cरा"),
        ("don\u00b4t \u0301x", "don t x"),
        ("👍🏽👍 👩\u200d🚀 ⭐\ufe0f 1\ufe0f\u20e3", "👍 👍 👩 🚀 ⭐ 1"),
        ("🇫🇷🇩🇪", "🇫🇷 🇩🇪"),
        ("#Space a<b>c", "space a b c"),
        ("กินดี", "กิ กิน นดี ดี"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("한국어 단어", "한국 한국어 단어"),
        ("good😀🎉day ❤️", "good 😀 🎉 day ❤"),
        ("", ""),
        (" ?!… ", ""),
        ("bad\ud800half", "bad half"),
        (b"bad\xffbyte", "bad byte"),
    ],
)
def test_words(text, expected):
    assert terms(text) == expected.split()


def test_phrases_add_pairs_and_stems():
    found = terms("Black hole entropy", phrases=True)
    assert found == ["black", "hole", "entropy", "black hole", "hole entropy", "black*", "entro*"]
    assert is_word(found).tolist() == [True] * 3 + [False] * 4


def test_a_stem_is_counted_in_characters():
    assert terms("москва", phrases=True) == ["москва", "москв*"]
