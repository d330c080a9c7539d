"""The checks of `ygg loadout doctor`. They only read."""

import os
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.loadout import checks, layers, model, refresh
from ygg.loadout.checks import Issue
from ygg.loadout.layers import Resolution
from ygg.loadout.memories import default_store
from ygg.loadout.model import CORE, LoadoutError
from ygg_sync import programs

PASS, WARN, FAIL = "pass", "warn", "fail"
_STALE_DAYS = 7
_REFRESH = "Run `ygg loadout refresh`"

_OURS = re.compile(r"ygg.*\bhook prompt\b")
SERVED = "(served)"
"""Stands for the command of a hook that the daemon serves over HTTP."""
_OLDER = "loadout-hook"
_INSTALL = "Run `ygg hooks`"


class Outcome(NamedTuple):
    status: str
    message: str
    hint: str = ""


class Wiring(NamedTuple):
    """How the agent hosts run the prompt hook."""

    files: list[Path]
    """The settings that exist."""
    commands: dict[str, Path]
    """Every hook command in them."""
    plugins: list[str]
    """Hosts in which a plugin of ygg's runs the hook."""

    @property
    def ours(self) -> list[str]:
        return [command for command in self.commands if command == SERVED or _OURS.search(command)]

    @property
    def older(self) -> list[str]:
        return [command for command in self.commands if _OLDER in command]


def examine(
    store: Path | None, index: Path, log: Path, project: Path | None, wiring: Wiring
) -> dict[str, Outcome]:
    """By the ids that loadout-os gives its checks."""
    resolution = layers.resolve(project, global_dir=os.path.abspath(index))
    place = store or default_store()
    # A project that only split its rules has neither a store nor a global index, and needs none.
    rules_only = not store and not place.exists() and bool(resolution.entries)
    return {
        "store-validates": _store_validates(place, optional=rules_only),
        "index-parse": _index_parses(index, optional=rules_only and index == layers.global_index()),
        "hook-drift": _hook_drift(wiring),
        "layers-malformed": _layers_parse(resolution),
        "core-entries": _core_entries(resolution),
        "observability-loop": _observability(resolution),
        "hook-wired": _hook_wired(wiring),
        "usage-growing": _usage_grows(log),
    }


def _store_validates(place: Path, *, optional: bool) -> Outcome:
    if optional:
        return Outcome(WARN, "this project has no store; --store names another")
    try:
        store = refresh.open_store(place)
        return _verdict(store.file, store.issues(), "memories validate")
    except LoadoutError as error:
        return Outcome(FAIL, str(error))


def _index_parses(path: Path, *, optional: bool) -> Outcome:
    if optional and not path.exists():
        return Outcome(WARN, "there is no global index, so only other layers route")
    try:
        return _verdict(path, checks.of_index(model.read_json(path)), "validate")
    except LoadoutError as error:
        return Outcome(FAIL, str(error), "" if path.exists() else _REFRESH)


def _verdict(path: Path, issues: list[Issue], verb: str) -> Outcome:
    if not issues:
        return Outcome(PASS, f"{path} is valid")
    status = FAIL if checks.errors_in(issues) else WARN
    codes = ", ".join(dict.fromkeys(issue.code for issue in issues))
    hint = f"`ygg loadout {verb} {path}` lists them"
    return Outcome(status, f"{path} has findings: {codes}", hint)


def _layers_parse(resolution: Resolution) -> Outcome:
    if errors := [layer.error for layer in resolution.layers if layer.error]:
        return Outcome(FAIL, "; ".join(errors), "Until then it is skipped")
    return Outcome(PASS, "every layer that exists can be read")


def _core_entries(resolution: Resolution) -> Outcome:
    if count := sum(entry.priority == CORE for entry in resolution.entries.values()):
        return Outcome(PASS, f"core entries in force: {count}")
    hint = "Give a topic that every task needs an `id:` and `priority: core` in its front matter"
    return Outcome(WARN, "no entry is core", hint)


def _observability(resolution: Resolution) -> Outcome:
    observed = resolution.budget()["avg_task_load_observed"]
    if observed is None:
        hint = "It is known once the hook has pointed to something"
        return Outcome(WARN, "there is no observed average yet", hint)
    return Outcome(PASS, f"a load costs {observed} tokens on average")


def _usage_grows(log: Path) -> Outcome:
    hint = "`ygg loadout hook test` shows whether the hook points to anything"
    if not os.path.isfile(log) or not log.stat().st_size:
        return Outcome(WARN, f"nothing is logged in {log}", hint)
    days = int((time.time() - log.stat().st_mtime) // 86400)
    if days >= _STALE_DAYS:
        return Outcome(WARN, f"{log} was last written {days} days ago", hint)
    return Outcome(PASS, f"{log} was written in the last {_STALE_DAYS} days")


def _hook_wired(wiring: Wiring) -> Outcome:
    places = [*(str(wiring.commands[command]) for command in wiring.ours), *wiring.plugins]
    if places:
        return Outcome(PASS, f"the prompt hook is in {', '.join(places)}")
    if wiring.older:
        message = "loadout-os's own hook is wired, which routes by its own rules"
        return Outcome(PASS, message, f"{_INSTALL} for ygg's, then remove that one")
    if wiring.files:
        message = f"the prompt hook is not in {', '.join(map(str, wiring.files))}"
        return Outcome(FAIL, message, _INSTALL)
    return Outcome(WARN, "no host has a settings file", _INSTALL)


def _hook_drift(wiring: Wiring) -> Outcome:
    """ygg keeps no copy of its hook. What can go stale is the command that starts it."""
    for command in wiring.ours:
        if command != SERVED and (program := _program(command)) and not programs.find(program):
            message = f"{wiring.commands[command]} starts {program}, which is gone"
            return Outcome(FAIL, message, _INSTALL)
    if not wiring.ours and not wiring.plugins:
        return Outcome(WARN, "no host runs ygg's hook, so there is none to check")
    if wiring.older:
        hint = f"Remove its entry from {wiring.commands[wiring.older[0]]}"
        return Outcome(WARN, "loadout-os's hook runs too, so pointers come twice", hint)
    return Outcome(PASS, "the hook's command is in place")


def _program(command: str) -> str:
    """Blank if the command is too involved to tell."""
    with suppress(ValueError):
        words = [word.strip("\"'") for word in shlex.split(command, posix=os.name != "nt")]
        program = next((w for w in words if w not in ("env", "&") and "=" not in w), "")
        return "" if "$" in program else os.path.expanduser(program)
    return ""
