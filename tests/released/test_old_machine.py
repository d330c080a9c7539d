"""The real release 0.1: as a peer, and its home through the migration."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.machine import Machine, eventually
from tests.support.stores import files_holding
from ygg import Client
from ygg.store.recovery import safety_copy


@pytest.fixture
def old(tmp_path, release_01):
    machine = Machine(tmp_path / "desktop", env=release_01)
    yield machine
    machine.close()


def revision(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT version_num FROM alembic_version").fetchone()[0]


def texts(old):
    """Through its daemon: opening its store from here would upgrade it."""
    return sorted(each["content"] for each in old.client.list(limit=0))


def test_it_syncs_shared_alone_and_erases_a_project_that_moves(old, machine):
    old.start()
    work = machine.client.new_space("skunkworks")["id"]
    machine.client.move_project("payroll", "skunkworks")
    machine.save("Salaries are monthly", project="payroll")
    old.save("The blog uses bun", project="blog")
    id = old.save("Cents, never floats", project="billing")
    old.client.set_project("billing", private=True)

    code = machine.client.invite(spaces=["skunkworks"])["code"]
    old.run("link", code, code=1)
    assert machine.client.peers() == []
    assert old.client.link(machine.client.invite(spaces=["shared", "skunkworks"])["code"])[
        "in_sync"
    ]
    assert "too old for spaces" in machine.client.peers()[0]["warnings"][0]

    assert machine.client.move_project("billing", "skunkworks")["away"] == []
    assert machine.client.show(id)["space"] == "skunkworks"
    machine.save("The blog is static", project="blog")
    eventually(lambda: texts(old) == ["The blog is static", "The blog uses bun"])
    words = ("floats", "billing", "payroll", "Salaries", "skunkworks", work)
    eventually(lambda: not any(files_holding(old.home, word) for word in words))

    old.client.unlink("laptop")
    assert machine.client.link(old.client.invite()["code"])["spaces"] == ["shared"]
    assert revision(old.client.home.database) == "0001"


def test_its_home_is_upgraded_whole_even_after_a_kill_half_way(old):
    old.run("project", "set", "Tagebuch-Ü", "--local")
    old.run("remember", "Only here", "--project", "Tagebuch-Ü")
    gone = old.run("remember", "The vault code is in the drawer", "--json").json["id"]
    before = old.run("list", "--json").json
    database = old.client.home.database

    dying = (
        "import os, sys, alembic.op, ygg;"
        "alembic.op.create_index = lambda *_, **__: os._exit(9);"
        "ygg.Client(sys.argv[1]).health()"
    )
    assert subprocess.run([sys.executable, "-c", dying, old.home]).returncode == 9
    assert revision(database) == "0001"
    assert old.run("list", "--json").json == before

    new = Client(old.home)
    after = json.loads(json.dumps(new.list()))
    assert [{name: each[name] for name in before[0]} for each in after] == before
    assert (revision(database), revision(safety_copy.path_of(database))) == ("0002", "0001")
    assert new.reindex()["damaged"] == []
    assert new.remember("Also only here", project="tagebuch-ü")["space"] == "local"
    assert new.set_project("Tagebuch-Ü", local=False)["local"] is False
    assert "newer ygg" in old.run("list", code=1).err

    new.delete(gone)
    assert files_holding(old.home, "drawer") == []


def test_it_reads_an_export_unless_that_holds_a_named_space(old, ygg, tmp_path):
    ygg.remember("The blog uses bun", "--project", "blog")
    ygg("space", "new", "skunkworks")
    ygg("space", "move", "payroll", "skunkworks", "--yes")
    ygg.remember("Salaries are monthly", "--project", "payroll")
    ygg("export", "--out", tmp_path / "all")
    ygg("export", "--out", tmp_path / "shared", "--space", "shared")
    assert "newer ygg" in old.run("import", tmp_path / "all", code=2).err
    assert old.run("import", tmp_path / "shared", "--json").json["added"] == 1
    assert files_holding(old.home, "Salaries") == []


def test_it_forwards_a_hand_over_and_shows_it_once_upgraded(old, machine):
    old.start()
    work = {"task": "Migrate the zeppelin invoices"}
    machine.client.call("save_handover", current_project="shop", host="x", session="s", work=work)
    assert old.client.link(machine.client.invite()["code"])["in_sync"]
    assert texts(old) == []
    assert "zeppelin" not in old.run("hook", "session-start").out
    old.stop()
    (found,) = Client(old.home).handovers("shop")
    assert found["task"] == work["task"]
