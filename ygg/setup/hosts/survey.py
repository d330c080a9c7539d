"""Which hosts on this machine use a home, judged from their files alone."""

from typing import NamedTuple

from ygg.setup.hosts import entries, registration
from ygg.setup.hosts.config_file import InstallRecord
from ygg.setup.hosts.locations import Host
from ygg.system.home import Home


class Survey(NamedTuple):
    """A host that was left out on purpose, or that serves another home, is in neither list."""

    connected: list[Host]
    waiting: list[Host]
    """Found, and not yet set up in full."""
    install_command: str
    """It connects those that are waiting."""


def survey(home: Home) -> Survey:
    found, left_out = registration.chosen_hosts(()), InstallRecord(home).left_out
    connected: list[Host] = []
    waiting: list[Host] = []
    for host in found:
        entry = entries.server_entry(host, registration.read(host.server_files[0]))
        if host.has_plugin():
            connected.append(host)
        elif entries.serves(entry, home):
            is_whole = _has_hooks(host) or f"{host.key} hooks" in left_out
            (connected if is_whole else waiting).append(host)
        elif host.key not in left_out and (not entry or registration.older_parts(host)):
            waiting.append(host)
    # Plain `ygg install` sets up every host, which would undo a choice about one of them.
    keeps_choice = len(connected + waiting) < len(found) or any(
        f"{host.key} hooks" in left_out for host in connected
    )
    named = "".join(f" --host {host.key}" for host in waiting if keeps_choice)
    return Survey(connected, waiting, f"ygg install{named}")


def _has_hooks(host: Host) -> bool:
    if host.hooks:
        handlers = entries.handlers(registration.read(host.hooks.path))
        return any(entries.our_kind(handler) for *_, handler in handlers)
    return not host.script or host.script.exists()
