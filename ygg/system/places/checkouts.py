"""What a checkout of git or jj says about itself.

Starting git would slow a hook. So what stands plainly in git's files is read there, and git is
asked for the rest only when those files have changed. No command used here runs another program.
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ygg.errors import YggError
from ygg.system import caller
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg_sync import atomic

_MAX_FILE_BYTES = 1024 * 1024
_REMOTE = re.compile(r'^\s*\[(?i:remote)\s+"([^"]*)"\s*\](.*?)(?=^\s*\[|\Z)', re.M | re.S)
_URL = re.compile(r'^\s*(?i:url)\s*=\s*(?:"([^"\n]*)"|([^#;\n]*))', re.M)
_SUBMODULE_PATH = re.compile(r'^\s*path\s*=\s*"?(.*?)/?"?\s*$', re.M)
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_BRANCH = "ref: refs/heads/"
# What HEAD names in a repository that keeps its references in a reftable.
_IN_REFTABLE = f"{_BRANCH}.invalid"
# These decide which configuration git reads. Other `GIT_` variables could lead it elsewhere.
_CONFIG_VARIABLES = ("GIT_CONFIG_", "XDG_CONFIG_HOME", "HOME")
_ASK_AGAIN_S = 60
# If git needs longer to find the root commit, the repository is known by its remotes alone.
GIT_WAIT_S = 5.0
# Leaves a hook the time to answer. The next caller with more time asks again.
HOOK_GIT_WAIT_S = 0.8


class _Answer(NamedTuple):
    values: list[Any]
    files: list[str]
    """The files that it depends on, besides the checkout's own."""


class Checkout(NamedTuple):
    top: Path
    own: Path
    """The git directory of this worktree, or the `.jj` of a workspace that has none."""
    common: Path
    """The git directory that all worktrees share."""

    def urls(self, home: Home | None = None, wait_s: float = GIT_WAIT_S) -> list[tuple[str, str]]:
        """Each remote's name with each URL that it has, as written and as git rewrites it.

        `origin` comes first.
        """
        more = self._remembered(home or Home(), "urls", wait_s, self._ask_for_urls)
        found = [*self.written_urls(), *((name, url) for name, url in more)]
        return sorted(found, key=lambda remote: remote[0] != "origin")

    def written_urls(self) -> list[tuple[str, str]]:
        """Those in the repository's own configuration file, for which git is not needed."""
        return [
            (name, (quoted or bare).strip())
            for name, section in _REMOTE.findall(small_file(self.common / "config"))
            for quoted, bare in _URL.findall(section)
        ]

    def main_folder(self) -> Path:
        if self.common.parts[-4:] == (".jj", "repo", "store", "git"):
            return self.common.parents[3]
        if self.common.name.startswith("."):
            return self.common.parent
        return self.common.with_name(self.common.name.removesuffix(".git"))

    def branch(self, home: Home | None = None, wait_s: float = GIT_WAIT_S) -> str:
        """Empty on a detached HEAD, and in a workspace of jj."""
        head = small_file(self.own / "HEAD").strip()
        if head == _IN_REFTABLE:
            return "".join(self._remembered(home or Home(), "branch", wait_s, self._ask_for_branch))
        return head.removeprefix(_BRANCH) if head.startswith(_BRANCH) else ""

    def head(self) -> str:
        """Its commit. Empty if git's plain files do not say."""
        head = small_file(self.own / "HEAD").strip()
        if head.startswith(_BRANCH):
            name, packed = head.removeprefix("ref: "), self.common / "packed-refs"
            head = small_file(self.common / name).strip()
            head = head or small_file(packed).rpartition(f" {name}\n")[0].rpartition("\n")[2]
        return head if _COMMIT.fullmatch(head) else ""

    def until_head_moves(
        self, home: Home, topic: str, wait_s: float, ask: Callable[[], list[Any]]
    ) -> list[Any]:
        """What `ask` said at this commit. Empty if it raised OSError."""
        head, files = self.head(), [str(self.common / "refs/heads" / self.branch(home))]
        found = self._remembered(home, topic, wait_s, lambda _: _Answer([head, *ask()], files))
        return found[1:] if found[:1] == [head] else []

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
            folder = self.common if self._is_jj() else self.top
            known = _ask_git_for_root(folder, wait_s) or no_commit_yet
            _keep(home, cache, known)
        return known if _COMMIT.fullmatch(known) else ""

    def former_origins(self, home: Home, origin: str) -> tuple[str, ...]:
        """Digests of the other origins that this clone was seen with. Notes the present one."""
        cache, own = self._cache(home).with_suffix(".origins"), digest(origin)
        seen = small_file(cache).split()
        if own not in seen:
            _keep(home, cache, " ".join([*seen, own]))
        return tuple(each for each in seen if each != own)

    def _is_jj(self) -> bool:
        return self.own.name == ".jj"

    def _ask_for_branch(self, wait_s: float) -> _Answer:
        name = _git([f"--git-dir={self.own}", "branch", "--show-current"], wait_s)
        return _Answer(name.split(), [])

    def _ask_for_urls(self, wait_s: float) -> _Answer:
        """Those that `written_urls` lacks, without the credentials that they may hold."""
        folder = self.common if self._is_jj() else self.own
        words = [f"--git-dir={folder}", "config", "--list", "--includes", "--show-origin", "-z"]
        fields = _git(words, wait_s).split("\0")
        files, settings = _user_config_files(), []
        for source, setting in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = setting.partition("\n")
            settings.append((key, value))
            if source.startswith("file:"):
                files.append(file := source.removeprefix("file:"))
                if key.startswith("include"):  # That file may be empty, or appear later.
                    files.append(os.path.join(os.path.dirname(file), os.path.expanduser(value)))
        written = self.written_urls()
        more = [
            [name, re.sub(r"(?<=://).*@|\?.*", "", url)]
            for name, url in dict.fromkeys(_remote_urls(settings))
            if (name, url) not in written
        ]
        return _Answer(more, sorted(set(files).difference(self._watched())))

    def _watched(self) -> list[str]:
        """HEAD is among them because a file may be included on one branch only."""
        own = (self.own / name for name in ("config.worktree", "HEAD", "reftable/tables.list"))
        return [path.as_posix() for path in (self.common / "config", *own)]

    def _remembered(
        self, home: Home, topic: str, wait_s: float, ask: Callable[[float], _Answer]
    ) -> list[Any]:
        """Git's last answer. It is asked again once a file that it depends on has changed."""
        variables = sorted(each for each in caller.environ().items() if _is_for_config(each[0]))
        cache = home.roots / digest(f"{topic} {self.own} {variables}")
        try:
            values, files, state = json.loads(small_file(cache))
        except ValueError:
            values, files, state = [], [], ""
        # After a failure, the next minute or a caller with more time or another git tries again.
        attempt = f"{time.time() // _ASK_AGAIN_S} {wait_s} {digest(os.environ.get('PATH', ''))}"
        now = _state_of([*self._watched(), *files])
        if state not in (now, f"{now} {attempt}"):
            try:
                values, files = ask(wait_s)
                state = _state_of([*self._watched(), *files])
            except OSError:
                state = f"{now} {attempt}"
            _keep(home, cache, json.dumps([values, files, state]))
        return list(values)

    def _cache(self, home: Home) -> Path:
        # Git writes `description` once, so it tells a new clone from an old one at the same path.
        made = _changed_at(self.common / "description") or _changed_at(self.common / "config")
        return home.roots / digest(f"{self.common} {made}")


