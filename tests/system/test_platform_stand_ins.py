"""Windows and macOS as their documentation describes them, where Wine cannot show it."""

import errno
import plistlib
import sys
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from tests.sync.link.network.test_addresses import machine_with
from ygg.mirrors.vault import files
from ygg.setup import launch, schedule
from ygg.setup.doctor.machine import sharing
from ygg.setup.managers import Launchd, TaskScheduler
from ygg.system.home import Home
from ygg_sync.link.network import addresses, dialer, firewall

WORDS = [r"C:\Program Files\ygg\python.exe", "-m", "ygg"]


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.fixture
def windows(tmp_path, monkeypatch):
    """With WSL's bash on the PATH, and no Git yet."""
    monkeypatch.setattr(launch, "platform", lambda: "win32")
    for name in ("bash", "bash.exe"):
        monkeypatch.setenv("PATH", str(program(tmp_path / "System32" / name).parent))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))


def test_without_git_bash_claude_s_hooks_are_written_for_powershell(windows):
    line = launch.shell_line(WORDS, {"YGG_HOME": "D:/it's"}, bash=True)
    assert line == "$env:YGG_HOME='D:/it''s'; & 'C:/Program Files/ygg/python.exe' -m ygg"
    assert launch.in_shell(line, bash=True) == ["powershell", "-NoProfile", "-Command", line]


@pytest.mark.parametrize("found_by", ["default", "PATH", "CLAUDE_CODE_GIT_BASH_PATH"])
def test_git_s_bash_runs_them_and_never_that_of_wsl(windows, tmp_path, monkeypatch, found_by):
    git = tmp_path / ("Program Files/Git" if found_by == "default" else "Tools/Git")
    bash = program(git / "bin/bash.exe")
    program(git / "cmd/git"), program(git / "cmd/git.exe")
    if found_by != "default":
        monkeypatch.setenv(found_by, str(git / "cmd" if found_by == "PATH" else bash))
    line = launch.shell_line(WORDS, {}, bash=True)
    assert line == "'C:/Program Files/ygg/python.exe' -m ygg"
    assert launch.in_shell(line, bash=True) == [str(bash), "-c", line]


def test_self_assigned_addresses_do_not_push_a_vpn_out_of_the_code(monkeypatch):
    idle = [(f"Ethernet {number}", f"169.254.0.{number}") for number in (1, 2, 3)]
    found = machine_with(
        monkeypatch, *idle, ("Wi-Fi", "192.0.2.7"), ("Tailscale Tunnel", "100.101.1.2")
    )
    assert addresses.hosts_for_code(found)[:2] == ["192.0.2.7", "100.101.1.2"]


def test_the_daemon_s_task_has_normal_priority():
    (task,) = TaskScheduler().definitions(schedule.daemon_job(Home())).values()
    assert "<Priority>4</Priority>" in task.decode("utf-16")


def test_the_advice_for_windows_firewall_first_lifts_the_rules_that_block_python():
    lifting, allowing = firewall.opening_command("win32", "192.0.2.7", 4000).split("; ")
    assert firewall._running_program() in lifting
    assert lifting.endswith("Where-Object Action -eq Block | Disable-NetFirewallRule")
    assert "action=allow protocol=TCP localport=4000 remoteip=192.0.2.7" in allowing


@pytest.mark.needs("posix")
def test_the_advice_for_a_framework_build_on_macos_names_its_app(tmp_path, monkeypatch):
    app = program(tmp_path / "Resources/Python.app/Contents/MacOS/Python")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    assert f"--unblockapp {app.resolve()}" in firewall.opening_command("darwin", "192.0.2.7", 1)


def test_on_macos_no_route_may_be_a_denied_permission(monkeypatch):
    monkeypatch.setattr(dialer, "sys", SimpleNamespace(platform="darwin"))
    assert "Local Network" in dialer.describe(OSError(errno.EHOSTUNREACH, "No route to host"))


@pytest.mark.parametrize("drive", ["GoogleDrive-me@example.org", "OneDrive-Personal", "Box-Box"])
def test_a_home_on_a_cloud_drive_of_macos_is_noticed(drive):
    home = PurePosixPath(f"/Users/me/Library/CloudStorage/{drive}/ygg")
    assert sharing(home) == drive.partition("-")[0]


def test_the_launchd_agent_may_fetch_evicted_files():
    (agent,) = Launchd().definitions(schedule.daemon_job(Home())).values()
    assert plistlib.loads(agent)["MaterializeDatalessFiles"] is True


def test_an_evicted_note_is_named_and_kept_and_read_once_it_is_back(ygg, tmp_path, monkeypatch):
    def evicted(path, *_):
        raise OSError(errno.EDEADLK, "Resource deadlock avoided", str(path))

    ygg.remember("Fire at dawn")
    ygg("vault", tmp_path / "notes")
    (note,) = (tmp_path / "notes").rglob("*.md")
    edited = note.read_bytes().replace(b"dawn", b"midnight")
    note.write_bytes(edited)
    with monkeypatch.context() as patch:
        patch.setattr(files, "read", evicted)
        assert note.name in ygg("vault", code=1).err
    assert note.read_bytes() == edited
    assert [each["content"] for each in ygg.json("list")] == ["Fire at dawn"]
    ygg("vault")
    assert [each["content"] for each in ygg.json("list")] == ["Fire at midnight"]
