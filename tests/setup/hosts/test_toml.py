import pytest

from ygg.setup.hosts import toml

ENTRY = {"command": "C:\\Jörg\\python", "args": ["mcp"], "env": {"YGG_HOME": "/a b"}}


def with_entry(value):
    return value | {"mcp_servers": value.get("mcp_servers", {}) | {"yggdrasil": ENTRY}}


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# only this\nmodel = "x"  # why\n',
        '[mcp_servers.a]\ncommand = "a"\n\n# About b\n[b]\nc = 1\n',
        '[mcp_servers.a]\r\ncommand = "a"\r\n',
        'mcp_servers = { a = { command = "a" } }\n',
        'mcp_servers.a.command = "a"\n[b]\nc = 1\n',
        "[mcp_servers]\n",
        'note = """\n[mcp_servers.yggdrasil]\nnot a table\n"""\n',
        '[[profiles]]\nname = "a"\nrows = [\n  ["x"]\n]\n',
    ],
)
def test_an_entry_is_added_to_any_layout_and_removed_again(text):
    before = toml.parse(text)
    added = toml.rewrite(text, with_entry(before))
    assert toml.parse(added) == with_entry(before)
    assert added.count("\r\n") in (0, added.count("\n"))
    assert toml.rewrite(added, before).split() == text.split()


def test_the_comment_above_the_next_table_stays_with_it():
    text = '[mcp_servers.a]\ncommand = "a"\n\n# About b\n[b]\nc = 1\n'
    added = toml.rewrite(text, with_entry(toml.parse(text)))
    assert added.startswith(text)

    later = "\n# About d\n[d]\ne = 1\n"
    assert toml.rewrite(added + later, toml.parse(text + later)) == text + later
