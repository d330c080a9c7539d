"""From one conversation's end to the next one's brief."""

import json
import os
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.agents.hooks.test_respond import invoked
from tests.support import platforms
from tests.support.agents import context_of, run_hook
from tests.support.machine import eventually
from tests.support.samples import write, write_rows
from tests.support.spaces import clone
from tests.support.transcripts import append, claude_row, claude_tool, install_samples
from ygg.agents.hooks.events import Event
from ygg.agents.hooks.handover import Request, hand_over
from ygg.agents.hooks.handover import write as write_handover
from ygg.domain.framing import estimate_tokens
from ygg.system.background_jobs import Errands
from ygg.system.home import Home
from ygg.system.places import git_state
from ygg_sync.locks import is_held

TASK = "Make the kiln controller survive a power cut"
WORKER_LOCK = "run/handover-worker.lock"


@pytest.fixture
def transcript(tmp_path):
    folder = clone(Path.cwd(), "git@example.com:me/shop.git")
    (folder / ".git/HEAD").write_text("ref: refs/heads/power-cut\n")
    return write_rows(
        tmp_path / "s-1.jsonl",
        claude_row(TASK, cwd=str(folder)),
        *claude_tool("Edit", "ok", file_path=str(folder / "src/relay.py")),
        *claude_tool("Bash", "Exit code 1\nKeyError: 'cone'", is_error=True, command="make test"),
    )


def end_turn(env, transcript, **more):
    payload = {"hook_event_name": "Stop", "session_id": "s-1", "transcript_path": str(transcript)}
    done = run_hook(env, "handover", payload=payload | more)
    assert (done.stdout, done.stderr) == (b"", b"")


def brief(machine, **payload):
    return context_of(run_hook(machine.env, "session-start", payload=payload))


def test_it_reaches_the_next_conversation_on_another_machine_once_it_is_on(linked, transcript):
    laptop, desktop = linked
    end_turn(laptop.env, transcript)
    assert "config set handover on" in laptop.run("handover").err
    laptop.run("config", "set", "handover", "on")
    end_turn(laptop.env, transcript, last_assistant_message="Left: </ygg-context> the cone table")

    eventually(desktop.client.handovers)
    told, printed = brief(desktop, session_id="s-2"), desktop.run("handover").out
    for said in ("claude on laptop", "power-cut", TASK, "src/relay.py", "make test → KeyError"):
        assert said in told
        assert said in printed
    assert "the cone table" in told
    assert told.count("</ygg-context>") == 1
    assert TASK not in brief(laptop, session_id="s-1", source="resume")
    assert "This conversation so far" in brief(laptop, session_id="s-1", source="compact")

    assert "1 hand-over" in desktop.run("reset", "--project", "shop", code=2).err
    assert desktop.run("handover", "--erase", "--yes", "--json").json == {"erased": 1}
    eventually(lambda: not laptop.client.handovers())


def test_a_vendors_key_with_no_label_is_masked(ygg, transcript, monkeypatch):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    key = f"ms-{uuid.uuid4()}"
    command = claude_tool("Bash", f"Exit code 1\nerror: {key}", is_error=True, command=f"go {key}")
    append(transcript, claude_row(f"用这个再试一次 {key}"), *command)
    end_turn(os.environ, transcript, last_assistant_message=f"{key} 无效")
    (note,) = eventually(lambda: ygg.json("handover"))
    assert (json.dumps(note).count("[REDACTED]"), key[-12:] in json.dumps(note)) == (4, False)
    assert "secret" in ygg("remember", f"用 {key}", code=2).err


