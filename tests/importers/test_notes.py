"""Notes as people and their plugins really write them."""

import json
import subprocess
import uuid

import pytest

from tests.support.samples import write
from ygg.domain.frontmatter import split
from ygg.importers import folders
from ygg.importers.readers.markdown import tags_of

PLUGIN = "---\nupdated: 2026-01-02\n---\n"
CONFLICT = "<<<<<<< HEAD\nAt dawn\n=======\nAt noon\n>>>>>>> theirs\n"


@pytest.mark.parametrize("kind", ["basic-memory", "obsidian", "claude-auto-memory"])
@pytest.mark.parametrize("second", ["tags: [kiln]", "tags: [kiln]\nsummary: Fire: twice"])
def test_every_reader_takes_stacked_blocks_for_front_matter(ygg, tmp_path, kind, second):
    write(tmp_path / "memory/Kiln.md", f"{PLUGIN}{PLUGIN}\n---\n{second}\n---\nAt dawn\n")
    ygg("import", tmp_path / "memory", "--from", kind)
    (memory,) = ygg.json("list")
    assert (memory["content"], "kiln" in memory["tags"]) == ("Kiln\n\nAt dawn", True)


def test_prose_between_rulers_is_no_second_block():
    body = "---\nNote: this matters.\nIt goes on: here.\nAnd on\n---\nEnd"
    assert split(PLUGIN + body, stacked=True).body == body


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("Sow #seeds#beans now", "seeds beans"),
        ('---\ntags: "#seeds#beans"\n---\n', "seeds beans"),
        ("---\ntags: #seeds#beans\n---\n", "seeds beans"),
        ("---\ntags: #seeds, #beans\n---\n", "seeds beans"),
        ("---\ntags: [#seeds#beans, peas]\n---\n", "seeds beans peas"),
        ("---\ntags:\n  - #seeds#beans\n  - c#\n---\n", "seeds beans c#"),
        ("---\ntags: #mine\n  - seeds # a comment\n---\n", "seeds"),
        ("The header is #ff8800 #design", "design"),
        ("#fff #FFFFFF #0af #aabbcc #ff880080 #123#456", ""),
        ("#facade #cafe #e2e #2fa #dec2025 #add", "facade cafe e2e 2fa dec2025 add"),
        ("C#sharp and https://example.org/#top#end", ""),
    ],
)
def test_tags(text, tags):
    assert tags_of(*split(text)[:2]) == tags.split()


def test_a_conflict_is_reported_and_an_example_of_one_is_imported(ygg, tmp_path):
    write(tmp_path / "notes/merged.md", CONFLICT)
    write(tmp_path / "notes/git.md", f"It looks so:\n```\n{CONFLICT}```\n")
    report = ygg.json("import", tmp_path / "notes", code=1)
    (skipped,) = report["skipped"]
    assert (report["added"], skipped["file"][-9:]) == (1, "merged.md")
    assert "conflict markers" in skipped["reason"]


@pytest.mark.parametrize("verb", ["import", "distill"])
def test_a_note_as_claude_code_stamps_it_keeps_its_session(ygg, tmp_path, verb):
    stamp = {"originSessionId": str(uuid.uuid4()), "modified": "2027-01-02T05:40:57.290Z"}
    lines = "".join(f"  {name}: {value}\n" for name, value in stamp.items())
    write(tmp_path / "memory/MEMORY.md", "")
    write(tmp_path / "memory/a.md", f"---\nname: Token for CI\nmetadata:\n{lines}---\nAsk ops")
    ygg(verb, tmp_path / "memory")
    assert ygg.json("list")[0]["metadata"]["properties"]["metadata"] == stamp


