"""The real release 0.1: its home through the migration."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.machine import Machine
from tests.support.stores import files_holding
from ygg import Client
from ygg.store.recovery import safety_copy
from ygg_migrations import HEAD


@pytest.fixture
def old(tmp_path, release_01):
    machine = Machine(tmp_path / "desktop", env=release_01)
    yield machine
    machine.close()


def revision(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT version_num FROM alembic_version").fetchone()[0]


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
    assert (revision(database), revision(safety_copy.path_of(database))) == (HEAD, "0001")
    assert new.reindex()["damaged"] == []
    assert new.remember("Also only here", project="tagebuch-ü")["space"] == "local"
    assert new.set_project("Tagebuch-Ü", local=False)["local"] is False
    assert "newer ygg" in old.run("list", code=1).err

    new.delete(gone)
    assert files_holding(old.home, "drawer") == []


def test_it_refuses_a_new_export(old, ygg, tmp_path):
    ygg.remember("Salaries are monthly")
    ygg("export", "--out", tmp_path / "all")
    assert "newer ygg" in old.run("import", tmp_path / "all", code=2).err
    assert files_holding(old.home, "Salaries") == []
