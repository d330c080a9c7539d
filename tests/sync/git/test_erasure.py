"""Deleted text leaves the repository and the home, or the sync says that it may not have."""

import errno
import os

import pytest

from tests.support.repositories import attempt, carry, every_object, git
from ygg.errors import YggError
from ygg.git_sync.records import GitHome
from ygg_sync.change import tombstone
from ygg_sync.git import salvage
from ygg_sync.git.media import folder, git_dir


def raw_objects(place):
    """Also those in files that git does not look at."""
    files = [path for path in place.rglob("*") if path.is_file()] if place.is_dir() else [place]
    return b"".join(content for path in files for content in salvage.streams_in(path))


@pytest.fixture
def doomed(a):
    a.save("glaze")
    return a.save("the combination is walrus")


def test_deleted_text_is_in_no_object_of_a_dedicated_repository(a, stick, doomed):
    carry(a, stick)
    a.edit(id=doomed, content="walrus, edited")
    carry(a, stick)
    git(stick, "update-ref", "--create-reflog", "refs/heads/ygg", "ygg~")
    git(stick, "gc")
    carry(a, stick)
    assert "walrus" in every_object(stick)
    a.delete(id=doomed)
    result = carry(a, stick)
    assert (result["erased"], result["warnings"]) == (True, [])
    assert "walrus" not in every_object(stick)
    assert b"glaze" in raw_objects(stick)
    assert b"walrus" not in raw_objects(stick)
    git(stick, "fsck", "--strict")


def test_deleted_text_leaves_a_bundle_and_what_a_killed_sync_left(a, tmp_path, doomed):
    (drive := tmp_path / "drive").mkdir()
    carry(a, drive / "m.bundle")
    (drive / ".m.bundle.0123abcd.tmp").write_bytes((drive / "m.bundle").read_bytes())
    assert b"walrus" in raw_objects(drive)
    a.delete(id=doomed)
    assert carry(a, drive / "m.bundle")["erased"]
    assert os.listdir(drive) == ["m.bundle"]
    assert b"walrus" not in raw_objects(drive)


def fail(*_):
    raise OSError(errno.EIO, "Input/output error")


def test_an_erasure_that_failed_is_an_error_and_any_machine_finishes_it(
    a, b, stick, doomed, monkeypatch
):
    carry(a, stick)
    a.delete(id=doomed)
    with monkeypatch.context() as patch:
        patch.setattr(folder, "remove_tree", fail)
        result = attempt(a, stick)
    assert "not yet erased" in result["error"]
    assert not result["erased"]
    carry(b, stick)
    assert b"walrus" not in raw_objects(stick)


def test_text_that_never_reached_the_branch_is_erased_too(a, stick, monkeypatch):
    carry(a, stick)
    key = a.save("walrus")
    with monkeypatch.context() as patch:
        patch.setattr(git_dir, "move", fail)
        assert "plugged in" in attempt(a, stick)["error"]
    assert b"walrus" in raw_objects(stick)
    a.delete(id=key)
    carry(a, stick)
    assert b"walrus" not in raw_objects(stick)


def test_a_remote_loses_the_text_from_its_branch_and_the_sync_says_the_rest(
    a, b, stick, url, doomed
):
    carry(a, url)
    a.delete(id=doomed)
    result = carry(a, url)
    assert "until it prunes" in result["warnings"][0]
    assert not result["erased"]
    assert "walrus" not in git(stick, "log", "-p", "ygg")
    assert carry(a, url)["warnings"] == []
    carry(b, stick)  # A machine that has the folder pays what the push could not.
    assert b"walrus" not in raw_objects(stick)


def test_a_remote_that_refuses_the_rewrite_still_carries_the_delete(a, b, stick, url, doomed):
    git(stick, "config", "receive.denyNonFastForwards", "true")
    carry(a, url)
    a.delete(id=doomed)
    assert "stays in the history" in carry(a, url)["warnings"][0]
    carry(b, url)
    assert b.texts() == ["glaze"]
    cached = raw_objects(GitHome(b.home).path)
    assert (b"glaze" in cached, b"walrus" in cached) == (True, False)


def test_a_delete_that_comes_by_link_empties_the_cache(a, url, doomed):
    carry(a, url)
    assert b"walrus" in raw_objects(GitHome(a.home).path)
    a.take([tombstone(doomed).line])
    a.engine.upkeep()
    assert b"walrus" not in raw_objects(GitHome(a.home).path)
    carry(a, url)
    assert b"walrus" not in raw_objects(GitHome(a.home).path)


def test_the_erasure_stays_owed_while_a_sync_runs(a, doomed, monkeypatch):
    monkeypatch.setattr("ygg.git_sync.records._ERASE_TURN_S", 0)
    home = GitHome(a.home)
    with home.turn():
        home.work.mkdir()
        a.delete(id=doomed)
        with pytest.raises(YggError, match="running"):
            a.engine.upkeep()
        assert a.summary()["erasure_pending"]
    a.engine.upkeep()
    assert not home.work.exists()
    assert not a.summary()["erasure_pending"]
