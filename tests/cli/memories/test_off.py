"""`ygg off` keeps ygg out of one project, by every way in."""

import os
import shutil

import pytest

from tests.support.agents import StdioServer, context_of, run_hook
from tests.support.checkouts import git, repository
from tests.support.model_server import ModelServer
from tests.support.samples import snapshot, texts, write, write_rows
from tests.support.transcripts import claude_row, claude_tool, memories
from ygg import Client
from ygg.errors import Refusal
from ygg.importers.folders import slug_of

ORIGIN = "git@example.com:acme/api.git"
RULE = "Never deploy the kiln on a Friday"
TASK = "Make the kiln controller survive a power cut"


@pytest.fixture
def api(ygg, tmp_path, monkeypatch):
    """A repository in which ygg is off, and in which the test stands."""
    ygg.remember(RULE, "--scope", "global", "--type", "convention")
    folder = repository(tmp_path / "client/api", ORIGIN, ["src/main.py"])
    monkeypatch.chdir(folder)
    before = snapshot(folder)
    assert ygg.json("off") == {"project": "api", "folder": str(folder), "off": True}
    assert snapshot(folder) == before
    return folder


def is_off(ygg, folder):
    os.chdir(folder)
    return ygg.json("project")["off"]


def test_nothing_is_saved_until_it_is_on_again(ygg, api, tmp_path):
    key = ygg.json("list")[0]["id"]
    for options in ([], ["--scope", "global"], ["--project", "blog"]):
        assert "ygg is off" in ygg("remember", "The client's plan", *options, code=2).err
    assert "ygg is off" in ygg("edit", key, "--content", "The client's plan", code=2).err
    with pytest.raises(Refusal, match="ygg is off"):
        Client().remember("The client's plan")
    os.chdir(tmp_path / "shop")
    for name in ("api", "API", api, api / "src", "acme/api"):
        assert "ygg is off" in ygg("remember", "The client's plan", "--project", name, code=2).err
    assert texts(ygg) == [RULE]
    ygg.remember("The shop goes on")

    os.chdir(api / "src")
    assert Client().on()["off"] is False
    ygg.remember("The client's plan")
    assert Client().off()["off"] is True
    ygg("delete", key, "--yes")


def test_its_memories_cannot_be_edited_from_another_folder(ygg, api, tmp_path):
    ygg("on")
    key = ygg.json("remember", "The client's plan")["id"]
    ygg("off")
    os.chdir(tmp_path / "shop")
    assert "ygg is off" in ygg("edit", key, "--content", "The client's budget", code=2).err


def test_it_holds_in_every_copy_of_the_repository(ygg, api, tmp_path):
    library = repository(tmp_path / "library", "git@example.com:other/library.git")
    git(api, "worktree", "add", "-q", tmp_path / "tree")
    git(tmp_path, "clone", "-q", api, "second")
    git(tmp_path, "clone", "-q", api, "fork")
    git(tmp_path / "fork", "remote", "set-url", "origin", "git@example.com:me/renamed.git")
    git(tmp_path / "second", "submodule", "add", "-q", library, "lib")
    git(tmp_path / "second/lib", "remote", "set-url", "origin", "git@example.com:other/library.git")
    nested = repository(tmp_path / "second/vendor/tool")
    shallow = repository(tmp_path / "shallow", "https://example.com/acme/api")
    copies = ["tree", "second/src", "fork", "second/lib", nested, shallow, api / "src"]
    assert [each for each in copies if not is_off(ygg, tmp_path / each)] == []
    assert not any(is_off(ygg, each) for each in (library, api.parent, tmp_path / "shop"))

    os.chdir(tmp_path / "second/lib")
    assert str(api) in ygg("on", code=2).err
    shutil.move(api, tmp_path / "moved")
    assert is_off(ygg, tmp_path / "moved")
    ygg("on")
    assert not is_off(ygg, tmp_path / "second")


def test_a_namesake_stays_on(ygg, api, tmp_path):
    assert not is_off(ygg, repository(tmp_path / "mine/api", "git@example.com:me/api.git"))
    ygg.remember("My own plan")
    os.chdir(tmp_path / "shop")
    ygg.remember("More of my own plan", "--project", "api")
    ygg("remember", "The client's plan", "--project", api, code=2)


def test_a_plain_folder_covers_what_is_below_but_the_home_folder_does_not(ygg, scratch_home):
    inner = repository(scratch_home / "clients/acme")
    os.chdir(scratch_home)
    ygg("off")
    assert (is_off(ygg, scratch_home), is_off(ygg, inner)) == (True, False)
    os.chdir(inner.parent)
    ygg("off")
    assert is_off(ygg, inner)


