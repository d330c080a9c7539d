"""Every sample under fixtures/imports, against its expected.json."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.samples import FIXTURES, copied, snapshot
from ygg.cli.data.transfer import FORMATS
from ygg.importers.formats import READERS

CASES = sorted(path.parent.name for path in FIXTURES.glob("imports/*/expected.json"))
DAMAGED = {"mcp-memory-glued", "mcp-memory-truncated", "engram-chunks"}


def flat(memory):
    return " ".join(memory["content"].split())


def has(memory, wanted):
    created = datetime.fromtimestamp(memory["created_at"], UTC).isoformat()
    title = memory["metadata"].get("title")
    return (
        wanted["text"] in flat(memory)
        and wanted.get("title", title) == title
        and (title is None or memory["content"].splitlines()[0] == title)
        and all(memory[name] == wanted.get(name, memory[name]) for name in ("project", "pinned"))
        and memory["archived"] == wanted.get("archived", False)
        and set(wanted.get("tags", ())) <= set(memory["tags"])
        and created.startswith(wanted.get("created", ""))
    )


def names(skipped, wanted):
    return wanted.get("file", "") in skipped["file"] and all(
        skipped.get(part) == wanted[part] for part in ("line", "id", "table") if part in wanted
    )


@pytest.mark.parametrize("case", CASES)
def test_sample(case, ygg, tmp_path):
    folder = copied(f"imports/{case}", tmp_path)
    expected, before = json.loads((folder / "expected.json").read_bytes()), snapshot(folder)
    source, code = folder / expected["input"], int(case in DAMAGED)

    planned = ygg.json("import", source, "--dry-run", code=code)
    assert ygg.json("list") == []
    report = ygg.json("import", "--from", expected["format"], "--path", source, code=code)
    assert planned == report | ({"format": "jsonl"} if case == "mcp-memory-empty" else {})

    memories = ygg.json("list", "--archived", "--limit", 0)
    assert report["added"] == len(memories) == expected.get("count", len(memories))
    for wanted in expected["must_find"] + expected.get("find_or_skip", []):
        assert any(has(memory, wanted) for memory in memories), wanted
    for unwanted in expected["must_not_find"]:
        assert not any(unwanted in memory["content"] for memory in memories), unwanted
    for wanted in expected["must_skip"]:
        assert any(names(skipped, wanted) for skipped in report["skipped"]), wanted
    for edge in expected["relations"]:
        assert any(edge["from"] in flat(each) and edge["to"] in flat(each) for each in memories)
    tags = {tag for memory in memories for tag in memory["tags"]}
    assert tags.isdisjoint(expected.get("must_not_tag", ()))

    again = ygg.json("import", source, code=code)
    assert (again["added"], again["updated"], again["duplicates"]) == (0, 0, len(memories))
    ygg("reset", "--all", "--yes")
    assert ygg.json("import", source, code=code)["added"] == 0
    assert ygg.json("import", source, "--revive", code=code)["added"] == len(memories)
    assert ygg.json("import", source, "--revive", code=code)["added"] == 0
    assert snapshot(folder) == before


def test_every_format_is_offered_and_has_a_sample():
    sampled = {
        json.loads(path.read_bytes())["format"] for path in FIXTURES.glob("imports/*/*.json")
    }
    assert set(FORMATS) == {"ygg", *READERS} == {"ygg", "jsonl", "yggdrasil", *sampled}
