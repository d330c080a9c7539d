"""Becoming a home's one daemon. The lock comes before any heavy import, so a loser costs little."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ygg.errors import Busy, Refusal, YggError, explain
from ygg.system.home import DATABASE_NAME, Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.locks import Lock

# Clients hold the lock for an instant when they test it.
_LOCK_WAIT_S = 0.5
_MAX_LOG_BYTES = 1024 * 1024


def serve(
    home: Home,
    overrides: Mapping[str, str] | None = None,
    *,
    host: str = "127.0.0.1",
    token: str = "",
    throwaway: Path | None = None,
    reset: bool = False,
) -> None:
    """Run until stopped. A throwaway database is never linked, and never the home's own."""
    if throwaway and throwaway.name == DATABASE_NAME:
        raise Refusal(f"--db is for a throwaway, and {DATABASE_NAME} is the name of a home's store")
    busy = Busy(f"a daemon already serves {throwaway or home.path}. See `ygg status`")
    try:
        if not (throwaway and token):
            home.create()
        with Lock(f"{throwaway}.lock" if throwaway else home.daemon_lock, _LOCK_WAIT_S, busy):
            if not throwaway:
                atomic.remove(home.address_file)
                _trim_log(home)
            from ygg.daemon import server

            server.run(home, Settings(home, overrides), host, token, throwaway, reset=reset)
    except OSError as error:
        raise YggError(f"the daemon cannot run: {explain(error)}") from None


def _trim_log(home: Home) -> None:
    with suppress(OSError):
        if home.log.stat().st_size > _MAX_LOG_BYTES:
            os.truncate(home.log, 0)
