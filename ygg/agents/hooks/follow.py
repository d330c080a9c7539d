"""Having a detached process import the hosts' own notes, at a start and after each turn."""

from contextlib import suppress

from ygg.agents.hooks.events import Event
from ygg.errors import YggError
from ygg.system.background_jobs import Errands
from ygg.system.home import Home
from ygg.system.settings import Settings

ERRAND = "follow"
VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME")
"""They say where the hosts keep their files."""


def read_later(event: Event, home: Home) -> None:
    with suppress(OSError, YggError):
        if Settings(home, {"follow": event.setting("follow")})["follow"] != "on":
            return
        request = {
            "folder": event.folder,
            "variables": {name: event.environ[name] for name in VARIABLES if name in event.environ},
            **{name: event.setting(name) for name in ("user_id", "namespace")},
        }
        Errands(home, ERRAND).leave(event.folder, request)
