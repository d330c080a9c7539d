"""Memories follow the files that they mirror, whichever copies the machines have."""

import os
import shutil
from contextlib import chdir, nullcontext
from itertools import permutations

import pytest

from tests.importers.test_pipeline import bring
from tests.support.checkouts import git, repository
from tests.support.samples import texts, write, write_rows
from tests.support.stores import exchange, files_holding
from ygg.importers import discover, following
from ygg.importers.report import KEPT_SINCE, REMOVED_ELSEWHERE
from ygg.importers.seed import Choices, Seeding, SeedReport

TABS, MAKE = "Style\n\nUse tabs.", "Tests\n\nRun make."


def rules(folder, *sections, name="CLAUDE.md"):
    return write(folder / name, "".join(f"## {each}\n\n" for each in sections))


def commit(folder, *sections):
    rules(folder, *sections)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Change the rules")


def seed(machine, folder, *, dry_run=False):
    with chdir(folder):
        found = discover.everywhere(outcome := SeedReport())
    seeding = Seeding(machine.context, found, Choices(), outcome)
    seeding.run(lambda _: nullcontext(lambda *_: None), lambda: None, dry_run=dry_run)
    return outcome


def key_of(machine, text):
    (key,) = (each["id"] for each in machine.list() if each["content"] == text)
    return key


