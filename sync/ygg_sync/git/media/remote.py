"""A repository behind a URL, reached with the user's own git and credentials.

A network command runs for as long as it shows progress, and is ended when it stalls.
"""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from subprocess import CompletedProcess
from typing import IO, Any

from ygg_sync import logins, programs
from ygg_sync.git.commits import Commit, recommit, top_level
from ygg_sync.git.errors import Damaged, LoginRefused, SyncError, Unreachable
from ygg_sync.git.layout import BRANCH, MAX_LISTING_BYTES, MIB, TooLarge
from ygg_sync.git.media import packs
from ygg_sync.git.media.medium import Medium, Remains
from ygg_sync.git.workspace import hash_of, last_words

_CHECKED_BRANCHES = 4
_DAMAGE = re.compile(
    rb"corrupt|bad (tree )?object|not our ref|inflate|unresolved delta|did not send all necessary"
)
# Git's words differ between a push, and a fetch in each version of its protocol.
_OTHER_HASH = re.compile(rb"mismatched algorithms|repository's (hash algorithm|object format)")
_LOCAL_FAULT = re.compile(rb"not a git repository|bad config|cannot lock ref|shallow")
# On a terminal, git may be waiting for a person to type a password.
_TYPING_S = 45.0
_CHUNK_BYTES = 64 * 1024
# Git falls silent once its pack is in the buffers of ssh and the system, which hold this much.
_BUFFERED_BYTES = 4 * MIB
_SLOWEST_BYTES_PER_S = 16 * 1024
# An ssh that stays for later connections can keep the pipes open after git has ended.
_LAST_OUTPUT_S = 5.0
_WRITTEN = re.compile(rb"Writing objects:[^\r\n]*, ([0-9.]+) (bytes|KiB|MiB|GiB)")
_UNITS = {b"bytes": 1, b"KiB": 1024, b"MiB": MIB, b"GiB": 1024 * MIB}
_PROGRESS = re.compile(
    rb"(remote: )?([A-Z][a-z ]+: +[0-9]+(%|, | *$)|Total [0-9]|Delta compression)|From | [*+=] "
)


class Remote(Medium):
    """The workspace may be a cache from the last sync. It holds the tip alone, never a history."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._tip: str | None = None
        self._rewrite_refused = False
        self._is_cached = self.workspace.path.exists()

    def fetch(self) -> str | None:
        if not self.workspace.path.exists():
            self.workspace.reset(self.hash_name)
        done = self._fetch(f"+{BRANCH}:{BRANCH}")
        if not done.returncode:
            self._tip = self.workspace.run("rev-parse", BRANCH).stdout.decode().strip()
            self.hash_name = hash_of(self._tip)
            return self._tip
        is_damaged = _DAMAGE.search(done.stderr)
        is_other_hash = _OTHER_HASH.search(done.stderr)
        if not (is_damaged or is_other_hash or b"couldn't find remote ref" in done.stderr):
            if _LOCAL_FAULT.search(done.stderr) and self.drop_cache():
                return self.fetch()
            raise _unreachable(done)
        heads = self._heads()
        self._tip = heads.get(BRANCH)
        if is_damaged:
            raise Damaged(last_words(done.stderr))
        if is_other_hash and self.hash_name == "sha1":
            self.hash_name = "sha256"
            self.workspace.discard()
            return self.fetch()
        self._check_other_branches(heads)
        self._tip = None  # If the branch has just appeared, our push fails and a new round runs.
        return None

    def publish(self, commit: Commit) -> Commit | None:
        done = self._push(commit)
        if not done.returncode:
            self._tip = commit.id
            return commit
        if b"stale info" in done.stdout:
            return None
        if _OTHER_HASH.search(done.stderr) and self.hash_name == "sha1":
            # An empty repository shows which hash it uses only when it is pushed to.
            self.hash_name = "sha256"
            self.workspace.discard()
            return None
        if b"rejected]" not in done.stdout:
            raise _unreachable(done, "it did not take the push")
        if self._heads().get(BRANCH) != self._tip or b"cannot lock ref" in done.stderr:
            return None
        if self._tip and not commit.has_parent and self.workspace.read(self._tip):
            self._rewrite_refused = True
            return self.publish(recommit(self.workspace, commit, self._tip))
        reason = re.search(rb"rejected\] \((.*)\)", done.stdout)
        said = [line for line in done.stderr.splitlines() if line.startswith(b"remote:")]
        words = last_words(b"\n".join([*said, reason[1] if reason else b""]))
        raise SyncError(
            f"it rejected the push ({words}). Allow pushes to the branch ygg, and sync again"
        )

    def settle(self, commit: Commit) -> tuple[Commit, Remains]:
        packs.cache_chats(self.workspace, commit)
        return commit, Remains.HISTORY if self._rewrite_refused else Remains.REMOTE

    def check_unattended(self) -> None:
        """With a workspace that may not ask, as the daemon's."""
        done = self._run("ls-remote", "--", self.location.address, BRANCH)
        if done.returncode:
            raise LoginRefused(
                f"it was synced, but the daemon cannot log in without asking you "
                f"({last_words(done.stderr)}). Add the key to an ssh agent, or the password to "
                "git's credential helper, and sync again"
            )

    def drop_cache(self) -> bool:
        had_one, self._is_cached = self._is_cached, False
        if had_one:
            self.workspace.discard()
        return had_one

    def _run(self, *arguments: str) -> CompletedProcess[bytes]:
        """Raises Unreachable when it stalls. A transfer shows that it moves by `--progress`."""
        is_attended = self.workspace.prompts == "terminal"
        command = self.workspace.command(arguments, network=True)
        command["start_new_session"] = not is_attended  # With no terminal, ssh cannot ask.
        done = run_watched(command, self.workspace.patience_s, _TYPING_S if is_attended else 0)
        return done if arguments[0] == "push" else self.workspace.checked(done)

    def _fetch(self, *refspecs: str) -> CompletedProcess[bytes]:
        self.workspace.close()
        options = "--progress --depth=1 --no-tags --no-recurse-submodules".split()
        return self._run("fetch", *options, "--", self.location.address, *refspecs)

    def _push(self, commit: Commit) -> CompletedProcess[bytes]:
        lease = f"--force-with-lease={BRANCH}:{self._tip or ''}"
        target = self.location.address, f"{commit.id}:{BRANCH}"
        return self._run("push", "--porcelain", "--progress", "--no-verify", lease, "--", *target)

    def _heads(self) -> dict[str, str]:
        done = self._run("ls-remote", "--heads", "--", self.location.address)
        if done.returncode:
            raise _unreachable(done)
        pairs = (line.split("\t") for line in done.stdout.decode(errors="replace").splitlines())
        return {name: target for target, name in pairs}

    def _check_other_branches(self, heads: dict[str, str]) -> None:
        usual_first = sorted(heads, key=lambda name: not name.endswith(("/main", "/master")))
        if names := usual_first[:_CHECKED_BRANCHES]:
            self.hash_name = hash_of(heads[names[0]])
            self.workspace.reset(self.hash_name)
            with suppress(TooLarge):  # Other branches may hold files of any size.
                self._fetch(*names)
                for name in names:
                    self.refuse_older_layout(top_level(self.workspace, heads[name]))
        self.workspace.reset(self.hash_name)