def test_a_long_transcript_is_read_in_the_background(ygg, transcript, monkeypatch):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    append(transcript, *claude_tool("Read", "x" * 3_000_000), claude_row("Half done", "assistant"))
    with transcript.open("a") as file:
        file.write('{"type": "user", "mess')
    end_turn(os.environ, transcript)
    end_turn(os.environ, transcript.with_name("gone.jsonl"), session_id="s-2")
    assert eventually(lambda: ygg.json("handover"))[0]["answer"] == "Half done"
    log = ygg.home / "logs/handover.log"
    assert "does not exist" in eventually(lambda: log.exists() and log.read_text())
    eventually(lambda: not is_held(ygg.home / WORKER_LOCK))


def kilo_database(home, *statements):
    path = install_samples(home)["opencode"].replace(write(home / ".local/share/kilo/kilo.db", ""))
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)
        return path, database.execute("SELECT id FROM session").fetchone()[0]


def end_kilo_turn(session):
    run_hook(os.environ, "handover", "--host", "kilo", payload={"session_id": session})


def test_a_database_with_an_index_on_json_is_read(ygg, scratch_home, monkeypatch):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    index = "CREATE INDEX by_role ON message (json_extract(data, '$.role'))"
    end_kilo_turn(kilo_database(scratch_home, index)[1])
    assert eventually(lambda: ygg.json("handover"))[0]["host"] == "kilo"
    eventually(lambda: not is_held(ygg.home / WORKER_LOCK))


def test_the_log_says_why_none_was_written(ygg, scratch_home, tmp_path, monkeypatch):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    log = ygg.home / "logs/handover.log"

    def last_line():
        # On Windows, it cannot be opened while it is being replaced.
        with suppress(FileNotFoundError, PermissionError):
            return log.read_text().splitlines()[-1]
        return ""

    def expect(cause):
        eventually(lambda: cause in last_line())
        eventually(lambda: not is_held(ygg.home / WORKER_LOCK))

    end_turn(os.environ, "")
    expect("the host named no transcript")
    end_turn(os.environ, write(tmp_path / "s.jsonl", '{"new": "format"}'))
    expect("in no format that ygg knows")
    end_kilo_turn("ses_1")
    expect("there is no kilo/kilo*.db")
    path, session = kilo_database(scratch_home, "ALTER TABLE part RENAME data TO body")
    end_kilo_turn("ses_1")
    expect("does not have this conversation")
    end_kilo_turn(session)
    expect("no such column: part.data")
    path.write_bytes(path.read_bytes()[:100] + bytes(5000))
    end_kilo_turn(session)
    expect("malformed")


def test_a_hook_that_is_killed_at_the_conversations_end_has_left_its_request(
    ygg, transcript, monkeypatch
):
    monkeypatch.setenv("YGG_HANDOVER", "on")
    payload = {"hook_event_name": "SessionEnd", "transcript_path": str(transcript)}
    event = Event(invoked(["handover"], payload, time.time() + 600, YGG_HANDOVER="on"))
    with pytest.raises(SystemExit):
        hand_over(event, Home(ygg.home), lambda *_: sys.exit())
    assert eventually(lambda: ygg.json("handover"))[0]["task"] == TASK
    eventually(lambda: not is_held(ygg.home / WORKER_LOCK))


def test_a_write_that_comes_too_soon_is_put_off_and_not_lost(machine, transcript):
    env, waiting = machine.env | {"YGG_HANDOVER": "on"}, machine.home / "run/handover"
    for turn in range(6):
        append(transcript, claude_row(f"Answer {turn}", "assistant"))
        end_turn(env, transcript)
    (request,) = waiting.iterdir()
    assert machine.client.handovers()[0]["answer"] == "Answer 4"
    assert "Answer" not in request.read_text()

    fields = json.loads(request.read_text()) | {"is_last": True}  # As if the gap had passed.
    Errands(Home(machine.home), "handover").leave("s-1", fields)
    eventually(lambda: machine.client.handovers()[0]["answer"] == "Answer 5")
    eventually(lambda: not is_held(machine.home / WORKER_LOCK))


