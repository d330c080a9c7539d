"""Writing a conversation's hand-over when a turn or the conversation ends, or before compaction.

A short transcript is read at once. A long one, and a write that is not due yet, go to a detached
process, since hosts end a hook's background work when they exit.
"""

import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ygg.agents.hooks.events import Event
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.system.background_jobs import Errands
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
# For each of three questions to git.
_HOOK_GIT_WAIT_S, _GIT_WAIT_S = 0.2, 10.0
# Their names must fit on a command line, which is short on Windows.
_MOST_ASKED = 100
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
        if not event.ends_conversation:  # Copilot CLI names it only at the end of a turn.
            errands.log(f"{event.host}: failed: the host named no transcript")
        return

    def postpone(delay_s: float = _SETTLE_S) -> None:
        errands.leave(request.subject, request._asdict(), delay_s)

    if not (os.path.isfile(path) and os.path.getsize(path) <= _QUICK_BYTES):
        postpone(0 if event.ends_conversation else _SETTLE_S)
        return
    if event.ends_conversation:  # Claude Code kills a plugin's hook after 1.5 s there.
        postpone()
    in_case_of_delay = threading.Timer(event.deadline - _LEAVING_S - time.time(), postpone)
    in_case_of_delay.start()
    try:
        last_answer = event.text("last_assistant_message", "prompt_response")
        wait_s = write(request, home, ask, last_answer, is_in_hook=True)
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
    *,
    is_in_hook: bool = False,
) -> float:
    """Returns in how many seconds to try again, or 0 if it is done."""
    import msgspec

    from ygg.domain.chat import ANSWER, Turn, work_of
    from ygg.importers.report import Report
    from ygg.importers.transcripts import files, turns
    from ygg.system.places import git_state

    transcript = files.of_hook(request.host, request.session, request.path)
    transcript = transcript._replace(directory=transcript.directory or request.folder)
    place = projects.locate(request.folder, home=home, environ=request.environ)
    # A start that is no folder here was on another machine, or has been removed.
    tops = [place.top, *([] if os.path.isdir(transcript.directory) else [transcript.directory])]
    reading = turns.read(transcript, report := Report(), tops=tops)
    last_answer = turns.masked(turns.without_injected(last_answer))
    work = work_of([*reading.turns, *([Turn(ANSWER, last_answer)] if last_answer else [])])
    if not work.task:
        raise YggError(f"no prompt: {report.first_reason() or 'the transcript holds none'}")
    reading.trail.note_folder(request.folder)
    also_in, is_placed = reading.trail.places(home)
    if off_list.may_cover(home, [place, *also_in], is_complete=is_placed):
        return 0
    commit, is_uncommitted, wait_s = "", False, 0.0
    try:
        if place.is_checkout:
            git_wait_s = _HOOK_GIT_WAIT_S if is_in_hook else _GIT_WAIT_S
            commit, is_uncommitted = git_state.state_of(
                place.top, work.files[:_MOST_ASKED], git_wait_s
            )
    except TimeoutError:  # The detached process has more time.
        wait_s = _SETTLE_S if is_in_hook else 0
    arguments = {
        "current_project": place.project,
        "host": transcript.host,
        "session": request.session or transcript.session,
        "work": msgspec.to_builtins(work),
        "commit": commit,
        "is_uncommitted": is_uncommitted,
        "last_turn_at": reading.ended_at,
        "also_in": also_in,
        "is_placed": is_placed,
        "is_last": request.is_last,
    }
    return float(ask("save_handover", arguments, place)["retry_in_s"]) or wait_s
