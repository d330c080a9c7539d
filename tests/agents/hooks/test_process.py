"""Hooks as real processes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released.make import FIXTURES
from tests.support import mounts
from tests.support.agents import (
    PATIENT_YGG,
    StdioServer,
    context_of,
    request,
    run_hook,
    with_deadlines,
)
from tests.support.machine import PATIENCE_S, YGG, eventually
from ygg.agents.hooks import stop
from ygg.system import marks
from ygg.system.background_jobs import Errands
from ygg_sync.locks import is_held

ASKED = {"session_id": "one", "prompt": "why does the kiln thermostat drift?"}
LESSON = "The kiln thermostat drifts when cold"


@pytest.fixture
def stopped(new_machine):
    machine = new_machine("laptop", start=False)
    machine.save(LESSON)
    return machine


def test_a_tool_hook_with_nothing_to_say_asks_nobody(machine):
    def after(**payload):
        env = machine.env | {"PYTHONPROFILEIMPORTTIME": "1"}
        return run_hook(env, "tool", payload={"session_id": "one", **payload}, command=YGG)

    machine.save("On `fatal: the kiln is cold`, light it", type="fix")
    eventually((machine.client.home.run / marks.HINTS_FILE).exists)
    machine.stop()  # A hook that asked would now have to load the store.
    shell = {"tool_name": "Bash", "tool_input": {"command": "make"}}
    for done in (
        after(**shell, tool_response={"stdout": "built"}),
        after(tool_name="Read", tool_input={"file_path": "cart.py"}),
    ):
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
        assert not loaded & {"pathlib", "typing"}
        assert done.stdout == b""

    machine.start()
    failed = json.dumps(shell | {"error": "fatal: the kiln is cold"}) + "\r\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        done = run_hook(machine.env, "tool", payload=failed.encode(encoding))
        assert "light it" in context_of(done)
    run_hook(machine.env, "tool", payload=json.loads(failed) | {"session_id": "one"})
    assert "fixes shown 1," in machine.run("stats").out


def test_with_a_daemon_a_hook_loads_next_to_nothing_and_survives_junk(machine):
    machine.save(LESSON)
    done = run_hook(machine.env | {"PYTHONPROFILEIMPORTTIME": "1"}, "prompt", payload=ASKED)
    assert LESSON in context_of(done)
    assert run_hook(machine.env, "prompt", payload=ASKED).stdout == b""
    lines = done.stderr.decode().partition("| site\n")[2].splitlines()
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert loaded - sys.stdlib_module_names == {"ygg", "ygg_sync"}
    assert not loaded & {"pathlib", "socket", "typing"}
    # Windows cannot `select` on a pipe, so there the hook parses its input to find the end.
    assert os.name == "nt" or not loaded & {"json", "re"}

    wrong_kinds = {"session_id": 5, "cwd": "a\0\ud800", "prompt": ["x"], "workspace_roots": [1]}
    for junk in (b"", b"\xff\xfe\x00{", b"[1]", b'{"a":' * 50_000 + b"}", wrong_kinds):
        assert run_hook(machine.env, "prompt", "--nope", "--host", payload=junk).stdout == b""
    assert b"not a JSON object" in run_hook(machine.env, "prompt", payload=b"{,}").stderr
    assert b"name the event" in run_hook(machine.env, "sesion-start").stderr

    for variable in ("YGG_PROJECT", "YGG_NAMESPACE", "YGG_BOOTSTRAP_LIMIT"):
        assert LESSON not in context_of(run_hook(machine.env | {variable: "0"}, "session-start"))
    gone = run_hook(machine.env, "session-start", payload={"cwd": "/no/such/shop"})
    assert LESSON in context_of(gone)

    for encoding in ("utf-8-sig", "utf-16"):  # As PowerShell pipes it.
        piped = (json.dumps({"prompt": ASKED["prompt"]}) + "\r\n").encode(encoding)
        assert LESSON in context_of(run_hook(machine.env, "prompt", payload=piped))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_with_a_frozen_daemon_the_hook_reads_the_store_itself(machine):
    machine.save(LESSON)
    machine.freeze()
    done = run_hook(machine.env, "session-start", command=with_deadlines(PATIENCE_S, 0.1))
    assert LESSON in context_of(done)


def test_a_hook_gives_up_on_a_server_that_accepts_and_never_answers(stopped):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = stopped.env | {"YGG_ENGINE_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        done = run_hook(env, "prompt", payload=ASKED, command=with_deadlines(0.2, 600))
    assert done.stdout == b""
    assert b"out of time" in done.stderr


@pytest.mark.parametrize(
    ("command", "sent"), [(YGG, b'{"prompt": '), (PATIENT_YGG, rb'{"a": "{\"\\"}')]
)
def test_an_input_that_is_left_open_does_not_hold_the_hook(stopped, command, sent):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "hook", "session-start"], env=stopped.env, **pipes) as process:
        process.stdin.write(sent)
        process.stdin.flush()
        assert process.wait(PATIENCE_S) == 0
        assert (LESSON.encode() in process.stdout.read()) is sent.endswith(b"}")


def test_without_a_daemon_the_hook_answers_and_starts_one(stopped):
    env = stopped.env | {"YGG_AUTOSTART": "on"}
    assert LESSON in context_of(run_hook(env, "session-start"))
    eventually(stopped.client.home.daemon_address)


def test_without_a_daemon_each_hook_answers_from_the_store(stopped, tmp_path):
    (file := tmp_path / "cones.txt").touch()
    stopped.client.new_space("work")
    stopped.save("On `fatal: the kiln is cold`, light it", type="fix")
    stopped.run("remember", "Cones count downwards", "--about", file.name, cwd=tmp_path)
    env = stopped.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    failed = {"tool_name": "Bash", "tool_input": {"command": "make"}}
    for kind, event, said in (
        ("prompt", ASKED, LESSON),
        ("prompt", {"prompt": "From now on, never use tabs"}, "ygg_remember"),
        ("prompt", {"prompt": "what is => for, in the thermostta?"}, ""),
        ("tool", failed | {"error": "fatal: the kiln is cold"}, "light it"),
        ("tool", {"tool_name": "Read", "tool_input": {"file_path": str(file)}}, "downwards"),
    ):
        done = run_hook(env, kind, payload={"session_id": "one", "cwd": str(tmp_path), **event})
        assert said in context_of(done)
        loaded = done.stderr.decode()
        assert "ygg.store.store" in loaded
        assert "ygg hook:" not in loaded


def test_a_prompt_hook_without_a_daemon_upgrades_an_old_store(new_machine):
    machine = new_machine("laptop", start=False)
    shutil.unpack_archive(FIXTURES / "0.1" / "database.zip", machine.home)
    asked = {"prompt": "how often do we oil the hinge?"}
    assert "Oil the hinge" in context_of(run_hook(machine.env, "prompt", payload=asked))


def test_a_damaged_store_or_config_is_named_and_blocks_nothing(stopped):
    stopped.client.home.database.write_bytes(b"not a database" * 500)
    done = run_hook(stopped.env, "prompt", payload=ASKED)
    assert (done.stdout, b"damaged" in done.stderr) == (b"", True)
    stopped.client.home.config.write_text("{")
    assert b"config.json" in run_hook(stopped.env, "prompt", payload=ASKED).stderr


def test_a_sandbox_with_no_network_and_a_read_only_home_still_recalls(machine):
    machine.save(LESSON)
    sandbox = mounts.read_only(machine.home, offline=True)
    done = run_hook(machine.env, "prompt", payload=ASKED, command=[*sandbox, *PATIENT_YGG])
    assert LESSON in context_of(done)
    assert LESSON in machine.run("recall", "thermostat", prefix=sandbox).out


def test_loadout_pointers_ride_on_the_prompt_and_follow_the_hook_s_environment(machine):
    entry = {"id": "kiln", "path": "kiln.md", "keywords": ["kiln", "thermostat"], "summary": "Care"}
    folder = Path(".claude", "loadout")
    folder.mkdir(parents=True)
    (folder / "kiln.md").write_text("Let it cool first")
    (folder / "index.json").write_text(json.dumps({"entries": [entry | {"priority": "domain"}]}))

    text = context_of(run_hook(machine.env, "prompt", payload=ASKED))
    assert re.fullmatch(r"(?s)<ygg-context>\n\[ygg loadout\].*kiln.md\n</ygg-context>", text)
    assert not run_hook(machine.env | {"AI_LOADOUT_HOOK": "off"}, "prompt", payload=ASKED).stdout
    explained = run_hook(machine.env | {"AI_LOADOUT_HOOK": "debug"}, "prompt", payload=ASKED)
    assert b"kiln scores" in explained.stderr


def test_a_stale_address_gets_neither_the_token_nor_the_prompt(stopped):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        stopped.client.home.ensure_token()
        stopped.client.home.record_daemon(f"http://127.0.0.1:{stranger.getsockname()[1]}")
        assert LESSON in context_of(run_hook(stopped.env, "prompt", payload=ASKED))
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


NEWS_ONLY_FOR_A_WAITING_HOOK = f"""
import threading
from ygg.store.log.replica import StoreReplica
from ygg_sync.link.hub import Link
waiting, add, freshen = threading.Event(), StoreReplica.add, Link.freshen
StoreReplica.add = lambda *given: waiting.wait({PATIENCE_S}) and add(*given)
Link.freshen = lambda link, _: waiting.set() or freshen(link, {PATIENCE_S})
"""


def test_the_first_brief_after_a_while_apart_has_the_peer_s_news(new_machine):
    laptop, desktop = (
        new_machine("laptop", prelude=NEWS_ONLY_FOR_A_WAITING_HOOK),
        new_machine("desktop"),
    )
    laptop.link(desktop)
    laptop.stop()
    desktop.save(LESSON)
    laptop.start()
    assert LESSON in context_of(run_hook(laptop.env, "session-start"))

    laptop.stop()
    with StdioServer(laptop.env | {"YGG_AUTOSTART": "on"}) as server:
        server.ask(request("tools/list"))
        eventually(laptop.client.home.daemon_address)


def test_the_stop_hook_leaves_its_transcript_to_the_worker(stopped, tmp_path):
    home, transcript = stopped.client.home, str(tmp_path / "session.jsonl")
    assert not is_held(home.run / "distill-worker.lock")
    with home.lock("distill-worker", "distilling"):
        done = run_hook(stopped.env, "stop", payload={"transcript_path": transcript})
    assert json.loads(done.stdout) == {"continue": True}
    assert [each["path"] for each in Errands(home, stop.ERRAND).requests()] == [transcript]
