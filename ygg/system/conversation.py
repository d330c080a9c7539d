"""What a conversation was already shown: a small file of ids and marks, with no text."""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from ygg.errors import Busy
from ygg.system.home import Home
from ygg.system.marks import FILE_SEEN, FIX_SHOWN, HEARD, OFFERED, RECORDS_FOLDER, record_name
from ygg_sync.locks import Lock

BRIEF_DUE, BRIEFED, PROMPTED = "brief-due", "briefed", "prompted"
COMPACTED = "compacted"
_BEFORE_IDS = (FIX_SHOWN, OFFERED)
# Hosts drop their own transcripts at this age.
_KEPT_S = 30 * 86400
# Older ones have left any context window, and may be shown again.
_REMEMBERED_IDS = 300
_TURN_S = 1.0
# Longer than any hook runs.
_ERASING_TURN_S = 5.0


class Conversation:
    """Without a session id, or in a read-only home, it is always a new one."""

    def __init__(self, home: Home, session: str) -> None:
        self._folder = home.run / RECORDS_FOLDER
        self._path = self._folder / record_name(session) if session else None
        self._words: list[str] = []
        self._held = ExitStack()

    def __enter__(self) -> "Conversation":
        """Hooks that were registered twice run at once. Taking turns, they repeat nothing."""
        if self._path:
            with suppress(OSError):
                self._folder.mkdir(0o700, exist_ok=True)
                # A memory that is shown twice does less harm than a prompt that is held up.
                with suppress(Busy):
                    self._held.enter_context(Lock(f"{self._path}.lock", _TURN_S, Busy()))
                self._words = _words_in(self._path)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def has(self, mark: str) -> bool:
        return mark in self._words

    def shown(self) -> list[str]:
        ids = [word for word in self._words if "_" in word and not word.startswith(_BEFORE_IDS)]
        return ids[-_REMEMBERED_IDS:]

    def offered(self) -> list[str]:
        """Sent beside a prompt to a host that may have dropped them. A tool hook may send them."""
        return [mark.removeprefix(OFFERED) for mark in self.marks(OFFERED)][-_REMEMBERED_IDS:]

    def marks(self, *starts: str) -> list[str]:
        return [word for word in self._words if word.startswith(starts or "")]

    def add(self, words: Iterable[str]) -> None:
        if new := [word for word in words if word not in self._words]:
            self._words += new
            self._write(new, os.O_APPEND)

    def start_over(self, words: list[str]) -> None:
        self._words = words
        self._write(words, os.O_TRUNC)

    def forget_old_ones(self) -> None:
        oldest = time.time() - _KEPT_S
        with suppress(OSError), os.scandir(self._folder) as files:
            for file in files:
                if file.stat().st_mtime < oldest:
                    os.unlink(file)

    def _write(self, words: list[str], mode: int) -> None:
        if self._path:
            with suppress(OSError):
                descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | mode, 0o600)
                with open(descriptor, "w", encoding="utf-8") as file:
                    file.writelines(f"{word}\n" for word in words)


def is_latest(home: Home, session: str) -> bool:
    """Whether the last event that a hook noted was of this conversation, or of its subagent."""
    with suppress(OSError, ValueError), os.scandir(home.run / RECORDS_FOLDER) as files:
        records = (file for file in files if "." not in file.name)
        latest = max(records, key=lambda file: file.stat().st_mtime_ns)
        return latest.name.startswith(record_name(session))
    return False


def forget(home: Home, keys: Collection[str]) -> None:
    """Take these memories out of every record, with the marks of the files they may be about."""
    unwanted = {start + key for key in keys for start in ("", *_BEFORE_IDS)}
    for path in (home.run / RECORDS_FOLDER).glob("*"):
        with suppress(FileNotFoundError):
            if path.suffix or unwanted.isdisjoint(_words_in(path)):
                continue
            busy = Busy("a hook is still writing a conversation's record")
            with Lock(f"{path}.lock", _ERASING_TURN_S, busy):
                kept = (word for word in _words_in(path) if word not in unwanted)
                lines = (f"{word}\n" for word in kept if not word.startswith((FILE_SEEN, HEARD)))
                path.write_bytes("".join(lines).encode())


def _words_in(path: Path) -> list[str]:
    return path.read_bytes().decode(errors="ignore").split()
