"""Work that stops in one real client goes on in another, on a linked machine."""

import pytest

from tests.agents.real.test_clients import install
from tests.agents.real.world import HOSTS, UNASKED, User
from tests.support.machine import eventually

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

TASK = "Make the kiln controller survive a power cut"
FAILING = "git checkout conetable"
PATCH = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: relay.py\n+on = 1\n*** End Patch\nEOF"


def edit_and_fail(host, path):
    calls = {
        "claude": [("Write", {"file_path": path}), ("Bash", {"command": FAILING})],
        "codex": [("exec_command", {"cmd": PATCH}), ("exec_command", {"cmd": FAILING})],
        "gemini": [
            ("write_file", {"file_path": path}),
            ("run_shell_command", {"command": FAILING}),
        ],
        "opencode": [("write", {"filePath": path}), ("bash", {"command": FAILING})],
    }
    calls["kilo"] = calls["opencode"]
    (writer, file), (shell, command) = calls[host]
    content = {} if host == "codex" else {"content": "on = 1\n"}
    return {"name": writer, "arguments": file | content}, {"name": shell, "arguments": command}


@pytest.mark.parametrize(("writer", "reader"), list(zip(HOSTS, HOSTS[1:] + HOSTS[:1], strict=True)))
def test_a_hand_over_reaches_another_client_on_a_linked_machine(world, writer, reader):
    laptop, desktop = User(world, "laptop"), User(world, "desktop")
    laptop.env |= {"YGG_MACHINE_NAME": "laptop"}
    laptop.run("git", "checkout", "--quiet", "-b", "power-cut")
    for user, host in ((laptop, writer), (desktop, reader)):
        user.env["YGG_SYNC_HOST"] = "127.0.0.1"
        install(user, host)
    laptop.ygg("config", "set", "handover", "on")
    desktop.ygg("link", laptop.ygg("link", "--json").json["code"])

    calls = edit_and_fail(writer, str(laptop.project / "relay.py"))
    laptop.ask(writer, TASK, *calls, options=UNASKED[writer])
    eventually(lambda: all(word in desktop.ygg("handover").out for word in ("mock", "conetable")))
    (first,) = desktop.ask(reader, "Go on")
    for said in (f"{writer} on laptop", "branch power-cut", TASK, "Edited: relay.py"):
        assert said in first
    assert "Last failed: git checkout conetable" in first
    assert "did not match" in first
    assert "Last answer: The mock has answered." in first


def test_it_carries_a_conversation_across_compaction(user):
    install(user, "claude")
    user.ygg("config", "set", "handover", "on")
    user.ask("claude", TASK)
    user.run("claude", "--continue", "-p", "/compact")
    (request,) = user.ask("claude", "Go on", options=["--continue"])
    assert TASK in request.partition("This conversation so far")[2]
