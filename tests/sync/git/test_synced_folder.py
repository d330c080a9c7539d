"""Sync through a folder that a service copies file by file."""

import os
import shutil
from random import Random

import pytest

from tests.support import providers
from tests.support.providers import Provider, copy_of, files_of, put, stub_of
from tests.support.repositories import attempt, carry, counts, notes, snapshot, use_passphrase
from tests.support.stores import Local
from ygg.domain.keys import new_key
from ygg_sync import roster
from ygg_sync.digest import bucket_of
from ygg_sync.git.encryption import VARIABLE
from ygg_sync.git.layout import slot_prefix
from ygg_sync.git.synced_folder import files


@pytest.fixture
def machines(tmp_path):
    made = [Local(tmp_path / name) for name in ("laptop", "desk", "server")]
    yield made
    for each in made:
        each.engine.close()


@pytest.fixture(autouse=True)
def own_buckets(monkeypatch):
    """Tests follow a memory's file by its name, which a neighbour in its bucket would change."""
    taken = {bucket_of(roster.key_of("shared"))}

    def apart(space):
        while bucket_of(key := new_key(space)) in taken:
            pass
        taken.add(bucket_of(key))
        return key

    monkeypatch.setattr("ygg.store.writes.saving.new_key", apart)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ygg.folder"


@pytest.fixture(params=["plain", "encrypted"])
def new(request, monkeypatch):
    use_passphrase(monkeypatch)
    return {"init": True, "encrypt": request.param == "encrypted"}


def holds(folder, text):
    return any(text.encode() in content for content in snapshot(folder).values())


def file_of(local, folder, text):
    """Saves and sends it. Returns its key and the one file that this wrote."""
    before, key = snapshot(folder), local.save(text)
    carry(local, folder)
    [path] = snapshot(folder).keys() - before.keys()
    return key, path


def test_three_machines_and_a_delete_that_one_of_them_missed(machines, folder, new):
    laptop, desk, server = machines
    doomed = laptop.save("zq001qz goes")
    assert carry(laptop, folder, **new)["created"]
    assert holds(folder, "zq001qz") != new["encrypt"]
    carry(server, folder)
    desk.save("glaze")
    assert counts(carry(desk, folder)) == (1, 1, 0)
    before = snapshot(folder)
    desk.delete(id=doomed)
    result = carry(desk, folder)
    assert (result["erased"], "old versions" in result["warnings"][0]) == (True, True)
    [old] = before.keys() - snapshot(folder).keys()
    put(old, before[old])  # The service brings it back.
    server.edit(id=doomed, content="zq001qz, edited while away")
    for each in (server, laptop, desk):
        carry(each, folder)
        assert each.texts() == ["glaze"]
    assert (old.exists(), holds(folder, "zq001qz")) == (False, False)


@pytest.mark.parametrize("seed", range(3))
def test_a_careless_service_loses_nothing_and_revives_nothing(machines, tmp_path, new, seed):
    random, copies = Random(seed), [tmp_path / f"{number}.folder" for number in range(3)]
    provider, pairs = Provider(random, copies), list(zip(machines, copies, strict=True))
    for machine, copy in pairs:  # Apart, so that each makes a key of its own.
        carry(machine, copy, **new)
    saved, deleted = {}, set()
    for step in range(30):
        machine, copy = random.choice(pairs)
        held, text = machine.list(limit=0), f"zq{step:03}qz"
        if held and (luck := random.random()) < 0.55:
            key = random.choice(held)["id"]
            if luck < 0.25:
                machine.delete(id=key)
                deleted.add(key)
            else:
                machine.edit(id=key, content=text)
                saved[key].append(text)
        else:
            saved[machine.save(text)] = [text]
        carry(machine, copy)
        provider.step()
    for _ in range(8):
        for machine, copy in pairs:
            carry(machine, copy)
        if not provider.flush():
            break
    else:
        pytest.fail("the machines keep rewriting the folder")
    assert len({machine.root() for machine in machines}) == 1
    kept = b"".join(machines[0].shared_lines()).decode()
    for key, texts in saved.items():
        assert {text in kept for text in texts} == {key not in deleted}
        assert key not in deleted or not any(holds(c, text) for c in copies for text in texts)
    newcomer = Local(tmp_path / "newcomer")
    carry(newcomer, copies[0])
    assert newcomer.texts() == machines[0].texts()
    newcomer.engine.close()


@pytest.mark.parametrize("form", providers.COPY_NAMES)
def test_a_conflicted_copy_is_taken_in_and_then_goes(machines, folder, new, form):
    laptop, desk, _ = machines
    carry(laptop, folder, **new)
    _, path = file_of(laptop, folder, "kiln")
    path.rename(copy_of(path, form))
    assert (carry(desk, folder)["warnings"], desk.texts()) == ([], ["kiln"])
    assert (path.exists(), copy_of(path, form).exists()) == (True, False)


