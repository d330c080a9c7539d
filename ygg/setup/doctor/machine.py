"""The home, the database, the daemon and what starts it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import psutil

from ygg import __version__
from ygg.client import Client
from ygg.domain import chat_status
from ygg.errors import YggError
from ygg.operations.chats import recording
from ygg.operations.engine import Engine
from ygg.operations.follow import follow_status
from ygg.operations.maintenance import overview
from ygg.setup import installer, managers, schedule, yggdrasil_memory
from ygg.setup.doctor import Diagnosis, failed, from_error, ok, warning
from ygg.store.recovery import check
from ygg.store.sqlite.database import has_wal_reset_bug
from ygg.system import environment
from ygg.system.places import off_list
from ygg.system.settings import SETTINGS
from ygg_sync import mirrored, programs

_LOW_DISK_BYTES = 100 * 1024 * 1024
_STATUS_TIMEOUT_S = 30.0
_SCRIPT_BYTES = 4096
_REPAIR = "Run `ygg repair`"
_NETWORK_DISK = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|afs|webdav|davfs|9p|drvfs|ceph|lustre|gpfs|vboxsf|virtiofs"
    r"|fuse\.(sshfs|rclone|glusterfs|s3fs|gcsfuse|juicefs|vmhgfs-fuse)"
)


def home(client: Client) -> Iterator[Diagnosis]:
    path = client.home.path
    if not client.home.is_writable():
        yield failed("home", f"{path} cannot be written", "Allow writing there, or set YGG_HOME")
    elif kind := sharing(path):
        yield warning(
            "home",
            f"{path} is on {kind}, where SQLite's locks can fail and damage the database",
            "Move it to a local disk and set YGG_HOME; share memories with `ygg link`",
        )
    elif shutil.disk_usage(path).free < _LOW_DISK_BYTES:
        yield warning("home", f"the disk of {path} is nearly full", "Free some space")
    elif installer.is_open_to_others(client.home):
        fix = f"Run `chmod 700 {shlex.quote(str(path))}`"
        yield warning("home", f"other users can look into {path}", fix)
    else:
        yield ok("home", str(path))


def settings(client: Client) -> Iterator[Diagnosis]:
    errors = {}
    for key in SETTINGS:
        try:
            client.settings[key]
        except YggError as error:
            errors[str(error)] = from_error("settings", error, "Run `ygg config edit`")
    yield from errors.values()


def projects_off(client: Client) -> Iterator[Diagnosis]:
    for entry in off_list.read(client.home):
        yield ok("off", f"{off_list.as_line(entry)}. `ygg on` there undoes that")


def database(client: Client) -> Iterator[Diagnosis]:
    """In this process, since a daemon's cache can hide what happened to the file."""
    path = client.home.database
    # Not `client.in_process`: its upkeep would write to a file that may be damaged.
    with closing(Engine(client.home, client.settings)) as engine:
        engine.store.check_upgraded()
        overview.health(engine.context)
        with engine.store.read() as db:
            findings = check.damaged_pages(db) or check.false_rows(db)
        summary = {} if findings else overview.summary(engine.context)
    if findings:
        detail = f"{path} is damaged: {' '.join(findings[0].split())}"
        yield failed("database", detail, _REPAIR)
        return
    yield ok("database", f"every page read; memories: {summary['memories']}")
    if lost := summary["lost"]:
        yield warning("lost changes", f"dropped as damaged, and not back yet: {len(lost)}", _REPAIR)
    if kept := summary["damaged_files"]:
        yield warning("damaged files", f"set aside: {', '.join(kept)}", _REPAIR)
    if summary["erasure_pending"]:
        yield from _erasure(client)
    if aside := summary["set_aside"]:
        yield warning(
            "set aside",
            f"invalid changes were received and not stored: {len(aside)}",
            "Run `ygg reindex` on the machine that sent them",
        )


def chats(client: Client) -> Iterator[Diagnosis]:
    with closing(Engine(client.home, client.settings)) as engine:
        if store := engine.store.chats():
            store.check_file()
            with store.read() as db:
                if findings := check.damaged_pages(db) or check.false_rows(db):
                    detail = f"{store.path} is damaged: {' '.join(findings[0].split())}"
                    yield failed("chats", detail, _REPAIR)
                    return
        status = recording.chats_status(engine.as_owner())
    yield ok("chats", chat_status.line(status))
    for line in chat_status.problems(status):
        advice = "`ygg chats on` tries again, and names the line. The rest of the file was read"
        yield warning("chats unread", line, advice)


def follow(client: Client) -> Iterator[Diagnosis]:
    with closing(Engine(client.home, client.settings)) as engine:
        status = follow_status(engine.as_owner())
    for line in status["problems"]:
        yield warning("follow", line, "Mend the file. `ygg follow on` says where it is")
    if status["on"] and not status["problems"]:
        yield ok("follow", "the hosts' own notes are imported")


def sqlite(_: Client) -> Iterator[Diagnosis]:
    """No warning for the bug: most Pythons have it, and ygg's own checkpoints steer clear of it."""
    from sqlite3 import sqlite_version, sqlite_version_info

    bug = (
        " has the WAL-reset bug, fixed in 3.51.3. ygg works around it; "
        "let no other program write to or checkpoint the database"
    )
    yield ok("SQLite", sqlite_version + (bug if has_wal_reset_bug(sqlite_version_info) else ""))


