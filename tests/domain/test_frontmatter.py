import pytest

from ygg.domain.frontmatter import listed, split


def test_scalars_stay_text():
    note = split("---\ntitle: 1.10\nday: 2025-06-17\nnone:\nm: {a: [off, 2]}\n---\n\nBody\n---\n")
    fields = {"title": "1.10", "day": "2025-06-17", "none": "", "m": {"a": ["off", "2"]}}
    assert note == (fields, "\nBody\n---\n", False)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Plain",
        "\n---\na: b\n---\n",
        "---\n\nA ruler.\n",
        "---\nProse\n---\n",
        "---\n# Hi\n---\n",
    ],
)
def test_look_alikes_are_body(text):
    assert split(text) == ({}, text, False)


@pytest.mark.parametrize(
    "value", ["Postmortem: twice", "{{date}}", "*bold*", "[" * 50_000, "'open", "a\x00b"], ids=len
)
def test_broken_yaml_costs_no_other_key(value):
    note = split(f"---\ntitle: {value}\ntags:\n- a\n---\nBody")
    assert note == ({"title": value, "tags": ["a"]}, "Body", True)


def test_a_block_that_never_closes_is_broken():
    assert split("---\nid: 1\nBody") == ({}, "---\nid: 1\nBody", True)


def test_a_second_block_is_read_only_on_request():
    text = "---\na: 1\n---\n\n---\nb: 2\n---\nBody"
    assert split(text).fields == {"a": "1"}
    assert split(text, stacked=True) == ({"a": "1", "b": "2"}, "Body", False)


@pytest.mark.parametrize("value", [["a", "", None, 2], "a, 2,", '["a", 2]', "[a, 2]"])
def test_lists_in_every_spelling(value):
    assert listed(value) == ["a", "2"]
