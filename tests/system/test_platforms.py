"""What differs on Windows. Each test holds on every system, and CI also runs them under Wine."""

import asyncio
import os
import socket
import sqlite3
import stat
import struct
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import aiohttp
import pytest

from tests.support import platforms
from tests.support.machine import PATIENCE_S, eventually
from ygg.client import lifecycle
from ygg.daemon import event_loop
from ygg.errors import Busy, YggError
from ygg.system.files import userfiles
from ygg.system.uris import file_uri
from ygg_sync import atomic, locks, programs
from ygg_sync.link.network import dialer

ACTIONS = {
    "replace": lambda path: atomic.replace(path, b"new"),
    "remove": atomic.remove,
    "remove_tree": lambda path: atomic.remove_tree(path.parent),
    "edit": lambda path: userfiles.replace(path, b"old", b"new"),
    "delete": lambda path: userfiles.replace(path, b"old", None),
}
each_action = pytest.mark.parametrize("action", ACTIONS)


@pytest.fixture
def note(tmp_path):
    (tmp_path / "notes").mkdir()
    path = tmp_path / "notes" / "note.md"
    path.write_bytes(b"old")
    return path


def assert_done(action, note):
    left = [each.read_bytes() for each in note.parent.glob("*")]
    assert left == ([b"new"] if action in ("replace", "edit") else [])


@each_action
def test_a_file_that_a_scanner_has_open_for_a_moment_is_waited_for(note, action, monkeypatch):
    monkeypatch.setattr(atomic, "IN_USE_WAIT_S", PATIENCE_S)
    with note.open("rb") as reader:
        monkeypatch.setattr(time, "sleep", lambda _: reader.close())
        ACTIONS[action](note)
    assert_done(action, note)


@each_action
def test_a_read_only_file_is_no_obstacle(note, action):
    note.chmod(stat.S_IREAD)
    ACTIONS[action](note)
    assert_done(action, note)


@pytest.mark.needs("windows")
@each_action
def test_a_file_that_stays_open_is_an_error_and_is_left_whole(note, action, monkeypatch):
    monkeypatch.setattr(atomic, "IN_USE_WAIT_S", 0)
    with note.open("rb"), pytest.raises(OSError, match="close any program that has it open"):
        ACTIONS[action](note)
    assert note.read_bytes() == b"old"
    assert [each for each in note.parent.iterdir() if not each.samefile(note)] == []


def test_one_probe_of_a_lock_does_not_take_another_for_a_holder(tmp_path):
    path = tmp_path / "lock"
    path.touch()
    with path.open("rb") as probe:
        assert locks._try(probe.fileno(), path, shared=True)
        assert not locks.is_held(path)


def test_a_lock_on_a_stick_leaves_no_file(tmp_path):
    with locks.Lock(tmp_path / "lock", 0, Busy(), public=True):
        assert locks.is_held(tmp_path / "lock")
    assert not (tmp_path / "lock").exists()


def test_a_program_in_the_current_folder_is_not_taken_for_the_one_on_the_path(
    tmp_path, monkeypatch
):
    real = tmp_path / "bin" / ("git.exe" if platforms.IS_WINDOWS else "git")
    real.parent.mkdir()
    for path in (real, Path("git.bat"), Path("git.exe"), Path("git")):
        path.touch(0o755)
    monkeypatch.setenv("PATH", str(real.parent))
    assert programs.find("git") == str(real)
    real.unlink()
    with pytest.raises(FileNotFoundError):
        programs.run(["git"], None, PATIENCE_S)


@pytest.mark.needs("windows")
def test_killing_a_launcher_ends_the_program_that_holds_its_pipes():
    real = "import sys; print('up', flush=True); sys.stdin.read(); print('outlived')"
    launcher = f"import subprocess, sys; subprocess.call([sys.executable, '-c', {real!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with programs.start([sys.executable, "-c", launcher], **pipes) as process:
        assert process.stdout.readline().strip() == b"up"
        process.kill()
        process.wait()
        assert process.communicate()[0] == b""


