"""A git directory of our own, in which every git command runs.

Git sees a stick only as a store of objects (an alternate), so it never reads the stick's config,
runs its hooks or writes to it.
"""

import hashlib
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

from ygg_sync.atomic import PRIVATE_FOLDER
from ygg_sync.git.errors import SyncError, Unreachable
from ygg_sync.git.layout import BRANCH
from ygg_sync.git.location import without_credentials

# With nobody to press Ctrl-C, a host that hangs must not hold the lock for ever.
_UNATTENDED_TIMEOUT_S = 600
_SHOWN_LINES = 4
_DISK_FULL = re.compile(
    rb"^(?!remote).*(No space left on device|Disk quota exceeded)", re.MULTILINE
)
_CLEARED = frozenset(
    """GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_NAMESPACE
    GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_GRAFT_FILE
    GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE GIT_PREFIX GIT_INTERNAL_SUPER_PREFIX GIT_CONFIG GIT_FLUSH
    LANGUAGE YGG_SYNC_PASSPHRASE""".split()
)
Prompts = Literal["terminal", "programs", "none"]
"""How git may ask for credentials: in any way, only through an askpass program, or not at all."""
_LIMITS: dict[Prompts, dict[str, str]] = {
    "terminal": {},
    "programs": {"GIT_TERMINAL_PROMPT": "0"},
    "none": {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "",
        "SSH_ASKPASS_REQUIRE": "never",
        "GCM_INTERACTIVE": "never",
    },
}
# `window = 0` turns deltas off, so that damage to one file in a pack costs no other.
_CONFIG = """\
[core]
bare = true
hooksPath = /dev/null
fsmonitor = false
logAllRefUpdates = false
commitGraph = false
multiPackIndex = false
[gc]
auto = 0
[maintenance]
auto = false
[fastimport]
unpackLimit = 0
[fetch]
unpackLimit = 1
writeCommitGraph = false
[pack]
window = 0
useBitmaps = false
[push]
gpgSign = false
followTags = false
recurseSubmodules = no
"""
_VERSION = {
    "sha1": "[core]\nrepositoryformatversion = 0\n",
    "sha256": "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n",
}


