from hypothesis import given
from hypothesis import strategies as st

from ygg.daemon.web import present
from ygg.domain.diffs import ADDED, REMOVED, diff

texts = st.lists(st.sampled_from(["a", "bc", " ", "\n", ",", "备", "🌳"]), max_size=30).map("".join)


def without(kind, pieces):
    return "".join(text for each, text in pieces if each != kind)


@given(texts, texts)
def test_the_pieces_spell_both_texts(old, new):
    pieces = diff(old, new)
    assert (without(ADDED, pieces), without(REMOVED, pieces)) == (old, new)


def test_neighbouring_words_are_one_change():
    assert diff("up to a day.", "up to three days.") == [
        ("=", "up to "),
        ("-", "a day"),
        ("+", "three days"),
        ("=", "."),
    ]


def test_unspaced_text_differs_by_the_character():
    assert diff("每周五备份", "每周六备份") == [
        ("=", "每周"),
        ("-", "五"),
        ("+", "六"),
        ("=", "备份"),
    ]


def test_long_texts_are_compared_by_line_and_then_not_at_all():
    middle = "".join(f"line {number} of the notes\n" for number in range(300))
    assert [kind for kind, _ in diff(f"a\n{middle}b", f"c\n{middle}d")] == list("-+=-+")
    old, new = "a\nb\n" * 60_000, "b\nc\n" * 60_000
    assert diff(old, new) == [("-", old), ("+", new)]


def test_each_side_of_a_conflict_is_compared_with_the_text_that_its_writer_saw(local):
    saved = local.remember(content="fire at noon")
    for text in ("fire at dawn", "fire at dusk"):
        local.edit(id=saved["id"], content=text, base=saved["change"])
    shown = present.memory(local.show(id=saved["id"]), local.history(id=saved["id"]))
    assert [without(ADDED, entry["pieces"]) for entry in shown["history"]] == ["fire at noon"] * 3
    assert sorted(version["pieces"][-1] for version in shown["versions"]) == [
        ("+", "dawn"),
        ("+", "dusk"),
    ]
