"""Writing a conversation's hand-over when a turn or the conversation ends, or before compaction.

A short transcript is read at once. A long one, and a write that is not due yet, go to a detached
process, since hosts end a hook's background work when they exit.
"""

import itertools
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ygg.agents.hooks.background_jobs import Errands
from ygg.agents.hooks.events import Event
from ygg.agents.hosts import BY_KEY
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.system.home import Home
from ygg.system.places import off_list, projects
from ygg.system.settings import Settings

ERRAND = "handover"
# Read in about a tenth of a second.
_QUICK_BYTES = 2 * 1024 * 1024
# Enough to start the detached process before the hook's own time is up.
_LEAVING_S = 0.5
# A host may write the turn's last rows after it runs the hook.
_SETTLE_S = 1.0
_LAST_EVENTS = ("precompact", "sessionend")
_VARIABLES = (
    "YGG_HANDOVER",
    "YGG_PROJECT",
    "YGG_USER_ID",
    "YGG_NAMESPACE",
    "CLAUDE_PROJECT_DIR",
    "GEMINI_PROJECT_DIR",
)


class Request(NamedTuple):
    """It waits on the disk, so it holds nothing that was said."""

    host: str
    session: str
    path: str
    """Empty for OpenCode, whose database is found by the environment."""
    folder: str
    environ: dict[str, str]
    is_last: bool

    @property
    def subject(self) -> str:
        return self.session or self.path


def is_on(environ: Mapping[str, str], home: Home) -> bool:
    return Settings(home, {"handover": environ.get("YGG_HANDOVER", "").strip()})["handover"] == "on"


def transcript_of(event: Event) -> str:
    path = os.path.expanduser(event.text("transcript_path").replace("\0", ""))
    return path and os.path.join(event.folder, path)


def hand_over(event: Event, home: Home, ask: Callable[[str, Json, projects.Place], Any]) -> None:
    path = transcript_of(event)
    if not is_on(event.environ, home):
        return
    environ = {name: event.environ[name] for name in _VARIABLES if name in event.environ}
    is_last = event.name.lower() in _LAST_EVENTS
    request = Request(event.host, event.session, path, event.folder, environ, is_last)
    errands = Errands(home, ERRAND)

    if not (path or (event.dialect.database and event.session)):
        errands.log(f"{event.host}: failed: the host named no transcript")
        return

    def postpone(delay_s: float = _SETTLE_S) -> None:
        errands.leave(request.subject, request._asdict(), delay_s)

    if not (os.path.isfile(path) and os.path.getsize(path) <= _QUICK_BYTES):
        postpone()
        return
    if event.name.lower() == "sessionend":  # Claude Code kills a plugin's hook after 1.5 s there.
        postpone()
    in_case_of_delay = threading.Timer(event.deadline - _LEAVING_S - time.time(), postpone)
    in_case_of_delay.start()
    try:
        wait_s = write(request, home, ask, event.text("last_assistant_message", "prompt_response"))
    except Exception:  # The second try is logged.
        wait_s = _SETTLE_S
    finally:
        in_case_of_delay.cancel()
    if wait_s:
        postpone(wait_s)
    else:
        errands.withdraw(request.subject)


def write(
    request: Request,
    home: Home,
    ask: Callable[[str, Json, projects.Place], Any],
    last_answer: str = "",
) -> float:
    """Returns in how many seconds to try again, or 0 if it is done."""
    import msgspec

    from ygg.importers import discover
    from ygg.importers.report import Report
    from ygg.importers.transcripts import places, work
    from ygg.importers.transcripts.turns import Turn

    database = BY_KEY[request.host].dialect.database
    transcript = discover.of_hook(request.path, request.session, request.host, database)[0]
    place = projects.locate(request.folder, home=home, environ=request.environ)
    start = transcript.directory or request.folder
    trail = places.Trail(start)
    last = Turn("Assistant", last_answer, folder=request.folder)
    turns = trail.follow(itertools.chain(transcript.turns(report := Report()), [last]))
    # A start that is no folder here was on another machine, or has been removed.
    tops = [place.top, *([] if os.path.isdir(start) else [start])]
    reading = work.read(turns, start, tops)
    if not reading.work.task:
        raise YggError(f"no prompt: {report.first_reason() or 'the transcript holds none'}")
    trail.follow_subagents(transcript)
    also_in, is_placed = trail.places(home)
    if off_list.may_cover(home, [place, *also_in], is_complete=is_placed):
        return 0
    arguments = {
        "current_project": place.project,
        "host": transcript.host,
        "session": request.session or transcript.session,
        "work": msgspec.to_builtins(reading.work),
        "last_turn_at": reading.last_turn_at,
        "also_in": also_in,
        "is_placed": is_placed,
        "is_last": request.is_last,
    }
    return float(ask("save_handover", arguments, place)["retry_in_s"])
