"""Having a detached process read a conversation when its turn ends. No agent waits for that."""

import os
import time
from contextlib import suppress

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.handover import transcript_of
from ygg.errors import YggError
from ygg.system.background_jobs import Errands
from ygg.system.home import Home
from ygg.system.settings import Settings

ERRAND = "chats"
# A host may write the turn's last rows after it runs the hook.
_SETTLE_S, _LAST_SETTLE_S = 1.0, 0.2
# A transcript is parsed from its start, so a long one is read only after a longer pause.
_BYTES_PER_SECOND_OF_PAUSE = 4 * 1024 * 1024
_LONGEST_PAUSE_S = 120.0
# Some hosts have no hook at a turn's end. Their transcripts are found by looking at all.
_BETWEEN_CATCH_UPS_S = 3600


def read_later(event: Event, home: Home) -> None:
    with suppress(OSError, YggError):
        path = transcript_of(event)
        if _is_on(home, event.setting("chats")) and (path or event.dialect.database):
            size = os.path.getsize(path) if os.path.isfile(path) else 0
            pause_s = min(_SETTLE_S + size / _BYTES_PER_SECOND_OF_PAUSE, _LONGEST_PAUSE_S)
            pause_s = _LAST_SETTLE_S if event.ends_conversation else pause_s
            request = {"host": event.host, "session": event.session, "path": path}
            request |= {name: event.setting(name) for name in ("user_id", "namespace")}
            Errands(home, ERRAND).leave(path or event.session, request, pause_s)


def catch_up_later(home: Home, *, is_due: bool = False) -> None:
    """With every transcript on this machine, unless that was asked for a short while ago."""
    with suppress(OSError, YggError):
        asked = home.run / "chats-caught-up"
        if not _is_on(home):
            return
        if (
            is_due
            or not asked.exists()
            or abs(time.time() - asked.stat().st_mtime) > _BETWEEN_CATCH_UPS_S
        ):
            asked.touch()
            Errands(home, ERRAND).leave("all", {"host": ""})


def _is_on(home: Home, own_setting: str = "") -> bool:
    return Settings(home, {"chats": own_setting})["chats"] == "on"
