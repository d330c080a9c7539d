"""What lies outside the store: peers, repositories, backups, mirrored files and models."""

import re
import shlex
import time
from collections.abc import Iterator
from typing import Any

from ygg.agents.hosts import STOP
from ygg.client import Client
from ygg.client.client import PROBE
from ygg.errors import YggError
from ygg.models import catalog, headless
from ygg.setup import schedule
from ygg.setup.doctor import Diagnosis, failed, from_error, ok, warning
from ygg.setup.hosts import entries, registration, scripts
from ygg_sync import programs
from ygg_sync.git.location import option_of

_DAY_S = 86400
# A machine that was off for a weekend has missed nothing worth a warning.
_STALE_DAYS = 3
_LOADING_S = 20.0
_CHECK_S = 0.2
_DISTILLING_JOBS = {"seed", "consolidate"}


def peers(client: Client) -> Iterator[Diagnosis]:
    """A machine that is switched off is no fault. One that answers and cannot converge is."""
    if not (client.engine_url or client.home.has_daemon()):
        if client.home.has_peer_list():
            yield warning("peers", "nothing syncs while the daemon is down", "Run `ygg start`")
        else:
            yield ok("peers", "none linked")
        return
    linked = client.peers()
    if not linked:
        yield ok("peers", "none linked")
    for peer in linked:
        name = f"peer {peer['name']}"
        if peer["in_sync"]:
            yield ok(name, f"in sync, at {peer['address']}")
        elif not peer["connected"]:
            detail = f"{peer['error']}; changes waiting: {peer['pending']}"
            end = re.search("update ygg (t?here)", detail)
            step = f"`ygg update` {end[1]}" if end else "`ygg start` there"
            yield warning(name, detail, f"Run {step}, then `ygg link --sync` here")
        elif peer["error"]:
            yield from_error(name, peer["error"], "Run `ygg link --sync`")
        else:
            yield warning(name, f"still catching up: {peer['pending']}", "Run `ygg link --sync`")
        for text in peer["warnings"]:
            cause, _, step = text.replace("; ", ". ", 1).partition(". ")
            yield warning(name, cause, step or "Run `ygg link --list`")


def spaces(client: Client) -> Iterator[Diagnosis]:
    for project, claiming in ask(client, "contested_projects").items():
        detail = f"{' and '.join(claiming)} both claim {project}, and each may have a copy of it"
        yield failed("spaces", detail, f"Run `ygg space move {shlex.quote(project)} SPACE`")
    for space in ask(client, "spaces"):
        name, given = space["name"], shlex.quote(space["name"])
        if waiting := ", ".join(space["waiting"].values()):
            yield warning("spaces", f"{name} asks for {waiting}", f"See `ygg space accept {given}`")
        if space["state"] == "removed":
            detail = f"this machine was taken out of {name}, so new saves there stay local"
            yield warning("spaces", detail, "Have a member share it again, or leave it")
        elif space["state"] == "leaving":
            yield warning(
                "spaces", f"leaving {name} was cut short", f"Run `ygg space leave {given}`"
            )


def repositories(client: Client) -> Iterator[Diagnosis]:
    """A repository that cannot be reached, such as an unplugged stick, is only a warning."""
    remembered = ask(client, "repositories")
    if not remembered:
        yield ok("repositories", "none")
    elif not programs.find("git"):
        yield failed("repositories", "git is not on PATH", "Install git")
        return
    is_served = client.engine_url or client.home.has_daemon() or client.may_start_daemon()
    if not is_served and any(each.get("auto") for each in remembered):
        yield warning("repositories", "none syncs by itself with no daemon", "Run `ygg start`")
    for each in remembered:
        name = {"bundle": "bundle", "synced": "synced folder"}.get(each["kind"], "repository")
        place = each["location"]
        unsent = f"; changes unsent: {each['unsent']}" if each.get("unsent") else ""
        option = f"--{option_of(each['kind'])}"
        command = f"`ygg sync {option} {shlex.quote(place)}`"
        if each["in_sync"]:
            as_of = " as of the last sync" if each["kind"] == "remote" else ""
            yield ok(name, f"{place} is in sync{as_of}")
        elif each["reachable"] is False:
            cause = (
                (each["error"] or "").partition(". Check")[0] if each["kind"] == "remote" else ""
            )
            detail = f"{place}: {cause}" if cause else f"{place} cannot be reached"
            drop = f"`ygg sync --forget {shlex.quote(place)}`"
            yield warning(name, detail + unsent, f"Connect it, then run {command}; or {drop}")
        elif each["error"]:
            cause, _, step = each["error"].partition(". ")
            yield failed(name, f"{place}: {cause}", step or f"Run {command}")
        else:
            yield warning(name, f"{place} differs from this machine{unsent}", f"Run {command}")