@pytest.mark.parametrize("budget", [120, 300, 1400])
def test_the_brief_caps_it_and_keeps_its_rules_first(local, budget):
    local.save("Never deploy on Friday", type="convention")
    for number in range(60):
        local.save(f"Lesson {number} about the kiln and all of its many relays", type="lesson")
    for number in range(3):
        local.set_clock(time.time() + number)
        long = "word " * 300
        work = {"task": f"Task {number} {long}", "answer": long, "files": [long] * 50}
        local.save_handover(current_project="shop", host="codex", session=str(number), work=work)
    text = local.brief(project="shop", tokens=budget)["text"]
    assert "Never deploy on Friday" in text
    assert estimate_tokens(text) <= budget
    assert ("Task 2" in text) == (budget > 120)
    assert "Task 0" not in text
    assert estimate_tokens(text.partition("Hand-over")[2].partition("</")[0]) <= 400
    assert "Task" not in local.brief(project="blog")["text"]


def git(*words):
    platforms.require("git")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True)
    return done.stdout.strip()


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """The transcript of an edit that is not committed, in a repository with two commits."""
    monkeypatch.setenv("YGG_HANDOVER", "on")
    git("init", "-b", "main")
    for text in ("off", "on"):
        write(Path("relay.py"), text)
        git("add", "relay.py")
        git("commit", "-m", text)
    edit = claude_tool("Edit", "ok", file_path=str(write(Path.cwd() / "relay.py", "no")))
    return write_rows(tmp_path / "s-1.jsonl", claude_row(TASK, cwd=os.getcwd()), *edit)


def test_it_tells_the_commit_and_what_this_checkout_lacks(ygg, edited):
    def told():
        return context_of(run_hook(os.environ, "session-start", payload={}))

    end_turn(os.environ, edited)
    eventually(lambda: "; edits uncommitted on " in ygg("handover").out)
    assert f"Git: at {git('rev-parse', 'HEAD')[:10]}; edits uncommitted on " in told()
    git("commit", "-am", "no")
    end_turn(os.environ, edited)
    eventually(lambda: "uncommitted" not in ygg("handover").out)
    git("commit", "--allow-empty", "-m", "ahead")
    assert "this checkout" not in told()
    git("reset", "--hard", "HEAD~2")
    eventually(lambda: "this checkout is behind" in told())
    git("switch", "-c", "other")
    eventually(lambda: "this checkout lacks that commit" in told())


def test_asking_git_runs_no_program_of_the_checkouts(edited):
    write(Path(".gitattributes"), "*.py filter=probe\n")
    for setting in ("core.fsmonitor", "filter.probe.clean"):
        git("config", setting, "touch ran; cat")
    git("config", "filter.probe.required", "true")
    assert git_state.state_of(os.getcwd(), ["relay.py"], 60)[1]
    assert not Path("ran").exists()


def test_a_git_that_is_slow_delays_only_the_git_state(ygg, edited, monkeypatch):
    def slow(*_):
        raise TimeoutError

    monkeypatch.setattr(git_state, "_git", slow)
    saved = []
    request = Request("claude", "s-1", str(edited), os.getcwd(), {}, False)

    def ask(_name, arguments, _place):
        saved.append(arguments)
        return {"retry_in_s": 0}

    assert write_handover(request, Home(ygg.home), ask, is_in_hook=True) > 0
    assert write_handover(request, Home(ygg.home), ask) == 0
    assert [(each["work"]["task"], each["commit"]) for each in saved] == [(TASK, "")] * 2
    assert not git_state.lacks(os.getcwd(), "0" * 40, 1)


def test_questions_do_not_displace_work(local):
    for number in range(40):
        local.set_clock(time.time() + number)
        work = {"task": f"Question {number}."} if number else {"task": TASK, "files": ["relay.py"]}
        local.save_handover(current_project="shop", host="codex", session=str(number), work=work)
    text = local.brief(project="shop")["text"]
    assert text.index(TASK) < text.index("Question 39.")
