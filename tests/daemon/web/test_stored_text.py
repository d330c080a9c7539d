import pytest
from hypothesis import given
from hypothesis import strategies as st

from ygg.daemon.web.stored_text import pieces, preview, visible

FRAGMENTS = [
    *"[ ]( ) ![ < >= * ** __ ` ``` ```` ~~~ # | - + 404. \\ &#106; <b> : word é 见".split(),
    *("javascript:a", "https://a.test/(x)", "HTTP://b", " ", "    ", "\t", "\n", "\n", "\n\n"),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)


@given(texts, st.text())
def test_no_character_is_lost(source, anything):
    assert "".join(text for _, text in pieces(source)) == source
    assert "".join(text for _, text in pieces(source + anything)) == visible(source + anything)
    assert preview(source[:300]) == source[:300].strip()
    for kind, text in pieces(source):
        assert kind != "link" or text.lower().startswith(("http://", "https://"))


def test_only_a_fenced_block_is_code():
    block = "```sh\n  curl https://a.test\n```\n"
    assert pieces(f"Run `this`:\n{block}    then ```that```") == [
        ("text", "Run `this`:\n"),
        ("code", block),
        ("text", "    then ```that```"),
    ]


@pytest.mark.parametrize(
    "address", ["https://a.test", "https://a.test/x_y_(z)", "http://a.test:80/*/x?a=1&b=~2#c"]
)
def test_a_bare_address_is_a_link(address):
    for around in ("{}", "See {}.", "(see {}), then", '"{}"', "见 {}了"):
        assert [text for kind, text in pieces(around.format(address)) if kind == "link"] == [
            address
        ]


def test_hidden_characters_are_spelled_out_and_a_cut_is_marked():
    assert pieces("ok\U000e0041\x1b\u202e") == [("text", "ok\\U000e0041\\x1b\\u202e")]
    assert preview("hot " * 1000) == "hot " * 80 + "…"
