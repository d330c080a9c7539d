"""What any release stored opens, whole, in this one."""

import json
import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.released import make
from tests.released.make import FIXTURES, PASSPHRASE, SPACE, chats_of, contents
from tests.support import chats
from tests.support.damage import zero
from tests.support.machine import Machine, eventually
from tests.support.repositories import without_bookkeeping
from tests.support.spaces import clone
from ygg import Client, NotFound
from ygg.daemon.remote.provider import Provider
from ygg.operations.hooks.handovers import list_handovers
from ygg.store import tokens
from ygg.store.log import changes
from ygg.system.places import off_list, projects
from ygg_sync.change import is_local, parse

RELEASES = sorted(FIXTURES.iterdir())
# The file of each kind, and the option of `ygg sync` that reads it.
KINDS = {
    "database": ("database.zip", None),
    "export": ("export.jsonl", None),
    "backup": ("homes.zip", None),
    "repository": ("repository.git.zip", "--repo"),
    "bundle": ("encrypted.bundle", "--bundle"),
    "folder": ("folder.zip", "--folder"),
    "encrypted-folder": ("encrypted-folder.zip", "--folder"),
}
STORED = [
    pytest.param(
        release,
        kind,
        id=f"{release.name}-{kind}",
        marks=[pytest.mark.needs("git")] if option in ("--repo", "--bundle") else [],
    )
    for release in RELEASES
    for kind, (file, option) in KINDS.items()
    if (release / file).exists()
]


def expected_of(release, root=make.ROOT):
    return json.loads((release / "expected.json").read_text().replace(make.ROOT, str(root)))


