"""The checks of `ygg loadout doctor` that concern stores, layers and the log. They only read."""

import os
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import checks, model, refresh
from ygg.loadout.checks import Issue
from ygg.loadout.layers import Resolution
from ygg.loadout.model import CORE, LoadoutError

PASS, WARN, FAIL = "pass", "warn", "fail"
_STALE_DAYS = 7
_REFRESH = "Run `ygg loadout refresh`"


class HealthCheck(NamedTuple):
    id: str
    status: str
    message: str
    hint: str = ""

    def as_json(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value}


def store_validates(place: Path, *, optional: bool) -> HealthCheck:
    result = partial(HealthCheck, "store-validates")
    if optional and not place.exists():
        return result(WARN, "this project has no store; --store names another")
    try:
        store = refresh.open_store(place)
        return result(*_verdict(store.file, store.issues(), "memories validate"))
    except LoadoutError as error:
        return result(FAIL, str(error))


def index_parses(path: Path, *, optional: bool) -> HealthCheck:
    result = partial(HealthCheck, "index-parse")
    if optional and not path.exists():
        return result(WARN, "there is no global index, so only other layers route")
    try:
        return result(*_verdict(path, checks.of_index(model.read_json(path)), "validate"))
    except LoadoutError as error:
        return result(FAIL, str(error), "" if path.exists() else _REFRESH)


def _verdict(path: Path, issues: list[Issue], verb: str) -> tuple[str, str, str]:
    if not issues:
        return PASS, f"{path} is valid", ""
    status = FAIL if checks.errors_in(issues) else WARN
    codes = ", ".join(dict.fromkeys(issue.code for issue in issues))
    return status, f"{path} has findings: {codes}", f"`ygg loadout {verb} {path}` lists them"


def layers_parse(resolution: Resolution) -> HealthCheck:
    if errors := [layer.error for layer in resolution.layers if layer.error]:
        return HealthCheck("layers-malformed", FAIL, "; ".join(errors), "Until then it is skipped")
    return HealthCheck("layers-malformed", PASS, "every layer that exists can be read")


def core_entries(resolution: Resolution) -> HealthCheck:
    if count := sum(entry.priority == CORE for entry in resolution.entries.values()):
        return HealthCheck("core-entries", PASS, f"core entries in force: {count}")
    hint = "Give a topic that every task needs an `id:` and `priority: core` in its front matter"
    return HealthCheck("core-entries", WARN, "no entry is core", hint)


def observability(resolution: Resolution) -> HealthCheck:
    observed = resolution.budget()["avg_task_load_observed"]
    if observed is None:
        hint = "It is known once the hook has pointed to something"
        return HealthCheck("observability-loop", WARN, "there is no observed average yet", hint)
    return HealthCheck("observability-loop", PASS, f"a load costs {observed} tokens on average")


def usage_grows(log: Path) -> HealthCheck:
    hint = "`ygg loadout hook test` shows whether the hook points to anything"
    if not os.path.isfile(log) or not log.stat().st_size:
        return HealthCheck("usage-growing", WARN, f"nothing is logged in {log}", hint)
    days = int((time.time() - log.stat().st_mtime) // 86400)
    if days >= _STALE_DAYS:
        return HealthCheck("usage-growing", WARN, f"{log} was last written {days} days ago", hint)
    return HealthCheck("usage-growing", PASS, f"{log} was written in the last {_STALE_DAYS} days")
