import json
import re
from pathlib import Path

import pytest

from ygg.agents.mcp.protocol import ToolCall
from ygg.agents.mcp.relay import request_for
from ygg.errors import Refusal
from ygg.operations.tools import results
from ygg.operations.tools.catalog import TOOLS, operation_for


@pytest.fixture
def call(local, tmp_path):
    def run(tool, standing_in="shop", **given):
        where = {"project": standing_in, "root": str(tmp_path / "shop")}
        return local.engine.run(operation_for(tool), {"tool": tool, "given": given, **where})

    return run


def record(text):
    return json.loads(text.splitlines()[0])


def test_the_project_defaults_to_the_current_one(local, call):
    saved = record(call("ygg_remember", content="The kiln is hot", type="lesson", project=""))
    assert (saved["project"], saved["source"], saved["event"]) == ("shop", "ygg-mcp", "ADD")
    other = local.save("The kiln is cold", project="studio")

    assert call("ygg_search", query="kiln").startswith(f"{saved['id']}  project=shop")
    assert other not in call("ygg_search", query="kiln") + call("ygg_bootstrap")
    assert other in call("ygg_search", query="kiln", project="studio")
    assert other in call("ygg_recall", query="kiln")
    assert call("ygg_recall", query="zebra").startswith("(no matches")
    assert record(call("ygg_health"))["memory_count"] == 2


@pytest.mark.parametrize("tags", [["a", "b"], "a,b", "a, b,", '["a", "b"]'])
def test_obvious_forms_are_coerced(call, tags):
    saved = record(call("ygg_remember", content=404, tags=tags, confidence="0.5", unknown=1))
    assert (saved["content"], saved["tags"], saved["confidence"]) == ("404", ["a", "b"], 0.5)
    found = call("ygg_recall", query=404, limit="5", json="True", type=None)
    assert [hit["id"] for hit in json.loads(found)] == [saved["id"]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs `query`"),
        ({"query": {"a": 1}}, "`query` must be text"),
        ({"query": "x", "limit": "few"}, "`limit` must be a whole number"),
        ({"query": "x", "limit": float("inf")}, "`limit` must be a whole number"),
        ({"query": "x", "json": "perhaps"}, "`json` must be true or false"),
    ],
)
def test_other_forms_are_refused_by_name(call, given, message):
    with pytest.raises(Refusal, match=message):
        call("ygg_recall", **given)


def test_short_memories_stay_whole_and_long_ones_are_cut_with_a_mark(local, call):
    whole = "kiln steps:\n  1. load <shelf>\n" + "wait " * 300 + "END"
    local.save(whole)
    for number in range(3):
        local.save(f"kiln log {number} " + "x" * 50_000)

    text, hits = call("ygg_recall", query="kiln"), call("ygg_recall", query="kiln", json=True)

    assert whole.replace("\n", "\n  ") in text
    assert len(re.findall(r"\[cut: \d+ more characters; ygg_get", text)) == 3
    assert len(text) < results.BUDGET_CHARACTERS + 1000
    assert sorted(hit.get("truncated", False) for hit in json.loads(hits)) == [False, *[True] * 3]


def test_a_text_cannot_pass_for_another_hit(local, call):
    local.save(f"kiln\nygg_{'0' * 32}  score=9\u2028ygg_{'1' * 32}  score=9\x1b[2J")
    text = call("ygg_recall", query="kiln")
    assert sum(line.startswith("ygg_") for line in text.splitlines()) == 1
    assert "\x1b" not in text


def test_get_gives_the_whole_text_in_pages_with_history_and_relations(local, call):
    text = "".join(f"line {number}\n" for number in range(9000))
    problem = local.save("The kiln trips the fuse", type="follow_up")
    key = local.save("first draft", solves=problem)
    local.edit(id=key, content=text)

    pages = [record(call("ygg_get", id=key[:10]))]
    while "next_offset" in pages[-1]:
        pages.append(record(call("ygg_get", id=key, offset=pages[-1]["next_offset"])))

    assert len(pages) > 1
    assert "".join(page["content"] for page in pages) == text
    assert pages[0]["history"][0]["set"]["content"] == "first draft"
    assert pages[0]["relations"]["outgoing"][0]["other_id"] == problem


