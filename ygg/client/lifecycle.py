"""Starting and stopping a home's daemon. A held lock says that it runs, never a process id."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ygg.errors import Busy, YggError, explain
from ygg.system import processes, thin_client
from ygg.system.home import Home

if TYPE_CHECKING:
    from subprocess import Popen

# Twenty clients on two cores, or a migration, can make a start this slow.
START_S = 60.0
_STOP_S = 20.0


def spawn(home: Home) -> "Popen[bytes]":
    """Start a daemon without waiting. It exits at once if the home already has one."""
    home.create()
    with open(home.log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
        return processes.start_detached("ygg.daemon", home, log)


def start(home: Home, wait_s: float = START_S) -> str:
    """The URL of the daemon, started if need be."""
    if address := home.daemon_address():
        return address[0]
    deadline = time.monotonic() + wait_s
    try:
        home.create()
        # Clients take turns, so that twenty at once start one process.
        with suppress(Busy), home.lock("start", "starting the daemon", wait_s):
            # A daemon that holds the lock with no address is starting or stopping.
            wait_until(lambda: bool(home.daemon_address()) or not home.has_daemon(), deadline)
            if not home.has_daemon():
                process = spawn(home)
                wait_until(lambda: bool(home.daemon_address()) or _gave_up(home, process), deadline)
    except OSError as error:
        raise YggError(f"the daemon cannot start: {explain(error)}") from None
    if address := home.daemon_address():
        return address[0]
    raise YggError(f"the daemon did not start: {_last_words(home)}. See `ygg logs`")


def restart(home: Home) -> None:
    stop(home)
    start(home)


def stop(home: Home) -> bool:
    """Whether there was a daemon to stop."""
    if not home.has_daemon():
        return False
    _end(home)
    # The lock goes first. Until its process has ended too, Windows lets nobody move the home.
    wait_until(
        lambda: home.has_daemon() or not processes.is_pinned_by_writer(home.log),
        time.monotonic() + _STOP_S,
    )
    return True


def _end(home: Home) -> None:
    wait_until(
        lambda: bool(home.daemon_address()) or not home.has_daemon(), time.monotonic() + _STOP_S
    )
    if not (address := home.daemon_address()):
        if home.has_daemon():
            raise YggError("the daemon is still starting or stopping. Try again")
        return
    is_here = home.daemon_is_on_this_system()  # A daemon removes its record as it stops.
    with suppress(YggError):
        wait_s = thin_client.HANDSHAKE_S
        thin_client.post_json(address[0], home.token(), "/shutdown", {}, wait_s, wait_s)
        wait_until(lambda: not home.has_daemon(), time.monotonic() + _STOP_S)
    if home.has_daemon() and home.daemon_address() in (address, None):
        import signal

        # In a container, the daemon has an id that may be any other process's out here.
        is_linux = sys.platform == "linux"
        if not (processes.holds_open(address[1], home.daemon_lock) if is_linux else is_here):
            if not home.has_daemon():
                return
            raise YggError(
                f"the daemon does not stop, and its process ({address[1]}) cannot be identified "
                "from here. It may run in a container, or on another machine that shares this "
                "home. Stop it there"
            )
        with suppress(OSError):
            os.kill(address[1], getattr(signal, "SIGKILL", signal.SIGTERM))
        if not wait_until(lambda: not home.has_daemon(), time.monotonic() + _STOP_S):
            raise YggError(f"the daemon (process {address[1]}) does not stop")


def _gave_up(home: Home, process: "Popen[bytes]") -> bool:
    return process.returncode is not None and not home.has_daemon()


def wait_until(condition: Callable[[], bool], deadline: float, check_s: float = 0.01) -> bool:
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(check_s)
    return True


def _last_words(home: Home) -> str:
    try:
        return home.log.read_text(errors="replace").strip().splitlines()[-1].removeprefix("✗ ")
    except (OSError, IndexError):
        return "it left no message"
