from collections import Counter

import pytest

from keras_llda.text.affixes import Affixes

KOREAN = "증상이 증상을 북쪽에서 섬의 섬에 고양이 고양이를 어린이 지하철 사망했다 작은 마을"
OTHERS = "بالرنين للرئاسة بفيروس الفيروس بطولة والدة ולמדינה למדינה למדינה מדינה מדינה מדינה"


@pytest.mark.parametrize(
    ("word", "bare"),
    [
        ("증상이", "증상"),
        ("북쪽에서", "북쪽"),
        ("섬의", "섬"),
        ("사망했다", "사망"),
        ("고양이", "고양이"),
        ("어린이", "어린이"),
        ("지하철", "지하철"),
        ("마을", "마을"),
        ("작은", ""),
        ("있습니다", ""),
        ("بالرنين", "الرنين"),
        ("للرئاسة", "الرئاسة"),
        ("بفيروس", "فيروس"),
        ("بطولة", "بطولة"),
        ("والدة", "والدة"),
        ("ולמדינה", "מדינה"),
        ("word", "word"),
    ],
)
def test_a_word_loses_its_particles_and_nothing_else(word, bare):
    assert Affixes(Counter(f"{KOREAN} {OTHERS}".split())).bare(word) == bare