def vault(client: Client) -> Iterator[Diagnosis]:
    state = ask(client, "vault_status")
    if state["path"] and state["is_behind"]:
        detail = f"{state['path']} is away or read-only, and may hold notes of deleted memories"
        yield warning("vault", detail, "Run `ygg vault`")
    elif state["left_alone"]:
        yield warning("vault", f"notes left alone: {state['left_alone']}", "`ygg vault` names them")
    elif state["path"]:
        yield ok("vault", state["path"])


def ask(client: Client, operation: str) -> Any:
    """Run it in the daemon if one runs, else here. Only the daemon's own check starts one."""
    return client.call_as(PROBE, operation, {})


def instruction_files(client: Client) -> Iterator[Diagnosis]:
    for block in ask(client, "exposing_blocks"):
        again = f"--project {shlex.quote(block['project'])} --out {shlex.quote(block['path'])}"
        yield warning(
            "instruction files",
            f"git would commit {block['path']}, with global memories: {block['memories']}",
            f"Run `ygg export-native {again}` to drop them; --include-global keeps them",
        )


def backups(client: Client) -> Iterator[Diagnosis]:
    health = client.backup_health()
    folder, kept = health["folder"], health["times"]
    if folder is None:
        yield ok("backups", "none, so a delete is final; `ygg backup --to DIR` keeps them")
        return
    if not kept:
        fix = "Plug in its drive and run `ygg backup`, or choose another folder with --to"
        yield warning("backups", f"none is in {folder}", fix)
        return
    days = int((time.time() - kept[0]) / _DAY_S)
    is_daily = schedule.job_of("backup", client.home) is not None
    if health["faults"]:
        rest = "" if health["sound_at"] else "; no backup there is sound"
        yield failed("backups", health["faults"][0] + rest, "Check that disk, and run `ygg backup`")
    elif days >= _STALE_DAYS:
        yield warning("backups", f"the newest in {folder} is {days} days old", "Run `ygg backup`")
    else:
        yield ok("backups", f"{len(kept)} in {folder}" + ("" if is_daily else "; not scheduled"))


def embedding(client: Client) -> Iterator[Diagnosis]:
    name, deadline = "embedding model", time.monotonic() + _LOADING_S
    while (found := ask(client, "model_status"))["state"] == "loading":
        if time.monotonic() > deadline:
            yield warning(name, f"{found['model']} is still loading", "Run `ygg doctor` again")
            return
        time.sleep(_CHECK_S)
    if found["state"] == "ready" and found["backend"] != "builtin":
        found |= _ask_server(client)
    if found["state"] == "off":
        yield ok(name, "none; search works by keyword, and `ygg setup` adds meaning")
    elif found["state"] != "ready":
        yield failed(name, found["error"] or found["state"], found["fix"] or "Run `ygg setup`")
    elif found["missing"]:
        detail = f"{found['model']} is ready; memories without a vector: {found['missing']}"
        yield warning(name, detail, "Wait, or run `ygg reindex`")
    else:
        yield ok(name, f"{found['model']} ({found['backend']}); vectors: {found['embedded']}")
    if withheld := found.get("withheld"):
        detail = f"it runs elsewhere, which their space forbids for some memories: {withheld}"
        yield warning(name, detail, "Keywords find them; `ygg setup` offers a built-in model")


def _ask_server(client: Client) -> dict[str, str]:
    """Try the server now: the daemon knows only how its last request went."""
    from ygg.models import embedders

    try:
        if choice := catalog.chosen(client.settings):
            embedders.LoadedModel(choice, embedders.open_embedder(choice)).check()
    except catalog.ModelError as error:
        return {"state": "failing", "error": error.cause, "fix": error.fix}
    return {}


def distilling(client: Client) -> Iterator[Diagnosis]:
    name = "distilling model"
    if not _distils(client):
        yield ok(name, "not in use")
        return
    try:
        found = headless.check_ready(client.settings)
    except YggError as error:
        yield from_error(name, error, "Check bg_model and distill_url")
    else:
        yield ok(name, found)


def _distils(client: Client) -> bool:
    """Whether anything uses the distilling model. bg_model has a default, so is always set."""
    keys = ("bg_model", "distill_url", "distill_with")
    if any(client.settings.lookup(key)[1] != "default" for key in keys):
        return True
    hosts = registration.chosen_hosts(())
    if any(scripts.stop_script_beside(host.script).exists() for host in hosts if host.script):
        return True
    hook_files = (host.hooks.path for host in hosts if host.hooks)
    return not _DISTILLING_JOBS.isdisjoint(schedule.names(client.home)) or any(
        entries.our_kind(handler) == STOP
        for path in hook_files
        for *_, handler in entries.handlers(registration.read(path))
    )
