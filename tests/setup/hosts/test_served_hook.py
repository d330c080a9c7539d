"""When Claude Code's prompt hook is a call to the MCP server, and when it is a command."""

import pytest

from ygg.client import Client
from ygg.setup.doctor import agents

pytestmark = pytest.mark.needs("posix")

SETTINGS = ".claude/settings.json"


def has_claude(desk, says="2.1.118 (Claude Code)"):
    program = desk.bin / "claude"
    program.write_text(f"#!/bin/sh\necho '{says}'\n")
    program.chmod(0o755)


def prompt_hook(desk):
    [group] = desk.read(SETTINGS)["hooks"]["UserPromptSubmit"]
    [handler] = group["hooks"]
    return handler


def verdict():
    return next(each for each in agents.hosts(Client()) if each.name == "Claude Code hooks")


def test_a_command_becomes_a_call_and_back_and_uninstall_restores_the_file(desk, ygg):
    desk.write(SETTINGS, '{\r\n  "model": "opus" // mine\r\n}\r\n')
    before = desk.files()
    ygg("install", "--yes")
    command = prompt_hook(desk)
    assert command["type"] == "command"

    has_claude(desk)
    ygg("redeploy")
    assert prompt_hook(desk) == command
    assert "a call to the MCP server" in ygg("install", "--yes").out
    call = prompt_hook(desk)
    assert (call["type"], call["timeout"], "command" in call) == ("mcp_tool", 10, False)
    assert call["input"]["prompt"] == "${prompt}"
    ygg("redeploy")
    assert prompt_hook(desk) == call
    assert verdict().status == "ok"
    checks = ygg("loadout", "doctor", "--json", code=None).json["checks"]
    assert [each["status"] for each in checks if each["id"].startswith("hook-")] == ["pass"] * 2

    ygg("config", "set", "served_hook", "off")
    assert verdict().status == "warning"
    ygg("hooks")
    assert prompt_hook(desk) == command
    ygg("config", "set", "served_hook", "on")
    ygg("hooks")
    assert prompt_hook(desk) == call
    ygg("uninstall", "--yes")
    assert desk.files() == before


@pytest.mark.parametrize("says", ["2.1.117 (Claude Code)", "", "Error: no licence"])
def test_a_client_that_may_not_know_such_hooks_gets_a_command(desk, ygg, says):
    has_claude(desk, says)
    ygg("install", "--yes")
    assert prompt_hook(desk)["type"] == "command"


def test_it_is_a_command_while_another_host_loads_the_same_file(desk, ygg):
    has_claude(desk)
    ygg("install", "--yes")
    desk.has("cursor")
    assert verdict().status == "warning"
    ygg("install", "--yes")
    assert prompt_hook(desk)["type"] == "command"


def test_it_is_a_command_without_a_server_of_this_home(desk, ygg, monkeypatch, tmp_path):
    has_claude(desk)
    ygg("hooks")
    assert prompt_hook(desk)["type"] == "command"
    ygg("register")
    monkeypatch.setenv("YGG_HOME", str(tmp_path / "other"))
    ygg("hooks")
    assert "other" in prompt_hook(desk)["command"]
