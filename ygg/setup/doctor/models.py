"""The embedding model and the distilling one, where they are in use."""

import time
from collections.abc import Iterator

from ygg.agents.hosts import STOP
from ygg.client import Client
from ygg.errors import YggError
from ygg.models import catalog, headless
from ygg.setup.doctor.check import Diagnosis, failed, from_error, ok, warning
from ygg.setup.doctor.others import ask
from ygg.setup.install import entries, registration, schedule, scripts

_LOADING_S = 20.0
_CHECK_S = 0.2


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
    from ygg.models import loaded

    try:
        if choice := catalog.chosen(client.settings):
            loaded.LoadedModel(choice, loaded.open_embedder(choice)).check()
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
    return bool(schedule.names(client.home)) or any(
        entries.our_kind(handler) == STOP
        for path in hook_files
        for *_, handler in entries.handlers(registration.read(path))
    )
