"""yggdrasil-memory on this machine: its store, its service and its running engine."""

import json
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from ygg.client.lifecycle import wait_until
from ygg.errors import YggError
from ygg.setup import launch, managers
from ygg.setup.hosts.config_file import BACKUP_SUFFIX
from ygg.setup.managers import Launchd, Systemd, TaskScheduler
from ygg.setup.plan import InstallPlan
from ygg.system.home import Home

NAME = "yggdrasil-memory"
_ENGINE = "ygg_memory_server.py"
_STOP_S = 15.0


class Traces(NamedTuple):
    stores: list[Path]
    services: list[Path]
    """A definition's file, or the name of a Windows task."""
    engines: list[psutil.Process]

    @property
    def is_active(self) -> bool:
        return bool(self.services or self.engines)


def find(home: Home) -> Traces:
    folders = list(dict.fromkeys([home.path, Home(launch.DEFAULT_HOME).path]))
    stores = (folder / "data" / "memory.sqlite" for folder in folders)
    engines = list(filter(None, map(_engine, folders)))
    return Traces(list(filter(Path.is_file, stores)), _services(folders), engines)


def awaits_import(home: Home, store: Path) -> bool:
    """Whether it holds a memory that is neither here nor was deleted here."""
    if not home.database.exists():
        return True
    return bool(_report(home, store, "--dry-run")["added"])


def plan_import(plan: InstallPlan, home: Home, store: Path) -> None:
    change = "import its memories; the file is only read"
    plan.add(NAME, store, change, partial(_import, plan, home, store), vital=True)


def plan_retiring(plan: InstallPlan, home: Home, traces: Traces) -> None:
    """Nothing is stopped until the import has worked. A second import takes its last writes."""
    if not traces.stores:
        plan.notes.append(
            f"No store of {NAME} was found. If it has one elsewhere, run "
            "`ygg import --from yggdrasil --path FILE`."
        )
    for store in traces.stores:
        plan_import(plan, home, store)
    for definition in traces.services:
        plan.add(NAME, definition, "stop and disable it", partial(_retire, definition), vital=True)
    for engine in traces.engines:
        change = f"stop its engine (process {engine.pid})"
        plan.add(NAME, None, change, partial(_stop, engine), vital=True)
    for store in traces.stores if traces.is_active else ():
        change = "import what it saved in the meantime"
        plan.add(NAME, store, change, partial(_import, plan, home, store))


def _import(plan: InstallPlan, home: Home, store: Path) -> None:
    """An unreadable record stays in that store, and does not hold up the rest."""
    report = _report(home, store)
    if report["failure"] and not (report["added"] or report["duplicates"]):
        raise YggError(f"the import failed: {report['failure']}")
    if report["failure"]:
        problem = f"{NAME}: {report['failure']}. See `ygg import --from yggdrasil --path {store}`"
        if problem not in plan.problems:
            plan.problems.append(problem)
    if report["added"]:
        plan.notes.append(f"Memories imported from {store}: {report['added']}.")


def _report(home: Home, store: Path, *options: str) -> dict[str, Any]:
    arguments = ("import", "--from", "yggdrasil", "--path", str(store), "--json", *options)
    variables = {"YGG_HOME": str(home.path)}
    done = launch.run(launch.command(*arguments), timeout_s=None, variables=variables)
    try:
        return {**json.loads(done.stdout), "failure": done.returncode and launch.last_words(done)}
    except ValueError:
        raise YggError(f"its store cannot be imported: {launch.last_words(done)}") from None


def _services(folders: list[Path]) -> list[Path]:
    manager = managers.native()
    if isinstance(manager, TaskScheduler):
        task = os.environ.get("YGG_TASK") or "Yggdrasil"
        was_installed = any((folder / "service.json").exists() for folder in folders)
        return [Path(task)] if was_installed and manager.has(task) else []
    assert isinstance(manager, Systemd | Launchd)
    scripts = [
        f"{folder}/scripts/" for folder in (*folders, Path(launch.DEFAULT_HOME).expanduser())
    ]
    found = []
    for path in sorted([*manager.folder.glob("*.service"), *manager.folder.glob("*.plist")]):
        with suppress(OSError):
            text = path.read_text(errors="replace")
            # On macOS its daily jobs are agents too, under the same prefix.
            if path.name.startswith("com.yggdrasil.") or any(f"{s}ygg_" in text for s in scripts):
                found.append(path)
    return found


def _retire(definition: Path) -> None:
    manager = managers.native()
    manager.disable(definition)
    if definition.is_absolute():
        definition.replace(f"{definition}{BACKUP_SUFFIX}")
    manager.forget()


def _engine(folder: Path) -> psutil.Process | None:
    """Checks the command line, since another process may have the recorded id by now."""
    with suppress(OSError, ValueError, OverflowError, psutil.Error):
        process = psutil.Process(int((folder / "daemon.pid").read_text()))
        if process.pid > 1 and any(word.endswith(_ENGINE) for word in process.cmdline()[1:3]):
            return process
    return None


def _stop(engine: psutil.Process) -> None:
    def has_ended() -> bool:
        with suppress(psutil.NoSuchProcess):
            return not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE
        return True

    with suppress(psutil.Error):
        engine.terminate()
    if not wait_until(has_ended, time.monotonic() + _STOP_S, 0.05):
        raise YggError(f"its engine does not stop. End process {engine.pid}, then run this again")
