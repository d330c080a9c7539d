"""Becoming a home's one daemon. The lock comes before any heavy import, so a loser costs little."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ygg.errors import Busy, Refusal, YggError, explain
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.locks import Lock

# Clients hold the lock for an instant when they test it.
_LOCK_WAIT_S = 0.5
_MAX_LOG_BYTES = 1024 * 1024
# A scratch home must write nothing to where the real one does.
_REAL_PLACES = ("YGG_VAULT", "YGG_SYNC_REPO", "YGG_BACKUP_DIR")


def serve(
    home: Home,
    overrides: Mapping[str, str] | None = None,
    *,
    host: str = "127.0.0.1",
    token: str = "",
) -> None:
    """Run until stopped."""
    try:
        home.create()
        with Lock(home.daemon_lock, _LOCK_WAIT_S, _busy(home)):
            atomic.remove(home.address_file)
            _trim_log(home)
            from ygg.daemon import server

            server.run(home, Settings(home, overrides), host, token)
    except OSError as error:
        raise YggError(f"the daemon cannot run: {explain(error)}") from None


def scratch_home(name: Path, *, reset: bool) -> Home:
    """For `serve --db`. The folder's suffix keeps `reset` away from any real home."""
    if name.exists() and name.stat().st_size:
        raise Refusal(f"--db names a throwaway store, but {name} exists. It was left alone")
    home = Home(f"{name}.ygg-scratch")
    if home.has_daemon():
        raise _busy(home)
    if reset:
        atomic.remove_tree(Path(f"{name}.ygg-scratch"))
    for variable in _REAL_PLACES:
        os.environ.pop(variable, None)
    return home


def _busy(home: Home) -> Busy:
    return Busy(f"a daemon already serves {home.path}. See `ygg status`")


def _trim_log(home: Home) -> None:
    with suppress(OSError):
        if home.log.stat().st_size > _MAX_LOG_BYTES:
            os.truncate(home.log, 0)