def test_projects_that_share_a_claude_folder_are_parted(ygg, tmp_path):
    owner = tmp_path / "projects" / folders.slug_of("/work/日本")
    call = {"type": "tool_use", "name": "Write", "input": {"file_path": f"{owner}/memory/rice.md"}}
    for session, directory, calls in [("a", "/work/日本", []), ("b", "/work/中国", [call])]:
        row = {"cwd": directory, "type": "assistant", "message": {"content": calls}}
        write(owner / f"{session}.jsonl", json.dumps(row))
    write(owner / "memory/tea.md", "---\noriginSessionId: a\n---\nGreen")
    write(owner / "memory/rice.md", "Long")
    unknown = write(owner / "memory/salt.md", "Coarse")

    (skipped,) = ygg.json("import", tmp_path / "projects", code=1)["skipped"]
    assert (skipped["file"], "中国 and 日本" in skipped["reason"]) == (str(unknown), True)
    ygg("import", unknown, "--project", "中国")
    found = {each["content"].split()[0]: each["project"] for each in ygg.json("list")}
    assert found == {"tea": "日本", "rice": "中国", "salt": "中国"}
    assert ygg.json("import", tmp_path / "projects", code=1)["added"] == 0


@pytest.mark.parametrize(
    "globs",
    [
        "*.ts,src/**/*.{js,jsx}",
        "*.ts, src/**/*.{js,jsx} # sources",
        '"*.ts, src/**/*.{js,jsx}"',
        '["*.ts", "src/**/*.{js,jsx}"]',
        "[*.ts, src/**/*.{js,jsx}]",
        "\n  - *.ts\n  - src/**/*.{js,jsx}",
    ],
)
def test_a_cursor_rules_globs_in_every_spelling(ygg, tmp_path, globs):
    rule = write(tmp_path / "site/.cursor/rules/web/ts.mdc", f"---\nglobs: {globs}\n---\nNo any")
    ygg("import", rule)
    assert ygg.json("import", tmp_path / "site/.cursor")["duplicates"] == 1
    (memory,) = ygg.json("list")
    assert (memory["project"], memory["type"]) == ("site", "convention")
    assert sorted(memory["files"]) == ["*.ts", "src/**/*.{js,jsx}"]


@pytest.mark.needs("git")
def test_a_packages_cursor_rules_count_from_the_package_and_follow_edits(ygg, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "site"], check=True)
    rule = tmp_path / "site/web/.cursor/rules/ts.mdc"
    ygg("import", write(rule, "---\nglobs: *.ts,/src/password,!*.d.ts,../../x\n---\nNo any"))
    (memory,) = ygg.json("list")
    assert sorted(memory["files"]) == ["web/**/*.ts", "web/src/password"]
    assert memory["metadata"]["other_globs"] == ["!*.d.ts", "../../x"]
    ygg("import", write(rule, "---\nglobs: *.tsx\n---\nNo any"))
    assert list(ygg.json("list")[0]["files"]) == ["web/**/*.tsx"]


def test_a_cursor_rule_goes_by_its_description_and_needs_a_text(ygg, tmp_path):
    rules = tmp_path / "site/.cursor/rules"
    write(rules / "empty.mdc", "---\nalwaysApply: true\nglobs: *.ts\n---\n")
    write(rules / "short.mdc", "---\ndescription: Be brief\n---\n")
    write(rules / "ts.mdc", "---\ndescription: TypeScript style\n---\nNo any")
    assert [each["reason"] for each in ygg.json("import", rules)["skipped"]] == ["it is empty"]
    texts = {memory["content"] for memory in ygg.json("list")}
    assert texts == {"short\n\nBe brief", "TypeScript style\n\nNo any"}


@pytest.mark.parametrize(("above", "line"), [("", 1), ("\n---\ntags: [a]\n---\n\nFirst\n", 7)])
def test_a_secret_is_reported_at_its_line_of_the_file(ygg, tmp_path, above, line):
    note = write(tmp_path / "db.md", f"{above}The password is Xk9!" + "mq2Lp#7v\n")
    (skipped,) = ygg("import", note, "--json", code=1).json["skipped"]
    assert (skipped["line"], "line" in skipped["reason"]) == (line, False)


@pytest.mark.needs("symlinks")
def test_a_linked_folder_is_named(ygg, tmp_path):
    write(tmp_path / "notes/Kiln.md", "At dawn")
    write(tmp_path / "elsewhere/Glaze.md", "Twice")
    (tmp_path / "notes/more").symlink_to(tmp_path / "elsewhere")
    assert "more: it is a link to a folder" in ygg("import", tmp_path / "notes").err
