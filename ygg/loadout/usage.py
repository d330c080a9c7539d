"""The usage log: one line for each entry that was pointed to or opened.

A pointer that was offered is logged as `eager` or `lazy`, and a `show` as `manual`.
"""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model
from ygg.system.files import textfiles
from ygg_sync import atomic

TASK_HASH_LENGTH = 12
# A few hundred events: more than other conversations add between two prompts of one.
_TAIL_BYTES = 64 * 1024


class Log(NamedTuple):
    events: list[Json]
    skipped: int


def task_hash_of_now() -> str:
    """For an event that belongs to no known conversation."""
    return f"{time.time_ns() // 1_000_000:0{TASK_HASH_LENGTH}x}"


def read(path: Path) -> Log:
    if not os.path.isfile(path):
        return Log([], 0)
    events, skipped = [], 0
    with textfiles.open_input(path) as file:
        for line in textfiles.lines_of(file):
            if not textfiles.UNDECODED.search(line) and (event := _parsed(line)):
                events.append(event)
            elif line.strip():
                skipped += 1
    return Log(events, skipped)


def _parsed(line: str | bytes) -> Json | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) and model.text_or_blank(event.get("entryId")) else None


def average(events: Sequence[Json]) -> int | None:
    total = sum(model.amount(event.get("tokensEst")) for event in events)
    return model.rounded(total, len(events)) if events else None


def append(path: Path, events: Sequence[Json]) -> None:
    """In one write, so that hooks which run at once do not mix their lines."""
    lines = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events).encode()
    path.parent.mkdir(atomic.PRIVATE_FOLDER, parents=True, exist_ok=True)
    with open(
        path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # A torn last line would swallow the next event.
                lines = b"\n" + lines
        file.write(lines)


def latest(path: Path, task_hash: str) -> Json:
    """A task's last event, if it is recent."""
    if not os.path.isfile(path):
        return {}
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = file.read()
    found = tail.rfind(b'"taskHash":' + json.dumps(task_hash).encode())
    if found < 0:
        return {}
    return _parsed(tail[tail.rfind(b"\n", 0, found) + 1 :].partition(b"\n")[0]) or {}
