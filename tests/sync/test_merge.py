from hypothesis import given
from hypothesis import strategies as st

from tests.support.histories import KEYS, histories
from ygg.domain.memory import fold
from ygg_sync import change, merge

KEY = KEYS[1]
one_key = histories([KEY])


def join(held, incoming):
    added, erased = merge.union(held, incoming)
    return [each for each in held if each not in erased] + added


def state(changes):
    return {each.id for each in changes}, fold(changes)


@given(one_key, one_key, one_key)
def test_union_and_fold_are_commutative_associative_and_idempotent(a, b, c):
    a, b, c = (join([], each) for each in (a, b, c))
    assert state(join(a, b)) == state(join(b, a))
    assert state(join(join(a, b), c)) == state(join(a, join(b, c)))
    assert state(join(a, a)) == state(a)


@given(one_key, st.randoms())
def test_the_fold_ignores_order_and_repeats(changes, random):
    shuffled = changes * 2
    random.shuffle(shuffled)
    assert fold(shuffled) == fold(changes)


def text(stamp, content, *replaced):
    return change.write(KEY, stamp, "n", {"content": content}, [each.id for each in replaced])


def test_two_edits_of_one_text_conflict_and_the_later_shows():
    first = text(1, "a")
    folded = fold([first, text(3, "late", first), text(2, "early", first)])
    assert (folded.fields["content"], folded.conflict) == ("late", True)


def test_equal_edits_do_not_conflict():
    first = text(1, "a")
    assert not fold([first, text(2, "b", first), text(3, "b", first)]).conflict


def test_a_gap_in_the_history_is_no_conflict():
    first = text(1, "a")
    assert not fold([first, text(3, "c", text(2, "b", first))]).conflict


def test_a_value_of_the_wrong_kind_leaves_the_earlier_one():
    assert fold([text(1, "a"), text(2, 7)]).fields["content"] == "a"


def test_a_stamp_beats_all_that_was_seen():
    assert change.next_stamp(5, [text(900, "a")]) == 901
    assert change.next_stamp(1000, [text(900, "a")]) == 1000
