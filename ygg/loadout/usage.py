"""The usage log, and the reports that are drawn from it.

It has a line for each entry that was pointed to, as `eager` or `lazy`, or shown, as `manual`.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model
from ygg.loadout.model import DOMAIN, TIERS, Entry, LoadoutError
from ygg.system.files import textfiles
from ygg_sync import atomic

TASK_HASH_LENGTH = 12
# A few hundred events: more than other conversations add between two prompts of one.
_TAIL_BYTES = 64 * 1024

_SCORE_BANDS = 10


class Log(NamedTuple):
    events: list[Json]
    skipped: int


def load_of(entry: Entry, trigger: str, mode: str) -> Json:
    return {"entryId": entry.id, "trigger": trigger, "mode": mode, "tokensEst": entry.tokens}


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


def append(path: Path, task: str, loads: Sequence[Json]) -> None:
    """In one write, so that hooks which run at once do not mix their lines.

    `task` is an id of the conversation. Without one, the time stands in.
    """
    task = task[:TASK_HASH_LENGTH] or f"{time.time_ns() // 1_000_000:0{TASK_HASH_LENGTH}x}"
    events = ({"timestamp": model.timestamp(), "taskHash": task} | load for load in loads)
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


def by_entry(events: Sequence[Json]) -> list[Json]:
    grouped = defaultdict(list)
    for event in events:
        grouped[event["entryId"]].append(event)

    def distinct(own: list[Json], field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (model.text_or_blank(e.get(field)) for e in own))))

    rows: list[Json] = [
        {
            "entryId": entry_id,
            "loadCount": len(own),
            "totalTokens": sum(model.amount(event.get("tokensEst")) for event in own),
            "lastLoaded": max(distinct(own, "timestamp"), default=""),
            "triggers": distinct(own, "trigger"),
            "modes": distinct(own, "mode"),
        }
        for entry_id, own in grouped.items()
    ]
    return sorted(rows, key=lambda row: -row["loadCount"])


def dead(entries: Sequence[Entry], events: Sequence[Json]) -> list[Json]:
    """A manual entry waits to be asked for, so silence does not make it dead."""
    used = {event["entryId"] for event in events}
    unused = [entry for entry in entries if entry.priority == DOMAIN and entry.id not in used]
    return [
        {"id": entry.id, "tokens": entry.tokens, "reason": "no prompt has called for it"}
        for entry in sorted(unused, key=lambda entry: -entry.tokens)
    ]


def budget(entries: Sequence[Entry], events: Sequence[Json]) -> Json:
    sizes = {tier: [each.tokens for each in entries if each.priority == tier] for tier in TIERS}
    by_size = [{"id": e.id, "tokens": e.tokens} for e in sorted(entries, key=lambda e: -e.tokens)]
    return {
        "totalTokens": sum(entry.tokens for entry in entries),
        **{f"{tier}Tokens": sum(sizes[tier]) for tier in TIERS},
        **{f"{tier}Entries": len(sizes[tier]) for tier in TIERS},
        "avgDomainSize": model.rounded(sum(sizes[DOMAIN]), len(sizes[DOMAIN])),
        "largestEntry": by_size[0] if by_size else None,
        "smallestEntry": by_size[-1] if by_size else None,
        "observedAvg": average(events),
    }


def score_distribution(events: Sequence[Json]) -> list[Json] | None:
    scores = [event["score"] for event in events if model.is_number(event.get("score"))]
    bands = [min(_SCORE_BANDS - 1, max(0, int(score * _SCORE_BANDS))) for score in scores]
    rows = [
        {"label": f"{band / 10:.1f}–{(band + 1) / 10:.1f}", "count": bands.count(band)}
        for band in range(_SCORE_BANDS)
    ]
    return rows if scores else None


def report(index: Path, log: Path) -> Json:
    failure: Json = {}
    try:
        if not os.path.isfile(log):
            message = f"there is no log at {log}. The hook starts one with its first pointer"
            raise LoadoutError("USAGE_NOT_FOUND", message)
        if not os.path.isfile(index):
            message = f"there is no index at {index}. Run `ygg loadout refresh`, or give --index"
            raise LoadoutError("INDEX_NOT_FOUND", message)
        entries, (events, skipped) = model.entries_at(index), read(log)
    except LoadoutError as error:
        entries, events, skipped = [], [], 0
        failure = {"error": {"code": error.code, "message": str(error)}}
    return {
        "inputs": {"index": str(index), "usage": str(log)},
        "events": len(events),
        "skipped": skipped,
        "usage": by_entry(events),
        "dead": dead(entries, events),
        "budget": budget(entries, events),
        "scoreDistribution": score_distribution(events),
        "ok": not failure,
        **failure,
    }
