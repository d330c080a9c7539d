"""A note goes to the space of the conversation that wrote it, or else stays on this machine."""

import json
import shutil

import pytest

from tests.support.model_server import ModelServer
from tests.support.samples import write, write_rows
from tests.support.spaces import ACME, clone, lines_of
from tests.support.transcripts import claude_row, claude_tool, memories
from ygg.importers import doubts
from ygg.system.places import claude_folders
from ygg.system.places.claude_folders import slug_of


@pytest.fixture(autouse=True)
def server(ygg, local, monkeypatch):
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
    with ModelServer(answer=memories()) as running:
        monkeypatch.setenv("YGG_DISTILL_URL", running.url)
        yield running


@pytest.fixture
def payroll(local, tmp_path):
    local.new_space(name="work", remotes=[ACME])
    return clone(tmp_path / "payroll", "https://github.com/acme/payroll")


@pytest.fixture
def blog(tmp_path):
    return clone(tmp_path / "blog", "https://github.com/me/blog")


@pytest.fixture
def notes(scratch_home):
    settings = {"autoMemoryDirectory": "~/notes"}
    write(scratch_home / ".claude/settings.json", json.dumps(settings, indent=2))
    return write(scratch_home / "notes/MEMORY.md", "").parent


def converse(directory, session, *written):
    calls = [claude_tool("Write", "", file_path=str(each))[0] for each in written]
    rows = [row | {"cwd": str(directory)} for row in [claude_row("Note that down"), *calls]]
    folder = claude_folders.home() / "projects" / slug_of(str(directory))
    return write_rows(folder / f"{session}.jsonl", *rows)


def note(path, session, text="Some text"):
    return write(path, f"---\nmetadata:\n  originSessionId: {session}\n---\n{text}\n")


def places(local):
    found = local.list(limit=0)
    return sorted((each["content"].split()[0], each["project"], each["space"]) for each in found)


@pytest.mark.parametrize("verb", ["seed", "import", "distill"])
def test_each_note_of_a_common_folder_goes_with_its_writer(ygg, local, notes, payroll, blog, verb):
    converse(payroll, "a", note(notes / "pay.md", "a"), notes / "both.md", notes / "MEMORY.md")
    converse(blog, "b", note(notes / "theme.md", "b"), note(notes / "both.md", "b"))
    converse(blog, "c", note(notes / "edited.md", "expired"))
    note(notes / "old.md", "expired")
    write(notes / "MEMORY.md", "Index text")
    said = ygg(verb, *([] if verb == "seed" else [notes])).err
    assert places(local) == [
        ("Index", "payroll", "local"),
        ("both", "imported", "local"),
        ("edited", "blog", "local"),
        ("old", "imported", "local"),
        ("pay", "payroll", "work"),
        ("theme", "blog", "shared"),
    ]
    assert f"Only on this machine: 4 records, because {doubts.NO_WRITER}" in said
    assert [line for line in lines_of(local, "shared") if b"payroll" in line] == []


def test_a_note_outlives_its_transcript_and_so_does_its_delete(ygg, local, notes, payroll):
    transcript = converse(payroll, "a", note(notes / "pay.md", "a"), note(notes / "tax.md", "a"))
    ygg("seed")
    (tax,) = (each["id"] for each in local.list() if each["content"].startswith("tax"))
    ygg("delete", tax, "--yes")
    transcript.unlink()
    assert ygg.json("seed")["added"] == 0
    assert places(local) == [("pay", "payroll", "work")]


def test_another_projects_edit_does_not_follow_a_note_into_its_space(
    ygg, local, notes, payroll, blog
):
    converse(blog, "b", note(notes / "theme.md", "b"))
    ygg("seed")
    converse(payroll, "a", note(notes / "theme.md", "b", "Salaries are paid monthly"))
    assert "theme.md: it has changed" in ygg("seed", code=1).err
    assert [line for line in lines_of(local) if b"Salaries" in line] == []


@pytest.mark.parametrize("project", ["blog", "imported"])
def test_a_note_that_stayed_follows_its_file_and_can_be_moved(ygg, local, notes, payroll, project):
    note(notes / "old.md", "expired")
    (kept,) = ygg.json("seed")["kept_local"]
    assert kept["file"] == str(notes / "old.md")
    note(notes / "old.md", "expired", "Other text")
    assert ygg.json("seed")["updated"] == 1
    ygg("edit", local.list()[0]["id"], "--project", project, "--space", "shared")
    ygg("seed")
    assert places(local) == [("old", project, "shared")]
    note(notes / "old.md", "expired", "Salaries are paid monthly")
    ygg("seed", code=1)
    assert [line for line in lines_of(local, "shared") if b"Salaries" in line] == []


def test_a_note_that_was_filed_in_the_wrong_space_is_named_with_its_cure(
    ygg, local, notes, payroll, blog, monkeypatch
):
    transcript = converse(blog, "a", note(notes / "pay.md", "a"))
    ygg("seed")
    transcript.unlink()
    converse(payroll, "a")
    cure = ygg("seed", code=1).err.split("`")[1].split()
    monkeypatch.chdir(payroll)
    ygg(*cure[1:])
    ygg("seed")
    assert places(local) == [("pay", "payroll", "work")]


def test_a_named_project_settles_the_doubt(ygg, local, notes):
    note(notes / "old.md", "expired")
    assert ygg.json("import", notes, "--project", "blog")["kept_local"] == []
    assert places(local) == [("old", "blog", "shared")]