@pytest.mark.parametrize("form", ["cut", "empty", "zeros", "stub", "passing"])
def test_a_file_that_has_not_arrived_is_left_alone_until_it_has(machines, folder, new, form):
    laptop, desk, _ = machines
    carry(laptop, folder, **new)
    _, path = file_of(laptop, folder, "kiln")
    whole = path.read_bytes()
    path.unlink()
    early = {"stub": stub_of(path), "passing": path.with_name(f".syncthing.{path.name}.tmp")}
    content = {"empty": b"", "zeros": bytes(len(whole))}.get(form, whole[:-9])
    put(early := early.get(form, path), content)
    desk.save("glaze")
    assert "not arrived whole" in carry(desk, folder)["warnings"][0]
    assert (desk.texts(), early.read_bytes()) == (["glaze"], content)
    early.unlink()
    put(path, whole)
    assert (carry(desk, folder)["warnings"], desk.texts()) == ([], ["glaze", "kiln"])


@pytest.mark.parametrize("form", ["cut", "stub"])
def test_a_delete_also_takes_out_what_cannot_be_read(machines, folder, new, form):
    laptop = machines[0]
    carry(laptop, folder, **new)
    key, path = file_of(laptop, folder, "zq001qz and so on")
    path.write_bytes(path.read_bytes()[:-9])
    left = path.rename(stub_of(path)) if form == "stub" else path
    laptop.delete(id=key)
    assert (carry(laptop, folder)["erased"], left.exists()) == (True, False)


def test_a_file_that_was_cut_is_mended_but_an_evicted_one_is_not_written_again(machines, folder):
    laptop = machines[0]
    carry(laptop, folder, init=True)
    _, path = file_of(laptop, folder, "kiln")
    whole = path.read_bytes()
    path.write_bytes(whole[:30])
    assert not laptop.repositories()[0]["in_sync"]
    carry(laptop, folder)
    assert path.read_bytes() == whole
    path.rename(stub_of(path))
    assert (counts(carry(laptop, folder)), path.exists()) == ((0, 0, 0), False)


def test_a_file_that_is_completed_during_a_sync_is_not_removed_unread(
    machines, folder, monkeypatch
):
    laptop, desk, _ = machines
    carry(laptop, folder, init=True)
    key = laptop.save("kiln")
    carry(laptop, folder)
    carry(desk, folder)
    laptop.edit(id=key, content="kiln, by the laptop")
    carry(laptop, folder)
    [path] = folder.glob(f"*/{slot_prefix(bucket_of(key))}-*")
    whole, read = path.read_bytes(), files.FolderFiles.read
    path.write_bytes(bytes(len(whole)))

    def then_complete(self, bucket):
        found = read(self, bucket)
        if bucket == bucket_of(key):
            path.write_bytes(whole)
        return found

    desk.edit(id=key, tag=["hot"])
    with monkeypatch.context() as patch:
        patch.setattr(files.FolderFiles, "read", then_complete)
        carry(desk, folder)
    carry(desk, folder)
    assert desk.texts() == ["kiln, by the laptop"]


def test_an_emptied_or_missing_folder_deletes_nothing_and_stays_encrypted(machines, folder, new):
    laptop, desk, _ = machines
    laptop.save("zq001qz")
    carry(laptop, folder, **new)
    shutil.rmtree(folder)
    assert ("not there" in attempt(laptop, folder)["error"], folder.exists()) == (True, False)
    folder.mkdir()
    assert "nothing of ygg's yet" in attempt(desk, folder)["error"]
    assert "written anew" in carry(laptop, folder)["warnings"][0]
    carry(desk, folder)
    assert (desk.texts(), holds(folder, "zq001qz")) == (["zq001qz"], not new["encrypt"])


