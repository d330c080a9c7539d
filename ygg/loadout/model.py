"""The index file, its entries and its arithmetic, as loadout-os defines them."""

import json
import math
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ygg.domain.jsontype import Json
from ygg.errors import YggError, explain

VERSION = "1.0.0"
INDEX_NAME = "index.json"
TIERS = CORE, DOMAIN, MANUAL = ("core", "domain", "manual")
TRIGGERS = {"task": True, "plan": True, "edit": False}
MAX_SUMMARY = 120
MAX_ID = 60
# Before the umask: these files are shared through repositories.
FILE_MODE = 0o666
_MAX_FILE_BYTES = 64 * 1024 * 1024


class LoadoutError(YggError):
    """Printed as `[CODE] message`."""

    def __init__(self, code: str, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.code = code
        self.exit_code = exit_code


class Entry(NamedTuple):
    id: str
    path: str
    """As the index has it. `file` is where that leads."""
    keywords: tuple[str, ...]
    patterns: tuple[str, ...]
    priority: str
    summary: str
    tokens: int
    layer: str = ""
    folders: tuple[str, ...] = ()
    """Where a relative path may start."""

    @classmethod
    def read(cls, raw: Json, layer: str = "", folders: tuple[str, ...] = ()) -> "Entry":
        """Forgives any field, so that one bad entry never stops the others."""
        priority = raw.get("priority")
        return cls(
            text_or_blank(raw.get("id")),
            text_or_blank(raw.get("path")),
            texts(raw.get("keywords")),
            texts(raw.get("patterns")),
            priority if priority in TIERS else DOMAIN,
            text_or_blank(raw.get("summary")),
            amount(raw.get("tokens_est")),
            layer,
            folders,
        )

    @property
    def file(self) -> str:
        path = self.path.replace("\0", "")
        if os.path.isabs(path):
            return path
        if path.startswith("~/"):
            return os.path.expanduser(path)
        # An index that was written on Windows and came through a repository.
        path = path.replace("\\", "/")
        places = [os.path.normpath(os.path.join(folder, path)) for folder in self.folders] or [path]
        return next(filter(os.path.isfile, places), places[0])


class Match(NamedTuple):
    entry: Entry
    score: float
    """From 0 to 1. A core entry has 1."""
    reason: str

    @property
    def mode(self) -> str:
        return {CORE: "eager", MANUAL: "manual"}.get(self.entry.priority, "lazy")


def text_or_blank(value: object) -> str:
    return value if isinstance(value, str) else ""


def texts(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(","))))
    items = value if isinstance(value, list) else []
    return tuple([str(item) for item in items if isinstance(item, str | int)])


def is_number(value: object) -> bool:
    # The bound rules out NaN, the infinities and integers that no float holds.
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15


def amount(value: Any) -> int:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return max(0, int(value)) if is_number(value) else 0


def tokens_of(text: str) -> int:
    return math.ceil(len(text.encode("utf-16-le", "surrogatepass")) / 8)


def rounded(total: float, count: float) -> int:
    """The quotient, with halves rounded up. 0 if there is nothing to divide by."""
    return math.floor(total / count + 0.5) if count else 0


def timestamp() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{milliseconds:03}Z"


def budget_of(entries: Sequence[Entry], inline: int = 0, observed: int | None = None) -> Json:
    on_demand = sum(entry.tokens for entry in entries if entry.priority != CORE)
    return {
        "always_loaded_est": inline + sum(entry.tokens for entry in entries) - on_demand,
        "on_demand_total_est": on_demand,
        "avg_task_load_est": rounded(on_demand, sum(e.priority == DOMAIN for e in entries)),
        "avg_task_load_observed": observed,
    }


def with_entries(index: Json, records: list[Any], inline: int, observed: int | None) -> Json:
    """The index with these entries, and the budget that follows from them."""
    index = index | {"entries": records}
    return index | {"budget": budget_of(entries_of(records_of(index)), inline, observed)}


def observed_in(index: Json) -> int | None:
    budget = index.get("budget")
    observed = budget.get("avg_task_load_observed") if isinstance(budget, dict) else None
    return amount(observed) if is_number(observed) else None


def records_of(index: Json) -> list[Json]:
    return [raw for raw in index["entries"] if isinstance(raw, dict)]


def entries_of(records: Iterable[Json]) -> list[Entry]:
    return [Entry.read(raw) for raw in records]


def read_bytes(path: Path) -> bytes:
    """Only a regular file: a pipe or a device would never end."""
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "does not exist"
        raise LoadoutError("FILE_NOT_FOUND", f"{path} {cause}. Check the path")
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise LoadoutError("READ_FAILED", f"cannot read {explain(error)}") from None
    if len(content) > _MAX_FILE_BYTES:
        raise LoadoutError("READ_FAILED", f"{path} is over 64 MiB. Check the path")
    return content


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise LoadoutError("PARSE_ERROR", f"{path} is not JSON ({error}). Correct it") from None


def read_index(path: Path) -> Json:
    index = read_json(path)
    if not isinstance(index, dict) or not isinstance(index.get("entries"), list):
        raise LoadoutError("INVALID_INDEX", f'{path} is no index: it has no list of "entries"')
    return index


def entries_at(path: Path) -> list[Entry]:
    return entries_of(records_of(read_index(path)))


def encoded(data: object) -> bytes:
    # Half a surrogate pair, from a summary that JavaScript cut, becomes its JSON escape.
    text = json.dumps(data, ensure_ascii=False, indent=2) + "\n"
    return text.encode(errors="backslashreplace")


def stamp_of(path: str | Path) -> tuple[int, ...]:
    """Changes when the file does."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
