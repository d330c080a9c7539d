import gc
import os
import shutil
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support import platforms, release
from tests.support.cli import Cli
from tests.support.machine import Machine
from tests.support.stores import Local
from ygg.search.analysis import analyse
from ygg.store.store import Store
from ygg.system.thin_client import AGENT_VARIABLES

settings.register_profile(
    "ygg", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("ygg")

_INHERITED = (
    "YGG_",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "XDG_",
    "AI_LOADOUT_",
    "CLAUDE",
    *AGENT_VARIABLES,
)
_INHERITED += ("CODEX_", "GEMINI_", "OPENCODE_", "OPENROUTER_", "NO_COLOR", "VISUAL", "EDITOR")
_INHERITED += ("COPILOT_", "QWEN_", "PI_CODING_", "CLINE_", "DEVIN_", "SSH_AUTH_SOCK")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lives to the end, so the garbage collector need never scan it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_setup(item):
    if item.nodeid.startswith(("tests/sync/git/", "tests/git_sync/")):
        platforms.require("git")
    for mark in item.iter_markers("needs"):
        platforms.require(*mark.args)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """No test sees the real home, opens a port beyond loopback, or starts a daemon unasked."""
    for name in [name for name in os.environ if name.startswith(_INHERITED)]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    home, work = tmp_path / "user", tmp_path / "shop"
    home.mkdir()
    work.mkdir()
    monkeypatch.chdir(work)
    for name, value in {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "APPDATA": str(home / "AppData" / "Roaming"),
        "LOCALAPPDATA": str(home / "AppData" / "Local"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "YGG_AUTOSTART": "off",
        "YGG_PORT": "0",
        "YGG_SYNC_PORT": "0",
        "YGG_SYNC_HOST": "127.0.0.1",
        "YGG_DEBUG": "1",
    }.items():
        monkeypatch.setenv(name, value)
    return home


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copying this saves each new home half a second of migrations."""
    path = tmp_path_factory.mktemp("template") / "ygg.sqlite"
    Store(path, analyse).close()
    return path


@pytest.fixture(scope="session")
def release_01(tmp_path_factory):
    """Environment variables that make a process run release 0.1."""
    return release.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture
def new_home(tmp_path, empty_database):
    def make(name):
        home = tmp_path / name
        home.mkdir(mode=0o700)
        shutil.copy(empty_database, home)
        return home

    return make


@pytest.fixture
def new_local(new_home):
    """Makes stores that are open in this process, with no daemon."""
    opened = []

    def make(name):
        opened.append(Local(new_home(name)))
        return opened[-1]

    yield make
    for each in opened:
        each.engine.close()


@pytest.fixture
def local(new_local):
    return new_local("laptop")


@pytest.fixture
def new_machine(new_home):
    """Makes homes with real daemons, which are stopped after the test."""
    made = []

    def make(name, *, start=True, kind=Machine, **options):
        made.append(kind(new_home(name), **options))
        return made[-1].start() if start else made[-1]

    yield make
    with ExitStack() as ending:  # One that fails its last check must not keep the others running.
        for each in reversed(made):
            ending.callback(each.close)


@pytest.fixture
def machine(new_machine):
    return new_machine("laptop")


@pytest.fixture
def linked(new_machine):
    """A laptop and a desktop, paired and in sync."""
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    desktop.link(laptop)
    return laptop, desktop


@pytest.fixture
def house(tmp_path, empty_database):
    """Makes whole machines in this process, which are far quicker than daemons."""
    from tests.support.households import Household

    with closing(Household(tmp_path, empty_database)) as made:
        yield made


@pytest.fixture
def ygg(new_home, monkeypatch, capfd):
    """Runs the command line in this process, on a home with no daemon."""
    home = new_home("home")
    monkeypatch.setenv("YGG_HOME", str(home))
    return Cli(home, capfd)
