"""After a leave, and on an outsider after a move, no byte in the home or vault tells of a space."""

import json
import os
from pathlib import Path

import pytest

from tests.support.agents import context_of, run_hook
from tests.support.embedding_server import EmbeddingServer
from tests.support.machine import eventually
from tests.support.model_server import ModelServer
from tests.support.repositories import bare, served, use_passphrase
from tests.support.spaces import clone
from tests.support.stores import files_holding
from tests.support.transcripts import append, claude_row, memories
from tests.support.vaults import change, note_of
from ygg.agents.hooks import stop
from ygg.importers.folders import slug_of
from ygg.system.background_jobs import Errands

SPACE, PROJECT, OWNER = "skunkworks", "zanzibar", "initrode"
# Every text of the project has this word, in one spelling.
WORD = "quokka"


@pytest.fixture
def models(monkeypatch):
    def answer(prompt):
        if prompt.startswith("["):
            return {"same": True, "text": json.loads(prompt)[0]}
        return memories(f"The {WORD} ledger closes at noon")

    with EmbeddingServer() as embedding, ModelServer(answer=answer) as chat:
        for name, value in (embedding.settings | {"distill_url": chat.url}).items():
            monkeypatch.setenv(f"YGG_{name.upper()}", value)
        yield


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(clone(tmp_path / PROJECT, f"git@github.com:{OWNER}/{PROJECT}.git"))
    return tmp_path / PROJECT


def use_every_feature(ygg, machine, checkout, vault):
    client = machine.client
    first, _ = (
        ygg.remember(f"To deploy the {WORD} to staging, run every database migration {end}")
        for end in ("first", "beforehand")
    )
    other = ygg.remember(
        f"The {WORD} fails on Mondays", "--tag", WORD, "--when", WORD, "--contradicts", first
    )
    ygg("pin", other)
    ygg("edit", other, "--content", f"The {WORD} fails on Fridays")
    ygg("delete", ygg.remember(f"A {WORD} mistake"))
    ygg("project", "set", PROJECT, "--private")
    ygg("vault")
    change(note_of(vault, other), "Fridays", "Sundays")
    ygg("materialize", other, "--output-dir", vault / "copies")

    (checkout / "CLAUDE.md").write_text(f"# Rules\n\nFeed the {WORD} before a release\n")
    owner = Path.home() / ".claude" / "projects" / slug_of(str(checkout))
    (owner / "memory").mkdir(parents=True)
    (owner / "memory" / "pay.md").write_text(f"The {WORD} is paid monthly\n")
    append(transcript := owner / "s.jsonl", claude_row(f"On the {WORD}", cwd=str(checkout)))
    assert ygg.json("seed", "--yes")["added"] == 3
    # How many are alike may depend on which vectors the daemon has made by now.
    assert ygg.json("consolidate", "--once")["proposed"] >= 1
    client.review_dismiss(ids=[first, other])
    assert client.embed_missing()["missing"] == 0
    assert client.recall(WORD)
    payload = {"session_id": "s-1", "cwd": str(checkout), "transcript_path": str(transcript)}
    assert WORD in context_of(run_hook(machine.env, "session-start", payload=payload))
    return transcript


def traces(folders, *words):
    paths = [str(path.relative_to(folder)) for folder in folders for path in folder.rglob("*")]
    found = [path for folder in folders for word in words for path in files_holding(folder, word)]
    return found + [path for path in paths if any(word in path for word in words)]


def test_a_leave_takes_every_trace(ygg, new_machine, models, checkout, tmp_path, monkeypatch):
    use_passphrase(monkeypatch)
    laptop, server, vault = new_machine("laptop"), new_machine("server"), tmp_path / "notes"
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    kept = ygg.remember("The blog uses bun", "--project", "blog")
    ygg("space", "new", SPACE, "--remote", f"github.com/{OWNER}/*")
    assert server.client.link(laptop.client.invite(spaces=[SPACE])["code"])["in_sync"]
    ygg("vault", vault, "--space", "shared", "--space", SPACE)
    transcript = use_every_feature(ygg, laptop, checkout, vault)
    Errands(laptop.client.home, stop.ERRAND).log(f"{transcript}: added 1")
    ygg("export-native", "--include-private")
    with served(bare(tmp_path / f"{OWNER}.git")) as url:
        ygg("sync", "--repo", url, "--space", SPACE, "--auto", "on")
    ygg("sync", "--bundle", tmp_path / f"{OWNER}.bundle", "--space", SPACE, "--encrypt")
    ygg("link", "--sync")
    theirs = server.texts()

    ygg("space", "leave", SPACE, "--yes")
    assert traces([laptop.home, vault], WORD, PROJECT, OWNER, SPACE) == []
    assert (checkout / "AGENTS.md").read_text() == ""
    assert note_of(vault, kept)
    assert server.texts() == theirs != []
    assert os.listdir(laptop.home / "git" / "keys") == []


def test_an_outsider_keeps_no_trace_of_a_project_that_moved(
    ygg, new_machine, models, checkout, tmp_path, monkeypatch
):
    laptop, desktop, vault = new_machine("laptop"), new_machine("desktop"), tmp_path / "notes"
    desktop.link(laptop)
    monkeypatch.setenv("YGG_HOME", str(desktop.home))
    ygg("vault", vault)
    use_every_feature(ygg, desktop, checkout, vault)
    with served(bare(tmp_path / "own.git")) as url:
        ygg("sync", "--repo", url)

    laptop.client.new_space(SPACE, remotes=[f"github.com/{OWNER}/*"])
    assert laptop.client.move_project(PROJECT, SPACE)["memories"] == 6
    eventually(lambda: desktop.texts() == [])
    desktop.stop()
    ygg("list")  # It finishes an erasure that the daemon had begun.
    assert traces([desktop.home, vault], WORD, PROJECT, OWNER, SPACE) == []
    assert ygg.json("seed", "--yes")["added"] == 0
