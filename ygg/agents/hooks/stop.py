"""Distilling a session after each turn, without making the agent wait.

The hook leaves a request in a folder, and one detached process works through the requests.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ygg.errors import Busy, YggError
from ygg.system import processes
from ygg.system.home import Home
from ygg_sync.locks import is_held

_WORKER = "ygg.agents.hooks.distill_worker"
_WORKER_LOCK = "distill-worker"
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
        if not is_held(home.run / f"{_WORKER_LOCK}.lock"):
            processes.start_detached(_WORKER, home)


def requests(home: Home) -> Iterator[dict[str, Any]]:
    """Each request, until none is left. None at all if another process is at work on them."""
    # Looking again after the release finds a request whose hook still saw the lock held.
    with suppress(Busy):
        while _waiting(home):
            with home.lock(_WORKER_LOCK, "distilling", wait_s=1):
                while waiting := _waiting(home):
                    content = waiting[0].read_bytes()
                    waiting[0].unlink()
                    with suppress(ValueError):  # Cut by a crash.
                        yield json.loads(content)


def _folder(home: Home) -> Path:
    return home.run / "distill"


def _waiting(home: Home) -> list[Path]:
    return sorted(_folder(home).glob("*.json"))


def _leave(home: Home, request: bytes) -> None:
    """Named by its content, so that a session that stops often has one request."""
    home.create()
    _folder(home).mkdir(0o700, exist_ok=True)
    unfinished = _folder(home) / f"{os.getpid()}.tmp"
    unfinished.touch(0o600)
    unfinished.write_bytes(request)
    unfinished.replace(_folder(home) / f"{sha256(request).hexdigest()[:32]}.json")
