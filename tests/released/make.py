"""Records what this version stores, for later ones to open: python -m tests.released.make NAME"""

import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support.machine import Machine

FIXTURES = Path(__file__).parents[1] / "fixtures" / "released"
PASSPHRASE = {"YGG_SYNC_PASSPHRASE": "a fixture, not a secret"}
_FIELDS = "content project type tags pinned archived conflict confidence created_at namespace"
_FIELDS_SINCE_SPACES = "space author files when package"
SPACE, HANDED_OVER = "studio", "Reline the kiln"


def contents(client, ids, *, has_spaces=True):
    """What a user would notice, by id."""
    names = [*_FIELDS.split(), *(_FIELDS_SINCE_SPACES.split() if has_spaces else ())]
    return {
        key: {name: shown[name] for name in names}
        | {"history": client.history(key), "relations": shown["relations"]}
        for key, shown in ((key, client.show(key)) for key in ids)
    }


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


def link_and_revoke(machine, folder):
    """Leaves the records of two machines, and a revocation."""
    other = Machine(folder)
    try:
        machine.start()
        other.start()
        other.link(machine)
        machine.run("revoke", other.name, "--yes")
    finally:
        other.close()
        machine.stop()


def keep_database(client, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(client.home.database, client.home.database.name)


def main(name):
    target = FIXTURES / name
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, YGG_AUTOSTART="off", YGG_MACHINE_NAME="laptop")
        os.environ.update(YGG_PORT="0", YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
        os.chdir(scratch)
        machine = Machine(Path(scratch, "laptop"))
        client = machine.client
        expected = {"deleted": fill(client), "moved": fill_space(client)}
        link_and_revoke(machine, Path(scratch, "desktop"))
        for prefix, space in (("", ()), ("space-", ("--space", SPACE))):
            repository = Path(scratch, f"{prefix}repository.git")
            bundle = Path(scratch, f"{prefix}encrypted.bundle")
            machine.run("sync", "--repo", repository, "--init", "--yes", *space)
            machine.run("sync", "--bundle", bundle, "--encrypt", "--yes", *space, env=PASSPHRASE)
            shutil.copy(bundle, target)
            # Zipped, since git keeps neither a repository within it nor an empty folder.
            shutil.make_archive(target / repository.name, "zip", repository)
        machine.run("export", "--out", target / "export.jsonl")
        expected["digest"] = client.call("summary")["digest"]
        ids = sorted(record["id"] for record in client.list(archived=True))
        expected["memories"] = contents(client, ids)
        keep_database(client, target / "database.zip")
        # In a store of its own, since it expires and the digest would change.
        apart = Machine(Path(scratch, "apart")).client
        work = {"task": HANDED_OVER, "files": ["kiln.md"], "todos": ["Order bricks"]}
        apart.call("save_handover", current_project="kiln", host="claude", session="s", work=work)
        [expected["handover"]] = apart.call("handovers", project="kiln")
        keep_database(apart, target / "handover.zip")
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
