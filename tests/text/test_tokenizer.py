import pytest

from keras_llda.text.rules import WordRules
from keras_llda.text.tokenizer import as_tensor, is_word, terms_from, tokenize


def terms(text, phrases=False, **rules):
    rules = WordRules(**rules)
    found = terms_from(tokenize(as_tensor([text]), rules), phrases, rules)
    return [term.decode() for term in found.to_list()[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, WORLD! x2_y", "hello world x2_y"),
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
        ("#Space a<b>c", "space a c"),
        ("C, C++, C#/F# c++11 Disney+.", "c c++ c# f# c++ 11 disney+"),
        ("a+b issue#12 18+ R&D AT&T rock&roll", "a b issue 12 18 r&d at&t rock roll"),
        ("_very_ Việt_Nam __init__ ___ 学_", "very việt_nam init 学"),
        ('<p class="a > b" hidden>red<BR/>wine</p>', "red wine"),
        ("<style>p {color: red}</style><!-- x -->one<script>\nf()</script>", "one"),
        ("f&uuml;r&nbsp;caf&eacute;&#39; &lt;em&gt;R&amp;D&lt;/em&gt;", "für café r&d"),
        ("[quote=ann][b]bold[/b][/quote] [sic]", "bold sic"),
        ("x<y and z>w <ann@mail.example>", "x y and z w ann mail example"),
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


def test_the_first_rules_stay_as_they_were():
    assert terms("<b>C++</b> x_y R&amp;D", version=1) == ["b", "c", "b", "x", "y", "r", "amp", "d"]


def test_phrases_add_pairs_and_stems():
    found = terms("Black hole entropy", phrases=True)
    assert found == ["black", "hole", "entropy", "black hole", "hole entropy", "black*", "entro*"]
    assert is_word(found).tolist() == [True] * 3 + [False] * 4


def test_ngrams_come_from_words_of_three_letters_or_more_without_a_digit():
    found = terms("Мой card is 4x4a", ngrams=True)
    assert found[4:] == [" <мо", " мой", " ой>", " <ca", " car", " ard", " rd>"]
    assert not is_word(found[4:]).any()


def test_a_stem_is_counted_in_characters():
    assert terms("москва", phrases=True) == ["москва", "москв*"]
