"""Records what this version stores, for later ones to open: python -m tests.released.make NAME

It replaces the fixtures of the present version, and refuses to touch those of any other.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from tests.support import chats
from tests.support.machine import Machine
from tests.support.service_managers import StandIn
from tests.support.transcripts import claude_tool
from ygg import __version__
from ygg.daemon.remote.provider import Provider
from ygg.operations.review import proposals
from ygg.setup import schedule
from ygg.setup.hosts.config_file import InstallRecord
from ygg.store import tokens
from ygg.store.projections import memories
from ygg.system.places import off_list
from ygg.system.settings import SETTINGS
from ygg_sync import atomic

FIXTURES = Path(__file__).parents[1] / "fixtures" / "released"
PASSPHRASE = {"YGG_SYNC_PASSPHRASE": "a fixture, not a secret"}
SPACE, HANDED_OVER, GROWN = "studio", "Reline the kiln", "Why does the glaze crawl?"
ISSUER, MODEL_SERVER = "https://ygg.example", "https://models.example"
# It stands in the fixtures for the folder in which they were made.
ROOT = "/fixture-root"
FIELDS = (
    "content project type tags pinned archived conflict confidence created_at namespace space "
    "author files when package subject by host stated_at outdated_by waits relations history"
).split()


def contents(client, ids, fields=FIELDS):
    """What a user would notice, by id."""
    shown = {key: client.show(key) | {"history": client.history(key)} for key in ids}
    return {key: {name: each[name] for name in fields} for key, each in shown.items()}


def chats_of(client):
    return {each["id"]: client.show_chat(each["id"]) for each in client.chats(limit=0)}


def state_of(client):
    """What a home knows besides its memories and chats. Reading it starts no daemon."""
    home, saved = client.home, {key: client.settings.lookup(key) for key in SETTINGS}
    with client.in_process() as context, context.store.read() as db:
        proposed = [each.details["proposal"] for each in proposals.issues(home, db)]
    return {
        "settings": {key: value for key, (value, origin) in saved.items() if origin == "config"},
        "api_keys": [client.settings.api_key("embed_api_key", u) for u in (MODEL_SERVER, ISSUER)],
        "token": home.token(),
        "spaces": client.spaces(),
        "projects": client.projects(),
        # A folder whose files were copied counts as changed.
        "repositories": [each | {"in_sync": None} for each in client.repositories()],
        "chats": client.chats_status(),
        "follow": client.follow_status(),
        "backups": client.backup_health(),
        "jobs": [schedule.job_of(name, home).arguments for name in schedule.names(home)],
        "left_out": sorted(InstallRecord(home).left_out),
        "off": [each.project for each in off_list.read(home)],
        "proposals": proposed,
    }


def relocate(folder, old, new):
    """Rewrites a path in the files and tables that name it. A change is its bytes, and stays."""
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        if path.suffix == ".sqlite":
            _relocate_rows(path, old, new)
        elif path.suffix in (".json", ".jsonl", ".variables") and old in path.read_text("utf-8"):
            path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def _relocate_rows(database, old, new):
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        for table in ("state", "chat_sources"):
            for _, column, *_ in db.execute(f"PRAGMA table_info({table})").fetchall():
                change = f"SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)"
                db.execute(f"UPDATE {table} {change}", (old, new))
        db.execute("VACUUM")


def fill(client):
    def save(content, **fields):
        return client.remember(content, **{"project": "kiln", **fields})

    problem = save("The door sticks in winter", type="follow_up", tags=["door", "größe"])
    fix = save("Oil the hinge", type="fix", solves=problem["id"], pinned=True, confidence=0.9)
    client.edit(fix["id"], "Oil the hinge monthly")
    client.edit(fix["id"], "Oil the hinge weekly", base=fix["change"])
    old = save("Fire at cone 6", metadata={"title": "Firing"})
    save("每周五晚上自动备份\nFire at cone 7", supersedes=old["id"])
    deleted = save("This one is deleted")["id"]
    client.delete(deleted)
    client.set_project("salaries", private=True)
    save("Bands are reviewed in May", project="salaries")
    client.set_project("diary", local=True)
    save("Only on this machine", project="diary")
    return deleted


def fill_space(client):
    """Returns the id that a memory had before it moved."""
    fields = {"project": "glazes", "files": ["recipes/*.md"], "when": "crazing", "package": "lab"}
    moved = client.remember("Add silica in steps of five", **fields)["id"]
    client.edit(moved, "Add silica in steps of two")
    client.new_space(SPACE, remotes=["example.org/studio/*"])
    client.move_project("glazes", SPACE)
    client.remember("Sieve twice", project="glazes", tags=["prep"])
    return moved


def fill_origins(machine):
    """Subjects, an agent's save, a framework's key, the identity, and a host's followed note."""
    machine.save("Buy clay from Potts", project="kiln", subject="clay supplier")
    chats.as_agent(machine, "grown", "Buy clay from Marl", project="kiln", subject="clay supplier")
    machine.client.write_keys([{"key": "/memories/shelf.md", "text": "Shelf two"}], project="kiln")
    machine.client.home.identity.write_text('{"name": "Tess", "user_facts": ["Throws porcelain"]}')
    machine.client.sync_identity()
    (chats.claude_folder(machine) / "CLAUDE.md").write_text("## Tools\nAlways rinse the ribs.\n")
    with chats.on(machine) as client:
        client.follow_on()


