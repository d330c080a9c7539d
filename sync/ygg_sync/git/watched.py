"""Running a network command of git's for as long as it moves, and ending it when it stalls."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import IO, Any

from ygg_sync import programs
from ygg_sync.git.errors import Unreachable
from ygg_sync.git.limits import MAX_LISTING_BYTES, MIB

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
) -> "subprocess.CompletedProcess[bytes]":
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
    return subprocess.CompletedProcess(
        process.args, process.returncode, out.content(), b"\n".join(said)
    )


def _draining_s(messages: bytes) -> float:
    """How long what a push has written may still be on its way."""
    written = _WRITTEN.findall(messages)
    size = float(written[-1][0]) * _UNITS[written[-1][1]] if written else 0
    return min(size, _BUFFERED_BYTES) / _SLOWEST_BYTES_PER_S


def _end_with_children(process: "subprocess.Popen[bytes]") -> None:
    """A frozen ssh would outlive git."""
    if sys.platform != "win32":  # There, `kill` ends them all.
        with suppress(OSError):
            if os.getpgid(process.pid) == process.pid:
                os.killpg(process.pid, signal.SIGKILL)
            else:  # It shares our process group, so that it can ask on the terminal.
                for child in _descendants(process.pid):
                    with suppress(ProcessLookupError):
                        os.kill(child, signal.SIGKILL)
    process.kill()
    process.wait()


def _descendants(root: int) -> list[int]:
    listing = subprocess.run(
        ["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True, check=False
    )
    pairs = [tuple(map(int, line.split())) for line in listing.stdout.splitlines()]
    family = [root]
    for member in family:
        family += [child for child, parent in pairs if parent == member]
    return family[1:]
