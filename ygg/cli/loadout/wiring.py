"""Whether the agent hosts run the prompt hook."""

import os
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ygg.loadout.doctor import FAIL, PASS, WARN, HealthCheck
from ygg.setup.hosts import entries, registration
from ygg.setup.hosts.locations import all_hosts
from ygg_sync import programs

_OURS = re.compile(r"ygg.*\bhook prompt\b")
_SERVED = entries.SERVED_DESCRIPTION
_OLDER = "loadout-hook"
_INSTALL = "Run `ygg hooks`"
_wired = partial(HealthCheck, "hook-wired")
_drift = partial(HealthCheck, "hook-drift")


class Wiring(NamedTuple):
    files: list[Path]
    """The settings that exist."""
    commands: dict[str, Path]
    """Every hook command in them."""
    plugins: list[str]
    """Hosts in which a plugin of ygg's runs the hook."""

    @property
    def ours(self) -> list[str]:
        return [command for command in self.commands if command == _SERVED or _OURS.search(command)]

    @property
    def older(self) -> list[str]:
        return [command for command in self.commands if _OLDER in command]


def find(settings: Path | None, project: Path) -> Wiring:
    hosts = [] if settings else all_hosts()
    places = [
        host.hooks.path for host in hosts if host.hooks and host.hooks.form.triggers("prompt")
    ]
    local = [project / ".claude" / name for name in ("settings.json", "settings.local.json")]
    files = [path for path in ([settings] if settings else places + local) if os.path.isfile(path)]
    commands = {
        _SERVED if entries.is_served(handler) else entries.command_of(handler): path
        for path in files
        for *_, handler in entries.handlers(registration.read(path))
    }
    plugins = [h.name for h in hosts if h.has_plugin() or (h.script and h.script.is_file())]
    return Wiring(files, commands, plugins)


def wired(wiring: Wiring) -> HealthCheck:
    places = [*(str(wiring.commands[command]) for command in wiring.ours), *wiring.plugins]
    if places:
        return _wired(PASS, f"the prompt hook is in {', '.join(places)}")
    if wiring.older:
        message = "loadout-os's own hook is wired, which routes by its own rules"
        return _wired(PASS, message, f"{_INSTALL} for ygg's, then remove that one")
    if wiring.files:
        message = f"the prompt hook is not in {', '.join(map(str, wiring.files))}"
        return _wired(FAIL, message, _INSTALL)
    return _wired(WARN, "no host has a settings file", _INSTALL)


def drift(wiring: Wiring) -> HealthCheck:
    """ygg keeps no copy of its hook. What can go stale is the command that starts it."""
    for command in wiring.ours:
        if command != _SERVED and (program := _program(command)) and not programs.find(program):
            message = f"{wiring.commands[command]} starts {program}, which is gone"
            return _drift(FAIL, message, _INSTALL)
    if not wiring.ours and not wiring.plugins:
        return _drift(WARN, "no host runs ygg's hook, so there is none to check")
    if wiring.older:
        hint = f"Remove its entry from {wiring.commands[wiring.older[0]]}"
        return _drift(WARN, "loadout-os's hook runs too, so pointers come twice", hint)
    return _drift(PASS, "the hook's command is in place")


def _program(command: str) -> str:
    """Blank if the command is too involved to tell."""
    with suppress(ValueError):
        words = [word.strip("\"'") for word in shlex.split(command, posix=os.name != "nt")]
        program = next((w for w in words if w not in ("env", "&") and "=" not in w), "")
        return "" if "$" in program else os.path.expanduser(program)
    return ""
