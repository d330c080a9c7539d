"""A store of an older schema, where its upgrade cannot be written."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.released.make import FIXTURES
from tests.support import mounts
from tests.support.agents import PATIENT_YGG, tool_call

# It runs where the small disk is mounted, and leaves `free` bytes on it.
SCRIPT = """
import contextlib, json, os, subprocess, sys
from pathlib import Path
home, free, ygg, steps = Path(os.environ["YGG_HOME"]), *json.loads(sys.argv[1])
before = (home / "ygg.sqlite").read_bytes()
if free is not None:
    with contextlib.suppress(OSError), open(home / "filler", "wb", 0) as filler:
        while True:
            filler.write(bytes(4096))
    os.truncate(home / "filler", (home / "filler").stat().st_size - free)
def run(words, stdin=""):
    done = subprocess.run([*ygg, *words], input=stdin, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr
told = {name: run(*step) for name, step in steps.items()}
told["is_unchanged"] = (home / "ygg.sqlite").read_bytes() == before
told["copies"] = [path.name for path in home.glob("*before-upgrade*")]
if free is not None:
    (home / "filler").unlink()
    told["later"] = run(["remember", "There is space again"])
print(json.dumps(told))
"""


@pytest.mark.parametrize("disk", ["read-only", "full", "too small to copy", "fits only the copy"])
def test_it_is_read_and_exported_and_refuses_writes(tmp_path, monkeypatch, disk):
    release, home, export = FIXTURES / "0.1", tmp_path / "old", tmp_path / "export.jsonl"
    shutil.unpack_archive(release / "database.zip", home)
    size = (home / "ygg.sqlite").stat().st_size
    free = {"full": 0, "too small to copy": size // 2, "fits only the copy": size + 36_864}
    prefix = mounts.read_only(home)
    if disk in free:
        prefix = mounts.small_copy(home, home := tmp_path / "small")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("YGG_HOME", str(home))
    monkeypatch.setenv("YGG_PROJECT", "kiln")
    monkeypatch.delenv("YGG_DEBUG")
    steps = {
        "recall": [["recall", "hinges"]],
        "hook": [["hook", "session-start"], json.dumps({"session_id": "s-1"})],
        "prompt": [
            ["hook", "prompt"],
            json.dumps({"session_id": "s-2", "prompt": "When do I oil the hinge?"}),
        ],
        "tool": [["mcp"], json.dumps(tool_call("ygg_recall", query="hinges")) + "\n"],
        "export": [["export", "--out", str(export)]],
        "remember": [["remember", "More"]],
        "migrate": [["migrate"]],
    }
    given = json.dumps([free.get(disk), PATIENT_YGG, steps])
    told = json.loads(subprocess.check_output([*prefix, sys.executable, "-c", SCRIPT, given]))

    for name in ("recall", "hook", "prompt", "tool"):
        said = "cone" if name == "hook" else "hinge"
        assert (told[name][0], said in told[name][1]) == (0, True), (name, told)
    assert told["export"][0] == 0
    expected = json.loads((release / "expected.json").read_text())["memories"]
    assert all(key in export.read_text() for key in expected)
    for name in ("remember", "migrate"):
        assert told[name][0] == 1
        assert ("space" if disk in free else "read-only") in told[name][1]
    assert (told["is_unchanged"], told["copies"], list(scratch.iterdir())) == (True, [], [])
    assert disk not in free or told["later"][0] == 0
