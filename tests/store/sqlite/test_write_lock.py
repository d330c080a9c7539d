"""A writer that does not finish, and a disk that is full."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import mounts
from tests.support.machine import eventually
from ygg.daemon.runtime import Runtime
from ygg.store.sqlite import write_lock
from ygg.store.sqlite.write_lock import StoreBusy


async def test_saves_behind_a_stuck_writer_share_one_wait_and_name_it(local, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/bin/ygg", "import", "private.jsonl"])
    importer = type(local)(local.home.path)
    monkeypatch.setattr(write_lock, "PATIENCE_S", 0.3)
    granted, patience = [], write_lock.patience
    monkeypatch.setattr(
        write_lock, "patience", lambda wait_s: granted.append(wait_s) or patience(wait_s)
    )
    runtime = Runtime(local.engine, "")
    with importer.store.write():
        saves = [runtime.call("remember", {"content": f"note {n}"}) for n in range(9)]
        refusals = await asyncio.gather(*saves, return_exceptions=True)
        assert await runtime.call("list", {}) == []
    importer.engine.close()
    assert {type(each) for each in refusals} == {StoreBusy}
    assert all("`ygg import` (process" in str(each) for each in refusals)
    assert sum(wait_s > 0.1 for wait_s in granted[:9]) <= 3
    assert local.save("afterwards")


@pytest.mark.parametrize("log", ["none", "left by a crash"])
def test_reads_work_on_a_full_disk(local, tmp_path, log):
    local.save("the kiln is hot")
    if log == "none":
        local.engine.close()
    script = """
import contextlib, os, sys
from ygg import Client, YggError
with contextlib.suppress(FileNotFoundError):
    os.unlink(sys.argv[1] + "/ygg.sqlite-shm")
with contextlib.suppress(OSError), open(sys.argv[1] + "/filler", "wb", 0) as filler:
    while True:
        filler.write(bytes(4096))
client = Client(sys.argv[1])
print(client.recall("kiln")[0]["content"])
try:
    client.remember("more")
except YggError as error:
    print(error)
"""
    small = Path(tmp_path, "small")
    prefix = mounts.small_copy(local.home.path, small)
    out = subprocess.check_output([*prefix, sys.executable, "-c", script, small], text=True)
    assert ("the kiln is hot" in out, "nothing was saved" in out, "space" in out) == (True,) * 3


def test_status_says_why_a_wipe_is_still_owed(machine):
    machine.errors_expected = True
    # A folder cannot be unlinked, even by root.
    (stuck := machine.home / "ygg.sqlite.before-upgrade").mkdir()
    machine.client.delete(machine.save("zqxjkvcanary"))
    eventually(lambda: machine.client.post("/status")["erasure_problems"])
    assert f"until it works: deleted text may remain in {stuck}" in machine.run("status").err
    stuck.rmdir()
    eventually(lambda: not machine.client.post("/status")["erasure_pending"])