class Workspace:
    def __init__(self, path: Path, prompts: Prompts) -> None:
        self.path = path
        self.objects = path / "objects"
        self._prompts = prompts
        self._reader: subprocess.Popen[bytes] | None = None
        if not (found := shutil.which("git")):
            raise SyncError(
                "git is not installed, or not on the PATH. Install it, or use `ygg link`"
            )
        self._git = os.path.abspath(found)

    def reset(self, hash_name: str = "sha1") -> None:
        self.discard()
        self.path.mkdir(PRIVATE_FOLDER)
        for folder in ("objects", "objects/pack", "objects/info", "refs"):
            (self.path / folder).mkdir(PRIVATE_FOLDER)
        (self.path / "config").write_bytes((_VERSION[hash_name] + _CONFIG).encode())
        (self.path / "HEAD").write_bytes(f"ref: {BRANCH}\n".encode())

    def discard(self) -> None:
        self.close()
        remove_tree(self.path)

    def borrow(self, objects: Path) -> None:
        quoted = os.fsencode(objects.as_posix())
        for special, escaped in ((b"\\", b"\\\\"), (b'"', b'\\"'), (b"\n", b"\\n")):
            quoted = quoted.replace(special, escaped)
        (self.objects / "info" / "alternates").write_bytes(b'"%s"\n' % quoted)

    def close(self) -> None:
        if self._reader:
            end(self._reader)
            self._reader = None

    def start(self, *arguments: str, stdin: int | IO[bytes]) -> "subprocess.Popen[bytes]":
        """Its stderr goes to a file: a damaged stick can cause enough to fill an unread pipe."""
        with open(self.path / "messages", "wb") as messages:
            return subprocess.Popen(
                [self._git, *arguments],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=messages,
                **self._options(network=False),
            )

    def failure(self) -> SyncError:
        """Why the process that was started last failed."""
        cause = last_words((self.path / "messages").read_bytes()) or "it was stopped"
        return SyncError(
            f"git failed in {self.path} ({cause}). Check that the disk has space, and sync again"
        )

    def run(
        self, *arguments: str, given: bytes | IO[bytes] = b"", network: bool = False
    ) -> "subprocess.CompletedProcess[bytes]":
        source: dict[str, Any] = {"input" if isinstance(given, bytes) else "stdin": given}
        unattended = network and self._prompts != "terminal"
        try:
            done = subprocess.run(
                [self._git, *arguments],
                capture_output=True,
                check=False,
                timeout=_UNATTENDED_TIMEOUT_S if unattended else None,
                start_new_session=unattended,  # With no terminal, ssh cannot ask.
                **source,
                **self._options(network=network),
            )
        except subprocess.TimeoutExpired:
            raise Unreachable("it did not answer in time. Run `ygg sync` in a terminal") from None
        # Name a full disk here, or the caller would report the repository as damaged.
        if done.returncode and "push" not in arguments and _DISK_FULL.search(done.stderr):
            raise SyncError(f"the disk of {self.path} is full. Free some space and sync again")
        return done

    def read(self, object_id: str) -> bytes | None:
        """An object's content, or None if it is missing or damaged."""
        if self._reader is None:
            self._reader = self.start("cat-file", "--batch", stdin=subprocess.PIPE)
        requests, replies = pipes(self._reader)
        with suppress(OSError, ValueError):
            requests.write(f"{object_id}\n".encode())
            requests.flush()
            header = replies.readline().split()
            if header[1:] == [b"missing"]:
                return None
            _, kind, size = header
            content = replies.read(int(size) + 1)[:-1]
            if id_of_object(kind, content, like=object_id) == object_id:
                return content
        self.close()  # After damage git has exited, or its replies no longer match requests.
        return None

    def _options(self, *, network: bool) -> dict[str, Any]:
        """The user's git config applies only to network commands, which need its credentials."""
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in _CLEARED and (network or not name.startswith("GIT_CONFIG"))
        }
        environment |= {"GIT_DIR": str(self.path), "LC_ALL": "C"}
        if not network:
            environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        environment |= _LIMITS[self._prompts]
        hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0) if self._prompts == "none" else 0
        return {"env": environment, "cwd": self.path, "creationflags": hidden}


def hash_of(object_id: str) -> str:
    return "sha256" if len(object_id) == 64 else "sha1"


def id_of_object(kind: bytes, content: bytes, *, like: str) -> str:
    hashed = hashlib.new(hash_of(like), b"%s %d\0" % (kind, len(content)))
    hashed.update(content)
    return hashed.hexdigest()


def pipes(process: "subprocess.Popen[bytes]") -> tuple[IO[bytes], IO[bytes]]:
    assert process.stdin
    assert process.stdout
    return process.stdin, process.stdout


def end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    for pipe in (process.stdin, process.stdout):
        if pipe:
            with suppress(OSError):
                pipe.close()
    process.wait()


def last_words(messages: bytes) -> str:
    lines = [
        line.strip().removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
        for line in messages.decode(errors="replace").splitlines()
        if line.strip() and not line.startswith(("hint:", "Please make sure", "and the repos"))
    ]
    return without_credentials("; ".join(lines[-_SHOWN_LINES:]))[:600]


def despite_read_only(action: Callable[[], object], path: Path) -> None:
    """Git makes its objects read-only, and Windows then neither removes nor replaces them."""
    try:
        action()
    except PermissionError:
        if os.name != "nt":
            raise
        path.chmod(stat.S_IWRITE)
        action()


def remove_tree(path: Path) -> None:
    """A link is removed, never followed."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            for inside in list(path.iterdir()):
                remove_tree(inside)
            path.rmdir()
        else:
            despite_read_only(path.unlink, path)