def test_a_process_starts_again_with_arguments_that_have_spaces():
    Path("my script.py").write_text(
        "import os, sys\nfrom ygg.system import processes\n"
        "if not os.path.exists('again'):\n    os.mkdir('again')\n    processes.start_again()\n"
        "print(sys.argv[1:])"
    )
    done = programs.run([sys.executable, "my script.py", "my home"], None, PATIENCE_S)
    assert done.stdout.strip() == b"['my home']"


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"C:\Users\Zoë #1\a.db", "file:///C:/Users/Zo%C3%AB%20%231/a.db"),
        (r"\\server\share\a.db", "file:////server/share/a.db"),
        (r"\\?\UNC\server\share\a.db", "file:////server/share/a.db"),
        (r"\\?\C:\a.db", "file:///C:/a.db"),
    ],
)
def test_a_windows_path_is_a_uri_with_no_host(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri


def test_sqlite_opens_an_awkward_path(tmp_path):
    path = tmp_path / "Zoë #1 100%.db"
    with closing(sqlite3.connect(file_uri(path), uri=True)) as connection:
        connection.execute("CREATE TABLE t(a)")
    assert path.stat().st_size


async def test_a_refused_connection_is_called_refused():
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    async with aiohttp.ClientSession() as session:
        with pytest.raises(aiohttp.ClientError) as refusal:
            await session.get(f"http://127.0.0.1:{port}")
    assert "connection refused" in dialer.describe(refusal.value)


@pytest.mark.needs("windows")
def test_a_server_outlives_a_caller_that_hangs_up_while_it_is_accepted(monkeypatch):
    """The error is planted, since a real caller hits that moment only now and then."""
    accept, failures = asyncio.IocpProactor.accept, [OSError(0, "gone", None, 64)]

    def accept_after_a_failure(proactor, listener):
        if not failures:
            return accept(proactor, listener)
        failed = asyncio.Future()
        failed.set_exception(failures.pop())
        return failed

    async def serve_one():
        called = asyncio.Queue()
        async with await asyncio.start_server(
            lambda _, writer: called.put_nowait(writer.close()), "127.0.0.1"
        ) as server:
            _, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            await asyncio.wait_for(called.get(), PATIENCE_S)
            writer.close()

    monkeypatch.setattr(asyncio.IocpProactor, "accept", accept_after_a_failure)
    with asyncio.Runner(loop_factory=event_loop.new) as runner:
        runner.run(serve_one())
    assert not failures


def test_a_daemon_outlives_dropped_connections_and_lets_go_of_its_home(machine):
    host, port = machine.url.removeprefix("http://").split(":")
    reset_at_close = struct.pack("HH" if platforms.IS_WINDOWS else "ii", 1, 0)
    for _ in range(60):
        with socket.create_connection((host, int(port)), PATIENCE_S) as caller:
            caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset_at_close)
    assert machine.rest("POST", "/status", {})[0] == 200
    assert " ERROR " not in machine.log()
    lifecycle.stop(machine.client.home)
    os.remove(machine.client.home.log)


@pytest.mark.needs("windows")
def test_repair_changes_nothing_while_another_program_has_the_store_open(ygg, monkeypatch):
    monkeypatch.setattr(atomic, "IN_USE_WAIT_S", 0)
    store = ygg.home / "ygg.sqlite"
    store.write_bytes(b"noise" * 2000)
    with store.open("rb"):
        assert "close any program" in ygg("repair", code=1).err
    assert store.read_bytes() == b"noise" * 2000
    ygg("repair", code=None)
    assert ygg.remember("Fire at dawn")


def test_a_daemon_starts_over_when_an_older_store_is_copied_over_its_own(machine, empty_database):
    machine.save("Fire at dawn")
    copy = "import shutil, sys; shutil.copyfile(*sys.argv[1:])"
    machine.client.delete(id=machine.save("gone"))  # Its erasure empties the log into the file.
    eventually(lambda: not machine.client.post("/status")["erasure_pending"])
    store = machine.home / "ygg.sqlite"
    subprocess.run([sys.executable, "-c", copy, empty_database, store], check=True)
    with suppress(YggError):
        machine.save("may be refused")
    eventually(lambda: machine.log().count("listening on") == 2)
    machine.save("Glaze twice")
    assert "Glaze twice" in machine.texts()
    assert "gone" not in machine.texts()
