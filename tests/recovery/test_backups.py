import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import platforms
from tests.support.repositories import snapshot
from tests.support.service_managers import StandIn
from ygg import Client
from ygg.operations.maintenance import backups
from ygg.setup import schedule
from ygg.setup.doctor.external import backups as examine


@pytest.fixture(autouse=True)
def manager(tmp_path, monkeypatch):
    if platforms.IS_WINDOWS:  # The stand-in cannot run there, and the real one must not.
        monkeypatch.setenv("PATH", str(tmp_path))
        return None
    return StandIn(tmp_path / "bin", monkeypatch)


@pytest.fixture
def disk(ygg, tmp_path):
    """The folder of backups, with one that holds one memory. Only one is to be kept."""
    ygg.remember("the kiln fires at 1200")
    ygg("backup", "--to", tmp_path / "disk", "--keep", 1, "--once")
    return tmp_path / "disk"


def damage(ygg):
    with closing(sqlite3.connect(ygg.home / "ygg.sqlite")) as db, db:
        db.execute("UPDATE changes SET line = CAST(replace(line, '1200', '1300') AS BLOB)")


def header_of(path):
    return json.loads(Path(path).read_bytes().partition(b"\n")[0])


@pytest.mark.needs("posix")
def test_a_backup_is_daily_until_it_is_switched_off(ygg, tmp_path, manager):
    assert "--to DIR" in ygg("backup", code=2).err
    first = ygg.json("backup", "--to", tmp_path / "a" / "b", "--at", "7:05")
    assert (first["daily_at"], ygg.json("backup")["daily_at"]) == ("07:05", "07:05")
    calls = manager.calls
    ygg(*schedule.job_of("backup", Client().home).arguments)
    assert manager.calls == calls
    assert ygg.json("backup", "--off") == {"unscheduled": True}
    assert (manager.enabled, len(Client().backups())) == ([], 3)
    manager.refuse()
    notes = ygg("backup", "--to", tmp_path / "c").err
    assert ("single run" in notes, "no longer age out" in notes) == (True, True)


def test_the_oldest_go_and_deleted_text_with_them(ygg, disk):
    (disk / "ygg-notes.jsonl").write_text("mine")
    ygg.remember("glaze twice")
    ygg("delete", ygg.json("recall", "kiln")[0]["id"])
    cut_short = disk / f".{Path(Client().backups()[0]).name}.0badf00d.tmp"
    cut_short.write_text("kiln")
    paths = [Client().backup(keep=2)["path"] for _ in range(3)]
    assert Client().backups() == paths[:0:-1]
    assert sorted(map(str, disk.iterdir())) == [*paths[1:], str(disk / "ygg-notes.jsonl")]
    assert not any(b"kiln" in path.read_bytes() for path in disk.iterdir())


def test_an_emptied_store_writes_and_removes_nothing(ygg, disk):
    before = snapshot(disk)
    ygg("reset", "--all", "--yes")
    assert "ygg restore" in ygg("backup", code=1).err
    assert snapshot(disk) == before


def test_a_store_that_lost_memories_keeps_their_backup(ygg, disk, empty_database):
    [good] = Client().backups()
    shutil.copy(empty_database, ygg.home)
    ygg.remember("saved after the loss")
    assert [Client().backup()["held_back"] for _ in range(2)] == [[good], [good]]
    ygg("import", good)
    assert good in Client().backup()["removed"]


def test_a_damaged_store_gives_no_false_text_and_removes_nothing(ygg, disk, tmp_path):
    [good] = Client().backups()
    ygg.remember("glaze twice")
    ygg("export", "--out", tmp_path / "export")
    damage(ygg)
    assert "ygg repair" in ygg("backup", code=1).err
    partial, older = Client().backups()
    assert older == good
    assert b"glaze" in Path(partial).read_bytes()
    assert b"kiln" not in Path(partial).read_bytes()
    ygg("export", "--out", tmp_path / "export", code=2)
    assert b"1200" in (tmp_path / "export").read_bytes()
    assert "kiln" not in ygg("export", code=1).out


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_nothing_is_written_while_the_drive_is_out(ygg, disk, leaves_mount_point):
    stick = disk.rename(disk.with_name("unplugged"))
    if leaves_mount_point:
        disk.mkdir()
    assert "not mounted" in ygg("backup", "--once", code=1).err
    assert (disk.exists(), list(disk.glob("*"))) == (leaves_mount_point, [])
    assert [check.status for check in examine(Client())] == ["warning"]
    shutil.rmtree(disk, ignore_errors=True)
    stick.rename(disk)
    ygg("backup", "--once")


