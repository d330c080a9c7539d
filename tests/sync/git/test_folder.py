"""A repository in a folder: making it, sharing it, and treating it as foreign."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.repositories import (
    attempt,
    bare,
    carry,
    commit_files,
    counts,
    git,
    memory_files,
    notes,
    snapshot,
    without_bookkeeping,
)
from ygg_sync.git import exchange
from ygg_sync.git.media import folder

OLDER_LAYOUT = {"memories/ygg_1.json": b"{}\n", "relations.jsonl": b""}


def test_a_plain_repository_is_readable_and_sound_to_git(a, tmp_path):
    a.save("Fire the kiln slowly")
    assert counts(carry(a, tmp_path / "new.git", init=True)) == (0, 1, 0)
    (name,) = memory_files(tmp_path / "new.git")
    assert "Fire the kiln slowly" in git(tmp_path / "new.git", "show", f"ygg:{name}")
    git(tmp_path / "new.git", "fsck", "--strict")
    git(tmp_path, "clone", "new.git", "clone")
    assert (tmp_path / "clone" / name).exists()


def test_a_sync_with_nothing_to_do_writes_nothing(a, stick):
    a.save("kiln")
    carry(a, stick)
    before = snapshot(stick)
    assert counts(carry(a, stick)) == (0, 0, 0)
    assert snapshot(stick) == before


@pytest.mark.parametrize(
    ("path", "init", "words"),
    [
        ("media/stick/ygg.git", False, "mounted"),
        ("media/stick/ygg.git", True, "mounted"),
        ("media/stick/ygg.bundle", False, "mounted"),
        ("media", False, "--init"),
    ],
)
def test_a_stick_that_is_not_mounted_is_an_error_and_creates_nothing(
    a, tmp_path, path, init, words
):
    (tmp_path / "media").mkdir()
    assert words in attempt(a, tmp_path / path, init=init)["error"]
    assert list((tmp_path / "media").iterdir()) == []
    assert a.repositories() == []


def test_init_leaves_a_folder_of_other_files_alone(a, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "config").write_text("mine")
    assert "ygg.git" in attempt(a, tmp_path / "papers", init=True)["error"]
    assert os.listdir(tmp_path / "papers") == ["config"]


def test_an_old_or_empty_stick_deletes_nothing_and_revives_nothing(a, stick, tmp_path):
    key = a.save("kiln")
    carry(a, stick)
    old = shutil.copytree(stick, tmp_path / "old.git")
    a.delete(id=key)
    a.save("glaze")
    assert counts(carry(a, old)) == (0, 2, 1)
    assert counts(carry(a, bare(tmp_path / "empty.git"))) == (0, 2, 0)
    assert a.texts() == ["glaze"]


def test_a_bundle_that_vanished_is_written_anew_with_a_warning(a, tmp_path):
    assert carry(a, tmp_path / "m.bundle")["warnings"] == []
    (tmp_path / "m.bundle").unlink()
    assert "mounted" in carry(a, tmp_path / "m.bundle")["warnings"][0]
    assert "complete history" in git(bare(tmp_path / "any"), "bundle", "verify", "../m.bundle")


@pytest.mark.parametrize("name", ["memory.git", "memory.bundle"])
def test_a_dry_run_predicts_the_sync_and_changes_nothing(a, b, tmp_path, name):
    place = tmp_path / name
    first, second = a.save("one"), a.save("two")
    assert counts(carry(a, place, init=True, dry_run=True)) == (0, 2, 0)
    assert not place.exists()
    carry(a, place, init=True)
    carry(b, place)
    a.delete(id=first)
    a.save("three")
    carry(a, place)
    b.delete(id=second)
    before = b.root(), place.read_bytes() if place.is_file() else snapshot(place)
    assert counts(carry(b, place, dry_run=True)) == (2, 1, 2)
    assert (b.root(), place.read_bytes() if place.is_file() else snapshot(place)) == before
    assert counts(carry(b, place)) == (2, 1, 2)


def test_other_branches_and_the_working_tree_are_left_alone(a, b, tmp_path, monkeypatch):
    code = tmp_path / "code"
    git(tmp_path, "init", "-b", "main", code)
    commit_files(code, {"kiln.py": b"pass\n"}, "main")
    git(code, "checkout", "-f")
    (code / "draft.txt").write_text("not added")
    before = snapshot(code)
    elsewhere = bare(tmp_path / "elsewhere.git")
    untouched = snapshot(elsewhere)
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(elsewhere))
    key = a.save("kiln")
    carry(a, code)
    a.delete(id=key)
    a.save("glaze")
    assert "may remain" in carry(a, code)["warnings"][0]
    carry(b, code / ".git")
    assert b.texts() == ["glaze"]
    assert before.items() <= snapshot(code).items()
    assert snapshot(elsewhere) == untouched


def test_a_branch_that_is_checked_out_or_not_ours_is_refused(a, stick, tmp_path):
    git(tmp_path, "init", "-b", "ygg", "code")
    assert "checked out" in attempt(a, tmp_path / "code")["error"]
    commit_files(stick, {"kiln.py": b"pass\n"})
    before = snapshot(stick)
    assert "did not write" in attempt(a, stick, repair=True)["error"]
    assert snapshot(stick) == before


@pytest.mark.parametrize("where", ["branch", "folder", "remote", "bundle"])
def test_the_older_tools_layout_is_pointed_to_import(a, stick, url, tmp_path, where):
    if where == "folder":
        (stick / "memories").mkdir()
        (stick / "memories" / "ygg_1.json").touch()
    else:
        commit_files(stick, OLDER_LAYOUT, "main")
        git(stick, "bundle", "create", tmp_path / "old.bundle", "main")
    before = snapshot(stick)
    result = attempt(a, {"remote": url, "bundle": tmp_path / "old.bundle"}.get(where, stick))
    assert result["refused"]
    assert "ygg import" in result["error"]
    assert snapshot(stick) == before


def test_a_newer_format_is_refused_even_by_repair(a, stick):
    marker = b'{"format":"ygg-repository","version":5,"encryption":"a new kind"}\n'
    commit_files(stick, {".ygg.json": marker})
    before = snapshot(stick)
    assert "Update ygg" in attempt(a, stick, repair=True)["error"]
    assert snapshot(stick) == before


@pytest.mark.skipif(os.name != "posix", reason="needs sh and owners")
def test_a_foreign_stick_works_and_nothing_on_it_runs(a, b, tmp_path, monkeypatch):
    (tmp_path / 'MY "STICK": é').mkdir()
    stick = bare(tmp_path / 'MY "STICK": é' / "our memory.git")
    key = a.save("kiln")
    carry(a, stick)
    (stick / "hooks").mkdir()
    script = stick / "hooks" / "reference-transaction"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    for hook in ("pre-receive", "update", "post-update", "pre-auto-gc"):
        shutil.copy(script, stick / "hooks" / hook)
    with (stick / "config").open("a") as config:
        for setting in ("fsmonitor", "alternateRefsCommand", "pager"):
            config.write(f"[core]\n{setting} = touch {tmp_path}/ran\n")
    for path in list(stick.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7" + bytes(4092))
    (stick / "refs" / ".DS_Store").write_bytes(b"\0")
    for path in [stick, *stick.rglob("*")] if os.geteuid() == 0 else []:
        os.chown(path, 4321, 4321)

    def as_fat(*_, **__):
        raise PermissionError

    for call in ("chmod", "link", "symlink"):
        monkeypatch.setattr(os, call, as_fat)
    b.save("glaze")
    assert counts(carry(b, stick.as_uri())) == (1, 1, 0)
    a.delete(id=key)
    assert carry(a, stick)["erased"]
    assert a.texts() == ["glaze"]
    assert not (tmp_path / "ran").exists()
    assert all(re.fullmatch(r"[\w.-]*\w", path.name, re.ASCII) for path in stick.rglob("*"))


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_what_root_writes_stays_the_owners(a, stick):
    for path in [stick, *stick.rglob("*")]:
        os.chown(path, 4321, 4321)
    key = a.save("kiln")
    carry(a, stick)
    a.delete(id=key)
    carry(a, stick)
    assert {path.stat().st_uid for path in stick.rglob("*")} == {4321}


@pytest.mark.needs("symlinks")
def test_links_on_a_stick_never_lead_to_the_users_files(a, stick, tmp_path):
    mine = bare(tmp_path / "mine.git")
    commit_files(mine, {"kiln.py": b"pass\n"}, "main")
    before = snapshot(mine)
    (stick / "ygg-erased").symlink_to(mine / "config")
    (stick / "logs").symlink_to(mine)
    key = a.save("kiln")
    carry(a, stick)
    a.delete(id=key)
    assert carry(a, stick)["erased"]
    shutil.rmtree(stick / "objects")
    (stick / "objects").symlink_to(mine / "objects")
    assert "link" in attempt(a, stick, repair=True)["error"]
    assert snapshot(mine) == before


def test_packed_refs_deltas_and_sha256_are_read(a, b, tmp_path):
    stick = bare(tmp_path / "memory.git", "--object-format=sha256")
    a.take(notes(30))
    carry(a, stick)
    git(stick, "gc", "--aggressive")
    carry(b, stick)
    b.delete(id=f"ygg_{0:032x}")
    assert carry(b, stick)["erased"]
    assert counts(carry(a, stick)) == (1, 0, 1)
    git(stick, "fsck", "--strict")


def test_packs_are_joined_before_they_pile_up(a, stick, monkeypatch):
    monkeypatch.setattr(folder, "MAX_PACKS", 2)
    for number in range(4):
        a.save(f"note {number}")
        carry(a, stick)
        assert len(list(stick.glob("objects/pack/*.pack"))) <= 2
    assert len(memory_files(stick)) in (3, 4)


def test_small_groups_give_the_same_union(a, b, stick, monkeypatch):
    monkeypatch.setattr(exchange, "_GROUP_BYTES", 500)
    a.take(notes(60))
    b.take(notes(60, start=40))
    for store in (a, b, a):
        carry(store, stick)
    assert a.root() == b.root()
    assert without_bookkeeping(a.shared_lines()) == sorted(notes(100))


def test_a_delete_during_the_sync_is_sent_before_it_says_in_sync(a, b, stick):
    key = a.save("kiln")
    carry(a, stick)
    a.edit(id=key, pinned=True)

    class Interrupted(type(a.replica)):
        def read(self, *arguments):
            if a.texts():
                a.delete(id=key)
            return super().read(*arguments)

    assert counts(carry(a, stick, replica=Interrupted(a.store))) == (0, 1, 1)
    carry(b, stick)
    assert counts(carry(a, stick)) == (0, 0, 0)
    assert b.root() == a.root()


@pytest.mark.parametrize("kind", ["new folder", "remote", "bundle"])
def test_machines_that_sync_at_once_lose_nothing(new_local, url, tmp_path, kind):
    place = {"remote": url, "bundle": tmp_path / "m.bundle"}.get(kind, tmp_path / "new.git")
    stores = [new_local(name) for name in "abc"]

    def work(store):
        doomed = store.save(f"{store.home.path.name} doomed")
        carry(store, place, init=True)
        store.delete(id=doomed)
        store.save(f"{store.home.path.name} kept")
        carry(store, place)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, stores))
    carry(late := new_local("late"), place)
    assert late.texts() == ["a kept", "b kept", "c kept"]


@pytest.mark.parametrize(
    ("top", "sign", "service"),
    [
        ("Dropbox (Acme)", "", "Dropbox"),
        ("files", ".dropbox.cache", "Dropbox"),
        ("Sync", ".stfolder", "Syncthing"),
        ("Library/Mobile Documents/com~apple~CloudDocs", "", "iCloud"),
        ("Library/CloudStorage/OneDrive-Personal", "", "OneDrive"),
    ],
)
def test_a_mirrored_folder_takes_a_bundle_but_no_repository(a, tmp_path, top, sign, service):
    (inside := tmp_path / top / "notes").mkdir(parents=True)
    (tmp_path / top / sign).mkdir(exist_ok=True)
    bare(inside / "old.git")
    a.save("Fire the kiln slowly")
    before = snapshot(inside)
    for result in (attempt(a, inside / "old.git"), attempt(a, inside / "new.git", init=True)):
        assert result["refused"]
        assert f"inside {service}" in result["error"]
    assert snapshot(inside) == before
    carry(a, inside / "m.bundle")


@pytest.mark.needs("symlinks")
def test_a_link_does_not_hide_icloud_and_what_it_skips_is_allowed(a, tmp_path, scratch_home):
    (cloud := scratch_home / "Library/Mobile Documents/com~apple~CloudDocs").mkdir(parents=True)
    (documents := scratch_home / "Documents").mkdir()
    (scratch_home / ".dropbox").mkdir()  # Dropbox's settings, not its folder.
    carry(a, documents / "before.git", init=True)
    (cloud / "Documents").symlink_to(documents)
    (tmp_path / "link").symlink_to(documents)
    assert "iCloud" in attempt(a, tmp_path / "link" / "m.git", init=True)["error"]
    carry(a, documents / "m.nosync", init=True)
