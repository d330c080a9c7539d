"""What a conversation is told, event by event, with no daemon."""

import json
import math
import os
import time
from pathlib import Path

import pytest

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.in_process import respond_here
from ygg.system.thin_client import Invocation

PROMPT = "why does the kiln thermostat drift?"
pytestmark = pytest.mark.usefixtures("own_home")


def invoked(arguments, payload, deadline=math.inf, **environ):
    return Invocation(deadline, os.getcwd(), list(arguments), environ, json.dumps(payload).encode())


def hook(*arguments, deadline=math.inf, **payload):
    invocation = invoked(arguments, {"session_id": "one", **payload}, deadline)
    reply = respond_here(invocation, pytest.fail, ask_daemon=False)
    return json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""


def test_the_hooks_emit_exactly_what_the_previews_show(local):
    local.save("The kiln thermostat drifts when cold")
    assert hook("prompt", prompt=PROMPT) == local.injection(prompt=PROMPT, project="shop")["text"]
    assert hook("session-start") == local.brief(project="shop")["text"] != ""


def test_a_memory_is_shown_once_in_a_conversation(local):
    local.save("The kiln thermostat drifts when cold")
    assert "when cold" in hook("session-start", source="startup")
    assert hook("session-start", source="startup") == ""
    assert hook("prompt", prompt=PROMPT) == ""

    local.save("The kiln thermostat drifts after rain", project="studio")
    assert "after rain" in hook("prompt", prompt=PROMPT)
    assert hook("prompt", prompt=PROMPT) == ""
    assert "after rain" in hook("prompt", prompt=PROMPT, session_id="two")


@pytest.mark.parametrize(
    ("source", "again"), [("compact", True), ("clear", True), ("resume", False)]
)
def test_the_brief_returns_and_after_compaction_so_do_recalled_memories(local, source, again):
    local.save("Never deploy on Friday", pinned=True)
    local.save("The kiln thermostat drifts when cold", project="studio")
    hook("session-start")
    assert "when cold" in hook("prompt", prompt=PROMPT)

    assert "Friday" in hook("session-start", source=source)
    assert ("when cold" in hook("prompt", prompt=PROMPT)) is again


def test_a_brief_that_was_not_delivered_comes_with_the_next_prompt(local):
    local.save("Never deploy on Friday", pinned=True)
    hook("session-start", deadline=time.time() - 1)
    assert "Friday" in hook("prompt", prompt="hello")
    assert hook("prompt", prompt="hello") == ""


def test_a_prompt_hook_can_stand_in_for_the_session_hook(local):
    local.save("The kiln thermostat drifts when cold")
    first = hook("prompt", "--host", "gemini", "--brief", prompt=PROMPT)
    assert "Project: shop" in first
    assert first.count("when cold") == 1
    assert hook("prompt", "--host", "gemini", "--brief", prompt=PROMPT) == ""


def test_injected_context_in_a_prompt_is_not_searched_for(local):
    local.save("The kiln thermostat drifts when cold")
    assert hook("prompt", prompt=f"<hook_context>{PROMPT}</hook_context>\n\ngood morning") == ""


@pytest.mark.parametrize("key", ["cwd", "workspace_roots"])
def test_the_project_is_that_of_the_host_s_folder(local, tmp_path, key):
    local.save("Glaze twice", project="studio")
    folder = str(tmp_path / "studio")
    assert "Glaze twice" in hook("session-start", **{key: folder if key == "cwd" else [folder]})


def test_records_hold_no_text_stay_in_the_home_and_expire(local):
    local.save("Never deploy on Friday", pinned=True)
    hook("session-start", session_id="../../escape" * 50)
    records = local.home.run / "conversations"
    old = list(records.iterdir())
    assert old
    for path in old:
        assert b"Friday" not in path.read_bytes()
        os.utime(path, (0, time.time() - 31 * 86400))

    hook("session-start")

    assert not any(path.exists() for path in old)
    assert not list(Path.cwd().iterdir())


def specific(name):
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": "x"}}


def both(name):
    return specific(name) | {"additionalContext": "x"}


@pytest.mark.parametrize(
    ("arguments", "payload", "reply"),
    [
        ("session-start", {}, specific("SessionStart")),
        ("prompt --host codex", {}, specific("UserPromptSubmit")),
        ("--host=gemini prompt", {}, specific("BeforeAgent")),
        ("prompt --host opencode", {}, specific("UserPromptSubmit")),
        ("--host vscode", {"hookEventName": "SessionStart"}, both("SessionStart")),
        ("prompt --host copilot", {}, both("UserPromptSubmit")),
        ("tool --host qwen", {}, specific("PostToolUse")),
        ("session-start --host cursor", {}, {"additional_context": "x"}),
        ("session-start", {"cursor_version": "3"}, {"additional_context": "x"}),
        ("prompt --host cursor", {}, {"continue": True, "additional_context": "x"}),
        ("tool", {"hook_event_name": "PostToolUseFailure"}, specific("PostToolUseFailure")),
        ("tool --host gemini", {}, specific("AfterTool")),
        ("stop", {}, {"continue": True}),
    ],
)
def test_each_host_gets_its_own_reply(arguments, payload, reply):
    assert json.loads(Event(invoked(arguments.split(), payload)).reply("x")) == reply


def test_an_invocation_reaches_the_daemon_whole():
    environ = {"YGG_PROJECT": "a=b\n\udce9", "AI_LOADOUT_HOOK": ""}
    sent = Invocation(1.5, "/caf\udce9", ["prompt"], environ | {"API_KEY": "x"}, b"\0\n\xff")
    received = Invocation.decode(sent.encode())
    assert vars(received) == vars(sent)
    assert received.environ == environ
