"""Commands that the daemon runs for the thin client."""

import os
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.agents import PATIENT_YGG
from tests.support.cli import Result
from ygg_sync.locks import Lock

IN_THE_CALLER = {"YGG_DEBUG": "1"}


def run(machine, *arguments, stdin="", env=None, cwd=None):
    """The result, and whether the caller did without click."""
    done = subprocess.run(
        [*PATIENT_YGG, *map(str, arguments)],
        env=machine.env | {"PYTHONPROFILEIMPORTTIME": "1", "YGG_DEBUG": ""} | (env or {}),
        cwd=cwd,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )
    said = re.sub(r"import time:.*\n", "", done.stderr)
    return Result(done.returncode, done.stdout, said), " click\n" not in done.stderr


def without_uses(printed):
    """Each search counts as a use, which raises the score."""
    return re.sub(r" *(score|used)=\S+", "", printed)


def on_terminal(machine, *arguments, typed="", env=None, columns=60):
    """What the screen gets, and whether the caller did without click."""
    import termios

    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    own = {"PYTHONPROFILEIMPORTTIME": "1", "YGG_DEBUG": "", "YGG_NONINTERACTIVE": ""}
    own |= {"TERM": "xterm", "NO_COLOR": "", "YGG_NO_TUI": ""}
    inherited = {name: value for name, value in machine.env.items() if name != "COLUMNS"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    shown = b""
    with subprocess.Popen([*PATIENT_YGG, *arguments], env=inherited | own | (env or {}), **streams):
        os.close(terminal)
        with open(keyboard, "r+b", 0) as screen, suppress(OSError):  # That is how a terminal ends.
            screen.write(typed.encode())
            while chunk := screen.read(65536):
                shown += chunk
    return re.sub(r"import time:.*\n", "", shown.decode()), b" click\r\n" not in shown


@pytest.mark.needs("posix")
def test_the_daemon_draws_for_the_callers_terminal(machine):
    key = machine.save("the kiln door \x1b[2J sticks, größe 📌 " + "and so on " * 9, pinned=True)
    machine.save("the glaze runs")
    for arguments in (["recall", "kiln"], ["list", "--limit=1"], ["show", key], ["show", "ffff"]):
        for env in ({}, {"NO_COLOR": "1"}, {"TERM": "dumb"}):
            served, is_thin = on_terminal(machine, *arguments, env=env)
            own, _ = on_terminal(machine, *arguments, env=env | IN_THE_CALLER)
            assert (without_uses(served), is_thin) == (without_uses(own), True)
            assert ("\x1b[" in served, "\x1b[2J" in served) == (not env, False)
    for columns in (60, 120):
        drawn, _ = on_terminal(machine, "list", columns=columns, env={"NO_COLOR": "1"})
        assert max(map(len, drawn.splitlines())) == columns


@pytest.mark.needs("posix")
def test_a_question_or_an_editor_brings_the_command_back_to_the_caller(machine):
    kept, doomed = machine.save("the kiln door sticks"), machine.save("the glaze runs")
    asked, is_thin = on_terminal(machine, "delete", kept, typed="n\n")
    assert ("Delete it for good" in asked, is_thin) == (True, False)
    assert "Go on?" in on_terminal(machine, "archive", "--project", "shop", typed="n\n")[0]
    assert on_terminal(machine, "delete", doomed, "--yes") == (f"deleted {doomed}\r\n", True)
    assert not on_terminal(machine, "edit", kept, env={"VISUAL": "sed -i.old s/door/lid/"})[1]
    assert machine.texts() == ["the kiln lid sticks"]


def test_the_daemon_changes_memories_for_the_caller(machine):
    old, new = machine.save("the kiln door sticks"), machine.save("the glaze runs")
    for arguments in (
        ["edit", new, "the kiln door is oiled"],
        ["pin", new],
        ["tag", "add", "kiln", old, new],
        ["supersede", old, "--by", new],
    ):
        done, is_thin = run(machine, *arguments)
        assert (done.code, is_thin) == (0, True), arguments
    [left] = machine.client.list()
    assert (left["content"], left["pinned"], left["tags"]) == (
        "the kiln door is oiled",
        True,
        ["kiln"],
    )
    refused, is_thin = run(machine, "delete", "--tag", "kiln")
    assert (refused.code, "Add --yes" in refused.err, is_thin) == (2, True, True)


def test_the_daemon_prints_what_the_caller_would(machine):
    key = machine.save("the kiln door \x1b[2J sticks,\0 größe 📌", tags=["a"], pinned=True)
    machine.save("the glaze runs")
    for arguments in (
        ["recall", "kiln door", "sticks"],
        ["recall", "--query", "zebra"],
        ["search", "kiln", "--project", "shops"],
        ["bootstrap", "--project", "shop"],
        ["list", "--limit=1"],
        ["list", "--limit", "few"],
        ["show", key],
        ["show", "ygg_0000000000"],
        ["history", "--json", "--id", key],
        ["relations", key],
        ["stats"],
        ["project", "list"],
        ["tag"],
        ["remember", " "],
    ):
        served, is_thin = run(machine, *arguments)
        own, is_also_thin = run(machine, *arguments, env=IN_THE_CALLER)
        assert (is_thin, is_also_thin) == (True, False), arguments
        assert (served.code, served.err) == (own.code, own.err)
        assert without_uses(served.out) == without_uses(own.out)


def test_callers_at_once_keep_their_own_folder_variables_and_input(machine, tmp_path):
    def save(number):
        (folder := tmp_path / f"project{number}").mkdir()
        env = {"YGG_NAMESPACE": f"set{number}"} if number else {}
        done, is_thin = run(machine, "remember", "-", stdin=f"note {number}\n", env=env, cwd=folder)
        return is_thin, done.json["content"], done.json["project"], done.json["namespace"]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(save, range(4))) == [
            (True, f"note {n}", f"project{n}", f"set{n}" if n else "personal") for n in range(4)
        ]


