"""Keys among ordinary memories, people, other machines, projects and spaces."""

import time
from functools import partial

import pytest

from tests.support import spaces
from tests.support.frameworks import Direct
from tests.support.stores import exchange
from ygg import Client, Refusal

NS = ("users", "ada")
SUBJECT = "langgraph/users/ada/food"


def put(store, text, key="food"):
    store.put(NS, key, {"content": text})


def got(store, key="food"):
    item = store.get(NS, key)
    assert [each for each in store.search(NS) if each.key == key] == ([item] if item else [])
    return item and item.value["content"]


def every_text(local):
    found = (local.history(id=each["id"]) for each in local.list(archived=True, limit=0))
    return {entry["set"].get("content") for history in found for entry in history} - {None}


def test_an_item_is_one_memory_of_an_agent_with_its_history(store, client):
    put(store, "Likes soup")
    created = store.get(NS, "food").created_at
    store.put(NS, "food", {"likes": "Käse\nand bread"})
    [memory] = client.list(archived=True)
    assert memory["content"] == '{"likes": "Käse\nand bread"}'
    assert (memory["subject"], memory["type"]) == (SUBJECT, "store_item")
    assert [(c["by"], c["host"]) for c in client.history(memory["id"])] == [
        ("agent", "langgraph")
    ] * 2
    item = store.get(NS, "food")
    assert created == item.created_at < item.updated_at
    assert SUBJECT in client.brief()["text"]
    assert SUBJECT in client.read_tool("ygg_recall", {"query": "bread"}, "shop")
    store.delete(NS, "food")
    assert [each["archived"] for each in client.list(archived=True)] == [True]


def test_a_key_and_an_ordinary_memory_never_meet(store, tool, client):
    subjects = [SUBJECT, f" {SUBJECT}", "/memories/food"]
    before = [client.remember(f"Note {n}", subject=each) for n, each in enumerate(subjects[1:])]
    put(store, "Note 0")
    tool("create", path="/memories/food", file_text="Note 1")
    assert len(client.list()) == len(before) + 2
    assert client.remember("Note 0", type="store_item", subject=SUBJECT)["event"] == "ADD"
    assert (got(store), len(client.list())) == ("Note 0", 4)
    assert tool("view", path="/memories").splitlines()[1:] == [
        "6B\t/memories",
        "6B\t/memories/food",
    ]
    store.delete(NS, "food")
    tool("delete", path="/memories/food")
    assert [each["by"] for each in client.list()] == ["person"] * 2


def test_a_person_can_edit_it_in_any_way(store, client):
    store.put(NS, "food", {"likes": "soup"})
    id = client.list()[0]["id"]
    client.edit(id, '{\n  "likes": "stew"\n}\n', type="lesson", package="web", subject=SUBJECT)
    assert store.get(NS, "food").value == {"likes": "stew"}
    for text in ('{"likes": stew', "[1]", "[" * 5000, "(blank) 7", '(blank) "\\ud800"'):
        client.edit(id, text)
        assert got(store) == text
    for subject in ("dinner", ""):
        with pytest.raises(Refusal, match="finds this memory by its subject"):
            client.edit(id, subject=subject)
    client.revert(id, client.history(id)[0]["change"])
    assert store.get(NS, "food").value == {"likes": "soup"}
    client.archive(id)
    assert got(store) is None
    client.delete(id)
    put(store, "Again")
    assert got(store) == "Again"


def test_a_pin_is_guarded_after_the_web_and_a_waiting_edit_deletes_nothing(
    store, client, monkeypatch
):
    put(store, "Likes soup")
    id = client.pin(client.list()[0]["id"])["id"]
    monkeypatch.setattr("ygg.system.conversation.Known.has_read_web", lambda _: True)
    client.write_tool("ygg_update", {"id": id, "content": "Likes stew"}, "shop")
    assert got(store) == "Likes soup"
    with pytest.raises(Refusal, match="only the user"):
        put(store, "Likes bread")
    [waiting] = client.list(only="archived")
    client.unarchive(waiting["id"])
    assert got(store) == "Likes stew"


