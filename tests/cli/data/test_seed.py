import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.agents import PATIENT_YGG
from tests.support.machine import eventually
from tests.support.model_server import Failure, ModelServer
from tests.support.samples import copied, snapshot, texts, write, write_rows
from tests.support.service_managers import StandIn
from tests.support.transcripts import append, claude_row, install_samples, memories
from ygg.agents.hooks import stop
from ygg.system.home import Home
from ygg_sync.locks import is_held

LESSON = "Test a time window with a row on its boundary."


def echo(prompt):
    """A model that remembers each numbered fact."""
    return memories(*re.findall(r"fact number \d+", prompt))


def facts(*numbers):
    return [claude_row(f"fact number {number} {'and so on ' * 40}") for number in numbers]


@pytest.fixture(autouse=True)
def server(request, monkeypatch):
    with ModelServer(getattr(request, "param", "ollama"), memories(LESSON)) as running:
        monkeypatch.setenv("YGG_DISTILL_URL", running.url)
        yield running


@pytest.fixture
def session(scratch_home, server, monkeypatch):
    """Each of its facts is a chunk."""
    server.answer = echo
    monkeypatch.setenv("YGG_DISTILL_NUM_CTX", "1000")
    return write_rows(scratch_home / ".claude/projects/-srv-kiln/s-1.jsonl", *facts(1, 2, 3))


@pytest.mark.parametrize("server", ["ollama", "openai"], indirect=True)
def test_seed_finds_every_host_once(ygg, server, scratch_home, monkeypatch):
    monkeypatch.setenv("YGG_PROJECT", "not-theirs")
    install_samples(scratch_home)
    before = snapshot(scratch_home)
    server.answer = lambda _: memories(f"Lesson number {len(server.requests)}")
    planned = ygg.json("seed", "--dry-run")
    assert (planned["chunks"], server.requests, texts(ygg)) == (4, [], [])
    assert f"would go to qwen2.5:1.5b at {server.url}" in ygg("seed", "--dry-run").out

    assert ygg.json("seed")["added"] == 4
    found = {(each["source"], each["project"], *each["tags"]) for each in ygg.json("list")}
    hosts = ("claude", "codex", "gemini", "opencode")
    assert found == {(f"seed:{host}", "ledger", "seed") for host in hosts}
    assert "0 of 1 transcript with new turns" in ygg("seed").out
    assert (len(server.requests), snapshot(scratch_home)) == (4, before)


def test_reset_undoes_a_seed_until_it_is_revived(ygg, session):
    ygg("seed")
    assert ygg.json("reset", "--source", "seed:claude", "--yes")["deleted"] == 3
    assert "--revive" in ygg("seed").err
    assert "--revive" in ygg("seed", "--force").err
    assert texts(ygg) == []
    assert ygg.json("seed", "--revive")["added"] == 3


def test_only_new_turns_are_read_and_half_a_row_waits(ygg, server, session):
    ygg("seed")
    row = json.dumps(facts(4)[0]) + "\n"
    for half in (row[:90], row[90:]):
        with session.open("a") as file:
            file.write(half)
        ygg("seed")
    assert len(server.requests) == len(texts(ygg)) == 4


def test_a_run_that_the_server_ends_is_resumed(ygg, server, session):
    server.answer = lambda prompt: Failure(503) if "number 2" in prompt else echo(prompt)
    assert "2 chunks more" in ygg("seed", code=1).err
    assert texts(ygg) == ["fact number 1"]
    server.answer = echo
    assert ygg.json("seed")["distilled"] == 2


@pytest.mark.parametrize("junk", ["Sure!", {"answer": 42}, {"memories": [7, {"content": "..."}]}])
def test_junk_costs_one_chunk_which_is_tried_again(junk, ygg, server, session):
    server.answer = lambda prompt: junk if "number 2" in prompt else echo(prompt)
    assert "s-1.jsonl: qwen2.5:1.5b did not answer" in ygg("seed", code=1).err
    assert texts(ygg) == ["fact number 1", "fact number 3"]
    server.answer = echo
    assert ygg.json("seed")["distilled"] == 1
    assert len(texts(ygg)) == 3


def test_a_model_that_only_talks_junk_is_given_up(ygg, server, session):
    append(session, *facts(*range(4, 20)))
    server.answer = "Sure!"
    assert ygg.json("seed", code=1)["error"]
    assert len(server.requests) == 5


def test_notes_need_no_model(ygg, scratch_home, tmp_path):
    copied("imports/claude-auto-memory/input/projects", scratch_home / ".claude")
    vault = copied("imports/obsidian-vault/input/vault", tmp_path / "deep" / "down")
    write(vault / "Keys.md", "---\npassword: open sesame\n---\nIn prod, password: Tr0ub4dor&3")
    listed = json.dumps({"vaults": {"a": {"path": str(vault)}, "b": {"path": "/gone"}}})
    write(scratch_home / ".config/obsidian/obsidian.json", listed)
    write(scratch_home / ".codex/AGENTS.md", "Answer briefly.")
    write(
        tmp_path / "shop/CLAUDE.md", "@AGENTS.md\n# Shop\n## Tests\nRun make.\n```\n# not one\n```"
    )
    with ModelServer() as gone:
        pass
    result = ygg("seed", "--ollama-url", gone.url, code=1)
    assert "no model server answers" in result.err
    found = {each["content"]: each for each in ygg.json("list", "--limit", 0)}
    assert {(each["source"], each["project"]) for each in found.values()} == {
        ("seed:claude", "rain-gauge"),
        ("seed:obsidian", "vault"),
        ("seed:repo", "global"),
        ("seed:repo", "shop"),
    }
    assert "Shop › Tests\n\nRun make.\n```\n# not one\n```" in found
    assert "Keys\n\nIn prod, password: [REDACTED]" in found
    assert "sesame" not in json.dumps(found)


