"""`ygg loadout doctor` and `hook test`."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click

from ygg.cli import options, output
from ygg.cli.loadout import PLACE, folder_option, index_option, log_option, store_option
from ygg.client import Client
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.loadout.doctor import FAIL, SERVED, Wiring, examine
from ygg.loadout.hook import HEADER
from ygg.loadout.model import LoadoutError
from ygg.setup.hosts import entries, registration
from ygg.setup.hosts.locations import all_hosts
from ygg_sync import programs

_HOOK_TIMEOUT_S = 30
_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red"}
_repo_root = folder_option("--repo-root", help="Instead of the current folder.")


@options.command()
@store_option
@index_option
@click.option("--settings", type=PLACE, help="Look in this file, not in every host's.")
@log_option("--usage")
@_repo_root
def doctor(
    store: Path | None,
    index: Path,
    settings: Path | None,
    usage: Path,
    repo_root: Path | None,
    as_json: bool,
) -> None:
    """Check the store, the layers, the hook and the log. It changes nothing."""
    found = examine(store, index, usage, repo_root, _wiring(settings, repo_root or Path.cwd()))
    ok = all(check.status != FAIL for check in found.values())
    if as_json:
        checks = [
            {"id": name} | {key: value for key, value in check._asdict().items() if value}
            for name, check in found.items()
        ]
        output.say_json({"checks": checks, "ok": ok})
    for name, check in () if as_json else found.items():
        status = output.style(check.status, fg=_COLOURS[check.status])
        output.say_styled(status, output.style(f"  {name:<19} {check.message}"))
        if check.hint:
            output.say(f"{'':<26}{check.hint}")
    if not ok:
        raise click.exceptions.Exit(1)


def _wiring(settings: Path | None, project: Path) -> Wiring:
    hosts = [] if settings else all_hosts()
    places = [
        host.hooks.path for host in hosts if host.hooks and host.hooks.form.triggers("prompt")
    ]
    local = [project / ".claude" / name for name in ("settings.json", "settings.local.json")]
    files = [path for path in ([settings] if settings else places + local) if os.path.isfile(path)]
    commands = {
        SERVED if entries.is_served(handler) else entries.command_of(handler): path
        for path in files
        for *_, handler in entries.handlers(registration.read(path))
    }
    plugins = [h.name for h in hosts if h.has_plugin() or (h.script and h.script.is_file())]
    return Wiring(files, commands, plugins)


@click.group()
def hook() -> None:
    """Try the prompt hook."""


@hook.command()
@click.option("--prompt", default="What should I know before I start?", help="The prompt to send.")
@_repo_root
@options.json_option
def test(prompt: str, repo_root: Path | None, as_json: bool) -> None:
    """Run the real hook on a prompt, as the first of a conversation. No pointer is logged."""
    result = _run_hook(options.from_stdin(prompt), os.path.abspath(repo_root or "."))
    if as_json:
        output.say_json(result)
    elif result["ran"]:
        if result["additionalContext"]:
            output.say(result["additionalContext"])
        output.note(result["note"])
    if not result["ran"]:
        raise LoadoutError("HOOK_NOT_RUN", result["note"])


def _run_hook(prompt: str, folder: str) -> Json:
    result: Json = {"ran": False, "exitCode": None, "stdout": "", "stderr": ""}
    result |= {"injected": False, "additionalContext": None}
    is_off = os.environ.get("AI_LOADOUT_HOOK", "").strip().lower() == "off"
    # A first start takes longer than a hook may. If it fails, the hook will say why.
    with suppress(YggError):
        Client().projects()
    try:
        process = programs.run(
            [sys.executable, "-P", "-m", "ygg", "hook", "prompt"],
            json.dumps({"prompt": prompt, "cwd": folder}),
            _HOOK_TIMEOUT_S,
            env=os.environ | {"AI_LOADOUT_HOOK": "off" if is_off else "test"},
            cwd=folder,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return result | {"note": f"the hook did not run in {folder}: {error}"}
    result |= {"exitCode": process.returncode, "stdout": process.stdout, "stderr": process.stderr}
    context = ""
    with suppress(ValueError, KeyError, TypeError):
        context = json.loads(process.stdout)["hookSpecificOutput"]["additionalContext"]
    # A hook exits 0 whatever happens, and complains on standard error.
    if process.returncode or (process.stderr and not context):
        return result | {"note": f"the hook failed: {process.stderr.strip()}"}
    note = "The hook pointed to no file. `ygg loadout match --min-score 0.1` shows near misses."
    if HEADER in context:
        note = "The hook ran, and would add this to the prompt."
    elif is_off:
        note = "The hook ran, but AI_LOADOUT_HOOK=off keeps it from pointing to files."
    return result | {
        "ran": True,
        "injected": HEADER in context,
        "additionalContext": context or None,
        "note": note,
    }