def fill_chats(laptop, desk, root):
    """Returns the id of one that was forgotten."""
    kiln, glazes, diary = (root / name for name in ("kiln", "glazes", "diary"))
    failure = claude_tool("Bash", "Error: no such cone", is_error=True, command="fire --cone 77")
    chats.talk(laptop, kiln, "grown", GROWN, "There is dust on the bisque.", rows=failure)
    chats.talk(laptop, kiln, "forgotten", "This chat is forgotten", "Agreed.")
    chats.talk(laptop, glazes, "in-space", "Which frit melts first?", "The boron frit.")
    chats.talk(laptop, diary, "local", "Plan my week", "Trim on Monday.")
    chats.talk(desk, kiln, "synced", "Where are the stilts?", "Under the bench.")
    chats.read(laptop, "shared", SPACE)
    chats.read(desk, "shared")
    chats.talk(laptop, kiln, "grown", "And on the rim?", "Wipe it with a damp sponge.")
    chats.read(laptop)
    [forgotten] = [e["id"] for e in laptop.client.chats() if e["session_id"] == "forgotten"]
    laptop.client.forget_chats([forgotten])
    return forgotten


def fill_stores(laptop, desk, root):
    """Leaves a roster with two members and a revoked machine. Returns the ids that have ended."""
    ended = {"deleted": fill(laptop.client), "moved": fill_space(laptop.client)}
    lost = Machine(root / "lost")
    try:
        for machine in (laptop, desk, lost):
            machine.start()
        for machine in (desk, lost):
            machine.link(laptop)
        laptop.client.share_space(SPACE, desk.name)
        laptop.run("revoke", lost.name, "--yes")
        ended["forgotten"] = fill_chats(laptop, desk, root)
        fill_origins(laptop)
        assert all(peer["in_sync"] for peer in laptop.client.sync_peers())
        for machine in (laptop, desk):
            machine.stop()
    finally:
        for machine in (laptop, desk, lost):
            machine.close()
    return ended


def sync_places(machine, root):
    """Returns their names."""
    places = {
        "repository.git": ("--repo", "--init"),
        "encrypted.bundle": ("--bundle", "--encrypt"),
        "folder": ("--folder", "--init"),
        "encrypted-folder": ("--folder", "--init", "--encrypt"),
    }
    names = []
    for prefix, space in (("", ()), ("space-", ("--space", SPACE))):
        for name, (option, *more) in places.items():
            names.append(prefix + name)
            secret = PASSPHRASE if "--encrypt" in more else {}
            machine.run("sync", option, root / names[-1], *more, *space, "--yes", env=secret)
    # Again, so that each has what the later ones added to the rosters.
    machine.run("sync")
    return names


def fill_home(machine, root):
    """What a home keeps beside its changes. Returns the secrets that it knows only as hashes."""
    client = machine.client
    settings = {"handover": "on", "embed_api_key": "not a key", "embed_url": MODEL_SERVER}
    for key, value in settings.items():
        client.settings.set(key, value)
    machine.run("vault", root / "vault", "--yes")
    machine.run("backup", "--to", root / "backups")
    machine.run("unhooks", "--host", "claude")
    for verb, folder in (("off", "secret"), ("off", "paused"), ("on", "paused")):
        machine.run(verb, cwd=root / folder)
    with client.in_process() as context:
        with context.store.read() as db:
            ids = [each["id"] for each in client.list(project="glazes")]
            group = list(memories.get_many(db, ids).values())
        proposals.save(context, group, "Sieve twice, then add silica")

    secret = client.new_token("ci", project="kiln", read_only=True, chats=True)["token"]
    client.new_token("chat", space=SPACE)
    remote = OAuthClientInformationFull(client_id="new", redirect_uris=[f"{ISSUER}/back"])
    asyncio.run(Provider(client.home, ISSUER).register_client(remote))
    with tokens.changing(client.home) as held:
        about = remote.client_id, "Chat", "ygg.example", f"{ISSUER}/mcp", []
        held[-1].client = tokens.RemoteClient(*about, expires_at=held[-1].created_at + 86400)
    return {"secret": secret, "client_id": remote.client_id, "tokens": client.tokens()}


