"""What a conversation was already shown: a small file of ids and marks, with no text."""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from ygg.errors import Busy
from ygg.system.caller import Agent
from ygg.system.home import Home
from ygg.system.marks import (
    FILE_SEEN,
    FIX_SHOWN,
    HEARD,
    HOST,
    OFFERED,
    READ_WEB,
    RECORDS_FOLDER,
    TRANSCRIPT,
    project_mark,
    record_name,
)
from ygg_sync.locks import Lock

BRIEF_DUE, BRIEFED, PROMPTED = "brief-due", "briefed", "prompted"
COMPACTED = "compacted"
# It took over from another conversation, and has that one's MCP server.
SWITCHED = "switched"
_BEFORE_IDS = (FIX_SHOWN, OFFERED)
# Hosts drop their own transcripts at this age.
_KEPT_S = 30 * 86400
# Older ones have left any context window, and may be shown again.
_REMEMBERED_IDS = 300
_TURN_S = 1.0
# Longer than any hook runs.
_ERASING_TURN_S = 5.0
# An agent can work for hours on one prompt, and other conversations may be open beside it.
_LONGEST_TURN_S, _STILL_OPEN_S = 12 * 3600, 30 * 60


class Known(NamedTuple):
    host: str = ""
    session: str = ""
    marks: Sequence[str] = ()
    """Those of each conversation that it may be."""

    def has_read_web(self) -> bool:
        return READ_WEB in self.marks or any(map(_shows_search, self.transcripts()))

    def transcripts(self) -> list[str]:
        paths: list[str] = []
        with suppress(ValueError):
            noted = (
                mark.removeprefix(TRANSCRIPT) for mark in self.marks if mark.startswith(TRANSCRIPT)
            )
            paths += (bytes.fromhex(each).decode() for each in noted)
        return paths


def _shows_search(path: str) -> bool:
    """In Codex's transcript. Inside a text, the quotes would be escaped."""
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return any(b'"web_search_call"' in line for line in file)
    return False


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


def known(home: Home, agent: Agent, project: str) -> Known:
    """Most hosts do not say which conversation calls. Then it is one of those that are open.

    If it may be several, none is named, and what any of them has read counts.
    """
    records: dict[str, list[str]] = {}
    with suppress(OSError):
        if named := agent.session or agent.started_in:
            records[named] = _words_in(home.run / RECORDS_FOLDER / record_name(named))
    if not (records and agent.session):
        others = _open_ones(home, project_mark(project))
        records |= {
            name: words for name, words in others.items() if not records or SWITCHED in words
        }
    # The server may have been started in a folder that goes by another name, or in none.
    marks = [word for words in (records or _open_ones(home, "")).values() for word in words]
    if len(records) != 1:
        return Known(agent.host, agent.session, marks)
    [(session, words)] = records.items()
    host = _host_in(words)
    session = agent.session or (session if agent.host in ("", host) else "")
    return Known(agent.host or host, session, marks)


def web_readers(home: Home) -> list[Known]:
    """The open conversations that have read the web."""
    every = (Known(_host_in(words), id, words) for id, words in _open_ones(home, "").items())
    return [each for each in every if each.has_read_web()]


def _host_in(words: list[str]) -> str:
    return next((word.removeprefix(HOST) for word in words if word.startswith(HOST)), "")


def _open_ones(home: Home, mark: str) -> dict[str, list[str]]:
    """By session, the words of those that have the mark, or of all."""
    found: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        files = (file for file in (home.run / RECORDS_FOLDER).glob("*") if not file.suffix)
        for at, file in sorted(((file.stat().st_mtime, file) for file in files), reverse=True):
            if time.time() - at > (_STILL_OPEN_S if found else _LONGEST_TURN_S):
                break
            if mark in ("", *(words := _words_in(file))):
                found[bytes.fromhex(file.name).decode(errors="ignore")] = words
    return found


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
