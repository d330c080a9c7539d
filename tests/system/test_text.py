import sys
import unicodedata
from itertools import pairwise
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import ygg as package
from ygg.system.text import _LONG_RUN_OF_MARKS, normalise

MARKS = "\u0301\u0316\u0327\u0344\u05b0\u0f73\u20d0\u3099\uff9e"
runs = st.text(MARKS + "\u034f\u200d¨😀", min_size=32, max_size=70)


@given(
    st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]),
    st.lists(runs | st.text("aệｶ한\u1100\u1161 ", max_size=3), max_size=4).map("".join),
)
def test_the_result_is_the_standard_one(form, text):
    assert normalise(form, text) == unicodedata.normalize(form, text)


def test_every_character_that_becomes_a_mark_is_known():
    marks = [
        each
        for each in map(chr, range(sys.maxunicode + 1))
        if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])
    ]
    assert _LONG_RUN_OF_MARKS.fullmatch("".join(marks))


def test_a_flood_of_marks_is_saved_and_found_without_the_slow_sort(ygg, monkeypatch):
    real = unicodedata.normalize

    def watched(form, text):
        classes = map(unicodedata.combining, text)
        assert sum(first > second > 0 for first, second in pairwise(classes)) < 100
        return real(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    text = "kiln a" + "\u0301\u0316" * 50_000
    saved = ygg.remember(text)
    assert [hit["id"] for hit in ygg.json("recall", text)] == [saved]


def test_nothing_normalises_by_itself():
    sources = Path(package.__file__).parent.rglob("*.py")
    direct = [path.name for path in sources if b"unicodedata.normalize(" in path.read_bytes()]
    assert direct == ["text.py"]
