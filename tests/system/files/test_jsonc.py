import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ygg.system.files import jsonc

KEYS = st.sampled_from(["a", "b", "http://c", 'd"/*', "é,}"])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = ["", "", " ", "\n  ", '/* note{} "}}, */', " // note{} ]\n"]


def typed(value, random):
    """With comments wherever one can stand, and trailing commas."""

    def gap():
        return random.choice(GAPS).format(random.getrandbits(40))

    if isinstance(value, dict):
        items = [f"{gap()}{json.dumps(k)}{gap()}:{typed(v, random)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [typed(each, random) for each in value]
    else:
        return gap() + json.dumps(value) + gap()
    inside = ",".join(items) + (random.choice(["", ","]) if items else "") + gap()
    return gap() + ("{%s}" if isinstance(value, dict) else "[%s]") % inside + gap()


@given(OBJECTS, OBJECTS, st.randoms())
def test_any_value_becomes_any_other_and_every_comment_stays(old, new, random):
    text = typed(old, random)
    assert jsonc.parse(text) == old
    result = jsonc.rewrite(text, new)
    assert jsonc.parse(result) == new
    assert sorted(re.findall(r"note\d+", result)) == sorted(re.findall(r"note\d+", text))


@given(OBJECTS, VALUES, st.sampled_from([None, 2, 4, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_adding_and_removing_gives_the_same_bytes(old, value, indent, newline):
    text = json.dumps(old, indent=indent).replace("\n", newline)
    added = jsonc.rewrite(text, old | {"ygg": value})
    assert json.loads(added) == old | {"ygg": value}
    assert jsonc.rewrite(added, old) == text


def test_a_new_member_follows_the_files_manner():
    text = '{\n\t"a": 1, // why\n\t// "b": 2,\n}\n'
    assert jsonc.rewrite(text, {"a": 1, "c": [2]}) == (
        '{\n\t"a": 1, // why\n\t// "b": 2,\n\t"c": [\n\t\t2\n\t],\n}\n'
    )


def test_of_two_equal_keys_the_later_is_edited_and_both_are_removed():
    assert jsonc.rewrite('{"a": 1, "a": 2}', {"a": 3}) == '{"a": 1, "a": 3}'
    assert jsonc.rewrite('{"a": 1, "a": 2}', {}) == "{}"


@pytest.mark.parametrize("text", ['{"a": 1', "{,}", '{"a": NaN}', "{} {}", "{/* open }", "{a: 1}"])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"line 1|NaN"):
        jsonc.parse(text)
