"""A stick that is out leaves its mount point behind, on the local disk."""

import json
import os
import subprocess

import pytest

from tests.support.machine import YGG
from tests.support.mounts import read_only
from tests.support.repositories import attempt, carry
from ygg.git_sync.records import GitHome


@pytest.mark.parametrize("name", ["m.bundle", "m.git"])
@pytest.mark.parametrize("is_from_0_1", [False, True])
def test_nothing_is_made_where_the_stick_was(a, tmp_path, name, is_from_0_1):
    (mount := tmp_path / "stick").mkdir()
    a.save("kiln")
    carry(a, mount / name, init=True)
    if is_from_0_1:
        (record,) = json.loads(GitHome(a.home).records.read_text())
        del record["known"]["drive"]
        GitHome(a.home).records.write_text(json.dumps([record]))
    mount.rename(tmp_path / "pocket")
    mount.mkdir()
    result = attempt(a, mount / name, init=True)
    assert result["refused"]
    assert "not mounted" in result["error"]
    assert os.listdir(mount) == []
    assert a.repositories()[0]["reachable"] is False
    mount.rmdir()
    (tmp_path / "pocket").rename(mount)
    carry(a, mount / name)


@pytest.mark.needs("linux")
def test_with_real_mounts_a_stray_copy_is_not_the_stick_and_a_new_stick_is_welcome(a, b, tmp_path):
    read_only(tmp_path)  # Skips where nothing can be mounted.
    (mount := tmp_path / "stick").mkdir()
    carry(b, mount / "m.bundle")
    stray = (mount / "m.bundle").read_bytes()
    a.save("kiln")
    sync = '"$@" sync --bundle "$0/m.bundle" >&2; echo $?'
    script = f'mount -t tmpfs x "$0"; {sync}; umount "$0"; {sync}; mount -t tmpfs x "$0"; {sync}'
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount, *YGG],
        env=os.environ | {"YGG_HOME": str(a.home.path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["0", "2", "0"], done.stderr
    assert (mount / "m.bundle").read_bytes() == stray
