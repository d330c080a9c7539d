"""Reading a source without syncing."""

import pytest

from tests.support.repositories import bare, carry, git, notes, served, snapshot, use_passphrase
from ygg.errors import Refusal, YggError
from ygg.git_sync.reading import changes_in, is_git_source


def read(local, place, **options):
    found = changes_in(local.home, local.context.settings, str(place), **options)
    return sorted(change.line for change in found)


@pytest.mark.parametrize(("name", "encrypt"), [("m.git", False), ("m.bundle", True)])
def test_every_change_is_read_and_nothing_is_written_or_kept(
    local, new_local, tmp_path, monkeypatch, name, encrypt
):
    use_passphrase(monkeypatch)
    (stick := tmp_path / "stick").mkdir()
    local.take(notes(20))
    local.delete(id=local.save("kiln"))
    carry(local, stick / name, init=True, encrypt=encrypt)

    def state():
        return snapshot(stick), [each.stat().st_mtime_ns for each in (stick, *stick.rglob("*"))]

    before, other = state(), new_local("other")
    assert is_git_source(str(stick / name))
    assert not is_git_source(str(stick))
    assert read(other, stick / name) == sorted(local.shared_lines())
    assert state() == before
    assert snapshot(other.home.path / "git") == {}
    assert other.texts() == []
    if encrypt:
        monkeypatch.delenv("YGG_SYNC_PASSPHRASE")
        assert read(local, stick / name) == sorted(local.shared_lines())
        with pytest.raises(Refusal, match="wrong"):
            read(other, stick / name, ask=lambda *_: "a guess")


def test_a_remote_and_a_clone_are_read_and_a_missing_place_is_an_error(local, new_local, tmp_path):
    local.take(notes(3))
    carry(local, stick := bare(tmp_path / "m.git"))
    git(tmp_path, "clone", "--branch=ygg", stick, "clone")
    other = new_local("other")
    with served(stick) as url:
        assert read(other, url) == read(other, tmp_path / "clone") == sorted(local.shared_lines())
    assert snapshot(other.home.path / "git") == {}
    with pytest.raises(YggError, match="mounted"):
        read(other, tmp_path / "gone")


def test_a_cut_bundle_gives_what_is_left_and_says_so(local, tmp_path):
    local.take(notes(50))
    carry(local, bundle := tmp_path / "m.bundle")
    bundle.write_bytes(bundle.read_bytes()[:-500])
    faults = []
    assert set() < set(read(local, bundle, on_damage=faults.append)) < set(local.shared_lines())
    assert "cut short" in faults[0]
    with pytest.raises(YggError, match="only in part"):
        read(local, bundle)
