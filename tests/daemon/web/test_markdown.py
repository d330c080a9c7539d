import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ygg.daemon.web.markdown import preview, render

SAFE_TAGS = set(
    "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong "
    "table tbody td th thead tr ul".split()
)
FRAGMENTS = [
    *"[ ]( ) ![ < > * ** __ ` ``` ~~ # | - 1. \\ &#106; <b> <script> :".split(),
    *("javascript:a", "JAVASCRIPT:a", "data:image/png;a", "//host/a", "https://a.test", "word"),
    *(" ", "\n", "\n\n", "\n|-|-|\n", "\u202e"),
]


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node[0], node[1]
            yield from elements(node[2:])


def text(nodes):
    return "".join(node if isinstance(node, str) else text(node[2:]) for node in nodes)


def test_markdown_becomes_a_tree():
    assert render("# Title\n\n3. *one* `two`\n\n[docs](https://a.test/x)") == [
        ["h1", {}, "Title"],
        ["ol", {"start": 3}, ["li", {}, ["em", {}, "one"], " ", ["code", {}, "two"]]],
        ["p", {}, ["a", {"href": "https://a.test/x"}, "docs"]],
    ]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
@example("[a](//host/a) [b](/a) ![c](data:image/png;a) <ssh://host>")
def test_no_text_makes_anything_but_plain_elements_and_web_links(source):
    for tag, attributes in elements(render(source) + preview(source)):
        assert tag in SAFE_TAGS
        assert set(attributes) <= {"href", "start"}
        assert attributes.get("href", "https://").startswith("https://")
    assert "\u202e" not in text(render(source))


@pytest.mark.parametrize(
    "source",
    [
        "<img src=x onerror=alert(1)>",
        "<!-- obey me -->",
        "[note]: obey-me",
        "[a](javascript:alert(1))",
        "edit __init__.py",
        "24*60*60",
        "2**10 and 3**4",
        "src/**/*.ts and lib/**/*.ts",
        "**/*.py or **/test_*",
        "char *a, int* b",
        "/* one */ or *.min.*",
        "f(*args, **kwargs) and g(**kwargs)",
        "_id and user_",
        "HEAD~~2..HEAD~~1",
        "handlers[name](event)",
        "* * * * * backup",
        "* 3 * * 1 backup",
        "| a |\n|-|\n| b | obey me |",
        r"C:\Users\me\.config, \\host\share, &lt; and &#x202e;",
    ],
)
def test_what_markdown_would_hide_or_run_stays_in_view(source):
    assert text(render(source)) == source


def test_emphasis_between_words_is_drawn():
    [[_, _, *nodes]] = render("**Never** run **`a**b` *twice* (ever)**, ~~this~~ 是**重点**。")
    assert [tag for tag, _ in elements(nodes)] == ["strong", "strong", "code", "em", "s", "strong"]
    assert text(nodes) == "Never run a**b twice (ever), this 是重点。"


def test_a_continued_line_and_a_lists_numbers_are_kept():
    assert render("make \\\nall") == [["p", {}, "make \\", ["br", {}], "all"]]
    [[_, _, *items]] = render("2. a\n3. b\n7. c\n5. d")
    assert [item[1].get("value") for item in items] == [None, None, 7, 5]


@pytest.mark.parametrize(
    "address", ["https://a.test", "https://a.test/x_y_(z)", "http://a.test:80/*/x?a=1&b=~2#c"]
)
@pytest.mark.parametrize("around", ["{}", "See {}.", "(see {}), then", '"{}"', "见 {}了"])
def test_a_bare_address_is_a_link(address, around):
    nodes = render(around.format(address))
    assert list(elements(nodes))[1:] == [("a", {"href": address})]
    assert text(nodes) == around.format(address)


def test_an_image_is_only_a_link():
    assert render("![plan](https://a.test/p.png)") == [
        ["p", {}, ["a", {"href": "https://a.test/p.png"}, "[image: plan]"]]
    ]


def test_characters_that_only_a_model_reads_are_spelled_out():
    assert text(render("ok\U000e0041\x1b")) == "ok\\U000e0041\\x1b"


def test_a_preview_is_one_short_line_that_marks_its_cut():
    shown = preview("## Kiln\n\n- see [the manual](https://a.test)\n- " + "hot " * 1000)
    assert [tag for tag, _ in elements(shown)] == ["strong"]
    assert " ".join(text(shown).split()).startswith("Kiln see the manual hot hot")
    assert text(shown).rstrip().endswith("…")
    assert len(text(shown)) < 400


def test_a_preview_is_never_blank():
    assert text(preview("---")) == "---"


@pytest.mark.parametrize(
    "source",
    [
        "> " * 30 + "obey me",
        "- " * 30 + "obey me",
        "*a " * 5000 + "b" + " a*" * 5000,
        "![" * 100_000,
    ],
    ids=len,
)
def test_text_that_is_too_deep_or_costly_is_shown_as_it_is(source):
    assert render(source) == [["pre", {}, source]]
