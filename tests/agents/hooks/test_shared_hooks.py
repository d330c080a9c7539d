"""Hosts that run another's hooks beside their own, or that may drop what a hook says."""

import time
from pathlib import Path

import pytest

from tests.agents.hooks.test_capture import FAILED, NUDGE, PASSED, read
from tests.agents.hooks.test_respond import PROMPT, invoked
from tests.support.stores import files_holding
from ygg.agents.hooks.in_process import respond_here

pytestmark = pytest.mark.usefixtures("own_home")

DRIFT = "The kiln thermostat drifts when cold"
PAIRS = [("claude", "cursor"), ("claude", "vscode"), ("copilot", "vscode"), ("devin", "claude")]


def said(kind, *hosts, environ=None, **payload):
    """What one event gets from the hook of each of these hosts."""
    payload = {
        "session_id": "one",
        **payload,
        **({"cursor_version": "3"} if "cursor" in hosts else {}),
    }
    asked = (invoked([kind, "--host", host], payload, **environ or {}) for host in hosts)
    return [respond_here(each, pytest.fail, ask_daemon=False) for each in asked]


@pytest.mark.parametrize("hosts", PAIRS, ids="-".join)
def test_two_hooks_send_the_brief_once_at_each_start(local, hosts):
    local.save("Never deploy on Friday", pinned=True)
    for source in ("startup", "resume", "compact", "compact", "clear"):
        replies = said("session-start", *hosts, source=source)
        assert ["Friday" in reply for reply in replies] == [True, False]


def test_another_hook_alone_answers_a_later_start(local, monkeypatch):
    local.save("Never deploy on Friday", pinned=True)
    said("session-start", "copilot", source="resume")
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert "Friday" in said("session-start", "vscode", source="resume")[0]


def test_the_second_hook_does_not_add_the_next_best_memories(local):
    local.save(DRIFT)
    local.save("The kiln thermostat drifts after rain")
    one = {"YGG_RECALL_LIMIT": "1"}
    replies = said("prompt", "claude", "cursor", prompt=PROMPT, environ=one)
    assert ["drifts" in reply for reply in replies] == [True, False]


def test_one_failure_that_two_hooks_hear_is_not_two(local):
    said("tool", "claude", "cursor", **FAILED)
    assert NUDGE not in "".join(said("tool", "claude", "cursor", **PASSED))
    said("tool", "claude", "cursor", **FAILED)
    assert [NUDGE in reply for reply in said("tool", "claude", "cursor", **PASSED)] == [True, False]


def test_what_cursor_may_have_dropped_still_comes_at_its_file(local):
    Path("kiln.py").touch()
    local.save(DRIFT, files=["kiln.py"])
    assert DRIFT in said("prompt", "cursor", prompt=PROMPT)[0]
    assert said("prompt", "cursor", prompt=PROMPT) == ['{"continue": true}\n']
    assert DRIFT in said("tool", "cursor", **read("kiln.py"))[0]


def test_a_delete_takes_an_offered_id_out_of_the_record(local):
    key = local.save(DRIFT)
    said("prompt", "cursor", prompt=PROMPT)
    assert files_holding(local.home.run, key)
    local.delete(id=key)
    local.engine.upkeep()
    assert not files_holding(local.home.run, key)


def test_kiro_gets_bare_text_and_devin_its_project(local, tmp_path):
    local.save("Glaze twice", project="studio")
    folder = str(tmp_path / "studio")
    assert said("session-start", "kiro", cwd=folder)[0].startswith("<ygg-context>\n")
    environ = {"DEVIN_PROJECT_DIR": folder}
    assert "Glaze twice" in said("session-start", "claude", session_id="two", environ=environ)[0]
