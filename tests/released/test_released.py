"""What any release stored opens, whole, in this one."""

import json
import shutil
from dataclasses import replace

import pytest

from tests.released.make import FIXTURES, PASSPHRASE, SPACE, contents
from tests.support.damage import zero
from tests.support.repositories import without_bookkeeping
from ygg import Client, NotFound
from ygg.operations.hooks.handovers import list_handovers
from ygg.store.log import changes
from ygg_sync.change import is_local, parse

RELEASES = sorted(FIXTURES.iterdir())
WHOLE = ("database", "export")
WITH_GIT = [pytest.param(kind, marks=pytest.mark.needs("git")) for kind in ("repository", "bundle")]


@pytest.mark.parametrize("kind", [*WHOLE, *WITH_GIT])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_it_opens_whole(ygg, tmp_path, monkeypatch, release, kind):
    expected = json.loads((release / "expected.json").read_text())
    memories, has_spaces = expected["memories"], "moved" in expected
    if kind == "database":
        shutil.unpack_archive(release / "database.zip", ygg.home)
    elif kind == "export":
        ygg("import", release / "export.jsonl")
    else:
        memories = {key: each for key, each in memories.items() if not key.startswith("loc_")}
        monkeypatch.setenv(*next(iter(PASSPHRASE.items())))
        for prefix, space in [("", ()), *([("space-", ("--space", SPACE))] if has_spaces else [])]:
            if kind == "repository":
                stick = tmp_path / f"{prefix}stick.git"
                shutil.unpack_archive(release / f"{prefix}repository.git.zip", stick)
                ygg("sync", "--repo", stick, *space)
            else:
                bundle = shutil.copy(release / f"{prefix}encrypted.bundle", tmp_path)
                ygg("sync", "--bundle", bundle, *space)

    client = Client()
    ids = [each["id"] for each in client.list(archived=True)]
    assert contents(client, ids, has_spaces=has_spaces) == memories
    if has_spaces:
        assert client.show(expected["moved"])["space"] == SPACE
    exported = (release / "export.jsonl").read_bytes().splitlines()
    stored = {line for line in exported if line.startswith(b'{"key":"')}
    stored = {line for line in stored if kind in WHOLE or not is_local(parse(line).key)}
    with client.in_process() as context, context.store.read() as db:
        held = {each.line for each in changes.stream(db)}
    assert len(stored) >= int(expected["digest"].partition("-")[0])
    added = {line for line in held - stored if not is_local(parse(line).key)}
    assert (stored - held, without_bookkeeping(added)) == (set(), [])
    assert "hinge" in client.recall("hinges")[0]["content"]
    assert client.recall("bands reviewed") == []
    with pytest.raises(NotFound, match="was deleted"):
        client.show(expected["deleted"])


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_damaged_file_is_salvaged_whole(ygg, release):
    expected = json.loads((release / "expected.json").read_text())
    shutil.unpack_archive(release / "database.zip", ygg.home)
    zero(ygg.home / "ygg.sqlite", 1)
    result = ygg.json("repair")
    assert (bool(result["found"]), result["lost"], result["warnings"]) == (True, [], [])
    ids = [each["id"] for each in Client().list(archived=True)]
    assert contents(Client(), ids, has_spaces="moved" in expected) == expected["memories"]


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_its_hand_over_reads_as_on_the_day_that_it_was_written(ygg, release):
    expected = json.loads((release / "expected.json").read_text())["handover"]
    shutil.unpack_archive(release / "handover.zip", ygg.home)
    with Client().in_process() as context:
        then = replace(context, clock=lambda: expected["at"])
        no_git_state = {"commit": "", "is_uncommitted": False}
    assert list_handovers(then, project="kiln") == [no_git_state | expected]
