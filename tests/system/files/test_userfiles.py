"""Another writer at each moment of a replacement, and at each place that makes one."""

import os
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.vaults import saved, sync
from ygg.loadout import edits
from ygg.loadout.model import LoadoutError
from ygg.mirrors.instructions.file import BEGIN, END, put_block
from ygg.setup.hosts import config_file as configs
from ygg.setup.hosts.config_file import InstallRecord
from ygg.system.files import userfiles
from ygg.system.home import Home

FILE = Path("AGENTS.md")
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a file's writers")
posix = pytest.mark.skipif(os.name == "nt", reason="Windows replaces no open file")


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def save_by_rename(path, content):
    Path("draft").write_bytes(content)
    os.replace("draft", path)


@pytest.fixture
def before(monkeypatch):
    """Runs `act` just before the next call of a function."""

    def arrange(owner, name, act):
        real = getattr(owner, name)

        def once(*arguments, **options):
            monkeypatch.setattr(owner, name, real)
            act()
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, once)

    FILE.write_bytes(b"old\n")
    return arrange


@pytest.mark.parametrize("content", [b"new\n", b"old\nours\n"])
@pytest.mark.parametrize("write", [append, Path.write_bytes, save_by_rename])
def test_a_write_during_the_flush_stands(before, write, content):
    before(os, "fsync", lambda: write(FILE, b"theirs\n"))
    assert not userfiles.replace(FILE, b"old\n", content)
    assert FILE.read_bytes().removeprefix(b"old\n") == b"theirs\n"
    assert os.listdir() == [FILE.name]


@posix
def test_appends_during_the_flush_and_in_the_last_instant_are_kept(before):
    before(os, "fsync", lambda: append(FILE, b"early\n"))
    before(Path, "replace", lambda: append(FILE, b"late\n"))
    assert userfiles.replace(FILE, b"old\n", b"new\n", keep_appended=True)
    assert FILE.read_bytes() == b"new\nearly\nlate\n"


@posix
def test_a_save_in_place_in_the_last_instant_is_put_back(before):
    before(Path, "replace", lambda: FILE.write_bytes(b"theirs\n"))
    assert not userfiles.replace(FILE, b"old\n", b"new\n")
    assert FILE.read_bytes() == b"theirs\n"


@linux
def test_a_writer_that_opened_the_old_file_is_waited_for(before, monkeypatch):
    opened = []
    before(Path, "replace", lambda: opened.append(FILE.open("ab")))
    before(time, "sleep", lambda: (opened[0].write(b"slow\n"), opened[0].close()))
    assert userfiles.replace(FILE, b"old\n", b"new\n")
    assert FILE.read_bytes() == b"new\nslow\n"


@posix
def test_without_leases_a_writer_gets_a_moment(before, monkeypatch):
    monkeypatch.setattr(userfiles, "_has_writer", lambda *_: None)
    monkeypatch.setattr(userfiles, "_RECENT_S", 3600)
    with FILE.open("ab", buffering=0) as writer:
        before(time, "sleep", lambda: writer.write(b"slow\n"))
        assert userfiles.replace(FILE, b"old\n", b"new\n")
    assert FILE.read_bytes() == b"new\nslow\n"


@posix
def test_a_file_that_is_written_as_it_is_removed_stays(before):
    before(Path, "unlink", lambda: append(FILE, b"late\n"))
    assert not userfiles.replace(FILE, b"old\n", None)
    assert FILE.read_bytes() == b"old\nlate\n"
    assert userfiles.replace(FILE, b"old\nlate\n", None)
    assert os.listdir() == []


def test_a_file_that_appears_is_not_replaced(before):
    FILE.unlink()
    before(os, "fsync", lambda: FILE.write_bytes(b"theirs\n"))
    assert not userfiles.replace(FILE, None, b"new\n")
    assert (os.listdir(), FILE.read_bytes()) == ([FILE.name], b"theirs\n")


def test_no_line_is_lost_while_a_block_is_rewritten_on_a_slow_disk(monkeypatch):
    FILE.write_text("Mine\n")
    monkeypatch.setattr(os, "fsync", lambda _: time.sleep(0.005))
    monkeypatch.setattr(userfiles, "_WAIT_BEFORE_S", 60)
    lines = [f"line {number}" for number in range(300)]

    def is_typed(line):
        try:
            append(FILE, f"{line}\n".encode())
        except PermissionError:  # Windows refuses to open a file as it is being replaced.
            return False
        return True

    def type_lines():
        for line in lines:
            while not is_typed(line):
                time.sleep(0.001)
            time.sleep(0.001)

    typist = threading.Thread(target=type_lines)
    typist.start()
    rewrites = 0
    while typist.is_alive() or not rewrites:
        rewrites += 1
        assert put_block(FILE, f"{BEGIN} -->\nv{rewrites}\n{END}") == "updated"
    found = FILE.read_text().splitlines()
    assert sorted(line for line in found if line.startswith("line")) == sorted(lines)
    assert f"v{rewrites}" in found


@linux
def test_a_block_waits_for_a_program_that_holds_its_file(ygg):
    ygg("export-native")
    with FILE.open("ab") as held:
        ygg.remember("Port 80")
        held.write(b"Mine\n")
    assert "Port 80" not in FILE.read_text("utf-8")
    ygg.remember("Port 81")
    assert all(each in FILE.read_text("utf-8") for each in ("Port 80", "Mine"))


@posix
def test_a_line_added_to_a_note_as_it_is_rewritten_reaches_the_memory(local, tmp_path, before):
    local.set_vault(folder=str(tmp_path / "notes"))
    key, path = saved(local, tmp_path / "notes", "Fire at dawn")
    before(Path, "replace", lambda: append(path, b"Cool slowly\n"))
    local.edit(id=key, content="Fire at noon")
    assert sync(local) == sync(local) == []
    assert local.get(id=key)["content"] == "Fire at noon\nCool slowly"


def test_loadout_takes_its_edits_back_when_a_later_file_changes(before):
    before(os, "fsync", lambda: append(FILE, b"theirs\n"))
    with pytest.raises(LoadoutError, match=r"changed meanwhile\. Nothing was changed"):
        edits.apply([edits.Edit(Path("rule.md"), None, b"x"), edits.Edit(FILE, b"old\n", b"")])
    assert (os.listdir(), FILE.read_bytes()) == ([FILE.name], b"old\ntheirs\n")


def test_a_host_that_saves_its_config_meanwhile_keeps_its_setting(before):
    config = Path("settings.json").absolute()
    config.write_text("{}")
    before(userfiles, "_swap", lambda: config.write_text('{"theme": 1}'))
    configs.edit(config, [lambda value: value.update(ours=2) or ["add"]], InstallRecord(Home()))
    assert configs.ConfigFile(config).value == {"theme": 1, "ours": 2}
