"""No path that a person names makes ygg lose SQLite's locks."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.spaces import standing_in
from ygg.errors import YggError
from ygg.importers import formats
from ygg.loadout import model
from ygg.mirrors.instructions.file import put_block
from ygg.system.files import textfiles
from ygg.system.places import projects

pytestmark = pytest.mark.needs("posix")
_TRY_LOCK = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"


def is_locked(path):
    done = subprocess.run([sys.executable, "-c", _TRY_LOCK, path], capture_output=True)
    return b"BlockingIOError" in done.stderr


@pytest.fixture(params=["", "-shm"])
def locked(local, request):
    local.save("The first")
    path = Path(f"{local.home.database}{request.param}")
    assert is_locked(path)
    return path


def test_a_memory_may_name_the_database(local, locked, tmp_path):
    run = standing_in(local, tmp_path)
    run("remember", content=f"Back up {locked}", project=tmp_path.name)
    run("remember", content="Mind this", project=tmp_path.name, files=[str(locked)])
    assert is_locked(locked)
    assert len(local.texts()) == 3


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    "use",
    [
        formats.detect,
        model.read_bytes,
        lambda path: put_block(path, "Be brief"),
        lambda path: projects.locate(path.parent),
    ],
)
def test_no_reader_opens_it_through_a_link(locked, link, use):
    link(locked, path := Path(".ygg-project").absolute())
    with suppress(YggError, OSError):
        use(path)
    assert is_locked(locked)


def test_the_refusal_says_why_and_ends_with_the_store(local, locked):
    with pytest.raises(YggError, match="ygg's own database"):
        textfiles.open_input(locked)
    local.engine.close()
    with textfiles.open_input(local.home.database) as file:
        assert file.read(6) == b"SQLite"
