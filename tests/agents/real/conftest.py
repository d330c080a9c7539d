import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.real.world import MORE_VERSIONS, VERSIONS, User, World

ROOT = Path(__file__).parents[3]
# Read before any test replaces them: installing packages needs the machine's own settings.
_OUTSIDE = dict(os.environ)


@pytest.fixture(scope="session")
def clients(tmp_path_factory):
    return _installed(VERSIONS, tmp_path_factory)


@pytest.fixture(scope="session")
def more_clients(tmp_path_factory):
    return _installed(MORE_VERSIONS, tmp_path_factory, "more")


def _installed(versions, tmp_path_factory, subfolder=""):
    """Set TEST_CLIENTS to a scratch folder to keep the 2 GB of them between runs."""
    missing = [name for name in ("npm", "unshare", "nsenter", "git") if not shutil.which(name)]
    assert not missing, "the suite needs Linux, and these programs"
    folder = Path(_OUTSIDE.get("TEST_CLIENTS") or tmp_path_factory.mktemp("clients"), subfolder)
    folder.mkdir(parents=True, exist_ok=True)
    pinned = [f"{name}@{version}" for name, version in versions.items()]
    install = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--save-exact"]
    subprocess.run([*install, *pinned], env=_OUTSIDE, check=True)
    return folder


@pytest.fixture
def world(tmp_path, clients):
    made = World(tmp_path, clients)
    yield made
    made.close()


@pytest.fixture
def user(world):
    return User(world, "laptop")


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """The files that a clone would have, with this tree's edits."""
    folder = tmp_path_factory.mktemp("checkout")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="session")
def uv_cache(tmp_path_factory, checkout):
    """The namespace reaches no index, so uv downloads ygg's dependencies beforehand."""
    from uv import find_uv_bin

    folder = tmp_path_factory.mktemp("uv")
    shutil.copytree(checkout, folder / "copy")
    variables = {"UV_CACHE_DIR": str(folder / "cache")}
    for target in (["--project", "."], ["--script", ".claude-plugin/run.py"]):
        sync = [find_uv_bin(), "sync", "--quiet", "--python", sys.executable, *target]
        subprocess.run(sync, cwd=folder / "copy", env=_OUTSIDE | variables, check=True)
    return variables | {"UV_OFFLINE": "1"}
