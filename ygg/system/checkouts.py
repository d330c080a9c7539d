"""What a git checkout says about itself. Read from git's files: starting git would slow a hook."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.errors import YggError
from ygg.system import textfiles
from ygg.system.home import Home
from ygg_sync import atomic

_MAX_FILE_BYTES = 1024 * 1024
_REMOTE = re.compile(r'^\s*\[(?i:remote)\s+"([^"]*)"\s*\](.*?)(?=^\s*\[|\Z)', re.M | re.S)
_URL = re.compile(r'^\s*(?i:url)\s*=\s*(?:"([^"\n]*)"|([^#;\n]*))', re.M)
_SUBMODULE_PATH = re.compile(r'^\s*path\s*=\s*"?(.*?)/?"?\s*$', re.M)
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_BRANCH = "ref: refs/heads/"
# What HEAD names in a repository that keeps its references in a reftable.
_NO_BRANCH = ".invalid"
# A history that takes git longer is known by its remotes alone.
GIT_WAIT_S = 5.0
# Leaves a hook the time to answer. The next caller with more time asks again.
HOOK_GIT_WAIT_S = 0.8


class Checkout(NamedTuple):
    top: Path
    own: Path
    """The git directory of this worktree."""
    common: Path
    """The one that all worktrees share."""

    def urls(self) -> list[tuple[str, str]]:
        """Each remote's name and URL, `origin` first."""
        found = [
            (name, (quoted or bare).strip())
            for name, section in _REMOTE.findall(small_file(self.common / "config"))
            for quoted, bare in _URL.findall(section)
        ]
        return sorted(found, key=lambda remote: remote[0] != "origin")

    def main_folder(self) -> Path:
        if self.common.name.startswith("."):
            return self.common.parent
        return self.common.with_name(self.common.name.removesuffix(".git"))

    def branch(self) -> str:
        """Empty on a detached HEAD."""
        head = small_file(self.own / "HEAD").strip()
        return head[len(_BRANCH) :].removesuffix(_NO_BRANCH) if head.startswith(_BRANCH) else ""

    def superproject(self) -> "Checkout | None":
        """The checkout that has this one as a submodule."""
        outer = find(self.top.parent) if self.top.parent != self.top else None
        paths = _SUBMODULE_PATH.findall(small_file(outer.top / ".gitmodules")) if outer else []
        return outer if outer and self.top.relative_to(outer.top).as_posix() in paths else None

    def root_commit(self, home: Home, wait_s: float) -> str:
        """Empty if unknown. Git is asked once; the home keeps the answer under a hashed name."""
        if os.path.exists(self.common / "shallow"):
            return ""
        cache = self._cache(home)
        known, no_commit_yet = small_file(cache), f"none at {_changed_at(self.own)}"
        settled = (no_commit_yet, _longer_than(wait_s), _longer_than(GIT_WAIT_S))
        if not (_COMMIT.fullmatch(known) or known in settled):
            known = _ask_git_for_root(self.top, wait_s) or no_commit_yet
            _keep(home, cache, known)
        return known if _COMMIT.fullmatch(known) else ""

    def former_origins(self, home: Home, origin: str) -> tuple[str, ...]:
        """Digests of the other origins that this clone was seen with. Notes the present one."""
        cache, own = self._cache(home).with_suffix(".origins"), digest(origin)
        seen = small_file(cache).split()
        if own not in seen:
            _keep(home, cache, " ".join([*seen, own]))
        return tuple(each for each in seen if each != own)

    def _cache(self, home: Home) -> Path:
        # Git writes `description` once, so it tells a new clone from an old one at the same path.
        made = _changed_at(self.common / "description") or _changed_at(self.common / "config")
        return home.roots / digest(f"{self.common} {made}")


def digest(text: str) -> str:
    from ygg.system.digests import digest_of

    return digest_of(text)[:32]


def _keep(home: Home, cache: Path, text: str) -> None:
    with suppress(OSError):
        for folder in (home.run, home.roots):
            folder.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        cache.write_text(text, "utf-8")


def find(folder: Path) -> Checkout | None:
    """The nearest one, here or above."""
    for top in (folder, *folder.parents):
        dot_git = top / ".git"
        if os.path.isdir(dot_git):
            return Checkout(top, dot_git, dot_git)
        if (pointer := small_file(dot_git)).startswith("gitdir:"):
            own = top / pointer.removeprefix("gitdir:").strip()
            common = os.path.normpath(own / small_file(own / "commondir").strip())
            return Checkout(top, own, Path(common))
    return None


def small_file(path: Path) -> str:
    """Its text, or nothing if it cannot be read."""
    try:
        content = textfiles.read_bytes(path, _MAX_FILE_BYTES) if os.path.isfile(path) else b""
        return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    except (OSError, YggError):
        return ""


def _changed_at(path: Path) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return 0


def _longer_than(wait_s: float) -> str:
    return f"longer than {wait_s} s"


def _ask_git_for_root(top: Path, wait_s: float) -> str:
    """By first parents, so that a history which was merged in does not count."""
    import subprocess

    from ygg_sync import programs

    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        answer = programs.run(
            ["git", "-C", top, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"],
            None,
            wait_s,
            env=environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"},
            creationflags=programs.NO_WINDOW,
        )
    except subprocess.TimeoutExpired:
        return _longer_than(wait_s)
    except (OSError, ValueError):
        return ""
    commit = _COMMIT.match(answer.stdout.decode(errors="replace"))
    return commit[0] if commit else ""