@pytest.mark.parametrize("file", ["settings.json", "settings.local.json"])
def test_a_projects_own_setting_names_a_folder_of_its_own(ygg, local, payroll, tmp_path, file):
    (payroll / "src").mkdir()
    converse(payroll / "src", "a")
    write(payroll / ".claude" / file, json.dumps({"autoMemoryDirectory": str(tmp_path / "own")}))
    note(tmp_path / "own/pay.md", "expired")
    assert ygg.json("seed")["added"] == 0
    write(tmp_path / "own/MEMORY.md", "- [Pay](pay.md)\n")
    ygg("seed")
    assert places(local) == [("pay", "payroll", "work")]


@pytest.mark.parametrize("scope", ["user", "policy", "project"])
def test_a_setting_may_name_another_projects_usual_folder(
    ygg, local, payroll, blog, tmp_path, monkeypatch, scope
):
    monkeypatch.setattr(claude_folders, "_POLICY", tmp_path / "policy")
    folder = converse(blog, "b").parent / "memory"
    settings = {
        "user": claude_folders.home() / "settings.json",
        "policy": tmp_path / "policy/managed-settings.d/memory.json",
        "project": payroll / ".claude/settings.local.json",
    }
    write(settings[scope], json.dumps({"autoMemoryDirectory": str(folder)}))
    converse(payroll, "a", note(folder / "pay.md", "a"))
    note(folder / "old.md", "expired")
    ygg("seed")
    assert places(local) == [("old", "imported", "local"), ("pay", "payroll", "work")]


@pytest.mark.parametrize(
    "form", ['{{"autoMemoryDirectory": {},}}', '// mine\r\n{{"autoMemoryDirectory": {}}}']
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_that_were_edited_by_hand_are_read(ygg, local, payroll, blog, form, encoding):
    folder = converse(blog, "b").parent / "memory"
    text = form.format(json.dumps(str(folder)))
    (claude_folders.home() / "settings.json").write_bytes(text.encode(encoding))
    converse(payroll, "a", note(folder / "pay.md", "a"))
    ygg("seed")
    assert places(local) == [("pay", "payroll", "work")]


def test_broken_settings_are_refused_by_name_if_they_may_move_the_notes(ygg, local, payroll, blog):
    folder, settings = (
        converse(blog, "b").parent / "memory",
        claude_folders.home() / "settings.json",
    )
    converse(payroll, "a", note(folder / "pay.md", "a"))
    write(settings, json.dumps({"autoMemoryDirectory": str(folder)})[:-1])
    assert str(settings) in ygg("seed", code=2).err
    assert places(local) == []
    write(settings, '{"model": ')
    ygg("seed")


def test_a_long_folder_name_is_cut_as_claude_code_cuts_it():
    folder = "/" + "é😀y/" * 50 + "shop"
    assert slug_of(folder) == "-" + "---y-" * 39 + "---y" + "-ss08bp"


@pytest.mark.needs("names")
def test_a_folder_with_a_cut_name_is_found_without_a_transcript(ygg, local, payroll, tmp_path):
    for name, owner in (("tax", "acme"), ("diary", "me")):
        checkout = clone(tmp_path / ("x" * 200) / name, f"https://github.com/{owner}/{name}")
        note(claude_folders.home() / "projects" / slug_of(str(checkout)) / f"memory/{name}.md", "a")
    ygg("seed")
    assert places(local) == [("diary", "diary", "shared"), ("tax", "tax", "work")]


def test_what_a_removed_checkout_left_stays_here(ygg, local, server, payroll, tmp_path):
    server.answer = memories("Salaries are paid monthly")
    note(converse(tmp_path / "fix-tax", "a").parent / "memory/pay.md", "a")
    note(claude_folders.home() / "projects/-gone-ledger/memory/tax.md", "expired")
    converse(payroll / ".claude/worktrees/gone", "b")
    assert f"3 records, because {doubts.LOST_FOLDER}" in ygg("seed").err
    assert places(local) == [
        ("Salaries", "fix-tax", "local"),
        ("Salaries", "payroll", "work"),
        ("pay", "fix-tax", "local"),
        ("tax", "gone-ledger", "local"),
    ]


@pytest.mark.parametrize("space", ["shared", "work"])
def test_a_removed_folder_is_no_doubt_where_the_answer_is_clear(
    ygg, local, server, tmp_path, space
):
    server.answer = memories("Salaries are paid monthly")
    if space == "work":
        local.new_space(name="work", folders=[str(tmp_path / "job")])
    converse(tmp_path / "job/gone", "a")
    ygg("seed")
    assert places(local) == [("Salaries", "gone", space)]


def test_a_transcript_without_a_folder_stays_here(ygg, local, server, tmp_path):
    server.answer = memories("Salaries are paid monthly")
    ygg("distill", write_rows(tmp_path / "s.jsonl", claude_row("On salaries", cwd="")))
    assert places(local) == [("Salaries", "imported", "local")]


def test_a_removed_checkouts_transcript_is_kept_from_a_distant_model(ygg, local, blog):
    local.new_space(name="work", remotes=[ACME], local_models=True)
    converse(blog, "b")
    command = ("seed", "--dry-run", "--with", "claude")
    assert ygg.json(*command)["withheld"] == {}
    shutil.rmtree(blog)
    assert ygg.json(*command)["withheld"] == {"work": 1}


def test_notes_inside_a_work_checkout_do_not_reach_shared(ygg, local, payroll):
    write(payroll / "wiki/.obsidian/app.json", "{}")
    ygg("distill", write(payroll / "wiki/pay.md", "Monthly").parent)
    said = ygg("import", write(payroll / "docs/tax.md", "At the source").parent).err
    assert places(local) == [("pay", "wiki", "local"), ("tax", "imported", "local")]
    assert doubts.FILED_ELSEWHERE in said
