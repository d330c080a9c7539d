"""What the real clients' models are told after a tool call."""

import json

import pytest

from tests.agents.real.test_clients import install
from tests.agents.real.world import HOSTS, UNASKED

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

CURE = "activate the studio environment first"
NOTE = "Cone numbers here count downwards"
NUDGE = "save it with ygg_remember"


def shell(host, command):
    name, arguments = {
        "claude": ("Bash", {"command": command}),
        "codex": ("exec_command", {"cmd": command}),
        "gemini": ("run_shell_command", {"command": command}),
        "opencode": ("bash", {"command": command, "description": "Run it"}),
        "kilo": ("bash", {"command": command, "description": "Run it"}),
    }[host]
    return {"name": name, "arguments": arguments}


def read(host, path):
    if host == "codex":
        return shell(host, f"sed -n '1,80p' {path.name}")
    name, key = {
        "claude": ("Read", "file_path"),
        "gemini": ("read_file", "file_path"),
        "opencode": ("read", "filePath"),
        "kilo": ("read", "filePath"),
    }[host]
    return {"name": name, "arguments": {key: str(path)}}


@pytest.fixture
def cones(user):
    """A file with a note, which the brief leaves out."""
    path = user.project / "cones.txt"
    path.write_text("06 04 02\n")
    user.ygg("config", "set", "bootstrap_limit", "0")
    user.ygg("remember", NOTE, "--type", "lesson", "--about", path.name)
    return path


@pytest.mark.parametrize("host", HOSTS)
def test_the_next_request_has_the_fix_the_note_and_the_nudge(user, cones, host):
    (user.project / "fire.sh").write_text(
        "echo 'ModuleNotFoundError: No module named pyrometer' >&2; exit 3"
    )
    (user.project / "check.sh").write_text("test -f lit || { echo 'error: kiln is cold'; exit 1; }")
    fix = f"On `ModuleNotFoundError: No module named 'pyrometer'`, {CURE}"
    user.ygg("remember", fix, "--type", "fix", "--project", "foundry")
    install(user, host)

    check = shell(host, "sh check.sh")
    calls = [shell(host, "sh fire.sh"), read(host, cones), check, read(host, cones), check]
    calls += [shell(host, "touch lit"), check]
    requests = user.ask(host, "hi", *calls, options=UNASKED[host])

    assert [each.count(CURE) for each in requests] == [0, 1, 1, 1, 1, 1, 1, 1]
    assert [each.count(NOTE) for each in requests] == [0, 0, 1, 1, 1, 1, 1, 1]
    assert [each.count(NUDGE) for each in requests] == [0, 0, 0, 0, 0, 0, 0, 1]
    week = user.ygg("stats", "--json").json["this_week"]
    assert (week["fixes"], week["file_notes"], week["nudges"]) == (1, 1, 1)


def test_a_subagent_gets_the_note_that_its_parent_already_had(user, cones):
    install(user, "claude")
    task = {"description": "Look", "prompt": "Look at the cones", "run_in_background": False}
    calls = [read("claude", cones), {"name": "Agent", "arguments": task}, read("claude", cones)]
    (user.world.folder / "calls.json").write_text(json.dumps(calls))
    user.run("claude", *UNASKED["claude"], "-p", "hi")

    requests = (user.world.folder / "requests.jsonl").read_text().split("\n")[:-1]
    _, parent, fresh, subagent, *_ = requests
    assert [each.count(NOTE) for each in (parent, fresh, subagent)] == [1, 0, 1]