def _erasure(client: Client) -> Iterator[Diagnosis]:
    """Try to finish the pending wipe, and report why if that fails."""
    engine = Engine(client.home, client.settings)
    try:
        engine.upkeep()
        if engine.run("summary", {})["erasure_pending"]:
            yield warning("erasure", "deleted text is still being wiped", "Run `ygg doctor` again")
    except YggError as error:
        yield from_error("erasure", error, "Mend that, then run `ygg doctor` again")
    finally:
        engine.close()


def daemon(client: Client) -> Iterator[Diagnosis]:
    may_start = client.may_start_daemon()
    if not (may_start or client.engine_url or client.home.has_daemon()):
        yield ok("daemon", "not running, and autostart is off; commands work without it")
        return
    try:
        state = client.post("/status", timeout_s=_STATUS_TIMEOUT_S, start=may_start)
        client.call_daemon("health", {}, timeout_s=_STATUS_TIMEOUT_S, start=False)
    except YggError as error:
        if client.engine_url:
            yield failed("daemon", str(error), "Unset YGG_ENGINE_URL, or start that daemon")
        else:
            yield from_error("daemon", error, "Run `ygg restart`")
        return
    if state["version"] != __version__:
        detail = f"it is version {state['version']}, and this command is {__version__}"
        yield failed("daemon", detail, "Run `ygg redeploy`")
    else:
        yield ok("daemon", f"answers at {state['url']} (pid {state['pid']})")
    if taken := state.get("environment"):
        yield _environment(taken)


def _environment(taken: dict[str, str]) -> Diagnosis:
    """The daemon keeps the variables of whoever started it, and they apply to every agent."""
    name, detail = "environment", f"the daemon was started with {environment.as_line(taken)}"
    here = environment.shown()
    if others := [variable for variable, value in taken.items() if here.get(variable) != value]:
        fix = "`ygg restart` starts it with this shell's; `ygg config set` keeps a setting for all"
        return warning(name, f"{detail}. This shell differs in {', '.join(others)}", fix)
    return ok(name, detail)


def login_service(client: Client) -> Iterator[Diagnosis]:
    name, manager, job = "login service", managers.native(), schedule.daemon_job(client.home)
    if not manager.is_defined(job):
        yield ok(name, "none; the daemon starts on demand")
    elif not manager.is_available():
        yield warning(name, f"{manager.name} does not answer here", "Check from a desktop login")
    elif not manager.is_enabled(job):
        yield failed(name, f"{manager.name} has {job.label} turned off", "Run `ygg install`")
    elif not manager.is_current(job):
        detail = f"{manager.path(job)} was edited, or starts another copy of ygg"
        yield warning(name, detail, "Run `ygg redeploy`")
    else:
        yield ok(name, f"{job.label}, through {manager.name}")


def daily_jobs(client: Client) -> Iterator[Diagnosis]:
    for each in schedule.names(client.home):
        name, state = f"daily {each}", schedule.status(each, client.home)
        job = schedule.job_of(each, client.home)
        if not (state and job and state["enabled"]):
            yield failed(name, "it is not enabled", f"Schedule it again; see `ygg {each} --help`")
        elif not managers.native().is_current(job):
            yield warning(name, "it starts another copy of ygg", "Run `ygg redeploy`")
        elif state["last_exit"]:
            fix = f"Run `ygg {shlex.join(state['arguments'])}` to see why"
            yield warning(name, f"its last run ended with exit {state['last_exit']}", fix)
        else:
            yield ok(name, f"at {state['at']}, through {state['manager']}")


def older_tool(client: Client) -> Iterator[Diagnosis]:
    traces = yggdrasil_memory.find(client.home)
    if traces.is_active:
        yield failed(
            yggdrasil_memory.NAME,
            "its engine or service is still there, and what it saves does not reach ygg",
            "Run `ygg install`, which imports its store and retires it",
        )
    for store in traces.stores:
        command = f"`ygg import --from yggdrasil --path {shlex.quote(str(store))}`"
        try:
            if yggdrasil_memory.awaits_import(client.home, store):
                yield warning(
                    yggdrasil_memory.NAME, f"{store} has memories that ygg lacks", f"Run {command}"
                )
        except YggError as error:
            yield warning(
                yggdrasil_memory.NAME, str(error), f"Run {command}, or move that file away"
            )
    with suppress(OSError), Path(programs.find("ygg") or os.devnull).open("rb") as script:
        if b"from yggdrasil" in script.read(_SCRIPT_BYTES):
            detail = f"`ygg` on PATH is still its command, {script.name}"
            yield warning(yggdrasil_memory.NAME, detail, "Uninstall that package")


def sharing(folder: Path) -> str:
    """The kind of network disk or mirrored folder that holds it, or an empty string."""
    if service := mirrored.service_of(folder):
        return service
    if folder.drive.startswith("\\\\"):  # A mapped drive's real path is that of its share.
        return "a network drive"
    try:
        kinds = {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}
    except OSError:  # A sandbox may hide them.
        return ""
    kind = next((kinds[above] for above in (folder, *folder.parents) if above in kinds), "")
    return kind if _NETWORK_DISK.fullmatch(kind) else ""