class Apart:
    """Two machines, each of whose writes is a minute later than the last."""

    def __init__(self, new_local, new_store):
        self.locals = new_local("one"), new_local("other")
        self.stores = [new_store(client=Direct(each)) for each in self.locals]
        self._now = time.time()

    def write(self, side, text, after_s=60):
        self._now += after_s
        self.locals[side].set_clock(self._now)
        store = self.stores[side]
        put(store, text) if text else store.delete(NS, "food")
        assert got(store) == text

    def agree_on(self, text):
        exchange(*self.locals)
        assert list(map(got, self.stores)) == [text] * 2
        assert [each.texts() for each in self.locals] == [[text] if text else []] * 2


@pytest.fixture
def apart(new_local, new_store):
    return Apart(new_local, new_store)


@pytest.mark.parametrize("existed", [False, True])
def test_machines_that_write_one_key_while_apart_agree_and_keep_both(apart, existed):
    if existed:
        apart.write(0, "start")
        apart.agree_on("start")
    apart.write(0, "earlier")
    apart.write(1, "later")
    apart.agree_on("later")
    assert {"earlier", "later"} <= every_text(apart.locals[0])
    assert [issue["kind"] for issue in apart.locals[0].review()["issues"]] == ["conflict"] * existed
    apart.write(0, "from a slow clock", after_s=-3600)
    apart.agree_on("from a slow clock")
    apart.write(0, None)
    apart.agree_on(None)
    apart.write(1, "earlier")
    apart.agree_on("earlier")


def test_an_older_form_that_arrives_after_a_delete_stays_dead(apart):
    apart.write(1, "older")
    apart.write(0, "newer")
    apart.write(0, None)
    apart.agree_on(None)
    assert every_text(apart.locals[1]) == {"older", "newer"}


def test_the_later_of_a_write_and_a_delete_holds(apart):
    apart.write(0, "start")
    apart.agree_on("start")
    apart.write(0, None)
    apart.write(1, "after the delete")
    apart.agree_on("after the delete")
    apart.write(1, "before the delete")
    apart.write(0, None)
    apart.agree_on(None)


def test_a_rename_leaves_no_older_form_behind_and_takes_an_edit_along(new_local, new_tool):
    one, other = new_local("one"), new_local("other")
    here, there = (new_tool(client=Direct(each)) for each in (one, other))
    one.set_clock(time.time() - 60)
    here("create", path="/memories/a", file_text="older")
    there("create", path="/memories/a", file_text="newer")
    exchange(one, other)
    here("rename", old_path="/memories/a", new_path="/memories/b")
    there("str_replace", path="/memories/a", old_str="newer", new_str="edited")
    exchange(one, other)
    for each in (one, other):
        assert [(m["subject"], m["content"]) for m in each.list()] == [("/memories/b", "edited")]


def test_a_key_is_one_after_its_projects_were_merged_elsewhere(new_local, new_store):
    one, other = new_local("one"), new_local("other")
    one.save("A note", project="old")
    put(new_store("shop", Direct(one)), "newer")
    one.merge_projects(project="old", into="shop")
    other.set_clock(time.time() - 60)
    put(new_store("old", Direct(other)), "older")
    exchange(one, other)
    store = new_store("old", Direct(other))
    assert got(store) == store.search(NS, limit=1)[0].value["content"] == "newer"
    store.delete(NS, "food")
    assert other.texts() == ["A note"]


def test_an_adapter_has_only_its_own_project(new_store, client):
    client.set_project("diary", private=True, local=True)
    for project in ("diary", "global", "shop"):
        assert got(new_store(project)) is None
        put(new_store(project), f"Soup for {project}")
    assert [got(new_store(name)) for name in ("diary", None)] == ["Soup for diary", "Soup for shop"]
    assert len(new_store("shop").search((), query="soup")) == 1
    assert sorted(hit["project"] for hit in client.recall("soup")) == ["global", "shop"]
    assert [each["project"] for each in client.list() if each["local"]] == ["diary"]


def test_an_item_comes_unasked_in_no_other_project(new_store, client):
    put(new_store("bot"), "Refresh the kiln token before opening the socket")
    ask = partial(client.injection, prompt="refresh the kiln token before opening the socket")
    assert SUBJECT in str(ask(project="bot"))
    assert "kiln" not in str(ask(project="shop"))