def handover_of(machine):
    work = {"task": HANDED_OVER, "files": ["kiln.md"], "todos": ["Order bricks"]}
    work |= {"commit": "c0ffee" * 6 + "c0ff", "is_uncommitted": True}
    client = machine.client
    client.call("save_handover", current_project="kiln", host="claude", session="s", work=work)
    return client.call("handovers", project="kiln")[0]


def pack(archive, folder, *names):
    """Zipped, since git keeps neither a repository within it nor an empty folder."""
    tops = [folder / name for name in names] or list(folder.iterdir())
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in sorted(path for top in tops for path in (top, *top.rglob("*"))):
            packed.write(path, path.relative_to(folder))


def record(root, target):
    laptop, desk, apart = (Machine(root / name) for name in ("laptop", "desk", "apart"))
    for machine in (laptop, desk, apart):
        machine.client.settings.set("machine_name", machine.name)
    folders = ["kiln", "glazes", "diary", "secret", "paused"]
    for name in folders:
        (root / name).mkdir()
    client, expected = laptop.client, fill_stores(laptop, desk, root)
    ids = sorted(record["id"] for record in client.list(archived=True))
    expected["pinned_at_once"] = client.change_many("pin", project="glazes")["changed"]
    places = sync_places(laptop, root)
    laptop.run("export", "--out", target / "export.jsonl")
    expected["digest"] = client.call("summary")["digest"]
    expected |= {"memories": contents(client, ids), "chats": chats_of(client)}
    # Before the vault is set, which a database without its settings would try to clear.
    databases = [path.name for path in laptop.home.glob("*.sqlite")]
    (root / "databases").mkdir()
    for name in databases:
        with closing(sqlite3.connect(laptop.home / name)) as db:
            db.execute("VACUUM INTO ?", [str(root / "databases" / name)])
    expected |= fill_home(laptop, root) | {"state": state_of(client)}
    # In a store of its own, since it expires and the digest would change.
    expected["handover"] = handover_of(apart)

    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(root, Path(name, "copy"), ignore=_passing_files))
        relocate(copy, str(root), ROOT)
        for place in places:
            if (copy / place).is_file():
                shutil.copy(copy / place, target)
            else:
                pack(target / f"{place}.zip", copy / place)
        pack(target / "database.zip", copy / "databases")
        pack(target / "handover.zip", copy / "apart", apart.client.home.database.name)
        homes = ["laptop", "laptop-claude", "desk", "vault", "backups", *folders]
        pack(target / "homes.zip", copy, *homes)
    text = json.dumps(expected, indent=1).replace(str(root), ROOT)
    (target / "expected.json").write_text(text + "\n")


def _passing_files(_folder, names):
    return {"run", "logs"}.intersection(names)


def check_paths(target, *paths):
    """Packed changes are not searched, since the export has each of them."""
    for file in target.iterdir():
        parts = {file.name: file.read_bytes()}
        if file.suffix == ".zip":
            with zipfile.ZipFile(file) as packed:
                parts = {name: packed.read(name) for name in packed.namelist()}
        found = [name for name in parts for path in paths if os.fsencode(path) in parts[name]]
        assert not found, f"{file.name} has a path of this machine, in {found}"


def main(name):
    if not __version__.startswith(f"{name}."):
        sys.exit(f"This is ygg {__version__}. It cannot record {name}.")
    target, own_folders = FIXTURES / name, (Path.home(), sys.prefix, FIXTURES.parents[2])
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        root, made = Path(scratch, "user").resolve(), Path(scratch, name)
        for folder in (root, made):
            folder.mkdir()
        # A daily job keeps the PATH and the hosts' variables of the shell that made it.
        os.environ.clear()
        os.environ.update(HOME=str(root), PATH=os.defpath)
        os.environ.update(YGG_AUTOSTART="off", YGG_PORT="0")
        os.environ.update(YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
        patch.chdir(root)
        StandIn(root / "programs", patch)
        record(root, made)
        check_paths(made, scratch, *(f"{folder}/" for folder in own_folders))
        atomic.remove_tree(target)
        shutil.copytree(made, target)


if __name__ == "__main__":
    main(sys.argv[1])
