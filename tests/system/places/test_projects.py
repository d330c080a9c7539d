import subprocess

import pytest

from tests.support import platforms
from ygg.system.places.projects import locate


def detect(folder=None):
    return locate(folder).project


def git(folder, *arguments):
    platforms.require("git")
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path):
    main = tmp_path / "main-folder"
    (main / "src").mkdir(parents=True)
    git(main, "init")
    git(main, "commit", "--allow-empty", "-m", "first")
    git(main, "worktree", "add", tmp_path / "feature")
    return main


def test_subfolders_and_worktrees_are_one_project(repository, tmp_path):
    assert {detect(repository / "src"), detect(tmp_path / "feature")} == {"main-folder"}


@pytest.mark.parametrize(
    "url",
    ["git@example.org:team/kiln.git", "https://example.org/team/kiln/", "/srv/my repos/kiln/.git"],
)
def test_the_origin_names_it(repository, tmp_path, url):
    git(repository, "remote", "add", "upstream", "https://example.org/other")
    git(repository, "remote", "add", "origin", url)
    assert {detect(repository / "src"), detect(tmp_path / "feature")} == {"kiln"}


def test_a_marker_file_and_then_the_environment_win(repository, monkeypatch):
    (repository / ".ygg-project").write_text("Töpferei\r\n", "utf-16")
    assert detect(repository / "src") == "Töpferei"
    monkeypatch.setenv("YGG_PROJECT", "chosen")
    assert detect(repository) == "chosen"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_markers_comments_are_skipped(repository, encoding):
    (repository / ".ygg-project").write_text("# For ygg\n\n  # Really\nTöpferei\n", encoding)
    (repository / "src" / ".ygg-project").write_text("# Nothing yet\n")
    assert detect(repository / "src") == "Töpferei"


def test_else_the_folder():
    assert detect() == "shop"
