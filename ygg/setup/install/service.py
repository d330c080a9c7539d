"""Planning the login service and the daily jobs."""

import time
from functools import partial

from ygg.client import lifecycle
from ygg.setup.install import job, managers, schedule
from ygg.setup.install.managers import Manager, ServiceJob
from ygg.setup.install.plan import InstallPlan
from ygg.system.home import Home
from ygg.system.settings import Settings

SUBJECT = "Login service"
_HEAD_START_S = 5.0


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
        plan.add(SUBJECT, manager.path(wanted), change, partial(_hand_over, manager, wanted))


def plan_refreshing(plan: InstallPlan, home: Home) -> None:
    """The daemon is restarted in any case, since its code may be older than this."""
    manager, wanted = managers.native(), daemon_job(home)
    if manager.is_defined(wanted) and manager.is_available() and manager.is_enabled(wanted):
        change = f"restart the daemon through {manager.name}"
        plan.add(SUBJECT, manager.path(wanted), change, partial(_hand_over, manager, wanted))
    else:
        # A manager that does not answer here, as over ssh, still reads the file at the next login.
        if manager.is_defined(wanted) and not manager.is_current(wanted):
            plan.add(SUBJECT, manager.path(wanted), "update it", partial(manager.write, wanted))
        if home.has_daemon():
            plan.add("Daemon", None, "restart it", partial(lifecycle.restart, home))
    for name in schedule.names(home):
        daily = schedule.job_of(name, home)
        if daily and not manager.is_current(daily):
            act = partial(manager.install, daily)
            plan.add(f"Daily {name}", manager.path(daily), "update the job", act)
        if daily and not job.variables_file(home, name).exists():  # Release 0.2 kept none.
            act = partial(schedule.keep_variables, name, home)
            plan.add(f"Daily {name}", None, "give it this shell's folders and PATH", act)


def plan_removing(plan: InstallPlan, home: Home) -> None:
    manager, installed = managers.native(), daemon_job(home)
    for name in schedule.names(home):
        plan.add(f"Daily {name}", None, "remove the job", partial(schedule.remove, name, home))
    if manager.is_defined(installed):
        remove = partial(manager.remove, installed)
        plan.add(SUBJECT, manager.path(installed), "stop and remove it", remove)
    if home.has_daemon():
        plan.add("Daemon", None, "stop it", partial(lifecycle.stop, home))


def _hand_over(manager: Manager, wanted: ServiceJob) -> None:
    home = wanted.home
    schedule.keep_variables(wanted.name, home)
    was_running = lifecycle.stop(home)
    try:
        manager.install(wanted)
        # A client that came next would start a daemon of its own, outside the manager's care.
        deadline = time.monotonic() + (_HEAD_START_S if Settings(home)["autostart"] == "on" else 0)
        lifecycle.wait_until(home.has_daemon, deadline)
    finally:
        if was_running:
            lifecycle.start(home)
