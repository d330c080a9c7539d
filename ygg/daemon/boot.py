"""Becoming a home's one daemon. The lock comes before any heavy import, so a loser costs little."""

import os
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import ygg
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


def scratch_home(database: Path, *, reset: bool) -> Home:
    """A home beside a throwaway database, so that its daemon touches nothing of the real one."""
    home = Home(f"{database}.ygg-scratch", scratch_database=database)
    if home.has_daemon():
        raise _busy(home)
    if database.name == DATABASE_NAME:
        raise Refusal(f"--db is for a throwaway, and {DATABASE_NAME} is the name of a home's store")
    _claim(database)
    if reset:
        for suffix in ("", "-wal", "-shm"):
            atomic.remove(Path(f"{database}{suffix}"))
        atomic.remove_tree(home.path)
        _claim(database)
    os.environ.pop("YGG_VAULT", None)  # It names the folder of the user's real notes.
    return home


def _claim(database: Path) -> None:
    """Mark a new file as a throwaway, and refuse one that lacks the mark."""
    from ygg.search.analysis import analyse
    from ygg.store.sqlite import state
    from ygg.store.store import Store

    is_new = not (database.exists() and database.stat().st_size)
    with closing(Store(database, analyse)) as store, store.write() as transaction:
        if is_new:
            state.put(transaction.db, "store", "throwaway", True)
        elif not state.get(transaction.db, "store", "throwaway"):
            raise Refusal(
                f"{database} is a real store, not one that `serve --db` made. It was left alone"
            )


def _busy(home: Home) -> Busy:
    return Busy(f"a daemon already serves {home.path}. See `ygg status`")


def _trim_log(home: Home) -> None:
    with suppress(OSError):
        if home.log.stat().st_size > _MAX_LOG_BYTES:
            os.truncate(home.log, 0)


def _install_state() -> tuple[int, int] | None:
    try:
        os.stat(sys.executable)
        package = os.stat(ygg.__file__)
    except OSError:
        return None
    return package.st_ino, package.st_mtime_ns


_INSTALL_AT_START = _install_state()


def install_has_changed() -> bool:
    """Whether the code on disk is no longer the code that this process started from."""
    return _install_state() != _INSTALL_AT_START
