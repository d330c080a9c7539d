"""Distilling a session after each turn, without making the agent wait.

The hook leaves a request in a folder, and one detached process works through the requests.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ygg.errors import YggError
from ygg.system.home import Home
from ygg.system.locks import Lock

_WORKER = "ygg.agents.hooks.distill_worker"
_VARIABLES = ("YGG_PROJECT", "YGG_USER_ID", "YGG_NAMESPACE")


def distil_in_background(payload: Mapping[str, Any], host: str) -> None:
    """Returns at once and never raises. OpenCode has no transcript file, so it gives a session."""
    path, session = payload.get("transcript_path"), payload.get("session_id")
    if not (path and isinstance(path, str)) and not (
        host == "opencode" and isinstance(session, str)
    ):
        return
    with suppress(OSError, ValueError, YggError):
        home = Home()
        request = {
            "path": os.path.abspath(os.path.expanduser(path)) if path else None,
            "session": None if path else session,
            **{name: os.environ.get(name, "").strip() for name in _VARIABLES},
        }
        _leave(home, json.dumps(request).encode())
        if not _worker_lock(home).is_held():
            _spawn(home)


def requests(home: Home) -> Iterator[dict[str, Any]]:
    """Each request, until none is left. None at all if another process is at work on them."""
    lock = _worker_lock(home)
    # Looking again after the release finds a request whose hook still saw the lock held.
    while _waiting(home) and lock.acquire(wait_s=1):
        try:
            while waiting := _waiting(home):
                content = waiting[0].read_bytes()
                waiting[0].unlink()
                with suppress(ValueError):  # Cut by a crash.
                    yield json.loads(content)
        finally:
            lock.release()


def _folder(home: Home) -> Path:
    return home.run / "distill"


def _waiting(home: Home) -> list[Path]:
    return sorted(_folder(home).glob("*.json"))


def _worker_lock(home: Home) -> Lock:
    return Lock(home.run / "distill-worker.lock")


def _leave(home: Home, request: bytes) -> None:
    """Named by its content, so that a session that stops often has one request."""
    home.create()
    _folder(home).mkdir(0o700, exist_ok=True)
    unfinished = _folder(home) / f"{os.getpid()}.tmp"
    unfinished.touch(0o600)
    unfinished.write_bytes(request)
    unfinished.replace(_folder(home) / f"{sha256(request).hexdigest()[:32]}.json")


def _spawn(home: Home) -> None:
    import subprocess
    import threading

    environment = {name: value for name, value in os.environ.items() if name not in _VARIABLES}
    flags = ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", _WORKER],
        # A host waits until every holder of the hook's pipes has closed them.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=home.path,
        env=environment | {"YGG_HOME": str(home.path)},
        start_new_session=True,
        creationflags=sum(getattr(subprocess, flag, 0) for flag in flags),
    )
    threading.Thread(target=process.wait, daemon=True).start()
