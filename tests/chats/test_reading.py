"""From transcripts to chats, on one machine."""

import shutil

import pytest

from tests.support import chats
from tests.support.chats import held, read, said, talk
from tests.support.spaces import clone
from tests.support.transcripts import claude_row, claude_tool, install_samples
from ygg import Client, Refusal, YggError
from ygg.importers.transcripts import turns, workers
from ygg.store.log import changes
from ygg.system.places.projects import locate

FIRST = "Why does the export fail"


@pytest.fixture
def laptop(house):
    return house.new("laptop")


@pytest.fixture
def blog(tmp_path):
    return clone(tmp_path / "blog", "git@github.com:me/blog.git")


def lines(machine):
    with machine.engine.store.chats().read() as db:
        return [each.line for each in changes.stream(db)]


def test_nothing_is_read_before_consent(laptop, blog):
    talk(laptop, blog, "s1", FIRST)
    with chats.on(laptop) as client, pytest.raises(Refusal, match="chats on"):
        client.read_chats()
    assert (held(laptop), laptop.engine.store.chats_path.exists()) == ([], False)


def test_every_hosts_sample_is_found(laptop, scratch_home):
    install_samples(scratch_home)
    assert laptop.client.chats_on()["added"] == 4
    hits = laptop.client.search_chats("half-open windows")
    assert sorted(hit["host"] for hit in hits) == ["claude", "codex", "gemini", "opencode"]
    assert len(laptop.client.chats(file="export.py")) >= 3
    assert laptop.client.chats(file="port.py") == []


def test_growth_adds_a_part_and_the_chat_outlives_its_transcript(laptop, blog):
    talk(laptop, blog, "s1", FIRST, "A stale lock")
    read(laptop)
    before = lines(laptop)
    assert (read(laptop)["updated"], lines(laptop)) == (0, before)
    talk(laptop, blog, "s1", "Remove the pidfile")
    read(laptop)
    [new] = set(lines(laptop)) - set(before)
    assert (b"pidfile" in new, b"stale" in new) == (True, False)
    shutil.rmtree(chats.claude_folder(laptop))
    read(laptop)
    assert said(laptop, FIRST) == [FIRST, "A stale lock", "Remove the pidfile"]


def test_a_turn_that_was_taken_back_is_not_found(laptop, blog):
    def row(text, speaker, uuid, parent):
        return claude_row(text, speaker, uuid=uuid, parentUuid=parent)

    start = [row(FIRST, "user", "a", None), row("A lock", "assistant", "b", "a")]
    talk(laptop, blog, "s1", rows=[*start, row("Use zeppelins", "user", "c", "b")])
    read(laptop)
    assert laptop.client.search_chats("zeppelins")
    talk(laptop, blog, "s1", rows=[row("Use trains", "user", "d", "b")])
    read(laptop)
    assert said(laptop, FIRST) == [FIRST, "A lock", "Use trains"]
    assert laptop.client.search_chats("zeppelins") == []


def test_a_secret_is_masked_before_it_is_stored(laptop, blog):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    failed = claude_tool("Bash", f"Error: bad {token}", is_error=True, command=f"gh auth {token}")
    talk(laptop, blog, "s1", f"Log in with {token}", f"Using {token}", rows=failed)
    read(laptop)
    assert b"REDACTED" in b"".join(lines(laptop))
    assert token[8:].encode() not in b"".join(lines(laptop))


def test_what_was_said_while_ygg_was_off_is_never_read(laptop, blog, tmp_path):
    read(laptop)
    there = Client(laptop.home.path, place=locate(blog))
    there.off()
    talk(laptop, blog, "s1", FIRST)
    peek = claude_tool("Read", "...", file_path=str(blog / ".git" / "config"))
    talk(laptop, tmp_path, "s2", "From the folder above", rows=peek)
    with chats.on(laptop):
        there.on()
    talk(laptop, blog, "s3", "After it was turned on")
    read(laptop)
    assert held(laptop) == [("After it was turned on", "local")]


def test_several_processes_give_the_same_chats(house, blog, monkeypatch):
    one, many, started = house.new("one"), house.new("many"), []
    for number in range(5):
        talk(one, blog, f"s{number}", f"Task number {number} of five", "Done")
    shutil.copytree(chats.claude_folder(one), chats.claude_folder(many))
    read(one)
    start = workers._start
    monkeypatch.setattr(workers, "_BYTES_PER_PROCESS", 1)
    monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers, "_start", lambda home: started.append(start(home)) or started[-1])
    assert read(many)["added"] == 5
    assert [each.returncode for each in started] == [0, 0]
    assert [each | {"machine": "one"} for each in many.client.chats()] == one.client.chats()


def test_a_reading_process_that_dies_is_named(laptop, blog, monkeypatch):
    for number in range(5):
        talk(laptop, blog, f"s{number}", FIRST)
    start = workers._start

    def dead(home):
        (process := start(home)).kill()
        process.wait()
        return process

    monkeypatch.setattr(workers, "_BYTES_PER_PROCESS", 1)
    monkeypatch.setattr(workers.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers, "_start", dead)
    with pytest.raises(YggError, match=r"the process that read .* has failed"):
        read(laptop)


def test_one_transcript_that_breaks_the_reader_is_named_and_tried_again(laptop, blog, monkeypatch):
    bad, _ = talk(laptop, blog, "bad", "The bad conversation"), talk(laptop, blog, "s2", FIRST)
    real = turns.read
    with monkeypatch.context() as patch:
        patch.setattr(
            turns, "read", lambda it, *more: real(it, *more) if it.session == "s2" else 1 / 0
        )
        done = read(laptop)
    assert (done["added"], [each["file"] for each in done["skipped"]]) == (1, [str(bad)])
    assert read(laptop)["added"] == 1


def test_a_delete_names_the_chats_that_quote_the_memory(laptop, blog):
    text = "The staging password rotates on the first Monday of each month"
    for number in range(25):
        talk(laptop, blog, f"quoting{number}", FIRST, f"As I noted: {text}.")
    talk(laptop, blog, "s2", "When does staging rotate each month?")
    read(laptop)
    quoting = sorted(each["id"] for each in laptop.client.search_chats("export", limit=99))
    assert len(quoting) == 25
    assert laptop.client.delete(laptop.client.remember(text)["id"])["chats"] == quoting
