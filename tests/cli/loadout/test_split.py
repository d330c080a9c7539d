import io
import json
import os
import re
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.routing import FIXTURES
from ygg.loadout import edits, model
from ygg.loadout.rules import split

HAZARDS = {
    "crlf.md": ["github-actions", "database-conventions", "release-checklist", "frontend-testing"],
    "fenced-heading.md": ["pull-requests"],
    "h1-after-h2.md": ["style"],
    "heading-only.md": ["style"],
    "non-latin.md": ["テスト方針", "развёртывание"],
    "same-id.md": ["testing-backend", "testing-frontend"],
}


def long(heading, last=""):
    points = "".join(f"- Point {number} on {heading}, in some words.\n" for number in range(15))
    return f"## {heading}\n\n{points}{last}\n"


def ids_in(root, folder="loadout"):
    index = root / ".claude" / folder / "index.json"
    entries = json.loads(index.read_bytes())["entries"] if index.exists() else []
    return [entry["id"] for entry in entries]


def lost(original, main, root, encoding="utf-8"):
    def lines(content):
        return re.findall("[^\r\n]+", content.decode(encoding, "surrogateescape"))

    files = [main, *root.glob(".claude/loadout/*.md")]
    kept = Counter(line for file in files for line in lines(file.read_bytes()))
    return Counter(line for line in lines(original) if line.strip()) - kept


@pytest.fixture
def main(repository):
    (repository / "CLAUDE.md").write_text("# Shop\n\n" + long("Zebras") + long("Okapis"))
    return repository / "CLAUDE.md"


@pytest.mark.parametrize("hazard", sorted(os.listdir(FIXTURES / "hazards")))
def test_hazards(loadout, repository, files_in, hazard):
    original, main = (FIXTURES / "hazards" / hazard).read_bytes(), repository / "AGENTS.md"
    main.write_bytes(original)
    loadout("rules", "split", "--yes")
    assert ids_in(repository) == HAZARDS[hazard]
    assert not lost(original, main, repository)
    for safety_rule in (b"Never delete customer data", b"NEVER force-push"):
        assert (safety_rule in main.read_bytes()) == (safety_rule in original)
    assert loadout("rules", "validate", "--json").json["valid"]
    once = files_in(repository)
    assert once["AGENTS.md.bak"] == original
    markdown = [content for name, content in once.items() if name.endswith(".md")]
    assert hazard != "crlf.md" or all(b"\n" not in each.replace(b"\r\n", b"") for each in markdown)
    loadout("rules", "split", "--yes")
    assert files_in(repository) == once
    loadout("rules", "split", "--undo")
    assert files_in(repository) == {"AGENTS.md": original}
    assert not (repository / ".claude").exists()


_BLOCKS = st.sampled_from(
    [
        *(f"{marks} {t}\n" for marks in ("#", "##", "###") for t in ("Été", "a|b", "CON", "", "?")),
        *(
            "Setext\n---\n",
            "---\n",
            "\n",
            "  \n",
            "```\n",
            "~~~\n## fenced\n~~~\n",
            "> ## quoted\n",
        ),
        *("<!-- begin -->\n", "<!-- end -->\n", "<!--\n", "## Rules Index\n", "a\x0cb\r", "a: b\n"),
        *(long(title) for title in ("Été", "Été (2)", "index", "../up", "x" * 300, "`a`: [b]")),
    ]
)


