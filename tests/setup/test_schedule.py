import os
import plistlib
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.service_managers import StandIn
from ygg.errors import Refusal, YggError
from ygg.setup import job, managers, schedule
from ygg.system.home import Home

AWKWARD = ["seed", "--model", 'a "b" $HOME 100% <c> & d\\']


@pytest.fixture
def manager(tmp_path, monkeypatch):
    return StandIn(tmp_path / "bin", monkeypatch)


def definitions(name):
    return list(managers.native().definitions(schedule.job_of(name, Home())))


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_a_daily_job_is_set_replaced_and_removed(manager, platform):
    manager.pretend(platform)
    assert schedule.status("seed") is None
    assert manager.calls == []

    schedule.set_daily("seed", "22:00", ["seed"])
    state = schedule.set_daily("seed", "3:05", ["seed", "--yes"])
    assert state == schedule.status("seed")
    assert (state["at"], state["arguments"], state["enabled"]) == ("03:05", ["seed", "--yes"], True)
    assert len(manager.enabled) == 1

    files = definitions("seed")
    assert schedule.remove("seed")
    assert not schedule.remove("seed")
    assert (manager.enabled, schedule.status("seed")) == ([], None)
    assert not any(path.exists() for path in files)


@pytest.mark.parametrize("time", ["24:00", "3", "03:60", "3:5", "noon", "", "03:30\nExecStart=x"])
def test_a_bad_time_is_refused(manager, time):
    with pytest.raises(Refusal, match="HH:MM"):
        schedule.set_daily("seed", time, ["seed"])
    assert manager.calls == []


def test_without_a_manager_the_error_gives_a_cron_line(manager):
    manager.refuse()
    with pytest.raises(YggError, match=r"30 3 \* \* \* .* -m ygg seed"):
        schedule.set_daily("seed", "03:30", ["seed"])
    assert schedule.status("seed") is None


def test_a_refused_job_leaves_nothing_behind(manager, scratch_home):
    manager.refuse(" enable ")
    with pytest.raises(YggError, match="refused by the stand-in"):
        schedule.set_daily("seed", "03:30", ["seed"])
    assert list((scratch_home / ".config/systemd/user").iterdir()) == []


def test_each_home_has_its_own_jobs(manager, tmp_path):
    for home in (Home(), Home(tmp_path / "work")):
        schedule.set_daily("seed", "03:30", ["seed"], home)
    schedule.remove("seed", Home(tmp_path / "work"))
    assert manager.enabled == ["ygg-seed.timer"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's validator")
def test_systemd_accepts_the_units(manager, tmp_path):
    schedule.set_daily("seed", "03:30", AWKWARD)
    daemon = managers.ServiceJob(Home(), job.DAEMON)
    managers.native().install(daemon)
    verify = ["systemd-analyze", "verify", "--user", "--generators=no", "--man=no"]
    done = subprocess.run(
        [*verify, *definitions("seed"), managers.native().path(daemon)],
        env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "DBUS_SESSION_BUS_ADDRESS": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "ygg" not in done.stderr
    assert r'"a \"b\" $$HOME 100%% <c> & d\\"' in definitions("seed")[0].read_text()


def test_awkward_arguments_survive_on_macos_and_windows(manager):
    manager.pretend("darwin")
    schedule.set_daily("seed", "03:30", AWKWARD)
    agent = plistlib.loads(definitions("seed")[0].read_bytes())
    assert agent["ProgramArguments"][-3:] == AWKWARD
    assert agent["StartCalendarInterval"] == {"Hour": 3, "Minute": 30}

    manager.pretend("win32")
    schedule.set_daily("seed", "03:30", AWKWARD)
    task = ElementTree.parse(definitions("seed")[0])
    assert task.findtext(".//{*}Arguments").endswith(subprocess.list2cmdline(AWKWARD))
    assert task.findtext(".//{*}StartBoundary").endswith("T03:30:00")


def test_the_job_runs_on_its_home_and_keeps_only_the_exit_code(manager, ygg, monkeypatch):
    home = Home()
    schedule.set_daily("note", "03:30", ["remember", "Oil the hinge", "--project", "shop"])
    command = schedule.job_of("note", home).command
    elsewhere = {name: value for name, value in os.environ.items() if name != "YGG_HOME"}

    done = subprocess.run(command, env=elsewhere, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert [record["content"] for record in ygg.json("list")] == ["Oil the hinge"]
    assert schedule.status("note")["last_exit"] == 0

    assert subprocess.run([*command, "--no-such-flag"], env=elsewhere).returncode == 2
    assert schedule.status("note")["last_exit"] == 2


@pytest.mark.parametrize("is_from_02", [False, True])
def test_a_job_follows_the_folders_of_the_shell_that_set_it(manager, ygg, monkeypatch, is_from_02):
    at_login = dict(os.environ)
    for variable, name in (("CLAUDE_CONFIG_DIR", "CLAUDE.md"), ("CODEX_HOME", "AGENTS.md")):
        (folder := Path(variable.lower())).mkdir()
        (folder / name).write_text(f"# Rule\n\nAlways run the linter that {name} asks for.\n")
        monkeypatch.setenv(variable, str(folder))
    schedule.set_daily("seed", "03:30", ["seed", "--yes"])
    if is_from_02:
        job.variables_file(Home(), "seed").unlink()
        ygg("redeploy")
    subprocess.run(schedule.job_of("seed", Home()).command, env=at_login, check=True)
    assert len(ygg.json("list", "--project", "global")) == 2
