"""The prompt hook, called in a running `ygg mcp`."""

import json
import os
import signal

import pytest

from tests.support.agents import (
    PATIENT_YGG,
    StdioServer,
    context_of,
    request,
    run_hook,
    tool_call,
    with_deadlines,
)
from tests.support.machine import PATIENCE_S
from ygg.agents.mcp import protocol

LESSON = "Zirconia stilts crack when quenched in the tank"
QUESTION = "Why would zirconia stilts crack when quenched?"


def prompted(server, folder, session="one", **event):
    event = {"host": "claude", "session_id": session, "cwd": str(folder), "source": "", **event}
    return server.call(protocol.HOOK_TOOL, **{"prompt": QUESTION, **event})


@pytest.fixture
def laptop(new_machine):
    machine = new_machine("laptop")
    machine.save(LESSON, type="lesson", project="foundry")
    return machine


@pytest.mark.parametrize("has_daemon", [True, False])
def test_it_answers_as_the_command_does_and_once_in_a_conversation(laptop, tmp_path, has_daemon):
    if not has_daemon:
        laptop.stop()
    env = laptop.env | {"YGG_AUTOSTART": "off"}
    event = {"session_id": "other", "cwd": str(tmp_path), "prompt": QUESTION}
    printed = run_hook(env, "prompt", "--host", "claude", payload=event)
    assert LESSON in context_of(printed)
    with StdioServer(env, command=PATIENT_YGG) as server:
        assert json.loads(prompted(server, tmp_path)) == json.loads(printed.stdout)
        assert prompted(server, tmp_path) == ""
        assert prompted(server, tmp_path, "two", source="loop_wakeup") == ""
        assert prompted(server, tmp_path, "three", prompt=7, cwd=None, host=[]) == ""


def test_the_switch_for_all_hooks_turns_it_off(laptop, tmp_path):
    with StdioServer(laptop.env | {"YGG_HOOKS": "off"}) as server:
        assert prompted(server, tmp_path) == ""


@pytest.mark.needs("signals")
def test_a_frozen_daemon_does_not_keep_the_prompt_waiting(laptop, tmp_path):
    daemon = laptop.client.home.daemon_address()[1]
    os.kill(daemon, signal.SIGSTOP)
    try:
        with StdioServer(laptop.env, command=with_deadlines(0.2, PATIENCE_S)) as server:
            assert prompted(server, tmp_path) == ""
            assert server.ask(request("ping"))["result"] == {}
    finally:
        os.kill(daemon, signal.SIGCONT)


def test_no_model_is_offered_it_and_no_port_takes_it():
    listed = protocol.handle(request("tools/list"), takes_hooks=True)
    assert protocol.HOOK_TOOL not in json.dumps(listed)
    assert (
        protocol.handle(tool_call(protocol.HOOK_TOOL))["error"]["code"] == protocol.INVALID_PARAMS
    )
