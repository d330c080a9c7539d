"""Verbs that choose the model for search by meaning."""

import importlib
import os
import subprocess
import sys
from typing import Any

import click

from ygg.cli import options, output
from ygg.cli.data.overview import embedding_progress
from ygg.client import Client
from ygg.errors import Refusal, YggError
from ygg.models import catalog, files, servers
from ygg.models.catalog import ModelChoice
from ygg.setup import launch
from ygg.system import api_keys
from ygg.system.settings import Settings

LOCAL_SERVERS = {
    "Ollama": "http://127.0.0.1:11434",
    "LM Studio": "http://127.0.0.1:1234",
    "llama.cpp": "http://127.0.0.1:8080",
    "vLLM": "http://127.0.0.1:8000",
}
_SAMPLED_MEMORIES = 200

_language = click.option(
    "--language",
    "languages",
    multiple=True,
    help="One that you write in, such as de. Default: guessed from the locale and the memories.",
)


def _advice(client: Client, languages: tuple[str, ...]) -> dict[str, Any]:
    if languages:
        multilingual = catalog.names_other_language(languages)
    else:
        sample = client.list(limit=_SAMPLED_MEMORIES) if client.home.database.exists() else []
        multilingual = catalog.seems_multilingual(record["content"] for record in sample)
    machine = catalog.hardware()
    best, reason = catalog.best_fit(machine, multilingual=multilingual)
    return {
        "hardware": machine._asdict(),
        "multilingual": multilingual,
        "model": best.name,
        "alias": best.alias,
        "reason": reason,
        "models": [offer._asdict() for offer in catalog.OFFERS],
    }


def _show_advice(given: dict[str, Any]) -> None:
    system, cores, memory_mb = given["hardware"].values()
    memory = f", {memory_mb / 1024:.0f} GB of memory" if memory_mb else ""
    output.say(f"This machine: {system}, {output.count(cores, 'core')}{memory}\n")
    output.table(
        ["model", "languages", "download", "memory"],
        [
            [each.alias, each.languages, f"{each.download_mb} MB", f"{each.memory_mb} MB"]
            for each in catalog.OFFERS
        ],
    )
    output.say(f"\nRecommended: {given['alias']}, as {given['reason']}.")


@options.client_command()
@_language
def recommend(client: Client, languages: tuple[str, ...], as_json: bool) -> None:
    """Say which model for search by meaning fits this machine."""
    given = _advice(client, languages)
    if as_json:
        output.say_json(given)
        return
    _show_advice(given)
    output.say(f"To use it: ygg setup --model {given['alias']}")


@options.client_command()
@click.option("--url", "urls", multiple=True, help="Ask this server in place of the usual ones.")
def providers(client: Client, urls: tuple[str, ...], as_json: bool) -> None:
    """List the model servers that run on this machine, and their models."""
    asked = dict.fromkeys(urls, "server") or {url: name for name, url in LOCAL_SERVERS.items()}
    own = client.settings["embed_url"]
    key = client.settings.api_key("embed_api_key", own)
    if not urls and client.settings.lookup("embed_url")[1] != "default":
        asked.setdefault(own, "embed_url")
    found = [
        {"name": name, "url": servers.address_of(url), "backend": answer[0], "models": answer[1]}
        for url, name in asked.items()
        if (answer := servers.models_at(url, key if url == own else ""))
    ]
    if as_json:
        output.say_json(found)
    elif found:
        rows = [[*list(each.values())[:3], ", ".join(each["models"])] for each in found]
        output.table(["name", "url", "backend", "models"], rows)
        output.note("To use one: ygg setup --backend BACKEND --url URL --model MODEL")
    else:
        output.say("No model server answers. `ygg setup` needs none.")


