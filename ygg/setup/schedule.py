"""What the service manager runs for ygg: the daemon at login, and verbs once a day."""

import json
import os
import re
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypedDict

from ygg.client import lifecycle
from ygg.errors import Refusal, YggError
from ygg.setup import job, launch, managers
from ygg.setup.hosts import locations
from ygg.setup.managers import Manager, ServiceJob
from ygg.setup.plan import InstallPlan
from ygg.system import environment
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic

_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_NAME = re.compile(r"[a-z][a-z-]*")
# Besides the hosts' own, these say where transcripts, git's settings and models are.
_PATH_VARIABLES = "XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME GIT_CONFIG_GLOBAL HF_HOME".split()
_SUBJECT = "Login service"
_HEAD_START_S = 5.0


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
    moved = filter(os.environ.get, [*locations.folder_variables(), *_PATH_VARIABLES])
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


# Plans for the login service and the daily jobs


def daemon_job(home: Home) -> ServiceJob:
    return ServiceJob(home, job.DAEMON)


def plan_adding(plan: InstallPlan, home: Home) -> None:
    manager, wanted = managers.native(), daemon_job(home)
    if not manager.is_available():
        plan.notes.append(
            f"There is no login service, since {manager.name} does not run for this user. "
            "The daemon starts on demand instead."
        )
    elif not (manager.is_current(wanted) and manager.is_enabled(wanted)):
        change = f"start the daemon now and at each login, through {manager.name}"
        plan.add(_SUBJECT, manager.path(wanted), change, partial(_hand_over, manager, wanted))


def plan_refreshing(plan: InstallPlan, home: Home) -> None:
    """The daemon is restarted in any case, since its code may be older than this."""
    manager, wanted = managers.native(), daemon_job(home)
    if manager.is_defined(wanted) and manager.is_available() and manager.is_enabled(wanted):
        change = f"restart the daemon through {manager.name}"
        plan.add(_SUBJECT, manager.path(wanted), change, partial(_hand_over, manager, wanted))
    else:
        # A manager that does not answer here, as over ssh, still reads the file at the next login.
        if manager.is_defined(wanted) and not manager.is_current(wanted):
            plan.add(_SUBJECT, manager.path(wanted), "update it", partial(manager.write, wanted))
        if home.has_daemon():
            plan.add("Daemon", None, "restart it", partial(lifecycle.restart, home))
    for name in names(home):
        daily = job_of(name, home)
        if daily and not manager.is_current(daily):
            act = partial(manager.install, daily)
            plan.add(f"Daily {name}", manager.path(daily), "update the job", act)
        if daily and not job.variables_file(home, name).exists():  # Release 0.2 kept none.
            act = partial(keep_variables, name, home)
            plan.add(f"Daily {name}", None, "give it this shell's folders and PATH", act)


def plan_removing(plan: InstallPlan, home: Home) -> None:
    manager, installed = managers.native(), daemon_job(home)
    for name in names(home):
        plan.add(f"Daily {name}", None, "remove the job", partial(remove, name, home))
    if manager.is_defined(installed):
        act = partial(manager.remove, installed)
        plan.add(_SUBJECT, manager.path(installed), "stop and remove it", act)
    if home.has_daemon():
        plan.add("Daemon", None, "stop it", partial(lifecycle.stop, home))


def _hand_over(manager: Manager, wanted: ServiceJob) -> None:
    home = wanted.home
    keep_variables(wanted.name, home)
    was_running = lifecycle.stop(home)
    try:
        manager.install(wanted)
        # A client that came next would start a daemon of its own, outside the manager's care.
        deadline = time.monotonic() + (_HEAD_START_S if Settings(home)["autostart"] == "on" else 0)
        lifecycle.wait_until(home.has_daemon, deadline)
    finally:
        if was_running:
            lifecycle.start(home)