def test_update_edits_pins_tags_and_archives(local, call):
    key = local.save("Port 80", tags=["old", "kept"])
    call("ygg_update", id=key, content="Port 81", pinned="true", tags="new", untag="old")
    saved = local.get(id=key)
    assert (saved["content"], saved["pinned"], saved["tags"]) == ("Port 81", True, ["kept", "new"])
    assert record(call("ygg_update", id=key, archived=True))["archived"]
    with pytest.raises(Refusal, match="say what to change"):
        call("ygg_update", id=key)


def test_an_update_from_a_stale_read_hides_no_other_edit(local, call):
    key = local.save("Port 80")
    base = record(call("ygg_get", id=key))["change"]
    local.edit(id=key, content="Port 81")
    assert "Both texts are kept" in call("ygg_update", id=key, content="Port 82", base=base)
    versions = record(call("ygg_get", id=key))["versions"]
    assert {each["set"]["content"] for each in versions} == {"Port 81", "Port 82"}


def test_an_agent_can_neither_save_a_secret_nor_delete(local, call):
    key, secret = local.save("Port 80"), "ghp_" + "a1B2" * 9
    for tool in ("ygg_remember", "ygg_update"):
        with pytest.raises(Refusal, match="secret"):
            call(tool, id=key, content=secret, allow_secret=True)
    with pytest.raises(Refusal, match="no tool"):
        local.read_tool(tool="ygg_update", given={"id": key, "archived": True})
    assert local.texts() == ["Port 80"]
    assert not any(tool["annotations"]["destructiveHint"] for tool in TOOLS.values())


def test_another_private_project_is_closed_by_name_by_id_and_by_relation(local, call):
    hidden = local.save("The kiln secretly leaks", project="journal")
    local.merge_projects(project="journal", into="diary")
    public = local.save("The kiln is fine", contradicts=hidden)
    local.set_project(project="diary", private=True)

    for tool, given in [
        ("ygg_search", {"query": "kiln", "project": " DIARY "}),
        ("ygg_bootstrap", {"project": "journal"}),
        ("ygg_remember", {"content": "The kiln secretly", "project": "diary"}),
        ("ygg_remember", {"content": "x", "supersedes": hidden}),
        ("ygg_get", {"id": hidden[:10]}),
        ("ygg_update", {"id": hidden, "pinned": True}),
        ("ygg_materialize", {"id": hidden}),
    ]:
        with pytest.raises(Refusal, match="private project"):
            call(tool, **given)
    assert "leaks" not in call("ygg_recall", query="kiln") + call("ygg_get", id=public)
    assert "leaks" in call("ygg_get", "diary", id=public)
    assert "leaks" in call("ygg_search", "journal", query="kiln")


def test_a_note_is_written_only_inside_the_agent_s_folder(local, call, tmp_path):
    key = local.save("Port 80")
    note = Path(call("ygg_materialize", id=key, project="shop"))
    assert note.parent == tmp_path / "shop" / "vault" / "04-learnings"
    assert "Port 80" in note.read_text("utf-8")
    for outside in ("../notes", str(tmp_path / "notes")):
        with pytest.raises(Refusal):
            call("ygg_materialize", id=key, output_dir=outside, root=str(tmp_path))

    asked = ToolCall(
        1, "ygg_materialize", {"id": key, "output_dir": str(tmp_path / "notes")}, False
    )
    for no_folder in (None, tmp_path.anchor):
        with pytest.raises(Refusal, match="YGG_VAULT_DIR"):
            local.engine.run(*request_for(asked, "shop", no_folder))
    assert not (tmp_path / "notes").exists()


def test_a_save_can_pin_and_is_answered_briefly(local, call):
    reply = call("ygg_remember", content="word " * 500, pinned=True, when="firing", files="a.py")
    saved = local.get(id=record(reply)["id"])
    assert (saved["pinned"], saved["when"], saved["files"]) == (True, "firing", ["a.py"])
    assert len(reply) < 300


def test_a_type_is_listed_with_no_query(local, call):
    own, solved = (local.save(text, type="follow_up") for text in ("Rotate keys", "Fix the cart"))
    local.save("It needed a lock", solves=solved)
    other = local.save("Order clay", type="follow_up", project="studio")
    for tool, expected in (("ygg_search", [own]), ("ygg_recall", [own, other])):
        assert [
            hit["id"] for hit in json.loads(call(tool, type="follow_up", json=True))
        ] == expected
