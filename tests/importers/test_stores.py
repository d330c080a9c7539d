"""Other tools' stores, as their newer versions and forks write them."""

import json
import sqlite3
from contextlib import closing

import pytest

from ygg.importers import pipeline


@pytest.fixture
def bring(ygg, tmp_path):
    def run(value, *flags):
        (tmp_path / "store.json").write_text(json.dumps(value))
        return ygg.json("import", tmp_path / "store.json", *flags)

    return run


def by_text(ygg):
    return {each["content"]: each for each in ygg.json("list", "--archived", "--limit", 0)}


def edges(ygg):
    changes = map(json.loads, ygg("export").out.splitlines())
    return sorted(name for each in changes for name in each.get("set", ()) if name[:4] == "rel:")


def test_an_observation_that_is_an_object_gives_its_content(ygg, bring):
    facts = [{"content": "Fires on Mondays", "timestamp": "2026-01-02"}, "Is old", {"odd": 1}]
    bring({"type": "entity", "name": "kiln", "entityType": "", "observations": facts})
    assert list(by_text(ygg)) == ['kiln\n\n- Fires on Mondays\n- Is old\n- {"odd": 1}']


@pytest.mark.parametrize("mark", [{"superseded_by": "b"}, {"metadata": {"superseded_by": "b"}}])
def test_a_superseded_row_is_archived_and_linked(ygg, bring, mark):
    old, new = {"content": "Old", "content_hash": "a"}, {"content": "New", "content_hash": "b"}
    bring({"export_metadata": {}, "memories": [old]})
    assert bring({"export_metadata": {}, "memories": [old | mark, new]})["skipped"] == []
    found = by_text(ygg)
    assert (found["Old"]["archived"], found["New"]["archived"]) == (True, False)
    assert edges(ygg) == [f"rel:SUPERSEDES:{found['Old']['id']}"]


def engram(*relations):
    observations = [
        {"sync_id": name, "content": name, "project": "shop", "scope": scope}
        for name, scope in [("old", "project"), ("new", "project"), ("all", "global")]
    ]
    names = ("source_id", "relation", "target_id", "judgment_status")
    rows = [dict(zip(names, f"{each} judged".split(), strict=False)) for each in relations]
    return {"exported_at": "", "sessions": [], "observations": observations, "relations": rows}


def test_engrams_scopes_and_relations_are_kept_or_named(ygg, bring, monkeypatch):
    monkeypatch.setattr(pipeline, "_BATCH_STEPS", 2)
    store = engram(
        "new supersedes old", "new related all", "gone supersedes all", "new pending old pending"
    )
    planned, report = bring(store, "--dry-run"), bring(store)
    assert planned == report
    found = by_text(ygg)
    assert (found["all"]["scope"], found["all"]["archived"]) == ("global", False)
    assert found["old"]["archived"]
    assert edges(ygg) == [f"rel:SUPERSEDES:{found['old']['id']}"]
    assert found["new"]["metadata"]["relations"] == [{"relation": "related", "target": "all"}]
    reasons = {each.get("id"): each["reason"] for each in report["skipped"]}
    assert "start is missing" in reasons.pop("gone SUPERSEDES all")
    assert "metadata" in reasons.pop("new related all")
    assert list(reasons.values()) == ["it is a relation that was proposed, and not confirmed"]
    assert bring(store)["updated"] == 0


def test_a_relation_reaches_the_memory_that_already_had_the_text(ygg, bring):
    key = ygg.remember("old", "--project", "shop", "--type", "reference")
    assert bring(engram("new conflicts_with old"))["duplicates"] == 1
    assert edges(ygg) == [f"rel:CONTRADICTS:{key}"]


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ({"count": 120, "next": "https://mem0.example/?page=2"}, "1 of 120 memories. More pages"),
        ({"next": "https://mem0.example/?page=2"}, "More pages"),
        ({"count": 101, "next": None, "previous": "https://mem0.example/"}, "1 of 101"),
        ({"count": 1, "next": None}, ""),
    ],
)
def test_one_page_of_an_answer_says_that_there_are_more(bring, page, said):
    results = {"results": [{"id": "1", "memory": "Likes tea"}]}
    for answer in (page | results, results | page):
        reasons = [each["reason"] for each in bring(answer)["skipped"]]
        assert [said in reason for reason in reasons] == ([True] if said else [])


def reasons_in(report):
    return [each["reason"] for each in report["skipped"]]


def test_every_relation_that_is_not_made_is_named_once(ygg, bring):
    bring(engram())
    ygg("delete", by_text(ygg)["old"]["id"])
    store = engram("new conflicts_with old", "new conflicts_with new", "lost conflicts_with gone")
    planned, report = bring(store, "--dry-run"), bring(store)
    assert planned == report
    assert reasons_in(report)[1:] == [
        "it is a relation whose end was deleted",
        "it is a relation of a memory to itself",
        "it is a relation whose start is missing",
    ]


@pytest.mark.parametrize(
    ("store", "said"),
    [
        ({"results": [{"memory": "Tea"}], "relations": [{"source": "a"}]}, "two entities"),
        (engram() | {"mutations": [{"entity": "plan"}, {"entity": "prompt"}]}, "does not know"),
    ],
)
def test_rows_that_ygg_has_no_place_for_are_named(bring, store, said):
    assert [said in reason for reason in reasons_in(bring(store))] == [True]


def test_the_associations_of_mcp_memory_service_are_named(ygg, tmp_path):
    with closing(sqlite3.connect(tmp_path / "sqlite_vec.db")) as database:
        database.executescript(
            "CREATE TABLE memories AS SELECT 'a' AS content_hash, 'Tea' AS content;"
            "CREATE TABLE memory_graph AS SELECT 'a' AS source_hash, 'b' AS target_hash;"
        )
    report = ygg.json("import", tmp_path / "sqlite_vec.db")
    assert (report["added"], [each["table"] for each in report["skipped"]]) == (1, ["memory_graph"])
