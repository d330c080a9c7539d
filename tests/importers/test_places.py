"""Finding every place where a conversation worked."""

import json
import os
from pathlib import Path

import pytest

from tests.support.agents import run_hook
from tests.support.model_server import ModelServer
from tests.support.samples import write, write_rows
from tests.support.spaces import ACME, clone
from tests.support.transcripts import claude_row, claude_tool, memories
from ygg.importers.distill import TranscriptWork
from ygg.importers.drafts import ImportJob
from ygg.importers.report import Report
from ygg.importers.transcripts import files, places, turns
from ygg.system.home import Home

TASK = "Make the kiln controller survive a power cut"


@pytest.fixture
def code(scratch_home, monkeypatch):
    """A folder with two checkouts. The test stands in `blog`."""
    folder = scratch_home / "code"
    write(clone(folder / "billing", "git@github.com:acme/billing.git") / "src/my tax.py", "")
    write(clone(folder / "blog", "git@github.com:me/blog.git") / "src/post.py", "")
    monkeypatch.chdir(folder / "blog")
    return folder


def conversation(*rows, name="s-1.jsonl"):
    here = {"cwd": os.getcwd()}
    started = [claude_row(TASK), *rows]
    return write_rows(
        Path.home() / name, *(row | here if row["cwd"] == "/srv/kiln" else row for row in started)
    )


def found_in(path):
    return turns.read(files.of_hook("", "", str(path)), Report()).trail.places(Home())


def checkouts_in(path):
    found, is_complete = found_in(path)
    assert is_complete
    return sorted(place.project for place in found if place.is_checkout)


@pytest.mark.parametrize(
    "command",
    [
        "cd ../billing && make test",
        "cd ..; cd billing; make",
        "(cd -P .. && make -C billing)",
        "cd src && cat ../../billing/README.md ../../billing/src/*.py",
        "git -C ../billing log",
        "git --git-dir=../billing/.git log",
        "git -C {code}/billing log | head",
        "cat ~/code/billing/src/my\\ tax.py",
        'cat "$HOME/code/billing/src/my tax.py"',
        "cat ${{HOME}}/code/billing/removed.py",
        "bash -c 'cd ../billing && make'",
        "python -c \"print(open('../billing/src/my tax.py').read())\"",
        "D=../billing; ls $D",
        "PYTHONPATH=src:../billing/src pytest",
        "cc -I../billing/src main.c",
        "wc -l ../*/src/*.py",
        "cd ../billing && ygg list",
        "git clone git@github.com:acme/billing.git /tmp/gone && rm -r /tmp/gone",
        "cd .. && apply_patch <<EOF\n*** Begin Patch\n*** Add File: billing/new.py\n+x\nEOF",
        pytest.param("echo " + "x " * 5000 + "; ls ../billing", id="long"),
    ],
)
def test_a_command_leads_to_it(code, command):
    rows = claude_tool("Bash", "ok", command=command.format(code=code.as_posix()))
    assert checkouts_in(conversation(*rows)) == ["billing", "blog"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "../billing/src/my tax.py"}),
        ("Edit", {"file_path": "../billing/removed/since.py"}),
        ("Grep", {"pattern": "tax", "path": "../billing"}),
        ("Glob", {"pattern": "../billing/**/*.py"}),
        ("bash", {"command": "make", "workdir": "../billing"}),
        ("run_shell_command", {"command": "ls billing", "dir_path": ".."}),
        ("read_many_files", {"paths": [*["src/post.py"] * 30, "../billing/src"]}),
        ("mcp__git__git_log", {"repo_path": "~/code/billing"}),
        ("Task", {"prompt": "Find out how tax works in ../billing."}),
    ],
)
def test_a_tools_argument_leads_to_it(code, tool, arguments):
    rows = claude_tool(tool, "ok", **arguments)
    assert checkouts_in(conversation(*rows)) == ["billing", "blog"]


def test_so_do_a_changed_folder_a_mention_and_a_subagent(code):
    both = ["billing", "blog"]
    assert checkouts_in(conversation(claude_row("Go on", cwd=str(code / "billing")))) == both
    assert checkouts_in(conversation(claude_row("Compare it with @../billing/src"))) == both
    conversation(*claude_tool("Grep", "", path="../billing"), name="s-1/subagents/agent-1.jsonl")
    assert checkouts_in(conversation()) == both


def test_codex_names_the_folder_of_each_command(code):
    item = {"type": "CommandExecution", "command": ["make"], "cwd": (code / "billing").as_uri()}
    rollout = write_rows(
        code / "rollout.jsonl",
        {"type": "session_meta", "payload": {"id": "s-1", "cwd": os.getcwd()}},
        {"type": "event_msg", "payload": {"type": "item_completed", "item": item}},
    )
    assert checkouts_in(rollout) == ["billing", "blog"]


def test_work_in_one_project_is_one_place(code):
    command = "cd src && sed s/a/b/ ../src/post.py; curl https://example.com/api /api/users // x"
    rows = claude_tool("Bash", "../billing", command=command + "; echo billing \0 \ud83d 'half")
    rows += claude_tool("Write", "ok", file_path="new/file.py", content="import '../billing'")
    assert [place.project for place in found_in(conversation(*rows)).found] == ["blog"]


def test_no_place_is_dropped_in_silence(code, monkeypatch):
    for number in range(60):
        (code / f"plain-{number}").mkdir()
    command = " ".join(["ls", *(f"../plain-{number}" for number in range(60)), "../billing"])
    path = conversation(*claude_tool("Bash", "ok", command=command))
    assert checkouts_in(path) == ["billing", "blog"]
    for limit in ("MOST_PLACES", "MOST_PATHS"):
        with monkeypatch.context() as patched:
            patched.setattr(places, limit, 50)
            assert not found_in(path).is_complete


def test_a_hand_over_that_only_ran_a_command_in_another_space_stays_here(ygg, code, monkeypatch):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    ygg("space", "new", "work", "--remote", ACME)
    path = conversation(*claude_tool("Bash", "ok", command="git -C ../billing log"))
    event = json.dumps({"session_id": "s-1", "transcript_path": str(path)})
    run_hook(os.environ, "handover", payload=event.encode())
    assert [each["space"] for each in ygg.json("handover")] == ["local"]


@pytest.mark.parametrize(
    ("command", "options", "space"),
    [
        ("git -C ../billing log", [], "local"),
        ("git -C ../billing log", ["--project", "blog"], "local"),
        ("ls .. ~", [], "shared"),
    ],
)
def test_so_does_what_is_distilled_from_it(ygg, code, monkeypatch, command, options, space):
    ygg("space", "new", "work", "--remote", ACME)
    path = conversation(*claude_tool("Bash", "ok", command=command))
    with ModelServer("ollama", memories("Tax is rounded on each line")) as server:
        monkeypatch.setenv("YGG_DISTILL_URL", server.url)
        told = ygg("distill", path, *options).err
    assert len(ygg.json("list", "--space", space)) == 1
    assert ("more than one space" in told) == (space == "local")


def test_a_strict_space_that_it_only_visited_keeps_it_from_a_hosts_model(local, code):
    local.new_space(name="work", remotes=[ACME], local_models=True)
    local.context.settings.set("distill_with", "claude")
    job = ImportJob(family="notes", source="seed", project="")
    for command, forbidding in (("git log", None), ("git -C ../billing log", "work")):
        path = conversation(*claude_tool("Bash", "ok", command=command))
        work = TranscriptWork(local.context, *files.sessions_in(path, Report()), job, force=False)
        assert work.forbidding_space() == forbidding
