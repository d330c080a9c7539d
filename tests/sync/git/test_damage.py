"""Damage is named, what is readable is taken, and a repair rebuilds the rest."""

import os
import subprocess
import sys

import pytest

from tests.support import mounts
from tests.support.machine import Machine
from tests.support.repositories import (
    attempt,
    carry,
    commit_files,
    every_object,
    git,
    memory_files,
    notes,
)
from ygg_sync.change import id_of
from ygg_sync.digest import bucket_of, fingerprint_of
from ygg_sync.git.layout import Layout
from ygg_sync.git.media import git_dir

COUNT = 40


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])


def flip_a_file(path):
    """In a pack of ours, the files come first; in a bundle, last."""
    content = bytearray(path.read_bytes())
    content[-60 if path.suffix == ".bundle" else 400] ^= 0xFF
    path.write_bytes(content)


def zero_a_sector(path):
    """Past the marker. Git seldom finds the objects behind it."""
    content = bytearray(path.read_bytes())
    content[512:1024] = bytes(512)
    path.write_bytes(content)


def the_pack(stick):
    (pack,) = stick.glob("objects/pack/*.pack")
    return pack


HARMS = {
    "cut pack": lambda stick: cut(the_pack(stick)),
    "flipped byte": lambda stick: flip_a_file(the_pack(stick)),
    "zeroed sector": lambda stick: zero_a_sector(the_pack(stick)),
    "lost index": lambda stick: the_pack(stick).with_suffix(".idx").unlink(),
    "empty ref": lambda stick: (stick / "refs/heads/ygg").write_bytes(b""),
    "cut bundle": cut,
    "flipped bundle": flip_a_file,
}


@pytest.mark.parametrize("encrypt", [False, True])
@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_named_salvaged_and_repaired(a, b, tmp_path, passphrase, harm, encrypt):
    place = tmp_path / ("m.bundle" if "bundle" in harm else "m.git")
    a.take(notes(COUNT))
    carry(a, place, init=True, encrypt=encrypt)
    HARMS[harm](place)
    for store in (a, b):
        result = attempt(store, place)
        assert "is damaged" in result["error"]
        assert "--repair" in result["error"]
        assert not result["in_sync"]
    most_lost = COUNT * 3 // 4 if "cut" in harm else 8 if "sector" in harm else 2
    assert len(b.texts()) >= COUNT - most_lost
    b.save("from b")
    repaired = carry(b, place, repair=True)
    assert (repaired["repaired"], repaired["encrypted"]) == (True, encrypt)
    carry(a, place)
    carry(b, place)
    assert len(a.texts()) == len(b.texts()) == COUNT + 1
    if place.is_dir():
        git(place, "fsck", "--strict")


