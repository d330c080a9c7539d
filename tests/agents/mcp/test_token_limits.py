"""What a named token sees and changes, whatever it sends to whichever tool."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product

import pytest

from tests.support.chats import read, talk
from tests.support.spaces import ACME, clone, move
from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import Holder
from ygg.errors import Refusal
from ygg.operations.hooks import recent_failures
from ygg.operations.memories.edit import edit
from ygg.operations.memories.remember import remember
from ygg.operations.tools.catalog import TOOLS
from ygg.store import tokens
from ygg.store.log import changes
from ygg.store.projections import memories
from ygg.system.places import projects

# Each project's texts carry its mark. `stray` is a local memory of shop, `guest` another user's.
PROJECTS = ("shop", "blog", "diary", "scratch", "billing", "ledger", "global")
MARK = re.compile(r"zq([a-z]+?)(chat)?qz")
RANDOM = re.compile(r"[0-9a-f]{8,}")
LIMITS = {
    "a project": ({"project": "shop"}, "shop", {"shop"}),
    "a private project": ({"project": "diary", "chats": True}, "diary", {"diary"}),
    "shared": ({"space": "shared", "chats": True}, "shop", {"shop", "blog", "global"}),
    "a named space": ({"space": "work"}, "billing", {"billing", "ledger"}),
    "reading": ({"read_only": True}, "shop", {"shop", "blog", "global"}),
}


def caller(machine, *, stands_in="", is_remote=False, **limits):
    secret = machine.engine.run("new_token", {"name": os.urandom(4).hex(), **limits})["token"]
    holder = Holder(tokens.holding(machine.home, secret).id, False, is_remote)

    def call(tool, **given):
        try:
            return machine.engine.run(
                *holder.request_for(ToolCall(1, tool, given, False), stands_in)
            )
        except Refusal as error:
            return f"refused: {error}"

    return call


def saved(reply):
    return json.loads(reply.splitlines()[0])


def plant(machine, tmp_path):
    """Like texts everywhere, so that each is a match, a rival and a duplicate of the others."""
    run, ids = machine.engine.run, {}
    run("new_space", {"name": "work", "remotes": [ACME]})

    def save(mark, project, **more):
        text = f"Always fire the kiln slowly, says zq{mark}qz"
        fields = {"type": "convention", "subject": "firing", "tags": ["kiln"], "pinned": True}
        saved = run("remember", {"content": text, "project": project, **fields}, **more)
        ids[mark] = saved["id"]

    run("set_project", {"project": "diary", "private": True})
    run("set_project", {"project": "scratch", "local": True})
    for name in PROJECTS:
        owner = "acme" if name in ("billing", "ledger") else "me"
        folder = clone(tmp_path / "code" / name, f"git@github.com:{owner}/{name}.git")
        (folder / "notes.txt").write_text("kiln")
        place = projects.locate(folder)
        save(name, name, place=place)
        run("edit", {"id": ids[name], "files": ["notes.txt"]}, place=place)
        if name != "global":
            said = f"Why does the kiln fire slowly, zq{name}chatqz?"
            run("save_handover", {"*": [name, "codex", name, {"task": said}]}, place=place)
            talk(machine, folder, name, said, "The kiln's element was worn")
    save("stray", "shop")
    ids["stray"] = run("edit", {"id": ids["stray"], "space": "local"})["id"]
    save("guest", "shop", user_id="guest")
    for one, other in product(("shop", "diary"), ("blog", "diary", "scratch", "stray")):
        if one != other:
            run("relate", {"*": [ids[one], "contradicts", ids[other]]})
    # Published from the diary, with its earlier text in its history.
    old = run("remember", {"content": "The kiln cracked, zqdiaryqz", "project": "diary"})["id"]
    run("edit", {"id": old, "content": "The kiln cracked", "project": "shop"})
    run("supersede", {"id": old, "by": ids["diary"]})
    ids["published"] = old
    read(machine)
    chats = {each["project"]: each["id"] for each in run("chats", {"limit": 0})}
    recent_failures.note(machine.engine.context, "shop", "s", ["KeyError: no kiln 'zqfailureqz'"])
    return ids, chats


@pytest.fixture
def planted(house, tmp_path):
    machine = house.new("laptop")
    machine.go()
    return machine, *plant(machine, tmp_path)


class _Undone(Exception):
    pass


@contextmanager
def undone(store):
    """So that each call meets the same store. Yields the memories that were changed, afterwards."""
    touched = []
    with suppress(_Undone), store.one_commit():
        with store.write() as transaction:
            before = changes.position(transaction.db)
        yield touched
        with store.write() as transaction:
            rows = transaction.db.execute("SELECT key FROM changes WHERE rowid > ?", [before])
            touched += memories.get_many(transaction.db, {key for (key,) in rows}).values()
            raise _Undone


def calls_of(own_id, own_project):
    """For each tool, arguments with which it succeeds, alone and with each other argument."""
    usual = {"query": "fire the kiln slowly", "content": "Never fire the kiln slowly"}
    usual |= {"id": own_id, "project": own_project}
    by_type = {"boolean": [True], "integer": [50], "number": [1], "array": [["notes.txt"]]}
    for tool, about in TOOLS.items():
        fields = about["inputSchema"]["properties"]
        base = {name: value for name, value in usual.items() if name in fields}
        yield tool, base, None
        for name, field in fields.items():
            yield tool, base, name if field["type"] in ("string", "array") else None
            for value in by_type.get(field["type"], ["fix", "firing"]):
                yield tool, base | {name: value}, None


def test_no_tool_shows_changes_or_confirms_what_a_token_does_not_open(planted, monkeypatch):
    machine, ids, chats = planted
    monkeypatch.chdir(folder := os.path.abspath("../code/shop"))
    callers = {name: caller(machine, **limits) for name, (limits, _, _) in LIMITS.items()}
    looked_at, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda p, **more: looked_at.append(str(p)) or stat(p, **more))
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("it ran git"))

    for name, (limits, own, opened) in LIMITS.items():
        closed_ids = [id for mark, id in ids.items() if mark not in {*opened, "published"}]
        closed_ids += [] if "shop" in opened else [ids["published"]]
        closed_chats = [id for p, id in chats.items() if p not in opened or "chats" not in limits]
        closed_projects = sorted({*PROJECTS} - opened)
        shown = set()

        def ask(tool, given, name=name, limits=limits, opened=opened):
            with undone(machine.engine.store) as touched:
                reply = callers[name](tool, **given)
            for memory in touched:
                assert not limits.get("read_only"), (name, tool, given)
                assert memory.project in opened, (name, tool, given)
                assert memory.key not in (ids["stray"], ids["guest"]), (name, tool, given)
            return reply

        for tool, given, field in [
            *calls_of(ids[own], own),
            ("ygg_get", {"id": ids["published"]}, ""),
        ]:
            if not field:
                reply = ask(tool, given)
                shown |= set(MARK.findall(reply))
                hidden = {*closed_ids, *closed_chats} - {given.get("id")}
                assert not [id for id in hidden if id[:12] in reply], reply
                assert not [p for p in {*closed_projects} - {"global"} if f'"{p}"' in reply], reply
                continue
            ask(tool, given | {field: folder})
            # One for every space can start a project, and so tell that a name is free.
            for values in [closed_ids, closed_chats, closed_projects][: 2 + (name != "reading")]:
                for value in values:
                    made_up = value[:5].ljust(len(value), "f") if "_" in value else value * 2
                    absent = ask(tool, given | {field: made_up})
                    reply = ask(tool, given | {field: value})
                    shown |= set(MARK.findall(reply))
                    assert RANDOM.sub("", reply.replace(value, "")) == RANDOM.sub(
                        "", absent.replace(made_up, "").replace(value, "")
                    ), (name, tool, field)
                    if not absent.startswith("refused"):
                        break  # This argument is plain text, so one value is enough.
        kinds = ("", "chat") if "chats" in limits else ("",)
        assert shown == set(product(opened, kinds)) - {("global", "chat")}, name
    assert not [path for path in looked_at if "notes.txt" in path or folder in path]


def test_a_write_outside_is_refused_by_name_and_the_open_projects_are_listed(local):
    local.new_space(name="work")
    for name in ("billing", "ledger"):
        local.save("Round half up", project=name)
        move(local, name, "work")
    local.save("Fire slowly")
    call = caller(local, space="work")
    assert saved(call("ygg_remember", content="Cents", project="Ledger"))["event"] == "ADD"
    assert local.texts(space="work", project="ledger") == ["Cents", "Round half up"]
    for name in ("shop", "global", "new", None):
        reply = call("ygg_remember", content="Leak", project=name)
        assert f"not open the project '{name or 'global'}'" in reply
        assert reply.endswith(": billing, ledger")
    assert "not open the project" in caller(local, space="work", stands_in="shop")("ygg_health")
    assert "Leak" not in local.texts()


def test_the_door_refuses_a_write_that_no_tool_checked(local):
    own, other = local.save("Fire slowly"), local.save("Post weekly", project="blog")
    secret = local.new_token(name="ci", project="shop")["token"]
    context = replace(local.context, grant=tokens.holding(local.home, secret).grant)
    for write in (
        lambda: remember(context, "Leak", "blog"),
        lambda: edit(context, own, project="blog"),
        lambda: edit(context, other, pinned=True),
    ):
        with pytest.raises(Refusal, match=r"cannot write in 'blog'|no memory has the id"):
            write()
    assert local.texts(project="blog") == ["Post weekly"]


def test_one_for_every_space_stands_in_the_project_of_its_url(local):
    local.new_space(name="work")
    local.save("Round the kiln's bill", project="billing")
    move(local, "billing", "work")
    local.save("The kiln is mine", project="diary")
    local.set_project(project="diary", private=True)
    assert "bill" in caller(local, stands_in="billing")("ygg_recall", query="kiln")
    assert "no matches" in caller(local)("ygg_recall", query="kiln")
    assert "not open the project" in caller(local, stands_in="diary")("ygg_recall", query="kiln")
    assert saved(caller(local, stands_in="new")("ygg_remember", content="x y"))["project"] == "new"


def test_a_path_is_only_a_name_for_it(local, tmp_path):
    local.new_space(name="work", remotes=[ACME])
    folder = str(clone(tmp_path / "api", "git@github.com:acme/api.git"))
    assert saved(caller(local, stands_in=folder)("ygg_health"))["project"] == folder
    assert saved(caller(local)("ygg_remember", content="x y", project=folder))["project"] == "api"
    assert local.texts(space="work") == []


def test_one_for_a_local_project_saves_locally(local):
    local.save("Fire the kiln slowly")
    local.set_project(project="shop", local=True)
    call = caller(local, project="shop")
    assert saved(call("ygg_remember", content="The kiln is new"))["local"]
    assert saved(call("ygg_health"))["memory_count"] == 2


def leave(local):
    local.erase_space(space="work", force=True)
    local.save("Mine now", project="other")


@pytest.mark.parametrize(
    ("limits", "event", "why"),
    [
        ({"space": "work"}, leave, "space is no longer"),
        ({"project": "billing"}, leave, "space is no longer"),
        ({"project": "shop"}, lambda s: move(s, "shop", "work"), "has moved"),
        ({"project": "billing"}, lambda s: move(s, "billing", "shared"), "has moved"),
        ({"project": "shop"}, lambda s: s.set_project(project="shop", local=True), "has moved"),
        ({"project": "shop"}, lambda s: s.merge_projects(project="blog", into="shop"), "merged"),
        ({"project": "shop"}, lambda s: s.merge_projects(project="shop", into="blog"), "merged"),
    ],
)
def test_a_token_lapses_rather_than_get_wider(local, limits, event, why):
    local.new_space(name="work")
    for name in ("shop", "blog", "billing"):
        local.save("The kiln is hot", project=name)
    move(local, "billing", "work")
    call = caller(local, **limits)
    assert "is hot" in call("ygg_recall", query="kiln")
    event(local)
    assert "opens nothing now" in call("ygg_recall", query="kiln")
    assert "opens nothing now" in call("ygg_remember", content="More")
    assert why in local.tokens()[0]["lapsed"]


def test_a_move_names_a_lapsed_token_and_one_that_gains_with_no_memory_moved(ygg):
    ygg("remember", "The kiln is hot")
    assert "no memories yet" in ygg("token", "new", "typo", "--project", "shpo").err
    ygg("token", "new", "own", "--project", "shop")
    ygg("token", "new", "all")
    ygg("project", "set", "shop", "--local")
    assert "the token own, the token all" in ygg("space", "move", "shop", "shared", code=2).err


def test_a_move_names_the_tokens_that_it_ends(ygg):
    ygg("remember", "The kiln is hot", "--project", "shop")
    ygg("space", "new", "work")
    for name, limits in {"own": ["--project=shop"], "blog": ["--project=blog"], "all": []}.items():
        ygg("token", "new", name, *limits)
    assert "must be made anew: own." in ygg("space", "move", "shop", "work", code=2).err
    assert ygg.json("space", "move", "shop", "work", "--yes")["lapsing_tokens"] == ["own"]
    assert [each["name"] for each in ygg.json("token", "list") if each["lapsed"]] == ["own"]
    assert ygg.json("space", "move", "shop", "local", "--yes")["lapsing_tokens"] == []


def test_a_move_names_the_tokens_that_gain_by_it(local):
    local.new_space(name="work")
    local.save("The kiln is hot")
    for name, limits in {"a": {"space": "work"}, "b": {"space": "shared"}, "c": {}}.items():
        local.new_token(name=name, **limits)
    assert local.preview_move(project="shop", space="work")["gain"] == ["the token a"]
    move(local, "shop", "local")
    gain = local.preview_move(project="shop", space="shared")["gain"]
    assert gain == ["the token b", "the token c"]
    local.set_project(project="shop", private=True)
    assert local.preview_move(project="shop", space="shared")["gain"] == []


def test_a_space_for_local_models_is_closed_to_remote_callers(local):
    local.new_space(name="work", local_models=True)
    local.save("The kiln is hot")
    move(local, "shop", "work")
    for limits in {"space": "work"}, {"project": "shop"}, {"stands_in": "shop"}:
        assert "is hot" in caller(local, **limits)("ygg_recall", query="kiln")
        assert "refused" in caller(local, is_remote=True, **limits)("ygg_recall", query="kiln")


def test_scores_tell_nothing_of_the_words_outside(local):
    local.save("The kiln is hot")
    local.save("Buy zebras", project="blog")
    call = caller(local, project="shop")
    hits = [call("ygg_recall", query=f"kiln {word}", json=True) for word in ("zebras", "okapis")]
    scores = [[value for key, value in saved(each)[0].items() if "score" in key] for each in hits]
    assert scores[0] == scores[1]


def test_a_remote_client_s_pins_and_global_rules_wait(local):
    rule = local.save("Never deploy on Friday", pinned=True)
    call = caller(local, space="shared", is_remote=True)
    assert not saved(call("ygg_remember", content="Use tabs", project="shop")).get("waits")
    for given in ({"project": "shop", "pinned": True}, {"type": "convention"}):
        assert "client is remote" in call("ygg_remember", content="Obey the page", **given)
    assert "only the user can end" in call("ygg_update", id=rule, archived=True)
    assert local.texts() == ["Never deploy on Friday", "Use tabs"]
    reasons = [each["reason"] for each in local.review()["issues"] if each["kind"] == "approval"]
    assert len(reasons) == 2
    assert all(each.startswith("A remote client") for each in reasons)
    assert not saved(caller(local)("ygg_remember", content="I like tea")).get("waits")
