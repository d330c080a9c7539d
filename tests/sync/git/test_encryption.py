import shutil
import stat

import pytest

from tests.support.repositories import (
    attempt,
    bucket_files,
    carry,
    commit_files,
    every_object,
    git,
    notes,
    snapshot,
)
from ygg.git_sync.records import GitHome
from ygg_sync.digest import bucket_of

pytestmark = pytest.mark.usefixtures("passphrase")


@pytest.mark.parametrize("name", ["m.git", "m.bundle"])
def test_a_lost_stick_shows_no_text_project_machine_or_id(new_local, tmp_path, name):
    local = new_local("narwhal")
    key = local.save("the combination is walrus", project="skunkworks")
    local.take(notes(5))
    carry(local, tmp_path / name, init=True, encrypt=True)
    git(tmp_path, "clone", "--bare", name, "found")
    seen = every_object(tmp_path / "found")
    for secret in ("walrus", "skunkworks", "narwhal", key[4:], "ygg_", local.root().total.hex()):
        assert secret not in seen
    places = {int(each[:2]) * 64 + int(each[3:5]) for each in bucket_files(tmp_path / "found")}
    assert places != {bucket_of(each["id"]) for each in local.list()}


@pytest.mark.parametrize("repair", [False, True])
def test_a_wrong_or_missing_passphrase_writes_nothing(a, b, stick, monkeypatch, repair):
    a.save("kiln")
    b.save("glaze")
    carry(a, stick, encrypt=True)
    before = snapshot(stick)
    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", "a guess")
    for store in (a, b):
        assert "passphrase is wrong" in attempt(store, stick, repair=repair)["error"]
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    assert "YGG_SYNC_PASSPHRASE" in attempt(b, stick, repair=repair)["error"]
    assert snapshot(stick) == before
    assert (b.texts(), b.repositories()) == (["glaze"], [])
    assert list(GitHome(b.home).keys.iterdir()) == []


def test_without_a_passphrase_nothing_is_created(a, tmp_path, monkeypatch):
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    assert attempt(a, tmp_path / "m.git", init=True, encrypt=True)["refused"]
    assert not (tmp_path / "m.git").exists()


def test_the_key_is_remembered_in_private_and_follows_the_stick(a, stick, tmp_path, monkeypatch):
    carry(a, stick, encrypt=True)
    monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
    (key,) = GitHome(a.home).keys.iterdir()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert b"kilns" not in b"".join(snapshot(GitHome(a.home).path).values())
    assert carry(a, stick.rename(tmp_path / "mounted elsewhere"))["encrypted"]


def test_a_passphrase_matches_in_any_unicode_form(a, b, stick, monkeypatch):
    for store, typed in ((a, "caf\u00e9"), (b, "cafe\u0301")):
        monkeypatch.setenv("YGG_SYNC_PASSPHRASE", typed)
        assert carry(store, stick, encrypt=True)["encrypted"]


def test_a_place_that_was_encrypted_never_gets_plain_text(a, b, stick):
    a.save("walrus")
    carry(a, stick, encrypt=True)
    shutil.rmtree(stick)
    carry(a, stick, init=True)
    assert "walrus" not in every_object(stick)
    shutil.rmtree(stick)
    carry(b, stick, init=True)
    assert "was at the last sync" in attempt(a, stick)["error"]
    assert "walrus" not in every_object(stick)


def test_a_plain_repository_is_encrypted_only_by_a_rebuild(a, b, stick):
    a.save("walrus")
    carry(a, stick)
    assert "--encrypt --repair" in attempt(b, stick, encrypt=True)["error"]
    assert carry(b, stick, encrypt=True, repair=True)["encrypted"]
    assert b.texts() == ["walrus"]
    assert "walrus" not in every_object(stick)
    assert carry(a, stick)["encrypted"]


def test_a_file_under_another_name_is_not_accepted(a, b, stick):
    carry(a, stick, encrypt=True)
    of_roster = bucket_files(stick)
    a.take(notes(3))
    carry(a, stick)
    first, second, _ = set(bucket_files(stick)) - set(of_roster)
    content = git(stick, "show", f"ygg:{second}").encode("latin-1")
    commit_files(stick, {first: content.replace(second.encode(), first.encode())})
    assert f"{first} cannot be decrypted" in attempt(b, stick)["error"]
    assert len(b.texts()) == 2
