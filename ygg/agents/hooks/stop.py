"""Distilling a session after each turn, without making the agent wait."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ygg.agents.hosts import BY_KEY
from ygg.errors import YggError
from ygg.system.background_jobs import Errands
from ygg.system.home import Home

ERRAND = "distill"
_VARIABLES = ("YGG_PROJECT", "YGG_USER_ID", "YGG_NAMESPACE")


def distil_in_background(payload: Mapping[str, Any], host: str) -> None:
    """Returns at once and never raises. OpenCode has no transcript file, so it gives a session."""
    path, session = payload.get("transcript_path"), payload.get("session_id")
    if not (path and isinstance(path, str)) and not (
        BY_KEY[host].dialect.database and isinstance(session, str)
    ):
        return
    with suppress(OSError, ValueError, YggError):
        request = {
            "path": os.path.abspath(os.path.expanduser(path)) if path else None,
            "host": host,
            "session": None if path else session,
            **{name: os.environ.get(name, "").strip() for name in _VARIABLES},
        }
        Errands(Home(), ERRAND).leave(json.dumps(request), request)
