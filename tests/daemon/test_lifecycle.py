import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import ygg
from tests.support import platforms
from tests.support.machine import PATIENCE_S, YGG, eventually
from ygg import YggError
from ygg.client import lifecycle
from ygg.system import thin_client

ON_DEMAND = {"YGG_AUTOSTART": "on"}


def test_twenty_clients_at_once_get_one_daemon_and_lose_nothing(new_machine):
    machine = new_machine("laptop", start=False, env=ON_DEMAND)
    shutil.rmtree(machine.home)
    with ThreadPoolExecutor(20) as pool:
        results = list(
            pool.map(lambda number: machine.run("remember", f"note {number}"), range(20))
        )
    assert {result.json["id"] for result in results} == {
        each["id"] for each in machine.client.list()
    }
    assert machine.run("status", "--json").json["memories"] == 20
    assert machine.log().count("listening on") == 1
    assert [
        path for path in [machine.home, *machine.home.rglob("*")] if not platforms.is_private(path)
    ] == []


def test_start_restart_stop(new_machine):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        taken = str(squatter.getsockname()[1])
        machine = new_machine("laptop", start=False, env={"YGG_PORT": taken})
        assert "not running" in machine.run("status", code=1).err
        first = machine.run("start", "--json").json
        assert "already serves" in machine.run("serve", code=1).err
        second = machine.run("restart", "--json").json
    assert not first["url"].endswith(taken)
    assert first["pid"] != second["pid"]
    assert len(machine.run("token").out.strip()) == 48
    assert machine.run("stop").out == "stopped\n"
    assert machine.run("logs").out.endswith("stopped\n")


def test_a_stale_record_signals_no_stranger(machine):
    machine.kill()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        record = machine.client.home.address_file
        record.write_text(json.dumps(json.loads(record.read_text()) | {"pid": stranger.pid}))
        assert machine.run("stop").out == "it was not running\n"
        assert machine.run("start", "--json").json["pid"] != stranger.pid
        assert stranger.poll() is None
        stranger.communicate(b"\n")


def test_a_copied_home_does_not_use_the_original_daemon(machine, new_machine):
    copy = new_machine("copy", start=False, env=ON_DEMAND)
    shutil.copytree(machine.home, copy.home, dirs_exist_ok=True)
    copy.run("remember", "only in the copy")
    assert (machine.texts(), copy.texts()) == ([], ["only in the copy"])


def test_a_kill_loses_no_acknowledged_write(machine):
    acknowledged = []

    def write(writer):
        for number in range(10_000):
            try:
                saved = machine.client.call_daemon(
                    "remember", {"content": f"{writer} {number}"}, timeout_s=None
                )
            except YggError:
                return
            acknowledged.append(saved["content"])

    writers = [threading.Thread(target=write, args=[name]) for name in "abc"]
    for writer in writers:
        writer.start()
    eventually(lambda: len(acknowledged) > 60)
    machine.kill()
    for writer in writers:
        writer.join()
    assert set(acknowledged) <= set(machine.start().texts())
    digest = machine.digest()
    machine.client.reindex()
    assert machine.digest() == digest


def test_a_throwaway_is_apart_and_the_only_kind_that_resets(machine, tmp_path):
    machine.save("real")
    machine.stop()
    shutil.copy(machine.home / "ygg.sqlite", tmp_path / "real.db")
    (vault := tmp_path / "notes").mkdir()
    for real in (machine.home / "ygg.sqlite", tmp_path / "real.db"):
        machine.run("serve", "--db", real, "--reset", code=2)
    for flags, expected in (([], 1), ([], 2), (["--reset"], 1)):
        command = [*YGG, "serve", "--db", tmp_path / "scratch.db", "--token", "t", *flags]
        with subprocess.Popen(
            command, env=machine.env | {"YGG_VAULT": str(vault)}, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                env = {
                    "YGG_ENGINE_URL": server.stderr.readline().split()[-1],
                    "YGG_ENGINE_TOKEN": "t",
                }
                machine.run("remember", f"scratch {expected}", env=env)
                assert machine.run("health", env=env).json["memory_count"] == expected
                assert "never linked" in machine.run("link", env=env, code=2).err
                assert "already serves" in machine.run(*command[len(YGG) :], code=1).err
            finally:
                server.terminate()
    assert machine.texts() == ["real"]
    assert not any(vault.iterdir())


@pytest.mark.needs("linux")
def test_a_daemon_in_a_container_is_not_taken_for_a_process_outside(new_machine):
    container = ["unshare", "--map-root-user", "--pid", "--net", "--mount-proc", "--kill-child"]
    machine = new_machine("laptop", start=False)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        # Inside, the daemon gets the id that the stranger has outside.
        next_id = f"echo {stranger.pid - 1} > /proc/sys/kernel/ns_last_pid"
        if not shutil.which("unshare") or subprocess.call([*container, "sh", "-c", next_id]):
            stranger.communicate(b"\n")
            pytest.skip("needs a pid namespace")
        daemon = [*container, "sh", "-c", f'{next_id}; "$@" & wait', "sh", *YGG, "serve"]
        machine.process = subprocess.Popen(daemon, env=machine.env, stderr=subprocess.DEVNULL)
        try:
            assert eventually(machine.client.home.daemon_address)[1] == stranger.pid
            assert "in a container" in machine.run("restart", code=1).err
            assert stranger.poll() is None
        finally:
            stranger.kill()
            machine.kill()
            eventually(lambda: not machine.client.home.has_daemon())


@pytest.mark.needs("signals")
def test_without_proc_only_a_daemon_of_this_system_is_killed(machine, monkeypatch):
    monkeypatch.setattr(thin_client, "HANDSHAKE_S", 0.05)
    monkeypatch.setattr(lifecycle, "sys", SimpleNamespace(platform="darwin"))
    machine.freeze()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "another")
        with pytest.raises(YggError, match="another machine"):
            lifecycle.stop(machine.client.home)
    assert machine.process.poll() is None
    machine.stop()
    assert machine.process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("fate", ["removed", "upgraded"])
def test_a_daemon_whose_install_is_gone_is_replaced_at_the_next_call(new_machine, tmp_path, fate):
    installed = shutil.copytree(Path(ygg.__file__).parent, tmp_path / "site" / "ygg")
    with (installed / "daemon" / "runtime.py").open("a") as source:
        source.write("_UPKEEP_DELAY_S = 3600\n")  # So that upkeep's code is not loaded in time.
    machine = new_machine("laptop", env={"PYTHONPATH": str(installed.parent)})
    machine.save("before")
    first = machine.client.post("/status")["pid"]
    assert machine.process.poll() is None
    if fate == "removed":
        shutil.rmtree(installed)
    else:
        shutil.copy(ygg.__file__, tmp_path / "newer.py").replace(installed / "__init__.py")
    assert machine.rest("GET", "/status")[0] == 200  # This caller could not start another.

    machine.run("remember", "after")
    assert machine.process.wait(PATIENCE_S) == 1
    assert machine.client.post("/status", start=False)["pid"] != first
    assert machine.texts() == ["after", "before"]
