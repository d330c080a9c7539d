"""A repository or bundle carries one space, and nothing else."""

import json
import os
import shutil

import pytest

from tests.support.machine import Machine, eventually
from tests.support.repositories import (
    attempt,
    bare,
    carry,
    commit_files,
    every_object,
    git,
    notes,
    served,
    snapshot,
    use_passphrase,
)
from tests.support.spaces import lines_of, move
from ygg import Client
from ygg.cli.syncing.sync_report import standing
from ygg.git_sync.reading import changes_in
from ygg_sync.change import id_of, parse
from ygg_sync.digest import bucket_of, fingerprint_of
from ygg_sync.git.layout import MARKER, Layout
from ygg_sync.space_keys import is_bookkeeping


@pytest.fixture
def owner(local):
    local.save("my own diary", project="blog")
    local.new_space(name="crew")
    move(local, "billing", "crew")
    local.save("invoices round half up", project="billing")
    return local


@pytest.fixture
def member(ygg, new_local, monkeypatch):
    """The command line runs in its home."""
    local = new_local("member")
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
    local.save("a private remark", project="billing")
    return local


@pytest.fixture
def stick(owner, tmp_path):
    carry(owner, path := bare(tmp_path / "m.git"), space="crew")
    return path


def space_id(local):
    return local.spaces()[1]["id"]


@pytest.mark.parametrize("encrypt", [False, True])
@pytest.mark.parametrize("option", ["--repo", "--bundle"])
def test_a_team_shares_one_space(ygg, owner, member, tmp_path, monkeypatch, option, encrypt):
    use_passphrase(monkeypatch)
    place = tmp_path / f"m.{option[2:]}"
    carry(owner, place, space="crew", init=True, encrypt=encrypt)
    said = ygg("sync", option, place, "--space", "Crew")
    assert "joined the space crew" in said.out
    assert "asks for: project billing" in said.err
    member.save("before I agreed", project="billing")
    ygg("space", "accept", "crew", "--yes")
    member.save("refunds need a reason", project="billing")
    assert ygg("sync", option, place).err == ""
    carry(owner, place)
    assert owner.texts() == ["invoices round half up", "my own diary", "refunds need a reason"]
    assert "my own diary" not in member.texts()
    carried = changes_in(owner.home, owner.context.settings, str(place))
    assert {each.line for each in carried} == set(lines_of(owner, space_id(owner)))
    assert [each["repositories"] for each in member.spaces()] == [[], [str(place)], []]
    if option == "--repo":
        assert ("crew" in every_object(place)) != encrypt
        marker = json.loads(git(place, "show", f"ygg:{MARKER}"))
        assert (marker["version"], marker["space"]) == (3, space_id(owner))


def test_each_place_has_the_state_of_its_own_space(ygg, member, stick, tmp_path):
    carry(member, stick, space="crew")
    member.accept_space(space="crew")
    carry(member, own := bare(tmp_path / "own.git"))
    assert json.loads(git(own, "show", f"ygg:{MARKER}")) == {
        "format": "ygg-repository",
        "version": 3,
    }
    member.save("refunds need a reason", project="billing")
    assert [(each["space"], each["unsent"]) for each in ygg.json("sync", "--list")] == [
        ("crew", 1),
        ("shared", 0),
    ]
    assert "(space crew): 1 change unsent" in standing(member.repositories()[0])
    assert [each["sent"] for each in ygg.json("sync")["repositories"]] == [1, 0]
    assert "refunds" not in every_object(own)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ([], "To join, add --space"),
        (["--repair"], "To join, add --space"),
        (["--space", "shared"], "carries the space 'crew', not 'shared'"),
        (["--space", "mine"], "not 'mine'"),
        (["--space", "typo"], "not 'typo'"),
        (["--space", "local"], "never leaves"),
    ],
)
def test_a_wrong_or_missing_space_is_refused(ygg, member, stick, given, reason):
    member.new_space(name="mine")
    before = snapshot(stick), lines_of(member), member.spaces()
    assert reason in ygg("sync", "--repo", stick, *given, code=2).err
    assert (snapshot(stick), lines_of(member), member.spaces()) == before


def test_a_namesake_is_not_taken_for_it_and_nothing_is_made_for_a_typo(ygg, owner, member, stick):
    member.new_space(name="crew")
    assert "not the one of that name" in attempt(member, stick, space="crew")["error"]
    assert carry(member, stick, space=space_id(owner))["joined"]
    ygg("sync", "--repo", new := stick.with_name("new.git"), "--init", "--space", "typo", code=2)
    assert not new.exists()


def test_release_01_refuses_it_untouched(stick, tmp_path, release_01):
    before = snapshot(stick)
    old = Machine(tmp_path / "old", env=release_01)
    assert "newer ygg" in old.run("sync", "--repo", stick, "--repair", code=2).err
    assert snapshot(stick) == before