def _remote_urls(settings: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each remote's URLs, and what `insteadOf` and `pushInsteadOf` make of them."""

    def named(section: str, *variables: str) -> list[tuple[str, str]]:
        return [
            (key.partition(".")[2].rpartition(".")[0], value)
            for variable in variables
            for key, value in settings
            if key.startswith(f"{section}.") and key.endswith(f".{variable}")
        ]

    for name, url in named("remote", "url", "pushurl"):
        yield name, url
        for rewrites in (named("url", "insteadof"), named("url", "pushinsteadof")):
            if fitting := [(long, short) for long, short in rewrites if url.startswith(short)]:
                long, short = max(fitting, key=lambda rewrite: len(rewrite[1]))
                yield name, long + url.removeprefix(short)


def _is_for_config(variable: str) -> bool:
    return variable.startswith(_CONFIG_VARIABLES)


def _user_config_files() -> list[str]:
    """Git names only those that hold a setting already."""
    user = os.environ.get("HOME") or os.path.expanduser("~")
    folder = caller.environ().get("XDG_CONFIG_HOME") or f"{user}/.config"
    chosen = caller.environ().get("GIT_CONFIG_GLOBAL") or f"{user}/.gitconfig"
    system = caller.environ().get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")
    return [chosen, f"{folder}/git/config", system]


def _state_of(files: list[str]) -> str:
    """By content, since two edits may fall within one tick of the file system's clock."""
    return digest(repr([small_file(Path(file)) for file in files]))


def digest(text: str) -> str:
    from ygg.system.text import digest_of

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
        if os.path.exists(repo := top / ".jj" / "repo"):
            # In every workspace but the first, `repo` is a file that names the first one's.
            store = repo.parent / (small_file(repo).strip() or "repo") / "store"
            if target := small_file(store / "git_target").strip():
                return Checkout(top, repo.parent, Path(os.path.normpath(store / target)))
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


def _ask_git_for_root(folder: Path, wait_s: float) -> str:
    """By first parents, so that a history which was merged in does not count."""
    words = ["-C", str(folder), "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]
    try:
        commit = _COMMIT.match(_git(words, wait_s))
    except OSError as error:
        return _longer_than(wait_s) if isinstance(error, TimeoutError) else ""
    return commit[0] if commit else ""


def _git(words: list[str], wait_s: float) -> str:
    return _git_bytes(words, wait_s).decode(errors="replace")


def _git_bytes(words: list[str], wait_s: float, given: bytes | None = None) -> bytes:
    """What it printed. Any failure is an OSError, and taking too long a TimeoutError."""
    import subprocess

    from ygg_sync import programs

    environ = {
        name: value
        for name, value in caller.environ().items()
        if _is_for_config(name) or not name.startswith("GIT_")
    }
    # A partial clone would fetch what it lacks, through a program that its configuration names.
    environ |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
    environ |= {"GIT_NO_REPLACE_OBJECTS": "1"}
    try:
        done = programs.run(
            ["git", *words], given, wait_s, env=environ, creationflags=programs.NO_WINDOW
        )
        done.check_returncode()
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    except (subprocess.CalledProcessError, ValueError) as error:
        raise OSError(error) from None
    return bytes(done.stdout)