def narrowed(found, expected):
    """Without the fields that later releases have added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: narrowed(found[key], expected[key]) for key in found if key in expected}
    if isinstance(found, list | tuple) and len(found) == len(expected or ()):
        return list(map(narrowed, found, expected or ()))
    return found


def check_contents(client, expected, *, with_local=True):
    def wanted(name):
        return {
            id: each
            for id, each in expected.get(name, {}).items()
            if with_local or not (id.startswith("loc_") or each.get("space") == "local")
        }

    memories, held = wanted("memories"), chats_of(client)
    ids = [each["id"] for each in client.list(archived=True)]
    assert contents(client, ids, fields=next(iter(memories.values()))) == memories
    assert held.keys() == wanted("chats").keys()
    assert narrowed(held, wanted("chats")) == wanted("chats")


def take_in(ygg, release, kind, folder):
    file, option = KINDS[kind]
    if kind == "database":
        shutil.unpack_archive(release / file, ygg.home)
    elif kind == "export":
        ygg("import", release / file)
    elif kind == "backup":
        shutil.unpack_archive(release / file, folder)
        ygg("import", *(folder / "backups").iterdir())
    for name, space in ((file, ()), (f"space-{file}", ("--space", SPACE))):
        if option and (release / name).exists():
            is_packed, place = name.endswith(".zip"), folder / name.removesuffix(".zip")
            (shutil.unpack_archive if is_packed else shutil.copy)(release / name, place)
            ygg("sync", option, place, *space)


@pytest.mark.parametrize(("release", "kind"), STORED)
def test_it_opens_whole(ygg, tmp_path, monkeypatch, release, kind):
    expected, with_local = expected_of(release), not KINDS[kind][1]
    if "encrypted" in KINDS[kind][0]:
        monkeypatch.setenv(*next(iter(PASSPHRASE.items())))
    take_in(ygg, release, kind, tmp_path)

    client = Client()
    check_contents(client, expected, with_local=with_local)
    if "moved" in expected:
        assert client.show(expected["moved"])["space"] == SPACE
    exported = (release / "export.jsonl").read_bytes().splitlines()
    stored = {line for line in exported if line.startswith(b'{"key":"')}
    stored = {line for line in stored if with_local or not is_local(parse(line).key)}
    held = set()
    with client.in_process() as context:
        for store in filter(None, (context.store, context.store.chats())):
            with store.read() as db:
                held |= {each.line for each in changes.stream(db)}
    assert len(stored) >= int(expected["digest"].partition("-")[0])
    added = {line for line in held - stored if not is_local(parse(line).key)}
    assert (stored - held, without_bookkeeping(added)) == (set(), [])
    assert "hinge" in client.recall("hinges")[0]["content"]
    assert client.recall("bands reviewed") == []
    with pytest.raises(NotFound, match="was deleted"):
        client.show(expected["deleted"])
    if "chats" in expected:
        assert [each["title"] for each in client.search_chats("sponges")] == [make.GROWN]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_damaged_files_are_salvaged_whole(ygg, release):
    shutil.unpack_archive(release / "database.zip", ygg.home)
    for database in ygg.home.glob("*.sqlite"):
        zero(database, 1)
    result = ygg.json("repair")
    assert (bool(result["found"]), result["lost"], result["warnings"]) == (True, [], [])
    check_contents(Client(), expected_of(release))


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_its_hand_over_reads_as_on_the_day_that_it_was_written(ygg, release):
    expected = expected_of(release)["handover"]
    shutil.unpack_archive(release / "handover.zip", ygg.home)
    with Client().in_process() as context:
        then = replace(context, clock=lambda: expected["at"])
        assert narrowed(list_handovers(then, project="kiln"), [expected]) == [expected]


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
def test_its_fences_keep_saves_local_on_a_machine_outside_the_space(
    ygg, tmp_path, monkeypatch, release
):
    shutil.unpack_archive(release / "folder.zip", tmp_path / "folder")
    ygg("sync", "--folder", tmp_path / "folder")
    assert ygg.json("remember", "Wax the foot", "--project", "kiln")["space"] == "shared"
    assert ygg.json("remember", "Wax the foot", "--project", "glazes")["space"] == "local"
    monkeypatch.chdir(clone(tmp_path / "wheel", "git@example.org:studio/wheel.git"))
    assert ygg.json("remember", "Centre the clay")["space"] == "local"


@pytest.mark.needs("posix", "git")
class TestWholeHomes:
    """Two linked homes, among the transcripts, notes, backups and repositories that they name."""

    @pytest.fixture(params=RELEASES[2:], ids=lambda path: path.name)
    def expected(self, request, scratch_home):
        release = request.param
        shutil.unpack_archive(release / "homes.zip", scratch_home)
        for file in [*release.glob("*folder.zip"), *release.glob("*.git.zip")]:
            shutil.unpack_archive(file, scratch_home / file.stem)
        for file in release.glob("*.bundle"):
            shutil.copy(file, scratch_home)
        make.relocate(scratch_home, make.ROOT, str(scratch_home))
        return expected_of(release, scratch_home)

    @pytest.fixture
    def laptop(self, expected, scratch_home):
        machine = Machine(scratch_home / "laptop")
        yield machine
        machine.close()

    def test_a_home_knows_all_that_it_knew(self, laptop, expected, scratch_home):
        client = laptop.client
        found = narrowed(make.state_of(client), expected["state"])
        for name, state in expected["state"].items():
            assert found[name] == state
        check_contents(client, expected)
        assert "Throws porcelain" in client.brief("kiln")["text"]
        paused = projects.locate(scratch_home / "paused")
        assert off_list.was_off(client.home, [paused], (0, time.time()), is_complete=True)
        assert sorted(client.undo()["restored"]) == sorted(expected["pinned_at_once"])
        # The keys of the encrypted folders are in the home.
        assert client.sync_repositories()["in_sync"]

    async def test_its_tokens_open_what_they_did(self, laptop, expected, monkeypatch):
        # A remote client lapses when it is not used.
        then = SimpleNamespace(time=lambda: expected["tokens"][-1]["created_at"])
        monkeypatch.setattr(tokens, "time", then)
        home = laptop.client.home
        assert narrowed(laptop.client.tokens(), expected["tokens"]) == expected["tokens"]
        assert tokens.holding(home, expected["secret"]).name == "ci"
        assert await Provider(home, make.ISSUER).get_client(expected["client_id"])

    def test_its_transcripts_and_notes_are_read_on(self, laptop, expected, scratch_home):
        before = chats.said(laptop, make.GROWN)
        for session in ("grown", "forgotten"):
            chats.talk(laptop, scratch_home / "kiln", session, "Thanks", since=1_800_000_000)
        assert (chats.read(laptop)["added"], chats.said(laptop, make.GROWN)) == (
            0,
            [*before, "Thanks"],
        )
        assert chats_of(laptop.client).keys() == expected["chats"].keys()

        [note] = [p for p in (scratch_home / "vault").rglob("*.md") if b"Marl" in p.read_bytes()]
        note.write_bytes(note.read_bytes().replace(b"from Marl", b"from Loam"))
        followed = chats.claude_folder(laptop) / "CLAUDE.md"
        followed.write_text(followed.read_text().replace("ribs", "sponges"))
        laptop.client.sync_vault()
        with chats.on(laptop) as client:
            client.follow_on()
        now = {each["id"]: each["content"] for each in client.list(archived=True)}
        assert now == {
            id: each["content"].replace("Marl", "Loam").replace("ribs", "sponges")
            for id, each in expected["memories"].items()
        }

    def test_its_link_resumes(self, laptop, scratch_home):
        def point(machine, port):
            """The ports of that day may be anyone's now."""
            path = machine.home / "link" / "peers.json"
            book = json.loads(path.read_text())
            book["peers"] = [each | {"port": port} for each in book["peers"]]
            path.write_text(json.dumps(book))

        desk = Machine(scratch_home / "desk")
        try:
            point(desk, 0)
            desk.start()
            point(laptop, json.loads((desk.home / "link" / "peers.json").read_text())["port"])
            desk.save("Made after the upgrade", project="glazes")
            laptop.start()
            eventually(lambda: "Made after the upgrade" in laptop.texts())
            machines = {each["name"]: each["revoked"] for each in laptop.client.machines()}
            assert machines == {"laptop": False, "desk": False, "lost": True}
        finally:
            desk.close()