def test_a_new_key_replaces_every_file_and_the_old_one_never_returns(machines, folder, monkeypatch):
    laptop, desk, server = machines
    laptop.save("zq001qz")
    for each in machines:
        carry(each, folder, init=True)
    plain = snapshot(folder)
    use_passphrase(monkeypatch)
    carry(laptop, folder, encrypt=True, repair=True)
    first = snapshot(folder)
    assert carry(desk, folder)["encrypted"]
    assert carry(desk, folder, rekey=True, new_passphrase="another one")["rekeyed"]
    assert first.keys().isdisjoint(snapshot(folder))
    for path, content in (plain | first).items():
        put(path, content)
    laptop.save("glaze")
    assert "passphrase is wrong" in attempt(laptop, folder)["error"]
    for each in (laptop, server):
        carry(each, folder, passphrase="another one")
    assert (server.texts(), holds(folder, "zq001qz")) == (["glaze", "zq001qz"], False)
    [newest] = folder.iterdir()
    shutil.rmtree(newest)  # As when the service restores an earlier day.
    for path, content in first.items():
        put(path, content)
    carry(laptop, folder, passphrase="another one")
    assert newest.exists()
    assert first.keys() >= snapshot(folder).keys() - snapshot(newest).keys()


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_files_of_a_lost_machine_stay_until_they_are_taken_in_or_hold_a_deleted_text(
    machines, folder, tmp_path, monkeypatch, is_encrypted
):
    lost, new, other = machines
    use_passphrase(monkeypatch)
    lost.save("zq001qz")
    carry(lost, late := tmp_path / "late.folder", init=True, encrypt=is_encrypted)
    new.save("glaze")
    carry(new, folder, init=True, encrypt=True)
    carry(new, folder, rekey=True, new_passphrase="another one")
    carry(new, folder, rekey=True, passphrase="another one", new_passphrase=os.environ[VARIABLE])
    shutil.copytree(late, folder, dirs_exist_ok=True)
    for dry_run in (True, False):
        result = carry(new, folder, dry_run=dry_run)
        assert ("under another key" in result["warnings"][0], result["erased"]) == (True, False)
    assert (len(os.listdir(folder)), new.texts()) == (2, ["glaze"])
    carry(new, folder, repair=True)
    carry(other, folder)
    assert (len(os.listdir(folder)), other.texts()) == (1, ["glaze", "zq001qz"])
    shutil.copytree(late, folder, dirs_exist_ok=True)
    for each in new.list():
        new.delete(id=each["id"])
    carry(new, folder)
    assert (len(os.listdir(folder)), holds(folder, "zq001qz")) == (1, False)


def test_a_space_travels_alone_and_other_files_are_left_alone(machines, folder, tmp_path):
    laptop, mate, other = machines
    laptop.save("zq001qz of my own", project="blog")
    laptop.new_space(name="team")
    laptop.move_some(project="shop", space="team")
    laptop.save("for the team")
    put(mine := folder / "notes" / "00" / f"00-1-{'0' * 32}.jsonl", b"mine")
    carry(laptop, folder, init=True, space="team")
    assert "does not hold" in attempt(mate, folder)["error"]
    assert carry(mate, folder, space="team")["joined"]
    assert (mate.texts(), holds(folder, "zq001qz")) == (["for the team"], False)
    carry(other, second := tmp_path / "second.folder", init=True)
    shutil.copytree(second, folder, dirs_exist_ok=True)
    before = snapshot(folder)
    assert "two spaces" in attempt(laptop, folder)["error"]
    assert (snapshot(folder), mine.read_bytes()) == (before, b"mine")


def test_a_dry_run_writes_nothing_and_one_save_rewrites_one_file(machines, folder):
    laptop = machines[0]
    laptop.take(notes(300))
    assert (carry(laptop, folder, init=True, dry_run=True)["sent"], folder.exists()) == (300, False)
    carry(laptop, folder, init=True)
    before = files_of(folder)
    laptop.save("kiln")
    carry(laptop, folder)
    assert len(files_of(folder).items() - before.items()) == 1


def test_a_newer_format_and_a_link_are_refused(machines, folder, tmp_path):
    laptop, desk, _ = machines
    carry(laptop, folder, init=True)
    [edition] = folder.iterdir()
    key = laptop.save("kiln")
    shutil.rmtree(part := edition / slot_prefix(bucket_of(key))[:2], ignore_errors=True)
    (outside := tmp_path / "outside").mkdir()
    part.symlink_to(outside)
    assert ("is a link" in attempt(laptop, folder)["error"], os.listdir(outside)) == (True, [])
    put(folder / "ygg9-1-shared-plain" / "00" / f"00-1-{'0' * 32}.jsonl", b"x")
    assert "newer ygg" in attempt(desk, folder)["error"]


def test_the_verb_remembers_it_and_restore_reads_it(ygg, folder):
    key = ygg.remember("kiln")
    assert "once the service has copied" in ygg("sync", "--folder", folder, "--init").out
    assert [(each["kind"], each["in_sync"]) for each in ygg.json("sync", "--list")] == [
        ("synced", True)
    ]
    ygg("delete", key, "--yes")
    ygg("restore", key, "--from", folder, "--yes")
    assert ygg.json("sync")["in_sync"]
    assert [each["content"] for each in ygg.json("list")] == ["kiln"]
    ygg("sync", "--forget", folder)
    assert ygg.json("sync", "--list") == []