@pytest.fixture
def shop(tmp_path, local):
    rules(tmp_path / "shop", TABS, MAKE)
    seed(local, tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def three(local, new_local, tmp_path):
    """Seeds a machine's own folder, lets all sync, and gives the rules that all then have."""
    machines = [local, new_local("desktop"), new_local("server")]

    def run(number, *sections):
        folder = tmp_path / str(number) / "shop"
        if sections:
            rules(folder, *sections)
        seed(machines[number], folder)
        for one, other in permutations(machines, 2):
            exchange(one, other)
        assert machines[0].texts() == machines[1].texts() == machines[2].texts()
        return local.texts()

    return run


def test_a_removal_holds_everywhere_whatever_older_copies_say(three):
    assert three(0, TABS, MAKE) == three(1, TABS, MAKE) == [TABS, MAKE]
    assert three(2, MAKE) == three(2) == [TABS, MAKE], "it never had the section"
    assert three(0, MAKE) == [MAKE]
    assert three(1, MAKE, TABS) == three(2, TABS, MAKE) == [MAKE], "both are behind"
    assert three(0, TABS, MAKE) == [TABS, MAKE]
    assert three(1, MAKE) == [TABS, MAKE], "it catches up with the removal only now"
    assert three(1, TABS, MAKE) == [TABS, MAKE]
    assert three(1, MAKE) == three(0) == three(2) == [MAKE]


def test_a_copy_that_is_behind_does_not_bring_back_an_earlier_wording(three):
    three(0, TABS)
    spaces = "Style\n\nUse spaces."
    assert three(0, spaces) == three(1, TABS) == three(1, TABS) == [spaces]
    assert three(0, TABS) == [TABS]


def test_a_new_rule_under_an_ended_heading_holds(three):
    three(0, TABS, MAKE)
    three(0, MAKE)
    assert three(1, "Style\n\nUse spaces.", MAKE) == ["Style\n\nUse spaces.", MAKE]


@pytest.mark.parametrize(
    ("sections", "archived"),
    [
        (["Layout\n\nUse tabs.", MAKE], 1),
        (["Code\n\nUse tabs.", "Data\n\nUse spaces.", MAKE], 1),
        ([TABS, MAKE], 0),
        ([MAKE, TABS], 0),
        ([], 2),
    ],
)
def test_the_memories_are_the_sections_of_today(local, shop, sections, archived):
    rules(shop, *sections)
    assert seed(local, shop, dry_run=True).archived == archived
    assert local.texts() == [TABS, MAKE]
    assert (seed(local, shop).archived, local.texts()) == (archived, sorted(sections))
    root = local.root()
    assert (seed(local, shop).archived, local.root()) == (0, root)
    rules(shop, TABS, MAKE)
    assert seed(local, shop, dry_run=True).restored == seed(local, shop).restored == archived
    assert local.texts() == [TABS, MAKE]


def test_one_of_two_sections_with_the_same_heading(local, shop):
    for sections in ([TABS, "Style\n\nWrap at 80."], ["Style\n\nWrap at 80."]):
        rules(shop, *sections)
        seed(local, shop)
        assert local.texts() == sections


@pytest.mark.parametrize("name", ["AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/style.md"])
def test_a_rule_lasts_while_any_file_has_it(local, tmp_path, name):
    shop = repository(tmp_path / "shop")
    first = rules(shop, TABS)
    seed(local, shop)
    first.unlink()
    moved = rules(shop, TABS, name=name)
    assert (seed(local, shop).archived, local.texts()) == (0, [TABS])
    moved.unlink()
    assert (seed(local, shop).archived, local.texts()) == (1, [])


@pytest.mark.parametrize(
    "content",
    [
        b"## Style\n\nUse tabs.\n" + b"\0" * 20,
        bytes(range(256)),
        b"<<<<<<< a\n=======\n>>>>>>> b\n",
    ],
)
def test_a_damaged_file_ends_nothing(local, shop, content):
    (shop / "CLAUDE.md").write_bytes(content)
    assert (seed(local, shop).archived, local.texts()) == (0, [TABS, MAKE])


def test_a_file_that_is_being_written_ends_nothing(local, shop, monkeypatch):
    def finished_meanwhile(*arguments, follow=following.follow, **options):
        rules(shop, TABS, MAKE)
        follow(*arguments, **options)

    rules(shop, TABS)
    monkeypatch.setattr(following, "follow", finished_meanwhile)
    assert (seed(local, shop).archived, local.texts()) == (0, [TABS, MAKE])


def test_an_absent_or_unmounted_folder_ends_nothing(local, shop, tmp_path):
    os.chdir(tmp_path)
    shop.rename(tmp_path / "away")
    assert seed(local, tmp_path).archived == 0
    shop.mkdir()
    assert (seed(local, shop).archived, local.texts()) == (0, [TABS, MAKE])


@pytest.mark.parametrize("edit", [{"content": "Style\n\nTabs, mostly."}, {"pinned": True}])
def test_what_the_person_made_their_own_stays_and_is_named(local, shop, edit):
    local.edit(id=(key := key_of(local, TABS)), **edit)
    rules(shop, MAKE)
    outcome = seed(local, shop)
    assert [(each["id"], each["reason"]) for each in outcome.skipped] == [(key, KEPT_SINCE)]
    assert (outcome.archived, local.texts()) == (0, [edit.get("content", TABS), MAKE])


def test_the_persons_archiving_and_unarchiving_stand(local, three):
    three(0, TABS, MAKE)
    three(1, TABS, MAKE)
    tabs, make = key_of(local, TABS), key_of(local, MAKE)
    local.edit(id=make, archived=True)
    assert three(0, "Other\n\nRule.") == ["Other\n\nRule."]
    local.edit(id=tabs, archived=False)
    assert three(0) == three(1, "Other\n\nRule.") == ["Other\n\nRule.", TABS]
    assert three(0, TABS, MAKE) == [TABS]


def test_branches_worktrees_and_clones(local, new_local, tmp_path):
    shop = repository(tmp_path / "shop", "https://example.org/me/shop.git")
    commit(shop, MAKE)
    git(shop, "branch", "early")
    commit(shop, TABS, MAKE)
    git(shop, "worktree", "add", "-q", "-b", "late", tree := tmp_path / "tree")
    seed(local, shop)
    for older in ("early", "main~1", "main"):
        git(shop, "checkout", "-q", older)
        assert (seed(local, shop).archived, local.texts()) == (0, [TABS, MAKE])

    git(shop, "checkout", "-qb", "tidy")
    commit(shop, MAKE)
    assert (seed(local, shop).archived, local.texts()) == (1, [MAKE])
    assert [each["reason"] for each in seed(local, tree).skipped] == [REMOVED_ELSEWHERE]
    git(shop, "checkout", "-q", "main")
    assert (seed(local, shop).restored, local.texts()) == (0, [MAKE])

    git(shop, "checkout", "-q", "tidy")
    commit(shop, TABS, MAKE)
    git(tmp_path, "clone", "-q", shop, clone := tmp_path / "other" / "shop")
    git(clone, "remote", "set-url", "origin", "https://example.org/me/shop.git")
    exchange(local, desktop := new_local("desktop"))
    assert (seed(desktop, clone).restored, desktop.texts()) == (1, [TABS, MAKE])


def test_a_file_that_git_does_not_track_is_the_same_on_every_branch(local, tmp_path):
    shop = repository(tmp_path / "shop")
    rules(shop, TABS, MAKE, name="CLAUDE.local.md")
    seed(local, shop)
    git(shop, "checkout", "-qb", "work")
    rules(shop, MAKE, name="CLAUDE.local.md")
    assert (seed(local, shop).archived, local.texts()) == (1, [MAKE])


def test_what_an_earlier_release_seeded_follows_too(local, shop):
    with local.store.write() as transaction:
        transaction.db.execute("DELETE FROM state WHERE topic = 'import_sightings'")
    rules(shop, MAKE)
    assert (seed(local, shop).archived, local.texts()) == (1, [MAKE])


@pytest.mark.parametrize("path", ["notes/{}.md", "-srv-kiln/memory/{}.md", ".cursor/rules/{}.mdc"])
def test_an_imported_folder_is_followed(local, tmp_path, path):
    kept, deleted, emptied = (write(tmp_path / path.format(name), name) for name in "abc")
    bring(local, kept.parent, "kiln")
    deleted.unlink()
    emptied.write_text("")
    assert bring(local, kept, "kiln").archived == seed(local, kept.parent).archived == 0
    assert (bring(local, kept.parent, "kiln").archived, set(local.texts())) == (2, {"a"})
    assert bring(local, kept.parent, "other").archived == 0


def test_an_export_is_not_followed(local, tmp_path):
    bring(local, write_rows(tmp_path / "a.jsonl", {"content": "one"}, {"content": "two"}))
    bring(local, write_rows(tmp_path / "a.jsonl", {"content": "one"}))
    assert local.texts() == ["one", "two"]


def test_a_delete_leaves_no_path_behind(local, tmp_path):
    folder = write(tmp_path / "notes/Zebra.md", "stripes").parent
    bring(local, folder)
    local.delete(id=local.list()[0]["id"])
    bring(local, folder)
    shutil.rmtree(folder)
    local.engine.upkeep()
    local.engine.close()
    assert files_holding(local.home.path, "Zebra") == []


def test_seed_says_what_it_archives(ygg, scratch_home):
    file = rules(scratch_home / ".claude", TABS, MAKE)
    ygg("seed")
    file.unlink()
    assert "would archive 2" in ygg("seed", "--dry-run").out
    assert "archived 2" in ygg("seed").out
    assert texts(ygg) == []