@options.client_command()
@click.option(
    "--model", help="granite, minilm, a Hugging Face name, a folder, or a server's model."
)
@click.option(
    "--backend",
    type=click.Choice(["builtin", "ollama", "openai"]),
    help="What runs it. Default: builtin.",
)
@click.option("--url", help="The server, for ollama and openai.")
@_language
@options.flag("--off", help="Go back to keyword search alone.")
@options.flag("--yes", help="Ask nothing: take the recommended model.")
def setup(
    client: Client,
    model: str | None,
    backend: str | None,
    url: str | None,
    languages: tuple[str, ...],
    off: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Set up search by meaning.

    Downloads a model, checks that it works and embeds the memories. No setting changes unless
    the model works. A server's key is set first, with `ygg config set embed_api_key -`.

    \b
      ygg setup
      ygg setup --model minilm
      ygg setup --backend ollama --model embeddinggemma
    """
    settings, asks = client.settings, output.can_ask() and not (yes or as_json)
    if off and (model or backend or url):
        raise Refusal("--off takes no model, backend or URL")
    if off:
        _save(settings, {"embed_model": ""})
        output.report({"model": "", "state": "off"}, as_json, "search uses keywords alone")
        return
    if backend in ("ollama", "openai"):
        choice = _served(settings, backend, model, url, asks)
    elif url:
        raise Refusal("--url needs --backend ollama or --backend openai")
    else:
        model = model or _pick(client, languages, asks, yes)
        try:
            choice = _builtin(model)
        except files.ExtraMissing as missing:
            _install_extra(client, missing, asks)
            # A new process: the installer may have replaced packages that this one has loaded.
            code = subprocess.call(launch.command("setup", "--model", model))
            click.get_current_context().exit(code)  # Not sys.exit, which would end `ygg install`.
    served = {"embed_url": choice.url} if choice.url else {}
    _save(settings, {"embed_backend": choice.backend, **served, "embed_model": choice.model})
    if choice.key and settings.lookup("embed_api_key")[1] == "config":
        api_keys.SavedKey(client.home.path, "embed_api_key").tie_to(choice.url)
        client.home.wake_daemon()
    with embedding_progress(client):
        result = client.embed_missing()
    if result["error"]:
        raise YggError(f"the model is set, but not every memory is embedded: {result['error']}")
    status = client.model_status()
    embedded = output.memories(status["embedded"])
    output.report(status, as_json, f"search by meaning uses {choice.model}; {embedded} embedded")
    if status["error"]:
        output.note(f"For now, search uses keywords: {status['error']}. {status['fix']}.")


def _pick(client: Client, languages: tuple[str, ...], asks: bool, yes: bool) -> str:
    if not (asks or yes):
        raise Refusal("name a model with --model, or pass --yes for what `ygg recommend` advises")
    given = _advice(client, languages)
    if yes:
        return str(given["model"])
    _show_advice(given)
    return str(click.prompt("Model, or a Hugging Face name or folder", default=given["alias"]))


def _builtin(model: str) -> ModelChoice:
    folder = os.path.expanduser(model)
    # Save a folder's full path: the daemon has another working directory.
    name = catalog.full_name(model)
    name = os.path.abspath(folder) if name == model and os.path.isdir(folder) else name
    files.check_extra()
    with output.progress("Downloading the model (MB)") as update:
        files.fetch(name, lambda done, total: update(done // 10**6, total and total // 10**6))
    return _tried(ModelChoice("builtin", name))


def _install_extra(client: Client, missing: files.ExtraMissing, asks: bool) -> None:
    from ygg.setup import schedule, update
    from ygg.setup.plan import InstallPlan

    plan = InstallPlan()
    update.plan_extra(plan, vital=True)
    advice = f"{missing.cause}. This installs them:\n  {plan.steps[0].changes[0]}\n"
    if not (asks and click.confirm(f"The {advice}Run it now?", default=True)):
        raise YggError(f"{advice}Then run `ygg setup` again")
    schedule.plan_refreshing(plan, client.home)
    plan.apply()
    if plan.problems:
        raise YggError(plan.problems[0])
    importlib.invalidate_caches()
    if not files.has_whole_extra():
        raise YggError(f"the packages went to another environment than {sys.prefix}")


def _served(
    settings: Settings, backend: str, model: str | None, url: str | None, asks: bool
) -> ModelChoice:
    url = url or settings["embed_url"]
    if not url.startswith(("http://", "https://")):
        raise Refusal("--url must start with http:// or https://")
    if not model:
        raise Refusal("name the server's model with --model. `ygg providers` lists them")
    if catalog.is_elsewhere(url):
        output.note(
            f"Every memory, those of private and local projects too, every query and every prompt "
            f"will leave this machine for {servers.address_of(url)}"
            + (", unencrypted" if url.startswith("http://") else "")
            + "."
        )
        if asks and not click.confirm("Go on?", default=False):
            raise Refusal("nothing was changed")
    key = settings.api_key("embed_api_key", url, may_be_new=True)
    return _tried(ModelChoice(backend, model, url, key, settings.number("embed_ttl")))


def _tried(choice: ModelChoice) -> ModelChoice:
    from ygg.models.embedders import LoadedModel, open_embedder

    with output.progress("Trying the model"):
        LoadedModel(choice, open_embedder(choice))
    return choice


def _save(settings: Settings, values: dict[str, str]) -> None:
    for key, value in values.items():
        in_force, origin = settings.lookup(key)
        if origin.startswith("YGG_") and in_force != value:
            raise Refusal(f"{origin} is set in the environment, and would win. Unset it first")
    # Switch the model off first, so that the daemon never tries the old model on the new server.
    settings.set("embed_model", None)
    for key, value in values.items():
        settings.set(key, value)
