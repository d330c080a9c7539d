"""What a hand-over reads from a transcript."""

import json

import pytest

from tests.support.samples import write_rows
from tests.support.transcripts import SAMPLES, claude_row, claude_tool, install_samples
from ygg.domain.chat import work_of
from ygg.domain.handover import safe
from ygg.importers.report import Report
from ygg.importers.transcripts import files, turns

TASK = "Make the kiln controller survive a power cut"
KEY = "sk-ant-api03-" + "Zq7Lm2Xv9Rt4Kp8Wn3Yb6Hc1Jd5Fg0Ts" * 3


def read(path):
    (transcript,) = files.sessions_in(path, Report())
    return safe(work_of(turns.read(transcript, Report()).turns))


def of_rows(tmp_path, *rows):
    return read(write_rows(tmp_path / "s.jsonl", claude_row(TASK), *rows))


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "opencode", "export"])
def test_every_host_gives_the_same_work(scratch_home, host):
    paths = install_samples(scratch_home) | {"export": SAMPLES / "opencode/export.json"}
    found = read(paths[host])
    assert "The nightly export sometimes" in found.task
    assert "Go with half-open windows" in found.latest
    assert found.answer.startswith("Fixed, and the check passes")
    assert (found.files, found.more_files) == (["export.py"], 0)
    assert (found.failed_command, found.passed_later) == ("python3 -B check.py", True)
    assert found.error == "FAIL: midnight payment exported 2 times"
    assert "[ygg]" not in str(found)


@pytest.mark.parametrize("name", ["copilot.jsonl", "qwen.jsonl", "pi.jsonl", "cline.messages.json"])
def test_the_hosts_that_only_hooks_name_give_the_same_work(name):
    found = read(path := SAMPLES / "more" / name)
    assert (found.task, found.latest, found.answer) == (TASK, "", "The mock has answered.")
    assert (found.files, found.failed_command) == (["relay.py"], "git checkout conetable")
    assert found.error.startswith("error: pathspec 'conetable'")
    (transcript,) = files.sessions_in(path, report := Report())
    assert (transcript.host, transcript.directory) == (name.split(".")[0], "/srv/kiln")
    assert not any("glaze" in turn.text for turn in turns.read(transcript, report).turns)


def test_only_what_ran_counts(tmp_path):
    found = of_rows(
        tmp_path,
        *claude_tool("Edit", "ok", file_path="/srv/kiln/src/relay.py"),
        *claude_tool("Edit", "String not found", is_error=True, file_path="/srv/kiln/missed.py"),
        *claude_tool("Write", "ok", file_path="/srv/secret-client/notes.md"),
        *claude_tool("Bash", "E   KeyError: 'cone'\n1 failed", command="pytest -q | tail"),
        *claude_tool("Bash", "Exit code 1", is_error=True, command="grep cone relay.py"),
        *claude_tool("Bash", "The user rejected it", is_error=True, command="make flash"),
        *claude_tool("Bash", "built", command="make"),
        claude_row("I will look at the cone table.", "assistant"),
        claude_row("<task-notification>The background job has ended</task-notification>"),
    )
    assert (found.files, found.more_files) == (["src/relay.py"], 1)
    assert (found.failed_command, found.passed_later) == ("pytest -q | tail", False)
    assert "KeyError: 'cone'" in found.error
    assert (found.task, found.latest, found.answer) == (TASK, "", "I will look at the cone table.")


def test_open_items_of_the_agents_list_are_what_is_left(tmp_path):
    items = [{"content": "Save state", "status": "completed"}, {"content": "Resume", "status": "x"}]
    assert of_rows(tmp_path, *claude_tool("TodoWrite", "ok", todos=items)).todos == ["Resume"]
    tasks = [
        *claude_tool("TaskCreate", "ok", subject="Save state"),
        *claude_tool("TaskCreate", "ok", subject="Resume"),
        *claude_tool("TaskUpdate", "ok", taskId="1", status="completed"),
    ]
    assert of_rows(tmp_path, *tasks).todos == ["Resume"]

    plan = json.dumps({"plan": [{"step": "Resume", "status": "pending"}]})
    rollout = write_rows(
        tmp_path / "rollout.jsonl",
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/srv/kiln"}},
        {"type": "response_item", "payload": {"name": "update_plan", "arguments": plan}},
        {"type": "event_msg", "payload": {"type": "agent_message", "message": "Half done"}},
    )
    assert read(rollout).todos == ["Resume"]


@pytest.mark.parametrize("padding", [0, 180, 290, 580])
def test_a_secret_is_masked_wherever_a_text_is_cut(tmp_path, padding):
    text = f"{'a ' * (padding // 2)}{KEY} {'b ' * 400}"
    found = of_rows(
        tmp_path,
        claude_row(text),
        *claude_tool("Bash", f"Exit code 1\nError: {text}", is_error=True, command=f"x {text}"),
        *claude_tool("TodoWrite", "ok", todos=[{"content": text}]),
        claude_row(text, "assistant"),
    )
    assert all([found.latest, found.error, found.failed_command, found.todos, found.answer])
    assert "sk-ant" not in str(found)
    assert "Zq7Lm" not in str(found)