@settings(max_examples=100)
@given(
    st.lists(_BLOCKS, max_size=10).map("".join),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_generated_markdown(loadout, files_in, tmp_path, text, newline, encoding, is_cut):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    main = root / "CLAUDE.md"
    original = (text.rstrip("\n") if is_cut else text).replace("\n", newline).encode(encoding)
    main.write_bytes(original)
    loadout("rules", "split", main, "--yes")
    assert not lost(original, main, root, encoding)
    if ids_in(root):
        loadout("rules", "validate", "--repo-root", root)
        once = files_in(root)
        loadout("rules", "split", main, "--yes")
        assert files_in(root) == once
        loadout("rules", "split", main, "--undo")
    assert files_in(root) == {"CLAUDE.md": original}


@pytest.mark.parametrize(
    "section",
    [
        long("Security"),
        long("Sécurité"),
        long("安全规则"),
        long("House rules (non-negotiable)"),
        long("Git", "- Never force-push a shared branch.\n"),
        long("Git", "- DO NOT amend.\n"),
        long("Git", "### Forbidden\n"),
        "# Safety\n\n" + long("Git"),
        long("Git", "@docs/git.md\n"),
        "<!-- ygg:begin -->\n" + long("Memory") + "<!-- ygg:end -->\n",
    ],
    ids=range(10),
)
def test_what_must_stay_loaded_stays(loadout, repository, main, section):
    main.write_text("# Shop\n\n" + long("Zebras") + section, "utf-8")
    loadout("rules", "split", "--yes")
    assert ids_in(repository) == ["zebras"]
    assert section in main.read_text("utf-8")


def test_the_saving_is_measured_and_the_rules_route(loadout, main, repository, monkeypatch):
    before = model.tokens_of(main.read_bytes().decode())
    (repository / "src").mkdir()
    monkeypatch.chdir(repository / "src")
    printed = loadout("rules", "split", "--yes").out
    assert f"{before} → {model.tokens_of(main.read_bytes().decode())} tokens" in printed
    (found,) = loadout("match", "feed the okapi", "--json").json
    assert found["path"] == str(repository / ".claude" / "loadout" / "okapis.md")


def test_a_persons_own_rules_route_in_every_project(loadout, scratch_home):
    main = scratch_home / ".codex" / "AGENTS.md"
    main.parent.mkdir()
    main.write_text(long("Okapis"))
    loadout("rules", "split", main, "--yes")
    assert "`~/.claude/loadout/okapis.md`" in main.read_text()
    assert [found["id"] for found in loadout("match", "okapi", "--json").json] == ["okapis"]


def test_a_heading_typed_with_a_no_break_space(loadout, main, repository):
    main.write_text(long("Zebras").replace("## ", "##\xa0"), "utf-8")
    loadout("rules", "split", "--yes")
    assert ids_in(repository) == ["zebras"]


def test_answers(loadout, main, repository, monkeypatch, files_in):
    before = files_in(repository)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "[NOT_CONFIRMED]" in loadout("rules", "split", code=1).err
    assert "[BAD_USAGE]" in loadout("rules", "split", "--yes", "--dryrun", code=1).err
    assert "okapis.md" in loadout("rules", "split", "--dry-run").out
    assert files_in(repository) == before
    monkeypatch.setattr("sys.stdin", io.StringIO("no\ny\n"))
    loadout("rules", "split")
    assert ids_in(repository) == ["okapis"]
    assert long("Zebras") in main.read_text()


def test_a_later_split_overwrites_nothing_and_is_undone_alone(loadout, main, repository, files_in):
    (repository / ".claude" / "loadout").mkdir(parents=True)
    (repository / ".claude" / "loadout" / "Zebras.md").write_text("Mine.")
    loadout("rules", "split", "--yes")
    main.write_text(main.read_text() + "\n" + long("Okapis"))
    before = files_in(repository)
    loadout("rules", "split", "--yes")
    assert ids_in(repository) == ["zebras-2", "okapis", "okapis-2"]
    assert main.read_text().count("Rules Index") == 1
    loadout("rules", "split", "--undo")
    assert ids_in(repository) == ["zebras-2", "okapis"]
    index = {".claude/loadout/index.json": b""}
    assert files_in(repository) | index == before | index


def test_undo_keeps_later_edits(loadout, main, repository):
    original = main.read_bytes()
    loadout("rules", "split", "--yes")
    for file, line in {
        main: "\nMain edit.",
        repository / ".claude/loadout/zebras.md": "Rule edit.",
    }.items():
        file.write_text(file.read_text() + line)
    loadout("rules", "split", "--undo")
    assert not list(repository.glob(".claude/loadout/*.md"))
    assert not lost(original + b"Main edit.\nRule edit.", main, repository)
    assert "Rules Index" not in main.read_text()


@pytest.mark.parametrize("steps", range(2, 6))
def test_a_split_that_was_cut_short_is_undone(loadout, main, files_in, monkeypatch, steps):
    before, apply = files_in(main.parent), edits.apply
    with monkeypatch.context() as patch:
        patch.setattr(edits, "apply", lambda planned: apply(planned[:steps]))
        loadout("rules", "split", "--yes")
    assert main.read_bytes() == before["CLAUDE.md"]
    loadout("rules", "split", "--undo")
    assert files_in(main.parent) == before


def test_a_plan_that_drops_a_line_is_refused(loadout, main, files_in, monkeypatch):
    before, whole = files_in(main.parent), split._main_file
    monkeypatch.setattr(split, "_main_file", lambda *a: whole(*a).replace(b"# Shop", b""))
    assert "[WOULD_LOSE_TEXT]" in loadout("rules", "split", "--yes", code=1).err
    assert files_in(main.parent) == before


def test_an_edit_made_during_the_questions_survives(loadout, main, monkeypatch):
    monkeypatch.setattr("click.confirm", lambda *_, **__: main.write_text("Edited."))
    assert "[FILE_CHANGED]" in loadout("rules", "split", code=1).err
    assert main.read_text() == "Edited."


@pytest.mark.needs("symlinks")
def test_nothing_is_written_outside_the_repository(loadout, main, repository, tmp_path):
    (tmp_path / "outside").mkdir()
    (repository / "linked").symlink_to(tmp_path / "outside")
    for folder in ("../outside", "linked", ".git/rules"):
        refused = loadout("rules", "split", "--yes", "--rules-dir", folder, code=1)
        assert "[OUTSIDE_REPOSITORY]" in refused.err
    assert not list((tmp_path / "outside").iterdir())


def test_the_folder_that_claude_code_loads_saves_nothing_and_drift_is_found(loadout, main):
    assert "saves nothing" in loadout("rules", "split", "-y", "--rules-dir", ".claude/rules").err
    assert loadout("rules", "validate", "--json").json["issues"] == []
    folder = main.parent / ".claude" / "rules"
    (folder / "okapis.md").rename(folder / "stray.md")
    (folder / "zebras.md").write_text("---\nid: other\npriority: core\n---\n")
    issues = loadout("rules", "validate", "--json", code=1).json["issues"]
    assert [issue["code"] for issue in issues] == (
        "DRIFT_ID DRIFT_PRIORITY DRIFT_KEYWORDS MISSING_REF ORPHAN_FILE".split()
    )


def test_memory_and_signals(loadout, main, repository, files_in):
    (repository / "signals.json").write_text('{"domainSignals": ["words", "wor"]}')
    topics = long("Topics", "- [Signals](CLAUDE.md)\n")
    (repository / "MEMORY.md").write_text(long("Zebras") + topics)
    before = files_in(repository)
    loadout("rules", "split", "--yes", "--memory", "--signals", "signals.json")
    assert ids_in(repository) == ["zebras", "okapis", "zebras-2"]
    assert "| okapis, words |" in main.read_text()
    assert topics in (repository / "MEMORY.md").read_text()
    loadout("rules", "split", "--undo")
    assert files_in(repository) == before


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_no_copy_holds_the_memory_block(loadout, repository, main, encoding, newline):
    def encoded(text):
        return text.replace("\n", newline).encode(encoding)

    text = main.read_text() + "<!-- ygg:begin -->\n- Axolotls bite\n<!-- ygg:end -->\n"
    main.write_bytes(encoded(text))
    loadout("rules", "split", "--yes")
    assert (repository / "CLAUDE.md.bak").read_bytes() == encoded(
        text.replace("- Axolotls bite\n", "")
    )
    main.write_bytes(
        main.read_bytes().decode(encoding).replace("Axolotls", "Eels").encode(encoding)
    )
    assert "restored" in loadout("rules", "split", "--undo").out
    assert main.read_bytes() == encoded(text.replace("Axolotls", "Eels"))
    assert not (repository / "CLAUDE.md.bak").exists()


def test_a_file_in_a_code_page_keeps_its_bytes_and_gets_no_second_encoding(loadout, main, files_in):
    original = (main.read_text() + "- Le café est prêt.\n").encode("cp1252")
    main.write_bytes(original)
    loadout("rules", "split", "--yes")
    assert ids_in(main.parent) == ["zebras", "okapis"]
    assert not lost(original, main, main.parent)
    loadout("rules", "split", "--undo")
    assert main.read_bytes() == original

    main.write_bytes(long("Été").encode("cp1252"))
    before = files_in(main.parent)
    assert "CLAUDE.md is not valid UTF-8" in loadout("rules", "split", "--yes", code=1).err
    assert files_in(main.parent) == before
