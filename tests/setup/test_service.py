import subprocess

import pytest

from tests.support.machine import eventually
from ygg.client import lifecycle
from ygg.setup import managers, schedule
from ygg.system.home import Home


def test_without_a_manager_it_says_that_the_daemon_starts_on_demand(ygg, desk):
    desk.manager.refuse()
    assert "starts on demand" in ygg("install").out
    assert desk.files() == {}


def test_a_manager_that_refuses_is_a_failure_and_the_hosts_are_still_done(ygg, desk):
    desk.has("cursor")
    desk.manager.refuse(" enable ")
    assert "refused by the stand-in" in ygg("install", code=1).err
    assert desk.files().keys() == {".cursor/mcp.json", ".cursor/hooks.json"}


def test_a_service_that_cannot_be_stopped_is_not_called_removed(ygg, desk):
    ygg("install")
    desk.manager.refuse(" disable ")
    assert "Done" not in ygg("uninstall", code=1).out
    assert len(desk.files()) == 1


def test_the_service_serves_its_home_yields_to_a_running_daemon_and_ends_cleanly(
    ygg, desk, monkeypatch
):
    home = Home()
    command = schedule.daemon_job(home).command
    monkeypatch.delenv("YGG_HOME")
    with subprocess.Popen(command) as daemon:
        try:
            assert eventually(home.daemon_address)[1] == daemon.pid
            assert subprocess.call(command) == 0
            monkeypatch.setenv("YGG_HOME", str(home.path))
            ygg("uninstall")
            assert not home.has_daemon()
        finally:
            lifecycle.stop(home)
    assert daemon.returncode == 0  # So the manager does not start it again.
    assert "listening on" in home.log.read_text()


def test_a_daemon_that_cannot_start_fails_the_service(ygg):
    home = Home()
    home.config.write_text("{broken")
    assert subprocess.call(schedule.daemon_job(home).command) == 1
    assert "not valid JSON" in home.log.read_text()


@pytest.mark.parametrize("module", ["ygg.hosts.install.job", "ygg.setup.install.job"])
@pytest.mark.parametrize("manager_answers", [True, False])
def test_redeploy_mends_the_files_in_which_a_release_named_a_module(
    ygg, desk, module, manager_answers
):
    ygg("install")
    schedule.set_daily("seed", "03:30", ["seed"])
    units = {path: path.read_text() for path in managers.native().folder.glob("*.service")}
    assert len(units) == 2
    for path, text in units.items():
        assert '"-m" "ygg" "job"' in text
        path.write_text(text.replace('"ygg" "job"', f'"{module}"'))
    if not manager_answers:
        desk.manager.refuse()
    ygg("redeploy", code=0 if manager_answers else 1)  # The daily job could not be reloaded.
    assert {path: path.read_text() for path in units} == units