def test_the_daemon_syncs_a_space_by_itself(new_machine, stick):
    machine = new_machine("desk", prelude="import ygg.daemon.auto_sync as a; a.SETTLE_S = 0.05")
    machine.run("sync", "--repo", stick, "--space", "crew", "--auto", "on")
    machine.save("refunds need a reason", project="billing")
    eventually(lambda: machine.client.repositories()[0]["in_sync"])
    assert "refunds" in every_object(stick)
    assert "(space crew)" in machine.run("sync").out


def test_a_dry_run_joins_nothing(member, stick):
    assert carry(member, stick, space="crew", dry_run=True)["received"] == 3
    assert len(member.spaces()) == 2


def test_a_place_keeps_its_space(owner, stick, tmp_path):
    shutil.rmtree(stick)
    assert attempt(owner, bare(stick), space="shared")["refused"]
    carry(owner, stick)
    assert "invoices" in every_object(stick)
    assert "diary" not in every_object(stick)
    carry(owner, other := bare(tmp_path / "other.git"))
    shutil.rmtree(stick)
    shutil.copytree(other, stick)
    for space in (None, "shared", "crew"):
        assert "another space than at the last" in attempt(owner, stick, space=space)["error"]


def test_a_line_of_another_space_is_set_aside(member, stick):
    [line] = notes(1)
    name = Layout().name(bucket_of(parse(line).key), fingerprint_of([id_of(line)]))
    commit_files(stick, {name: line + b"\n"})
    assert "belongs to another space" in attempt(member, stick, space="crew")["error"]
    assert member.texts() == ["a private remark", "invoices round half up"]


def test_a_lost_marker_does_not_make_it_shared(member, stick):
    commit_files(stick, {MARKER: b"torn"})
    # Leave no older marker to salvage.
    tree = git(stick, "rev-parse", "ygg^{tree}").strip()
    git(stick, "update-ref", "refs/heads/ygg", git(stick, "commit-tree", tree, "-m", "x").strip())
    git(stick, "gc", "-q", "--prune=now")
    assert attempt(member, stick, repair=True)["refused"]
    carry(member, stick, repair=True, space="crew")
    assert "invoices" in every_object(stick)
    assert "private remark" not in every_object(stick)


def test_an_encrypted_marker_cannot_be_turned_to_shared(owner, member, tmp_path, monkeypatch):
    use_passphrase(monkeypatch)
    carry(owner, stick := bare(tmp_path / "m.git"), space="crew", encrypt=True)
    monkeypatch.setenv("YGG_SYNC_NEW_PASSPHRASE", "another one")
    carry(owner, stick, rekey=True)
    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", "another one")
    assert carry(member, stick, space="crew", dry_run=True)["received"] == 3
    marker = json.loads(git(stick, "show", f"ygg:{MARKER}")) | {"version": 1}
    del marker["space"]
    commit_files(stick, {MARKER: json.dumps(marker).encode()})
    assert attempt(member, stick)["refused"]


def test_leaving_forgets_its_places_and_only_naming_it_joins_again(
    owner, member, tmp_path, monkeypatch
):
    use_passphrase(monkeypatch)
    with served(bare(tmp_path / "m.git")) as url:
        carry(owner, url, space="crew", encrypt=True)
        carry(member, url, space="crew")
        kept = [member.home.path / "git" / name for name in ("keys", "caches")]
        assert all(map(os.listdir, kept))
        Client().leave_space("crew")
        assert (member.repositories(), *map(snapshot, kept)) == ([], {}, {})
        assert attempt(member, url)["refused"]
        assert carry(member, url, space="crew")["joined"]
    assert "invoices round half up" in member.texts()


def test_a_move_reaches_a_bundle(ygg, member, tmp_path):
    carry(member, bundle := tmp_path / "own.bundle")
    assert Client().move_project("billing", "local")["away"] == []
    carried = changes_in(member.home, member.context.settings, str(bundle))
    assert [each.deleted for each in carried if not is_bookkeeping(each.key)] == [True]


def test_a_repository_of_code_is_asked_about_or_warned_of(ygg, member, tmp_path, monkeypatch):
    git(tmp_path / "shop", "init", "-q")
    commit_files(".", {"main.py": b"pass"}, branch="main")
    with monkeypatch.context() as terminal:
        terminal.setattr("ygg.cli.output.can_ask", lambda: True)
        terminal.setattr("click.termui.visible_prompt_func", lambda _: "n")
        assert "git push --all" in ygg("sync", "--repo", ".", code=2).err
    assert "private remark" not in every_object(".")
    assert "--space NAME" in ygg("sync", "--repo", ".").err
    assert ygg("sync").err == ""
