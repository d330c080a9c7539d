"""The guards before a delete, and edits that must bury nothing."""

import pytest

from tests.support.stores import exchange
from ygg import Client
from ygg.errors import Refusal


@pytest.fixture
def answering(monkeypatch):
    """Makes it a terminal, where `reply` answers the question."""

    def set_reply(reply):
        monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
        monkeypatch.setattr("click.prompt", lambda *_, **__: reply())

    return set_reply


@pytest.mark.parametrize(
    ("answer", "code", "archived"), [("no", 2, [False]), ("A", 0, [True]), ("y", 0, [])]
)
def test_delete_shows_the_text_and_offers_to_archive(ygg, answering, answer, code, archived):
    key = ygg.remember("the kiln\x1b[2J fires at 1200")
    answering(lambda: answer)
    shown = ygg("delete", key[:10], code=code).err
    assert ("fires at 1200" in shown, "\x1b" in shown) == (True, False)
    left = Client().list() + Client().list(archived=True)
    assert list({each["id"]: each["archived"] for each in left}.values()) == archived
    answering(lambda: pytest.fail("it asked"))
    ygg("delete", ygg.remember("another"), "--yes")


def test_reset_deletes_only_what_it_showed(ygg, answering):
    ygg.remember("shown")
    rescued = ygg.remember("moved meanwhile")

    def reply():
        Client().remember("arrived meanwhile")
        Client().edit(rescued, project="blog")
        return "delete"

    answering(reply)
    result = ygg("reset", "--project", "shop")
    assert (result.out, "[shop] shown" in result.err) == ("deleted 1 memory\n", True)
    assert {each["content"] for each in ygg.json("list")} == {
        "arrived meanwhile",
        "moved meanwhile",
    }


@pytest.mark.parametrize("id", ["ygg_", "YGG_ ", "ygg_…", "loc_", "spm_", "_"])
def test_an_id_with_no_digits_is_refused(ygg, id):
    key = ygg.remember("the only one")
    for verb in ("delete", "archive", "pin", "show", "history", "supersede", "relations"):
        assert "id is empty" in ygg(verb, id, code=2).err
    ygg("edit", id, "other text", code=2)
    ygg("remember", "newer", "--supersedes", id, code=2)
    assert [each["id"] for each in ygg.json("list")] == [key]


@pytest.fixture
def conflict(local, new_local):
    """A memory with two texts, as it was shown, and the arrival of a third with the oldest time."""
    others = new_local("desktop"), new_local("server")
    local.set_clock(1000)
    key = local.save("first")
    for seconds, machine in enumerate((*reversed(others), local), 2000):
        machine.take(local.shared_lines())
        machine.set_clock(seconds)
        machine.edit(id=key, content=f"from {machine.home.path.name}")
    exchange(local, others[0])
    shown = local.show(id=key)
    exchange(local, others[1])
    return key, shown


def texts(local, key):
    shown = local.show(id=key)
    return sorted(each["set"]["content"] for each in shown.get("versions", ())) or shown["content"]


@pytest.mark.parametrize("told_by", ["base", "seen"])
def test_resolving_replaces_only_the_texts_that_were_seen(local, conflict, told_by):
    key, shown = conflict
    told = {"base": shown["change"], "seen": [each["change"] for each in shown["versions"]]}
    local.edit(id=key, content="both", resolve=True, **{told_by: told[told_by]})
    assert texts(local, key) == ["both", "from server"]
    local.edit(id=key, content="all", resolve=True, base=local.show(id=key)["change"])
    assert texts(local, key) == "all"


def test_keeping_one_side_replaces_only_the_texts_that_were_seen(local, conflict):
    key, shown = conflict
    seen = [each["change"] for each in shown["versions"]]
    local.revert(id=key, change=seen[0], seen=seen)
    assert texts(local, key) == ["from desktop", "from server"]
    with pytest.raises(Refusal):
        local.edit(id=key, content="x", resolve=True, seen=["ffff0000ffff"])


def test_an_edit_that_arrives_while_the_editor_is_open_is_kept(ygg, monkeypatch):
    key = ygg.remember("first")
    base = Client().show(key)["change"]
    for text in ("one", "two"):
        Client().edit(key, text, base=base)

    def editor(*_, filename, **__):
        Client().edit(key, "three", base=base)
        with open(filename, "w") as file:
            file.write("one and two")

    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.edit", editor)
    assert "edited elsewhere" in ygg("edit", key, "--resolve").err
    versions = Client().show(key)["versions"]
    assert {each["set"]["content"] for each in versions} == {"one and two", "three"}


@pytest.mark.parametrize(("flags", "type"), [((), "lesson"), (("--text-only",), "fix")])
@pytest.mark.parametrize("project", ["shop", "global"])
def test_revert_never_changes_the_project(ygg, project, flags, type):
    key = ygg.remember("public", "--type", "lesson", "--project", project)
    first = ygg.json("show", key)["change"]
    ygg("edit", key, "private", "--project", "diary", "--type", "fix")
    after = ygg.json("revert", key, first, *flags)
    facts = [after[name] for name in ("content", "project", "scope", "type")]
    assert facts == ["public", "diary", "project", type]
