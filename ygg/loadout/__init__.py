"""Loading rules and memory topics only when the task needs them.

These functions are for Python programs; the hook and the command line call them too. Importing
them loads only the standard library, since the prompt hook does that on every prompt.
"""

from pathlib import Path
from typing import Literal, NamedTuple

from ygg.loadout import layers, usage
from ygg.loadout.layers import Place, Resolution, resolve
from ygg.loadout.model import CORE, Entry, LoadoutError, Match
from ygg.system.home import Home
from ygg.system.places import off_list

__all__ = [
    "Entry",
    "LoadoutError",
    "Match",
    "Plan",
    "Resolution",
    "match",
    "plan",
    "record",
    "resolve",
]

FLOOR = 0.5


class Plan(NamedTuple):
    preload: list[Match]
    """The core entries."""
    on_demand: list[Match]
    """The entries that the task calls for, best first."""
    manual: list[Entry]
    """All the rest, which load only by id."""

    @property
    def preload_tokens(self) -> int:
        return sum(found.entry.tokens for found in self.preload)

    @property
    def on_demand_tokens(self) -> int:
        return sum(found.entry.tokens for found in self.on_demand)


def match(
    prompt: str, resolution: Resolution | None = None, *, min_score: float = FLOOR
) -> list[Match]:
    """The core entries, then the entries that the prompt calls for, best first."""
    resolution = resolution or resolve()
    if not resolution.entries:
        return []
    from ygg.loadout import router

    core = [entry for entry in resolution.entries.values() if entry.priority == CORE]
    always = [Match(entry, 1, "core: always loaded") for entry in core]
    return always + router.route(prompt, resolution, min_score)


def plan(task: str, resolution: Resolution | None = None, *, min_score: float = FLOOR) -> Plan:
    resolution = resolution or resolve()
    matches = match(task, resolution, min_score=min_score)
    chosen = {found.entry.id for found in matches}
    return Plan(
        [found for found in matches if found.entry.priority == CORE],
        [found for found in matches if found.entry.priority != CORE],
        [entry for entry in resolution.entries.values() if entry.id not in chosen],
    )


def record(
    entry: Entry,
    *,
    trigger: str,
    mode: Literal["eager", "lazy", "manual"] = "manual",
    task: str = "",
    log: Place | None = None,
) -> None:
    """Log that an entry was loaded. `task` is an id of the conversation, never its text."""
    if not off_list.covering_here(Home()):
        usage.append(Path(log or layers.usage_log()), task, [usage.load_of(entry, trigger, mode)])
