"""Running a verb once a day, through the system's service manager."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from ygg.errors import Refusal, YggError
from ygg.setup.install import hosts, job, launch, managers
from ygg.setup.install.managers import ServiceJob
from ygg.system import environment
from ygg.system.home import Home
from ygg_sync import atomic

_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_NAME = re.compile(r"[a-z][a-z-]*")
# Besides the hosts' own, these say where transcripts, git's settings and models are.
_PATH_VARIABLES = "XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME GIT_CONFIG_GLOBAL HF_HOME".split()


class Status(TypedDict):
    name: str
    at: str
    arguments: list[str]
    manager: str
    enabled: bool
    """Whether the manager confirms that it will run."""
    last_run: float | None
    last_exit: int | None


def set_daily(
    name: str, hh_mm: str, ygg_arguments: Sequence[str], home: Home | None = None
) -> Status:
    """Run `ygg ARGUMENTS` daily at that local time, in the home, with no terminal and no output.

    It replaces the job of that name.
    """
    home, manager = home or Home(), managers.native()
    hour, minute = at = time_of_day(hh_mm)
    record, wanted = _record(home, name), ServiceJob(home, name, ygg_arguments, at)
    if not manager.is_available():
        variables = launch.environment(home) | _moved_folders()
        line = launch.shell_line(launch.command(*ygg_arguments), variables, bash=True)
        raise YggError(
            f"nothing was scheduled: {manager.name} does not run for this user. With cron, add "
            + shlex.quote(f"{minute} {hour} * * * {line} >/dev/null")
        )
    keep_variables(name, home)
    manager.install(wanted)
    saved = {"at": f"{hour:02}:{minute:02}", "arguments": list(ygg_arguments)}
    atomic.replace(record, json.dumps(saved).encode())
    found = status(name, home)
    if not (found and found["enabled"]):
        raise YggError(f"{manager.name} took the job {wanted.label}, but does not list it")
    return found


def keep_variables(name: str, home: Home) -> None:
    """So that the job finds the folders and the programs that this shell does."""
    home.create()
    path = job.variables_file(home, name)
    path.parent.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
    programs = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    atomic.replace(path, json.dumps(_moved_folders() | {"PATH": programs}).encode())


def _moved_folders() -> dict[str, str]:
    moved = filter(os.environ.get, [*hosts.folder_variables(), *_PATH_VARIABLES])
    return {name: str(environment.folder(name, Path())) for name in moved}


def time_of_day(hh_mm: str) -> tuple[int, int]:
    if time := _TIME.fullmatch(hh_mm.strip()):
        return int(time[1]), int(time[2])
    raise Refusal(f"{hh_mm!r} is not a time of day. Give it as HH:MM, such as 03:30")


def remove(name: str, home: Home | None = None) -> bool:
    """Whether there was such a job."""
    home = home or Home()
    record = _record(home, name)
    existed = managers.native().remove(ServiceJob(home, name, at=(0, 0))) or record.exists()
    atomic.remove(record)
    atomic.remove(job.variables_file(home, name))
    atomic.remove(job.last_run_file(home, name))
    return existed


def status(name: str, home: Home | None = None) -> Status | None:
    """None if it is not scheduled."""
    home, manager = home or Home(), managers.native()
    scheduled = job_of(name, home)
    if not (scheduled and scheduled.at):
        return None
    last_run = last_exit = None
    with suppress(OSError, ValueError, TypeError):
        last_run, last_exit = json.loads(job.last_run_file(home, name).read_bytes())
    return {
        "name": name,
        "at": "{:02}:{:02}".format(*scheduled.at),
        "arguments": list(scheduled.arguments),
        "manager": manager.name,
        "enabled": manager.is_defined(scheduled) and manager.is_enabled(scheduled),
        "last_run": last_run,
        "last_exit": last_exit,
    }


def names(home: Home) -> list[str]:
    stems = (path.stem for path in (home.path / "jobs").glob("*.json"))
    return sorted(filter(_NAME.fullmatch, stems))


def job_of(name: str, home: Home) -> ServiceJob | None:
    try:
        saved = json.loads(_record(home, name).read_bytes())
        return ServiceJob(home, name, saved["arguments"], time_of_day(saved["at"]))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, Refusal):
        return None


def _record(home: Home, name: str) -> Path:
    if name == job.DAEMON or not _NAME.fullmatch(name):
        raise Refusal(f"{name!r} cannot name a daily job")
    return home.path / "jobs" / f"{name}.json"