def test_what_lies_behind_a_bad_sector_of_a_bundle_is_taken(a, b, tmp_path):
    """A bundle has no index, so git alone stops there."""
    a.take(notes(400))
    carry(a, bundle := tmp_path / "m.bundle")
    with bundle.open("r+b") as file:
        file.seek(bundle.stat().st_size // 2)
        file.write(bytes(512))
    assert "is damaged" in attempt(b, bundle)["error"]
    assert len(b.texts()) > 380


def unpack(stick):
    pack = the_pack(stick).read_bytes()
    for path in list(stick.glob("objects/pack/*")):
        path.unlink()
    git(stick, "unpack-objects", given=pack)
    name = memory_files(stick)[0]
    blob = git(stick, "rev-parse", f"ygg:{name}").strip()
    (path := stick / "objects" / blob[:2] / blob[2:]).chmod(0o644)
    return name, path


@pytest.mark.parametrize("harm", [cut, os.unlink])
def test_a_damaged_loose_object_is_named_and_other_branches_outlive_the_repair(a, b, stick, harm):
    a.take(notes(COUNT))
    carry(a, stick)
    name, path = unpack(stick)
    commit_files(stick, {"kiln.py": b"pass\n"}, "main")
    harm(path)
    assert name in attempt(b, stick)["error"]
    assert len(b.texts()) == COUNT - 1
    carry(a, stick, repair=True)
    assert carry(b, stick)["received"] == 1
    assert git(stick, "show", "main:kiln.py") == "pass\n"


def test_a_damaged_remote_is_named_and_never_repaired_blind(a, b, stick, url):
    a.take(notes(COUNT))
    carry(a, url)
    carry(a, stick, repair=True)
    unpack(stick)[1].unlink()
    assert "is damaged" in attempt(b, url)["error"]
    assert "may be encrypted" in attempt(b, url, repair=True)["error"]
    carry(a, url, repair=True)
    assert carry(b, url)["received"] == COUNT


def test_a_file_edited_by_hand_is_named_and_stops_nothing_else(a, b, stick):
    a.take(notes(3))
    carry(a, stick)
    first, second, _ = memory_files(stick)
    windows = git(stick, "show", f"ygg:{second}").replace("\n", "\r\n\r\n").encode()
    edited = {first: b"<<<<<<< ours\n", second: b"\xef\xbb\xbf" + windows, "README": b"ours\n"}
    commit_files(stick, edited)
    b.save("from b")
    result = attempt(b, stick)
    assert first in result["error"]
    assert second not in result["error"]
    assert (result["received"], result["sent"]) == (2, 1)
    assert len(b.summary()["set_aside"]) == 1
    assert git(stick, "show", "ygg:README") == "ours\n"


def test_a_local_memory_in_a_repository_is_set_aside(a, stick):
    carry(a, stick)
    line = notes(1)[0].replace(b"ygg_", b"loc_")
    name = Layout().name(bucket_of(f"loc_{0:032x}"), fingerprint_of([id_of(line)]))
    commit_files(stick, {name: line})
    assert "local memory" in attempt(a, stick)["error"]
    assert a.texts() == []
    carry(a, stick)


def test_a_line_damaged_here_is_never_sent(a, b, stick):
    a.take(notes(5))
    with a.store.write() as transaction:
        transaction.db.execute("UPDATE changes SET line = x'7b7d' WHERE position = 2")
        transaction.db.execute("DELETE FROM memories WHERE content = 'note 1'")
    assert carry(a, stick)["sent"] == 4
    assert carry(b, stick)["received"] == 4
    b.take(notes(5))
    carry(b, stick)
    assert [each["key"] for each in a.summary()["lost"]] == [f"ygg_{1:032x}"]
    assert carry(a, stick)["received"] == 1
    assert (a.summary()["lost"], a.root()) == ([], b.root())


@pytest.mark.parametrize("content", [b"my thesis", b"# v2 git bundle\n-" + b"a" * 40 + b" x\n\n"])
def test_another_file_is_never_replaced_by_a_bundle(a, tmp_path, content):
    (tmp_path / "m.bundle").write_bytes(content)
    assert attempt(a, tmp_path / "m.bundle", repair=True)["refused"]
    assert (tmp_path / "m.bundle").read_bytes() == content


_KILLED_AT = """
import os, signal, sys
from pathlib import Path
from tests.support.repositories import carry
from tests.support.stores import Local

for step in map(int, iter(sys.stdin.readline, "")):
    if not (child := os.fork()):
        def count(event, arguments):
            global step
            if event in ("open", "os.rename", "os.remove") and "memory." in str(arguments[0]):
                if event != "open" or arguments[2] & os.O_CREAT:
                    step -= 1
                    if step < 0:
                        os.kill(os.getpid(), signal.SIGKILL)
        local = Local(Path(sys.argv[1]))
        sys.addaudithook(count)
        carry(local, sys.argv[2], init=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("name", ["memory.git", "memory.bundle"])
def test_killed_before_any_write_the_next_sync_recovers(a, b, tmp_path, monkeypatch, request, name):
    monkeypatch.setattr(git_dir, "_STALE_AFTER_S", 0)
    place = tmp_path / name
    command = [sys.executable, "-c", _KILLED_AT, a.home.path, place]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=request.config.rootpath, **pipes) as killer:
        for step in range(100):
            key = a.save(f"walrus {step}")
            carry(a, place, init=True)
            a.delete(id=key)
            a.save(f"kept {step}")
            print(step, file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())
            carry(a, place)
            assert place.is_file() or "walrus" not in every_object(place)
            if code >= 0:
                break
    assert (code, step > 3) == (0, True)
    carry(b, place)
    carry(a, place)
    assert b.root() == a.root()
    assert not list(tmp_path.glob(".memory*"))


@pytest.mark.parametrize("option", ["--repo", "--bundle"])
def test_a_read_only_stick_is_read_and_the_rest_is_an_error(a, new_home, tmp_path, option):
    (drive := tmp_path / "drive").mkdir()
    place = drive / ("m.git" if option == "--repo" else "m.bundle")
    a.save("kiln")
    carry(a, place, init=True)
    machine = Machine(new_home("desktop"))
    machine.client.call_here("remember", {"content": "glaze", "project": "shop"})
    result = machine.run("sync", option, place, prefix=mounts.read_only(drive), code=1)
    assert "read-only" in result.err
    assert "not in sync" in result.out
    assert machine.texts() == ["glaze", "kiln"]


@pytest.mark.parametrize("option", ["--repo", "--bundle"])
def test_a_full_stick_is_an_error_and_keeps_no_part(a, tmp_path, option):
    (drive := tmp_path / "drive").mkdir()
    a.take(notes(600))
    script = 'mount -t tmpfs -o size=32k none "$0" && "$@"; code=$?; find "$0" -size +1; exit $code'
    prefix = [*mounts.read_only(drive)[:-2], script, drive]
    result = Machine(a.home.path).run("sync", option, drive / "m", "--init", prefix=prefix, code=1)
    assert "Free some space" in result.err
    assert result.out == ""


@pytest.mark.parametrize("is_remote", [False, True])
def test_damage_is_named_again_though_neither_side_has_changed(a, stick, url, is_remote):
    place = url if is_remote else stick
    a.take(notes(3))
    carry(a, place)
    commit_files(stick, {"00/00-1-00.jsonl": b"<<<<<<< ours\n"})
    for _ in range(2):
        assert "is damaged" in attempt(a, place)["error"]