def test_homes_that_share_a_folder_remove_only_their_own(disk, new_home):
    other = Client(new_home("other"))
    other.remember("elsewhere")
    other.backup(disk, keep=1)
    assert (other.backup()["of_other_homes"], len(backups.in_folder(disk))) == (1, 2)


@pytest.mark.parametrize(
    "given", [("--keep", 0), ("--to", ""), ("--to", "HOME"), ("--at", "25:00"), ("--off", "--once")]
)
def test_bad_options_change_nothing(ygg, disk, given):
    before = Client().backups()
    ygg("backup", *(ygg.home / "b" if each == "HOME" else each for each in given), code=2)
    assert Client().backups() == before


def test_doctor_tells_a_missing_old_or_changed_backup(ygg, tmp_path):
    def found():
        [check] = examine(Client())
        return check.status, check.detail

    assert "--to DIR" in found()[1]
    ygg.remember("the kiln fires at 1200")
    path = Path(Client().backup(tmp_path / "disk")["path"])
    assert found()[0] == "ok"
    path.write_bytes(path.read_bytes().replace(b"1200", b"1300"))
    assert found()[0] == "failed"
    path.rename(path.with_name("ygg-2020" + path.name[8:]))
    assert found()[1].endswith("days old")


def test_an_export_never_replaces_one_that_holds_more(ygg, tmp_path, new_home):
    path, fresh = tmp_path / "export", Client(new_home("new"))
    gone = ygg.remember("one")
    ygg.remember("two")
    ygg("export", "--out", path)
    before = path.read_bytes()
    for _ in ("empty", "new"):
        with pytest.raises(Exception, match="left alone"):
            fresh.export(path)
        fresh.remember("another")
    assert path.read_bytes() == before
    ygg("delete", gone)
    ygg("export", "--out", path)
    ygg("reset", "--all", "--yes")
    ygg("export", "--out", path, code=2)
    assert b"two" in path.read_bytes()
    ygg("export", "--out", path, "--force")
    assert b"two" not in path.read_bytes()


def test_an_export_of_one_space_holds_no_other(ygg, tmp_path):
    whole, part = tmp_path / "whole", tmp_path / "part"
    ygg.remember("at home")
    Client().new_space("work")
    Client().move_project("billing", "work")
    ygg.remember("at work", "--project", "billing")
    assert header_of(Client().export(whole)["path"])["version"] == 3
    for space, texts in (("work", ["at work"]), ("shared", ["at home"])):
        ygg("export", "--space", space, "--out", part, "--force")
        assert [text for text in ("at home", "at work") if text in part.read_text()] == texts
    ygg("export", "--space", "work", "--out", whole, code=2)
    ygg("export", "--space", "nowhere", code=2)


@pytest.mark.needs("posix")
def test_install_offers_backups_on_a_terminal(ygg, tmp_path, monkeypatch):
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", lambda question, **_: "meaning" not in question)
    monkeypatch.setattr("click.prompt", lambda *_, **__: str(tmp_path / "disk"))
    monkeypatch.setattr("ygg.cli.admin.install._examine", lambda **_: [])
    ygg("install", "--host", "cursor", "--no-service")
    assert [Path(path).parent for path in Client().backups()] == [tmp_path / "disk"]
    assert schedule.status("backup")["enabled"]


def test_backups_that_were_emptied_do_not_count(ygg, disk):
    client = Client()
    client.backup(keep=3)
    newest, older = map(Path, client.backups())
    times = client.backup_health()["times"]
    for path, sound_at in ((None, times[0]), (newest, times[1]), (older, None)):
        if path:
            path.write_bytes(b"")
        assert client.backup_health()["sound_at"] == sound_at
    assert client.backup_health()["faults"] == [f"{newest} is empty", f"{older} is empty"]
    assert "no backup there is sound" in str(list(examine(client)))