def test_keys_keep_to_their_space(local, new_store, client, tmp_path):
    from langgraph.store.base import PutOp

    put(new_store("billing"), "From before")
    local.new_space(name="work", remotes=[spaces.ACME])
    at_work = Direct(local, spaces.clone(tmp_path / "billing", "https://github.com/acme/billing"))
    store = new_store(None, at_work)
    put(store, "Edited at work")
    store.batch([PutOp(NS, key, {}) for key in ("a", "b")])
    assert [each["space"] for each in client.list(archived=True)] == ["work"] * 3
    assert not any(b"Edited at work" in line for line in local.shared_lines() if b'"ygg_' in line)
    assert got(new_store("billing")) == "Edited at work"
    with pytest.raises(Refusal, match="outside this folder's space"):
        put(new_store("bot", at_work), "From a work folder")
    spaces.move(local, "bot", "work")
    put(new_store("bot", at_work), "From a work folder")
    assert [each["space"] for each in client.list(project="bot")] == ["work"]


def test_a_vault_changes_no_file_and_takes_a_persons_edit(tool, client, tmp_path):
    texts = ["", "trailing  \r\n\r\n", "---\ntitle: mine\n---\n\n# Kiln\n", "Fire slowly"]
    client.set_vault(str(tmp_path / "vault"))
    for number, text in enumerate(texts):
        tool("create", path=f"/memories/{number}", file_text=text)
    client.sync_vault()
    [note] = [p for p in (tmp_path / "vault").rglob("*.md") if b"Fire slowly" in p.read_bytes()]
    note.write_bytes(note.read_bytes().replace(b"slowly", b"quickly, at last"))
    client.sync_vault()
    held = [each["text"] for each in client.read_keys("/memories", is_folder=True)]
    assert held == [*texts[:-1], "Fire quickly, at last"]


def test_off_stops_reads_and_writes(new_store, tool, tool_error, local, client, tmp_path):
    client.off()
    for store in (new_store("other"), new_store("shop", Direct(local, tmp_path))):
        for call in (partial(put, store, "soup"), partial(got, store)):
            with pytest.raises(ValueError, match="ygg is off"):
                call()
    with pytest.raises(tool_error, match="ygg is off"):
        tool("view", path="/memories")


def test_list_finds_a_subject_a_key_or_a_folder_and_a_backup_keeps_keys(
    ygg, new_tool, new_home, monkeypatch
):
    tool = new_tool(client=Client())
    paths = ["/memories/plans/a", "/memories/plans/A", "/memories/plans2"]
    for path in paths:
        tool("create", path=path, file_text="The same")
    ygg.remember("Use pnpm", "--subject", "Package manager")

    def listed(subject):
        return [each["subject"] for each in ygg.json("list", "--subject", subject)][::-1]

    assert listed("package  MANAGER") == ["Package manager"]
    assert listed("/memories/plans") == listed("/memories/plans/") == paths[:2]
    assert (listed(paths[1]), listed("package")) == (paths[1:2], [])
    assert f"{paths[2]}: The same" in ygg("list").out
    ygg("export", "--out", "all.jsonl")
    monkeypatch.setenv("YGG_HOME", str(new_home("other")))
    ygg("import", "all.jsonl")
    assert sorted(listed("/memories")) == sorted(paths)


def test_a_local_projects_new_values_stay_here(apart):
    one, other = apart.locals
    apart.write(0, "shared")
    one.set_project(project="shop", local=True)
    apart.write(0, "secret")
    exchange(one, other)
    apart.write(1, "theirs")
    exchange(one, other)
    apart.write(0, "secret")
    exchange(one, other)
    assert (every_text(other), got(apart.stores[0])) == ({"shared", "theirs"}, "secret")


def test_keys_do_not_fill_a_brief(store, client):
    for number in range(10):
        put(store, f"Likes soup {number}", f"key{number}")
    assert client.brief()["text"].count("Likes soup") == 3


def test_erasing_a_key_brings_back_no_older_form(apart):
    apart.write(1, "older")
    apart.write(0, "newer")
    apart.agree_on("newer")
    [newest] = apart.locals[0].list()
    assert len(apart.locals[0].delete(id=newest["id"])["archived"]) == 1
    apart.agree_on(None)
