"""A file's mark tells a checkout that is behind a note from one that has moved past it."""

import pytest

from tests.support.checkouts import git, repository
from tests.support.spaces import standing_in
from ygg.store.writes.applicability_fields import FILES_SEEN_AT
from ygg.system.places import git_state

BEHIND = {"new.py": "not here yet", "pay.py": "not here yet"}
PAST = {"new.py": "gone", "pay.py": "changed"}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(git_state, "_ALLOWANCE_S", 60)


@pytest.fixture
def laptop(tmp_path):
    return repository(tmp_path / "shop", files=["pay.py"])


@pytest.fixture
def desktop(tmp_path, laptop):
    git(tmp_path, "clone", "-q", laptop, tmp_path / "desktop" / "shop")
    return tmp_path / "desktop" / "shop"


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")


def note(local, folder, *, committed):
    for name in BEHIND:
        (folder / name).write_text("as the note saw it")
    if committed:
        commit(folder)
    key = standing_in(local, folder)("remember", content="See new.py and pay.py", project="shop")
    return lambda there: standing_in(local, there)("get", id=key["id"])["file_marks"]


def move_on(folder):
    (folder / "new.py").unlink()
    (folder / "pay.py").write_text("later")


def reviewed(local, folder):
    return "stale_files" in str(standing_in(local, folder)("review", project="shop"))


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("is_old", [True, False])
def test_behind_then_level_then_past(local, laptop, desktop, committed, is_old):
    marks = note(local, laptop, committed=committed)
    if is_old:
        local.edit(id=local.list()[0]["id"], metadata={FILES_SEEN_AT: None})
    assert (marks(desktop), reviewed(local, desktop)) == (BEHIND, False)
    if not committed:
        commit(laptop)
    git(desktop, "fetch", "-q")
    assert marks(desktop) == BEHIND
    git(desktop, "pull", "-q")
    assert marks(desktop) == {}
    move_on(laptop)
    assert marks(laptop) == PAST
    commit(laptop)
    git(desktop, "pull", "-q")
    assert (marks(desktop), reviewed(local, desktop)) == (PAST, True)


def test_a_draft_that_was_never_committed_as_the_note_saw_it(local, laptop, desktop):
    marks = note(local, laptop, committed=False)
    move_on(laptop)
    assert marks(laptop) == PAST
    commit(laptop)
    git(desktop, "pull", "-q")
    assert (marks(laptop), marks(desktop)["pay.py"]) == (PAST, "changed")


def test_another_branch_until_it_is_squashed_in(local, laptop):
    git(laptop, "checkout", "-qb", "work")
    marks = note(local, laptop, committed=True)
    git(laptop, "checkout", "-q", "main")
    git(laptop, "pack-refs", "--all")
    assert marks(laptop) == BEHIND
    git(laptop, "merge", "--squash", "work")
    git(laptop, "commit", "-qm", "Squashed")
    move_on(laptop)
    commit(laptop)
    assert marks(laptop) == PAST


def test_git_is_asked_only_about_a_difference_and_only_once(local, laptop, desktop, monkeypatch):
    asked, real = [], git_state.versions
    monkeypatch.setattr(git_state, "versions", lambda *given: asked.append(given) or real(*given))
    marks = note(local, laptop, committed=True)
    assert (marks(laptop), asked) == ({}, [])
    assert (marks(desktop), marks(desktop), len(asked)) == (BEHIND, BEHIND, 2)


def test_with_no_time_for_git_nothing_is_called_obsolete(local, laptop, desktop, monkeypatch):
    marks = note(local, laptop, committed=True)
    monkeypatch.setattr(git_state, "_ALLOWANCE_S", 0)
    assert set(marks(desktop).values()) == {"differs here"}
    monkeypatch.setattr(git_state, "_ALLOWANCE_S", 60)
    assert marks(desktop) == BEHIND