@pytest.mark.needs("git")
def test_the_callers_git_configuration_decides_the_space(machine, tmp_path):
    machine.client.new_space("work", remotes=["example.com/acme/*"])
    subprocess.run(["git", "init", "-q", folder := tmp_path / "api"], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", "job:api"], check=True)
    (config := tmp_path / "gitconfig").write_text(
        '[url "https://example.com/acme/"]\ninsteadOf = job:\n'
    )
    env = {"GIT_CONFIG_GLOBAL": str(config)}
    done, is_thin = run(machine, "remember", "Deploy on Mondays", env=env, cwd=folder)
    assert (is_thin, done.json["space"]) == (True, "work")


def test_what_the_daemon_cannot_do_runs_once_in_the_caller(machine, tmp_path):
    (tmp_path / "note").write_text("from a file")
    done, is_thin = run(machine, "remember", "--file", "note", cwd=tmp_path)
    assert (is_thin, done.json["event"]) == (False, "ADD")
    # The input has been read by the time that the file is refused.
    done, is_thin = run(machine, "remember", "-", "--json-file", "gone", stdin="x", cwd=tmp_path)
    assert (is_thin, done.code, "cannot read" in done.err) == (False, 2, True)
    assert "Usage: ygg list" in run(machine, "list", "-h")[0].out
    assert not run(machine, "list", env={"TZ": "XYZ-13"})[1]
    machine.stop()
    assert run(machine, "remember", "-", stdin="no daemon")[0].json["event"] == "ADD"
    assert machine.texts() == ["from a file", "no daemon"]


@pytest.mark.parametrize(("verb", "code"), [("remember", 1), ("recall", 0)])
def test_only_a_read_runs_again_when_the_answer_is_lost(new_machine, verb, code):
    machine = new_machine("laptop", start=False)
    (home := machine.client.home).create()

    def take_and_hang_up():
        with listening, listening.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            connection.recv(65536)

    listening = socket.create_server(("127.0.0.1", 0))
    with Lock(home.daemon_lock, 0, TimeoutError()):
        home.record_daemon(f"http://127.0.0.1:{listening.getsockname()[1]}")
        threading.Thread(target=take_and_hang_up, daemon=True).start()
        done, _ = run(machine, verb, "the kiln")
    assert (done.code, "unknown" in done.err) == (code, bool(code))
    assert machine.texts() == []
