"""Routing for Python programs. The hook and the command line call the same functions."""

from pathlib import Path
from typing import Literal, NamedTuple

from ygg.loadout import layers, model, usage
from ygg.loadout.layers import Place, Resolution
from ygg.loadout.model import CORE, Entry, Match
from ygg.system.home import Home
from ygg.system.places import off_list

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
    resolution = resolution or layers.resolve()
    if not resolution.entries:
        return []
    from ygg.loadout import router

    core = [entry for entry in resolution.entries.values() if entry.priority == CORE]
    always = [Match(entry, 1, "core: always loaded") for entry in core]
    return always + router.route(prompt, resolution, min_score)


def plan(task: str, resolution: Resolution | None = None, *, min_score: float = FLOOR) -> Plan:
    resolution = resolution or layers.resolve()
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
    if off_list.covering_here(Home()):
        return
    event = {
        "timestamp": model.timestamp(),
        "taskHash": task[: usage.TASK_HASH_LENGTH] or usage.task_hash_of_now(),
        "entryId": entry.id,
        "trigger": trigger,
        "mode": mode,
        "tokensEst": entry.tokens,
    }
    usage.append(Path(log) if log else layers.usage_log(), [event])