def test_what_ygg_exports_is_not_learned_again(ygg, tmp_path, scratch_home):
    key = ygg.remember("Prices are in cents", "--type", "convention")
    write(tmp_path / "shop/AGENTS.md", "Be kind.\n")
    write(scratch_home / "Vault/.obsidian/app.json", "{}")
    write(scratch_home / "Vault/own.md", f"---\nid: 7\nygg_id: {key}\n---\nPrices are in cents")
    ygg("materialize", key, "--output-dir", scratch_home / "Vault")
    for _ in range(2):
        ygg("export-native")
        ygg("seed")
        assert texts(ygg) == ["Be kind.", "Prices are in cents"]


def test_seed_asks_a_person_first(ygg, session, monkeypatch):
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: False)
    assert "3 chunks" in ygg("seed", code=2).out
    assert texts(ygg) == []
    ygg("seed", "--yes")
    assert len(texts(ygg)) == 3


def test_distill_takes_one_path(ygg, server, tmp_path):
    server.model = "tiny"
    chat = write(tmp_path / "chat.txt", "We talked about windows.")
    ygg("distill", "--source", chat, "--project", "ledger", "--model", "tiny")
    ygg("distill", write(tmp_path / "shop/idea.md", "Sell bread."))
    found = {(each["content"], each["project"], each["source"]) for each in ygg.json("list")}
    assert found == {(LESSON, "ledger", "distill"), ("idea\n\nSell bread.", "shop", "distill")}
    assert "ygg import" in ygg("distill", write(tmp_path / "x.json", '{"a": 1}'), code=2).err
    assert "ygg distill" in ygg("import", write_rows(tmp_path / "t", *facts(1)), code=2).err
    assert "no such file" in ygg("distill", "nowhere", code=2).err


def test_opencode_is_read_while_it_has_its_database_open(ygg, server, scratch_home):
    database = install_samples(scratch_home)["opencode"]
    script = """import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA journal_mode = WAL")
db.execute("UPDATE part SET data = replace(data, 'nightly', 'weekly')")
print(flush=True)
input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script, database], **pipes) as owner:
        owner.stdout.readline()
        ygg("distill", database)
    assert "The weekly export" in server.prompts[0]


def test_the_stop_hook_distils_in_the_background(ygg, server, session, scratch_home):
    with closing(sqlite3.connect(install_samples(scratch_home)["opencode"])) as connection:
        (opencode,) = connection.execute("SELECT id FROM session").fetchone()
    server.answer = lambda prompt: memories(LESSON) if "nightly" in prompt else echo(prompt)
    home = Home(ygg.home)
    for payload in ({}, {"transcript_path": 7}, {"transcript_path": "\x00"}):
        stop.distil_in_background(payload, "claude")
    payload = json.dumps({"hook_event_name": "Stop", "transcript_path": str(session)})
    subprocess.run([*PATIENT_YGG, "hook", "stop"], input=payload, text=True, check=True)
    stop.distil_in_background({"session_id": opencode}, "opencode")
    eventually(lambda: len(texts(ygg)) == 4)
    eventually(lambda: not is_held(home.run / "distill-worker.lock"))
    assert {each["source"] for each in ygg.json("list")} == {"stop-hook"}
    assert "added" in home.log.with_name("distill.log").read_text()


def test_the_stop_hook_loads_only_the_standard_library():
    script = "import sys, ygg.agents.hooks.stop; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"msgspec", "sqlalchemy", "click", "subprocess"}.isdisjoint(loaded)


def test_schedule(ygg, server, tmp_path, monkeypatch):
    StandIn(tmp_path / "bin", monkeypatch)
    assert ygg.json("seed", "--schedule", "status") == {"scheduled": False}
    assert "HH:MM" in ygg("seed", "--schedule", "noon", code=2).err
    assert "daily at 03:30" in ygg("seed", "--schedule", "3:30", "--model", "tiny").out
    wanted = ["seed", "--yes", "--model", "tiny", "--ollama-url", server.url]
    assert ygg.json("seed", "--schedule", "status")["arguments"] == wanted
    assert "is off" in ygg("seed", "--schedule", "off").out
    assert ygg.json("seed", "--schedule", "status") == {"scheduled": False}


def test_a_folder_that_was_imported_is_not_seeded_a_second_time(ygg, scratch_home):
    folder = copied("imports/claude-auto-memory/input/projects", scratch_home / ".claude")
    next(folder.rglob("*.jsonl")).write_text('{"cwd": "/srv/code/rain-gauge"}')
    added = ygg.json("import", folder)["added"]
    write(next(folder.rglob("wiring.md")), "The reed switch goes to pin 4.")
    report = ygg.json("seed")
    assert (report["added"], report["updated"], report["duplicates"]) == (0, 1, added - 1)
