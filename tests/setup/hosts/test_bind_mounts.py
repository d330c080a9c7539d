"""A settings file that is mounted by itself, so that nothing can be renamed over it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.machine import YGG
from tests.support.mounts import mounted_on

OUTSIDE = Path("outside.json")


def run(target, *words):
    done = subprocess.run([*mounted_on(OUTSIDE, target), *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_install_edits_it_and_uninstall_gives_its_bytes_back(ygg, scratch_home):
    (folder := scratch_home / ".claude").mkdir()
    (settings := folder / "settings.json").touch()
    OUTSIDE.write_bytes(before := b'{\r\n  "theme": "dark"\r\n}\r\n')
    run(settings, *YGG, "install", "--host", "claude", "--no-service")
    assert json.loads(OUTSIDE.read_bytes()).keys() == {"theme", "hooks"}
    run(settings, *YGG, "uninstall", "--host", "claude")
    assert (OUTSIDE.read_bytes(), list(folder.iterdir())) == (before, [settings])


def test_the_settings_of_ygg_may_be_one_too(ygg):
    (config := ygg.home / "config.json").touch()
    OUTSIDE.write_text("{}")
    run(config, *YGG, "config", "set", "handover", "off")
    assert json.loads(OUTSIDE.read_bytes()) == {"handover": "off"}


@pytest.mark.needs("posix")
def test_a_full_disk_leaves_its_old_content():
    OUTSIDE.write_bytes(b"old")
    script = (
        "import resource; from ygg_sync import atomic\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
        f"atomic.overwrite(open('{OUTSIDE}', 'r+b', buffering=0), b'new' * 10)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ("File too large" in done.stderr, OUTSIDE.read_bytes()) == (True, b"old")
