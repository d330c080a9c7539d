"""Imports follow the spaces' rules by the source's folder, and stay in step with moves."""

import json

import pytest

from tests.support.model_server import ModelServer
from tests.support.repositories import without_bookkeeping
from tests.support.spaces import ACME, clone, lines_of, move
from tests.support.transcripts import append, claude_row, memories
from ygg.importers.folders import slug_of


@pytest.fixture
def checkout(ygg, local, monkeypatch, tmp_path):
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
    local.new_space(name="work", remotes=[ACME])
    return clone(tmp_path / "payroll", "https://github.com/acme/payroll")


def test_seed_places_notes_by_their_folder_and_not_again_after_a_leave(
    ygg, local, checkout, scratch_home
):
    owner = scratch_home / ".claude" / "projects" / slug_of(str(checkout))
    (owner / "memory").mkdir(parents=True)
    (owner / "memory" / "pay.md").write_text("Salaries are paid monthly\n")
    append(owner / "s.jsonl", claude_row("", cwd=str(checkout)))
    (checkout / "AGENTS.md").write_text("# Taxes\n\nTaxes are withheld at the source\n")
    ygg("seed", "--yes")
    assert [each["space"] for each in local.list()] == ["work", "work"]
    assert without_bookkeeping(lines_of(local, "shared")) == []
    (owner / "memory" / "unread.md").write_text("Bonuses are paid yearly\n")
    append(owner / "s.jsonl", claude_row("Let us talk about bonuses", cwd=str(checkout)))
    ygg("space", "leave", "work", "--yes", "--force")
    (owner / "memory" / "pay.md").write_text("Salaries are paid weekly\n")
    assert "4 from a space that you left" in ygg("seed", "--dry-run").err
    with ModelServer(answer=memories("Bonuses were discussed")) as server:
        assert ygg.json("seed", "--yes", "--ollama-url", server.url)["added"] == 0
        assert server.requests == []
    assert local.context.facts("import_origin") == {}


def test_an_export_that_lies_in_a_checkout_claims_only_that_project(ygg, local, checkout):
    rows = [{"content": f"A note on {name}", "project": name} for name in ("payroll", "blog")]
    append(path := checkout / "all.jsonl", *rows)
    ygg("import", path)
    found = {each["project"]: each["space"] for each in local.list()}
    assert found == {"payroll": "work", "blog": "shared"}


def test_a_store_that_names_its_sessions_folders_follows_the_rules(ygg, local, checkout, tmp_path):
    sessions = [{"id": "s", "project": "pay", "directory": str(checkout)}]
    observations = [{"sync_id": "o", "session_id": "s", "content": "Paid monthly"}]
    append(path := tmp_path / "e.json", {"sessions": sessions, "observations": observations})
    ygg("import", path, "--from", "engram")
    assert [each["space"] for each in local.list()] == ["work"]


def test_a_rerun_after_a_move_updates_and_knows_its_twins(ygg, local, checkout, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "port.md").write_text("It is 80\n")
    local.save("Saved by hand", type="reference")
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps({"content": "Saved by hand"}))
    sources = [(notes, "--from", "basic-memory"), (rows,)]
    for source in sources:
        ygg("import", *source, "--project", "shop")
    ygg("space", "move", "shop", "work", "--yes")
    (notes / "port.md").write_text("It is 81\n")
    reports = [ygg.json("import", *source, "--project", "shop") for source in sources]
    assert [(each["added"], each["updated"], each["skipped"]) for each in reports] == [
        (0, 1, []),
        (0, 0, []),
    ]
    move(local, "shop", "shared")
    assert ygg.json("import", rows, "--project", "shop")["duplicates"] == 1
