"""Work that a hook or a save leaves to a detached process, so that the agent does not wait for it.

It leaves a request in a folder, and one process for each folder works through them.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ygg.errors import Busy, YggError
from ygg.system import processes
from ygg.system.home import Home
from ygg.system.text import digest_of, one_line
from ygg_sync import atomic
from ygg_sync.locks import is_held

_TAKEN = ".taken"
_LOG_LINES = 100
_CHECK_S = 0.1
# No request waits this long, unless the clock was set back.
_LONGEST_DELAY_S = 600


class Errands:
    def __init__(self, home: Home, name: str) -> None:
        """The process runs the module `NAME_worker` in `ygg/agents/hooks`."""
        self._home, self._name = home, name
        self._folder = home.run / name

    def leave(self, subject: str, request: Mapping[str, Any], delay_s: float = 0) -> None:
        """It takes the place of an earlier request on the same subject."""
        self._home.create()
        self._folder.mkdir(0o700, exist_ok=True)
        unfinished = self._folder / f"{os.urandom(8).hex()}.tmp"
        unfinished.touch(0o600)
        unfinished.write_text(json.dumps(request), "ascii")
        os.utime(unfinished, (time.time() + delay_s,) * 2)  # A file's time says when it is due.
        atomic.move(unfinished, self._path(subject))
        if not is_held(self._home.run / f"{self._name}-worker.lock"):
            processes.start_detached(f"ygg.agents.hooks.{self._name}_worker", self._home)

    def withdraw(self, subject: str) -> None:
        atomic.remove(self._path(subject))

    def is_waiting(self, subject: str) -> bool:
        """Also while the request is being worked on."""
        return self._path(subject).exists() or self._path(subject).with_suffix(_TAKEN).exists()

    def requests(self) -> Iterator[dict[str, Any]]:
        """Each when it is due, until none is left. None if another process is at work on them."""
        # Looking again after the release finds a request whose hook still saw the lock held.
        with suppress(Busy):
            while self._waiting():
                with self._home.lock(f"{self._name}-worker", f"the {self._name} worker", wait_s=1):
                    while waiting := self._waiting():
                        if due := _take_due(waiting):
                            try:
                                yield due[1]
                            finally:
                                atomic.remove(due[0])
                        else:
                            time.sleep(_CHECK_S)

    def log(self, line: str) -> None:
        path = self._home.log.with_name(f"{self._name}.log")
        earlier = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        line = one_line(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}")
        atomic.replace(path, b"".join(earlier[-_LOG_LINES:]) + f"{line}\n".encode())

    def _path(self, subject: str) -> Path:
        return self._folder / f"{digest_of(subject)[:32]}.json"

    def _waiting(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))


def failure(error: Exception) -> str:
    """For the log. An unexpected error may quote the transcript, so only its place is named."""
    import traceback

    if isinstance(error, YggError):
        return f"failed: {error}"
    last = traceback.extract_tb(error.__traceback__)[-1]
    cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    return f"failed: {cause} at {Path(last.filename).name}:{last.lineno}"


def _take_due(waiting: list[Path]) -> tuple[Path, dict[str, Any]] | None:
    for path in waiting:
        with suppress(FileNotFoundError, ValueError):  # Withdrawn meanwhile, or cut by a crash.
            if not 0 < path.stat().st_mtime - time.time() < _LONGEST_DELAY_S:
                atomic.move(path, taken := path.with_suffix(_TAKEN))
                return taken, dict(json.loads(taken.read_bytes()))
    return None