def _unreachable(done: CompletedProcess[bytes], what: str = "it cannot be reached") -> Unreachable:
    is_refused = logins.was_refused(done.stderr.decode(errors="replace"))
    return (LoginRefused if is_refused else Unreachable)(
        f"{what} ({last_words(done.stderr)}). Check the URL, the network and your git "
        "credentials; the repository must already exist on its host"
    )


class _Output(threading.Thread):
    """Reads a pipe as it fills. It keeps the end, and the time of the last byte."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        assert pipe
        self._pipe = pipe
        self._chunks: deque[bytes] = deque()
        self.heard_at = 0.0
        self.start()

    def run(self) -> None:
        size = 0
        with self._pipe:
            while chunk := os.read(self._pipe.fileno(), _CHUNK_BYTES):
                self.heard_at = time.monotonic()
                self._chunks.append(chunk)
                size += len(chunk)
                while size > MAX_LISTING_BYTES:
                    size -= len(self._chunks.popleft())

    def content(self) -> bytes:
        return b"".join(self._chunks.copy())


def run_watched(
    command: dict[str, Any], patience_s: float, start_s: float
) -> CompletedProcess[bytes]:
    """`command` holds Popen's arguments. Its first output may take `start_s` longer."""
    process = programs.start(
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **command
    )
    try:
        began, out, messages = time.monotonic(), _Output(process.stdout), _Output(process.stderr)
        while process.returncode is None:
            heard_at = max(out.heard_at, messages.heard_at) or began + start_s
            left_s = heard_at + patience_s + _draining_s(messages.content()) - time.monotonic()
            if left_s <= 0 and process.poll() is None:
                raise Unreachable(
                    f"it did not answer for {patience_s:g} seconds. Check the network, and sync "
                    "again. For a host that is this slow, raise the setting sync_timeout"
                )
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left_s, patience_s))
    finally:
        if process.poll() is None:
            _end_with_children(process)
    for each in (out, messages):
        each.join(_LAST_OUTPUT_S)
    said = [line for line in messages.content().splitlines() if not _PROGRESS.match(line)]
    return CompletedProcess(process.args, process.returncode, out.content(), b"\n".join(said))


def _draining_s(messages: bytes) -> float:
    """How long what a push has written may still be on its way."""
    written = _WRITTEN.findall(messages)
    size = float(written[-1][0]) * _UNITS[written[-1][1]] if written else 0
    return min(size, _BUFFERED_BYTES) / _SLOWEST_BYTES_PER_S


def _end_with_children(process: "subprocess.Popen[bytes]") -> None:
    """A frozen ssh would outlive git."""
    if sys.platform != "win32":  # There, `kill` ends them all.
        import psutil

        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == process.pid:
                os.killpg(process.pid, signal.SIGKILL)
            else:  # It shares our process group, so that it can ask on the terminal.
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
    process.kill()
    process.wait()
