"""A git directory of our own, in which every git command runs.

Git sees a stick only as a store of objects (an alternate), so it never reads the stick's config,
runs its hooks or writes to it.
"""

import hashlib
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from subprocess import CompletedProcess, Popen
from typing import IO, Any, Literal

from ygg_sync import logins, programs
from ygg_sync.atomic import PRIVATE_FOLDER, remove_tree
from ygg_sync.git.errors import SyncError
from ygg_sync.git.layout import BRANCH, MAX_FILE_BYTES, MIB, TooLarge
from ygg_sync.git.location import without_credentials

# These inflate what a repository holds. Under GIT_ALLOC_LIMIT git stops at a large object's header.
_INFLATING = frozenset("cat-file fetch index-pack ls-tree unpack-objects".split())
# With these, git neither streams a huge file past that limit nor takes a buffer that is over it.
_UNDER_LIMIT = ("-c", "core.bigFileThreshold=4095m", "-c", "http.postBuffer=1m")
_OVER_LIMIT = re.compile(rb"^fatal: attempting to allocate [0-9]+ over limit", re.MULTILINE)
_SHOWN_LINES = 4
_DISK_FULL = re.compile(
    rb"^(?!remote).*(No space left on device|Disk quota exceeded)", re.MULTILINE
)
_CLEARED = frozenset(
    """GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_NAMESPACE
    GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_GRAFT_FILE
    GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE GIT_PREFIX GIT_INTERNAL_SUPER_PREFIX GIT_CONFIG GIT_FLUSH
    LANGUAGE YGG_SYNC_PASSPHRASE YGG_SYNC_NEW_PASSPHRASE""".split()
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
    def __init__(
        self, path: Path, prompts: Prompts, patience_s: float, login: dict[str, str] | None = None
    ) -> None:
        """`login` holds variables that replace this process's."""
        self.path = path
        self._variables = os.environ | (login or {})
        self.objects = path / "objects"
        self.prompts = prompts
        self.patience_s = patience_s
        self._reader: Popen[bytes] | None = None
        if not (found := programs.find("git", os.get_exec_path(self._variables))):
            raise SyncError(
                "git is not installed, or not on the PATH. Install it, or use `ygg link`"
            )
        self._git = found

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

    def start(self, *arguments: str, stdin: int | IO[bytes]) -> Popen[bytes]:
        """Its stderr goes to a file: a damaged stick can cause enough to fill an unread pipe."""
        with open(self.path / "messages", "wb") as messages:
            return programs.start(
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=messages,
                **self.command(arguments, network=False),
            )

    def failure(self) -> SyncError:
        """Why the process that was started last failed."""
        cause = last_words((self.path / "messages").read_bytes()) or "it was stopped"
        return SyncError(
            f"git failed in {self.path} ({cause}). Check that the disk has space, and sync again"
        )

    def run(self, *arguments: str, given: bytes | IO[bytes] = b"") -> CompletedProcess[bytes]:
        source: dict[str, Any] = {"input" if isinstance(given, bytes) else "stdin": given}
        command = self.command(arguments, network=False)
        return self.checked(subprocess.run(capture_output=True, check=False, **source, **command))

    def check_size(self) -> None:
        """Raises TooLarge if that is why the process that was started last failed."""
        if _OVER_LIMIT.search((self.path / "messages").read_bytes()):
            raise TooLarge

    def checked(self, done: CompletedProcess[bytes]) -> CompletedProcess[bytes]:
        if done.returncode and _OVER_LIMIT.search(done.stderr):
            raise TooLarge
        # Name a full disk here, or the caller would report the repository as damaged.
        if done.returncode and _DISK_FULL.search(done.stderr):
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
            if int(size) > MAX_FILE_BYTES:
                raise TooLarge
            content = replies.read(int(size) + 1)[:-1]
            if id_of_object(kind, content, like=object_id) == object_id:
                return content
        self.close()  # After damage git has exited, or its replies no longer match requests.
        self.check_size()
        return None

    def command(self, arguments: tuple[str, ...], *, network: bool) -> dict[str, Any]:
        """The user's git config applies only to network commands, which need its credentials."""
        environment = {
            name: value
            for name, value in self._variables.items()
            if name not in _CLEARED and (network or not name.startswith("GIT_CONFIG"))
        }
        environment |= {"GIT_DIR": str(self.path), "LC_ALL": "C"}
        if not network:
            environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        environment |= _LIMITS[self.prompts]
        if arguments[0] in _INFLATING:
            environment["GIT_ALLOC_LIMIT"] = str(MAX_FILE_BYTES + MIB)
            arguments = (*_UNDER_LIMIT, *arguments)
        hidden = programs.NO_WINDOW if self.prompts == "none" else 0
        return {
            "args": [self._git, *arguments],
            "env": environment,
            "cwd": self.path,
            "creationflags": hidden,
        }


def hash_of(object_id: str) -> str:
    return "sha256" if len(object_id) == 64 else "sha1"


def id_of_object(kind: bytes, content: bytes, *, like: str) -> str:
    hashed = hashlib.new(hash_of(like), b"%s %d\0" % (kind, len(content)))
    hashed.update(content)
    return hashed.hexdigest()


def pipes(process: Popen[bytes]) -> tuple[IO[bytes], IO[bytes]]:
    assert process.stdin
    assert process.stdout
    return process.stdin, process.stdout


def end(process: Popen[bytes]) -> None:
    process.kill()
    for pipe in (process.stdin, process.stdout):
        if pipe:
            with suppress(OSError):
                pipe.close()
    process.wait()


def last_words(messages: bytes) -> str:
    lines = [
        line.strip().removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
        for line in logins.causes(messages.decode(errors="replace"))
        if not line.startswith(("hint:", "Please make sure", "and the repos"))
    ]
    return without_credentials("; ".join(lines[-_SHOWN_LINES:]))[:600]
