import pytest

from ygg.loadout.memories import MemoryFolder


@pytest.fixture
def store_of(tmp_path):
    def make(listing, topic="Text.\n", encoding="utf-8"):
        for name in ("a.md", "my notes.md"):
            (tmp_path / name).write_bytes(topic.encode(encoding))
        (tmp_path / "MEMORY.md").write_bytes(listing.encode(encoding))
        return MemoryFolder(tmp_path)

    return make


@pytest.mark.parametrize(
    ("line", "entry_id", "summary"),
    [
        ("- [Title](a.md)", "title", "Memory: Title"),
        ("- [Title](a.md) — draft → review", "title", "draft → review"),
        ("1. **[Title](./a.md)**: a hint", "title", "a hint"),
        ('- [Title](my%20notes.md "tip") - a hint', "title", "a hint"),
        ("- [a.md](<my notes.md>)", "a", "Memory: a"),
        ("- [Title](a.md#one)\n- [Other](a.md#two)", "title", "Memory: Title"),
        ("| [Title](a.md) | a hint |", "title", "a hint"),
        ("See [Title](a.md) first", "title", "See Title first"),
        ("See [that](a.md).\n\n- [Title](a.md) — a hint", "title", "a hint"),
        ("- Title — a hint → [a.md](a.md)", "title", "a hint"),
        ("- Title -- a hint -> a.md", "title", "a hint"),
        ("- Title — draft → review → `a.md`", "title", "draft → review"),
        ("- **Title** → my notes.md", "title", "Memory: Title"),
        ("- Café & Crème — x → a.md", "cafe-creme", "x"),
        ("- 배포 규칙 — x → a.md", "배포-규칙", "x"),
        ("- हिन्दी — x → a.md", "हिन्दी", "x"),
        ("- 🦮 — x → a.md", "a", "x"),
        ("- CI — x → a.md", "ci", "x"),
    ],
)
def test_references(store_of, line, entry_id, summary):
    store = store_of(line)
    assert [(each["id"], each["summary"]) for each in store.records] == [(entry_id, summary)]
    assert [issue.code for issue in store.issues()] == ["ORPHAN_TOPIC_FILE"]


@pytest.mark.parametrize(
    "line",
    [
        "- Flow: draft → review → publish",
        "- Deploys — staging → production",
        "- Open Settings → `Advanced`",
        "- Renamed old.md → new.md",
        "- We moved `old.md` → `new.md`",
        "- Pipeline — notes → html → out.md",
        "- Topics → `memory/*.md`",
        "- Docs — upstream → https://example.com/a.md",
        "- [Site](https://example.com/a.md)",
        "- ![Picture](a.md)",
        "- Write `- [Title](file.md)` here",
        "The old notes are at [this place](gone.md).",
        "```\n- [Title](a.md)\n```",
        "<!--\n- [Title](a.md)\n-->",
    ],
)
def test_prose_is_no_reference(store_of, line):
    assert store_of(line).references == []


@pytest.mark.parametrize("line", ["- [T](b.md)", "- T → `b.md`", "T — hint → b.md"])
def test_a_missing_file_is_an_error(store_of, line):
    assert store_of(line).missing == ["b.md"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_claude_codes_front_matter_as_windows_saves_it(store_of, encoding):
    topic = "---\r\nname: Été\r\ndescription: >-\r\n  One\r\n  two\r\n---\r\nBody\r\n"
    (record,) = store_of("- [Notes](a.md)\r\n", topic, encoding).records
    assert (record["summary"], record["keywords"]) == ("One two", ["notes", "été"])


def test_front_matter_that_is_not_quite_yaml(store_of):
    topic = "---\nid: 1.10\nkeywords: [*.py, c#, no]\ndescription: a: b\npriority: Core\n---\n"
    (record,) = store_of("- [Notes](a.md)", topic).records
    found = [record[key] for key in ("id", "keywords", "summary", "priority")]
    assert found == ["1.10", ["*.py", "c#", "no"], "a: b", "core"]


def test_an_id_that_loadout_os_gave_is_kept(store_of, tmp_path):
    (tmp_path / "index.json").write_text('{"entries": [{"id": "caf", "path": "a.md"}]}')
    assert store_of("- Café → a.md").records[0]["id"] == "caf"