def test_a_marked_folder_leaves_the_rest_of_its_repository_on(ygg, tmp_path):
    whole = repository(tmp_path / "mono", ORIGIN)
    os.chdir(write(whole / "billing/.ygg-project", "billing").parent)
    ygg("off")
    assert (is_off(ygg, whole / "billing"), is_off(ygg, whole)) == (True, False)


@pytest.mark.parametrize("has_daemon", [False, True])
def test_hooks_are_silent_and_tools_say_so(new_machine, tmp_path, has_daemon):
    machine = new_machine("laptop", start=has_daemon)
    machine.run("remember", RULE, "--scope", "global", "--type", "convention")
    os.chdir(api := repository(tmp_path / "api", ORIGIN))
    machine.run("off")
    env = machine.env | {"YGG_HANDOVER": "on"}
    transcript = write_rows(tmp_path / "s-1.jsonl", claude_row(TASK, cwd=str(api)))
    event = {"session_id": "s-1", "prompt": RULE, "transcript_path": str(transcript)}
    event |= {"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "KeyError: 'x'"}
    before = sorted((machine.home / "run").rglob("*"))
    for kind in ("session-start", "prompt", "tool", "handover", "stop"):
        done = run_hook(env, kind, payload=event)
        assert (done.stdout.strip() in (b"", b'{"continue": true}'), done.stderr) == (True, b"")
    stepped_out = event | {"cwd": str(tmp_path / "shop")}
    opened = env | {"CLAUDE_PROJECT_DIR": str(api)}
    assert not run_hook(opened, "session-start", payload=stepped_out).stdout
    new = set((machine.home / "run").rglob("*")).difference(before)
    assert [path for path in new if "roots" not in path.parts] == []
    with StdioServer(env) as server:
        assert "ygg is off" in server.call("ygg_recall", query="kiln", failed=True)
        assert "ygg is off" in server.call("ygg_remember", content=TASK, failed=True)
    assert "ygg is off" in machine.run("status", code=int(not has_daemon)).err

    os.chdir(tmp_path / "shop")
    assert RULE in context_of(run_hook(env, "session-start", payload=stepped_out))
    with StdioServer(env) as server:
        assert "ygg is off" in server.call("ygg_remember", content=TASK, project="api", failed=True)


def visiting(api, shop, path):
    rows = claude_tool("Bash", "ok", command=f"git -C {os.path.relpath(api, shop)} log")
    return write_rows(path, *(row | {"cwd": str(shop)} for row in (claude_row(TASK), *rows)))


def test_a_conversation_that_worked_in_it_leaves_no_hand_over(ygg, api, tmp_path, monkeypatch):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    os.chdir(shop := tmp_path / "shop")
    event = {"session_id": "s-1", "transcript_path": str(visiting(api, shop, shop / "s.jsonl"))}
    run_hook(os.environ, "handover", payload=event)
    assert ygg.json("handover") == []
    os.chdir(api)
    ygg("on")
    os.chdir(shop)
    run_hook(os.environ, "handover", payload=event)
    assert len(ygg.json("handover")) == 1


def test_seeding_skips_its_notes_and_transcripts(ygg, api, tmp_path, scratch_home, monkeypatch):
    kept = scratch_home / ".claude/projects"
    write_rows(kept / slug_of(str(api)) / "s-1.jsonl", claude_row(TASK, cwd=str(api)))
    write(
        kept / slug_of(str(api)) / "memory/plan.md",
        "---\nname: Plan\n---\nThe client's plan is secret\n",
    )
    visiting(api, tmp_path / "shop", kept / "shop/s-2.jsonl")
    write(api / "CLAUDE.md", "# Rules\n\n- Always keep the client's money in cents\n")
    write(tmp_path / "shop/CLAUDE.md", "# Rules\n\n- Always keep the shop's doors open\n")
    with ModelServer("ollama", memories("A lesson from a transcript")) as server:
        monkeypatch.setenv("YGG_DISTILL_URL", server.url)
        skipped = ygg.json("seed")["skipped"]
        ygg("import", api / "CLAUDE.md", "--project", "blog", code=None)
        assert server.requests == []
    assert len([each for each in skipped if "ygg is off" in each["reason"]]) == 4
    assert [text for text in texts(ygg) if "client" in text] == []
    assert any("doors" in text for text in texts(ygg))


def test_doctor_names_it_and_a_damaged_list_saves_nothing(ygg, api):
    assert f"ygg is off in api ({api})" in ygg("doctor", code=None).out
    assert "ygg on" in ygg("project").err
    write(ygg.home / "off.json", "[{")
    assert "off.json is damaged" in ygg("remember", "The client's plan", code=1).err
    assert not run_hook(os.environ, "session-start").stdout
