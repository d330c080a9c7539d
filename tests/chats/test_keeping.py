"""A chat is data: backups hold it, and no reindex, repair or damage drops or widens it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import chats, mounts
from tests.support.chats import held, read, said, talk
from tests.support.damage import page_holding, root_of, zero
from tests.support.households import held as memories_of
from tests.support.households import save
from tests.support.model_server import ModelServer
from tests.support.spaces import clone
from tests.support.stores import Local, files_holding, spoil
from ygg import Client, YggError
from ygg.importers.transcripts import files
from ygg.operations.restore.restore import import_backup
from ygg.search import analysis
from ygg.store.sqlite import file_guard
from ygg.store.sqlite.database import StoreError
from ygg.system.home import damaged_files
from ygg_sync import change

FIRST, SECOND = "Why does zq001qz fail", "Where is zq002qz kept"
CHAT_KEY, MEMORY_KEY = "cht_" + "a" * 32, "ygg_" + "a" * 32


@pytest.fixture
def blog(tmp_path):
    return clone(tmp_path / "blog", "git@github.com:me/blog.git")


@pytest.fixture
def billing(tmp_path):
    return clone(tmp_path / "billing", "git@github.com:acme/billing.git")


@pytest.fixture
def me(ygg, blog, monkeypatch):
    """A home with no daemon, a memory, and two chats that it sends in `shared`."""
    client = Client(ygg.home)
    me = SimpleNamespace(home=client.home, client=client, file=ygg.home / "ygg-chats.sqlite")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(chats.claude_folder(me)))
    me.first = talk(me, blog, "s1", FIRST, "A stale lock")
    me.second = talk(me, blog, "s2", SECOND, "In the drawer")
    read(me, "shared")
    client.remember("Posts are in Markdown", project="blog")
    return me


def forget(machine, word):
    return machine.client.forget_chats([machine.client.search_chats(word)[0]["id"]])


def take(machine, path, **how):
    with machine.client.in_process() as context:
        return import_backup(context, path, lambda _: None, **how).chats


def lines_of(path):
    header, *lines = map(json.loads, Path(path).read_text().splitlines())
    return header, lines


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_an_export_holds_the_chats_of_its_space_and_only_then_has_a_new_version(
    house, blog, billing, tmp_path
):
    laptop, out = house.new("laptop"), tmp_path / "out"
    work = laptop.client.new_space("work", remotes=["github.com/acme/*"])["id"]
    talk(laptop, blog, "s1", FIRST)
    talk(laptop, billing, "s2", SECOND)
    read(laptop, "work")

    def exported(space):
        done = laptop.client.export(out, space=space, force=True)
        header, lines = lines_of(out)
        assert header["changes"] == done["changes"] == len(lines)
        return header["version"], [c["set"]["title"] for c in lines if "title" in c.get("set", ())]

    assert exported("shared") == (3, [])
    assert exported("local") == (4, [FIRST])
    assert exported(work) == (4, [SECOND])
    assert exported(None) == (4, [FIRST, SECOND])
    laptop.client.export(out, space="local", force=True)
    with pytest.raises(YggError, match="would lack 1 of its chats"):
        laptop.client.export(out, space="work")


@pytest.mark.parametrize("verb", ["import", "restore"])
def test_a_new_home_gets_them_back_once_and_asks_again_before_sending(ygg, me, blog, verb):
    talk(me, blog, "s3", "Nobody needs zq003qz now")
    read(me)
    forget(me, "zq003qz")
    backup = me.client.export(ygg.home.with_name("backup"))["path"]
    shutil.rmtree(ygg.home)
    arguments = [backup] if verb == "import" else ["--from", backup, "--all", "--yes"]
    preview = ygg(verb, *arguments, "--dry-run")
    assert not me.file.exists()
    assert ("would add 2" if verb == "import" else "2 chats") in preview.out + preview.err
    assert ("chats: added 2" if verb == "import" else "and 2 chats") in ygg(verb, *arguments).out
    assert held(me) == [(SECOND, "shared"), (FIRST, "shared")]
    again = ygg.json(verb, *arguments)
    assert (again["chats"]["duplicates"] if verb == "import" else again["chats_already_here"]) == 2

    talk(me, blog, "s1", "It went on after the backup")
    assert read(me)["added"] == 0
    assert held(me) == [(SECOND, "local"), (FIRST, "local")]
    assert said(me, FIRST) == [FIRST, "A stale lock", "It went on after the backup"]
    read(me, "shared")
    assert held(me) == [(SECOND, "shared"), (FIRST, "shared")]


def test_nothing_revives_a_forgotten_chat(ygg, me, tmp_path):
    older = me.client.backup(tmp_path / "backups")["path"]
    [gone] = forget(me, "zq001qz")
    assert "forgotten" in ygg("import", older, "--revive").err
    assert "forgotten" in ygg("restore", gone, code=1).err
    me.client.backup()
    shutil.rmtree(ygg.home)
    assert "0 memories" not in ygg("restore", "--from", tmp_path / "backups", "--all", "-y").out
    assert held(me) == [(SECOND, "shared")]
    me.file.unlink()
    ygg("import", older)
    ygg("import", max(Path(older).parent.iterdir()))
    assert (held(me), files_holding(ygg.home, "zq001qz")) == ([(SECOND, "shared")], [])


def test_a_lost_file_brings_no_forgotten_chat_back_and_keeps_its_backups(ygg, me, tmp_path):
    kept = me.client.backup(tmp_path / "backups", keep=1)["path"]
    forget(me, "zq001qz")
    me.file.unlink()
    assert me.client.backup()["held_back"] == [kept]
    assert [each["title"] for each in me.client.restore(project="blog")["chats"]] == [SECOND]
    read(me)
    assert held(me) == [(SECOND, "local")]
    assert kept in me.client.backup()["removed"]


def test_they_come_back_no_wider_and_not_into_a_space_that_was_left(house, blog, billing, tmp_path):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", remotes=["github.com/acme/*"])
    house.link(laptop, house.new("mate"), "work")
    save(laptop, "Use cents")
    talk(laptop, billing, "s1", FIRST)
    talk(laptop, billing / "gone", "s3", "A local one of work zq003qz")
    read(laptop, "work")
    talk(other := house.new("other"), blog, "s2", SECOND)
    read(other, "shared")
    laptop.client.export(own := tmp_path / "own")
    other.client.export(theirs := tmp_path / "theirs")
    count = len(held(laptop))
    laptop.client.leave_space("work")
    laptop.client.set_project("blog", local=True)
    house.settle()

    assert [each["reason"].split()[-1] for each in take(laptop, own).skipped] == ["left"] * count
    assert sum(laptop.client.restore(source=own, all=True)["chats_left_out"].values()) == count
    assert take(laptop, theirs).added == 1
    assert held(laptop) == [(SECOND, "local")]
    house.settle()
    assert desk.traces() == set()

    own.write_text("".join(line for line in own.open() if '"spt_' in line))
    assert "does not hold" in take(desk, own).skipped[0]["reason"]


def test_turns_that_arrive_from_a_backup_are_not_read_a_second_time(ygg, me, blog, tmp_path):
    older = shutil.copy(me.file, tmp_path / "older")
    talk(me, blog, "s1", "The third turn")
    read(me)
    backup = me.client.export(tmp_path / "backup")["path"]
    shutil.copy(older, me.file)
    assert ygg.json("import", backup)["chats"]["updated"] == 1
    talk(me, blog, "s1", "The fourth turn")
    read(me)
    assert said(me, FIRST) == [FIRST, "A stale lock", "The third turn", "The fourth turn"]


def test_each_file_refuses_the_keys_of_the_other(me):
    strays = [change.write(key, 1, "n", {"content": "stray"}) for key in (CHAT_KEY, MEMORY_KEY)]
    with me.client.in_process() as context:
        for store, stray in zip((context.store, context.store.chats()), strays, strict=True):
            with pytest.raises(StoreError, match="other database"), store.write() as transaction:
                transaction.add([stray])
            file_guard.carried_path(store.path).write_bytes(stray.line + b"\n")
            store.take_carried()
    assert files_holding(me.home.path, "stray") == []


def test_reindex_and_a_new_analyser_rebuild_their_index(ygg, me):
    me.first.unlink()
    execute(
        me.file,
        "UPDATE chats SET key = 'cht_' || substr(key, 6) || 'f' WHERE row = 1;"
        "DELETE FROM chat_counts WHERE row = 2; INSERT INTO chat_counts VALUES (3, x'01')",
    )
    assert "1 memory and 2 chats" in ygg("reindex").out
    assert len(held(me)) == 2
    assert [me.client.search_chats(word)[0]["title"] for word in ("lock", "drawer")] == [
        FIRST,
        SECOND,
    ]

    local = Local(ygg.home)
    with closing(local.engine):
        local.store.chats().analyse = lambda *_: " former | _v0"
        local.reindex()
        assert local.search_chats(query="lock") == []
        local.store.chats().analyse = analysis.analyse
        local.engine.upkeep()
        assert local.search_chats(query="lock")[0]["title"] == FIRST


@pytest.mark.parametrize("tree", [None, "changes_by_slot", "chats", "search_index_data"])
def test_damage_breaks_nothing_else_and_repair_keeps_chats_and_consents(ygg, me, blog, tree):
    me.first.unlink()
    zero(me.file, root_of(me.file, tree) if tree else 1)
    key = me.client.remember("Drafts are in a folder", project="blog")["id"]
    assert me.client.search("drafts", project="blog")[0]["id"] == key
    me.client.delete(key)
    assert "Markdown" in ygg("bootstrap", "--project", "blog").out
    assert "may lack chats" in ygg("backup", "--to", ygg.home.with_name("b"), "--once", code=1).err
    assert b"Markdown" in Path(me.client.backups()[0]).read_bytes()

    result = ygg.json("repair")
    assert (result["chats"], result["lost"], result["warnings"]) == (2, [], [])
    talk(me, blog, "s2", "It goes on")
    read(me)
    assert held(me) == [(SECOND, "shared"), (FIRST, "shared")]
    assert said(me, SECOND) == [SECOND, "In the drawer", "It goes on"]
    assert damaged_files(me.file)
    shutil.copy(me.file, f"{me.file}.before-upgrade")
    forget(me, "zq001qz")
    assert files_holding(ygg.home, "zq001qz") == []


@pytest.mark.parametrize(
    "slip",
    [
        "UPDATE chats SET home = 'local'",
        "DELETE FROM chat_counts WHERE row = 2",
        "INSERT INTO cures VALUES (1, 'stray', '{}')",
    ],
)
def test_repair_puts_a_wrong_row_right(ygg, me, slip):
    def folded():
        with closing(sqlite3.connect(me.file)) as db:
            names = "chats", "chat_counts", "cures"
            return [db.execute(f"SELECT * FROM {name}").fetchall() for name in names]

    before = folded()
    execute(me.file, slip)
    ygg("repair")
    assert folded() == before


def test_a_restore_parses_nothing_that_the_store_has(me, tmp_path, monkeypatch):
    me.client.backup(tmp_path / "backups")
    parse, parsed = change.parse, []
    monkeypatch.setattr(change, "parse", lambda line: parsed.append(line) or parse(line))
    listed = me.client.restore(project="blog", dry_run=True)
    assert (listed["already_here"], listed["chats_already_here"]) == (1, 2)
    assert not any(b"zq001qz" in line or b"Markdown" in line for line in parsed)


def test_a_space_lists_a_project_that_has_only_chats(me, billing):
    talk(me, billing, "s3", "Why is zq003qz slow", "An index")
    read(me)
    assert me.client.spaces()[0]["projects"] == ["billing", "blog"]


def test_resuming_opens_no_other_transcript(me, blog, monkeypatch):
    found, opened = files.sessions_in, []
    monkeypatch.setattr(files, "sessions_in", lambda *each: opened.append(each[0]) or found(*each))
    own = talk(me, blog, "0f3a9c1e-own", "Why is zq003qz slow", "An index")
    read(me)
    opened.clear()
    plan = me.client.plan_resume(me.client.search_chats("zq003qz")[0]["id"])
    assert (plan["folder"], opened) == (str(blog), [own])


def test_repair_reads_a_transcript_again_and_names_what_has_none(ygg, me, blog):
    ids = {each["title"]: each["id"] for each in me.client.chats()}
    me.second.unlink()
    zero(me.file, page_holding(me.file, b'"A stale lock"'))
    out = ygg("repair", code=1).out
    assert f"of {ids[SECOND]} (gone)" in out
    assert (ids[FIRST] in out, "from transcripts" in out) == (False, True)
    assert said(me, FIRST) == [FIRST, "A stale lock"]
    ygg("repair", "--yes")
    assert damaged_files(me.file) == []
    assert "sound: 1 memory and 1 chat" in ygg("repair").out


def test_repair_takes_a_chat_from_a_backup_but_not_a_forgotten_one(ygg, me, tmp_path):
    me.client.backup(tmp_path / "backups")
    forget(me, "zq001qz")
    me.second.unlink()
    me.file.write_bytes(b"?" * me.file.stat().st_size)
    assert ygg.json("repair", code=1)["unnamed_loss"]
    assert (held(me), files_holding(ygg.home, "zq001qz")) == ([(SECOND, "shared")], [])


def test_without_its_records_a_machine_sends_nothing_that_it_held_back(ygg, me):
    me.client.move_project("blog", "local")
    me.client.move_project("blog", "shared")
    read(me)
    assert held(me) == [(SECOND, "local"), (FIRST, "local")]
    zero(me.file, root_of(me.file, "chat_sources"))
    assert "ygg chats on --sync" in ygg("repair").err
    read(me)
    assert held(me) == [(SECOND, "local"), (FIRST, "local")]


def test_a_chat_that_lost_its_first_part_is_not_taken_from_the_others(house, blog):
    laptop, desk = house.chain("laptop", "desk")
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared")
    talk(laptop, blog, "s1", "It goes on")
    read(laptop)
    house.settle()
    desk.go()
    store = laptop.engine.store.chats()
    spoil(SimpleNamespace(store=store), "zq001qz", "zq001qx")
    assert laptop.client.reindex()["damaged"]
    laptop.client.new_space("any")
    laptop.engine.upkeep()
    desk.come()
    house.settle()
    assert said(laptop, FIRST) == said(desk, FIRST) == [FIRST, "It goes on"]


@pytest.mark.parametrize("tree", [None, "changes", "digest"])
def test_memories_sync_past_a_damaged_file_and_nobody_says_in_sync(house, blog, tree):
    laptop, desk = house.chain("laptop", "desk")
    talk(laptop, blog, "s1", FIRST)
    read(laptop, "shared")
    house.settle()
    desk.go()
    store = desk.engine.store
    store.chats().close()
    store._chats = None
    zero(store.chats_path, root_of(store.chats_path, tree) if tree else 1)
    talk(laptop, blog, "s2", SECOND)
    read(laptop)
    desk.come()
    for machine in (laptop, desk):
        house.settle()
        save(machine, f"Saved on {machine}")
    house.settle()
    assert len(memories_of(laptop)) == len(memories_of(desk)) == 2
    [ours], [theirs] = desk.client.sync_peers(), laptop.client.sync_peers()
    assert [(each["connected"], each["in_sync"]) for each in (ours, theirs)] == [(True, False)] * 2
    assert "ygg repair" in ours["error"]


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced there")
def test_an_open_file_may_be_replaced_or_removed(house, blog, tmp_path):
    laptop = house.new("laptop")
    talk(laptop, blog, "s1", FIRST)
    talk(laptop, blog, "s2", SECOND)
    read(laptop)
    path, older = laptop.engine.store.chats_path, tmp_path / "older"
    laptop.engine.store.chats().checkpoint()
    subprocess.run(["cp", path, older], check=True)
    forget(laptop, "zq001qz")
    talk(laptop, blog, "s3", "Said since")
    read(laptop)
    older.replace(path)
    assert held(laptop) == [("Said since", "local"), (SECOND, "local")]
    laptop.engine.upkeep()
    assert laptop.traces() == {"zq002qz"}

    path.unlink()
    assert held(laptop) == []
    read(laptop)
    assert held(laptop) == [("Said since", "local"), (SECOND, "local")]


def run_under(prefix, home, code):
    program = f"import sys, ygg; client = ygg.Client(sys.argv[1]); {code}"
    return subprocess.run([*prefix, sys.executable, "-c", program, home], capture_output=True)


def test_a_read_only_home_reads_chats(ygg, me):
    code = "print(client.search_chats('lock')[0]['title']); client.forget_chats(project='blog')"
    done = run_under(mounts.read_only(ygg.home), ygg.home, code)
    assert (done.stdout.decode().strip(), b"is read-only here" in done.stderr) == (FIRST, True)


def test_a_full_disk_reads_chats_and_says_why_it_takes_none(ygg, me, blog, tmp_path):
    talk(me, blog, "s3", "One more")
    small = tmp_path / "small"
    code = (
        f"import os; os.system('cat /dev/zero > {small}/filler');"
        "print(len(client.chats())); client.chats_on()"
    )
    done = run_under(mounts.small_copy(ygg.home, small), small, code)
    assert (done.stdout.strip(), b"No space left" in done.stderr.splitlines()[-1]) == (b"2", True)


def test_a_forget_that_damage_keeps_from_being_wiped_says_so(ygg, me):
    with closing(Local(ygg.home).engine) as engine:
        engine.run("forget_chats", {"project": "blog"})
    zero(me.file, root_of(me.file, "search_index_data"))
    with closing(Local(ygg.home).engine) as engine, pytest.raises(YggError, match="ygg repair"):
        engine.upkeep()
    ygg("repair")
    me.client.remember("Any command finishes the wipe")
    assert files_holding(ygg.home, "zq001qz") == []


def test_seed_without_a_model_points_to_chats(ygg, me):
    with ModelServer() as gone:
        pass
    assert "ygg chats on" not in ygg("seed", "--ollama-url", gone.url, code=1).err
    me.client.chats_off()
    assert "ygg chats on" in ygg("seed", "--ollama-url", gone.url, code=1).err
