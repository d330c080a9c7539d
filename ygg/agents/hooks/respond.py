"""What an event adds to its conversation. Runs in the daemon or the hook."""

import time
from collections.abc import Callable
from typing import Any

from ygg.agents.hooks import chats, follow
from ygg.agents.hooks.events import Event
from ygg.agents.hooks.handover import hand_over, transcript_of
from ygg.agents.hooks.tool_event import FAILED, ToolEvent
from ygg.agents.hosts import HANDOVER, PROMPT, TOOL
from ygg.domain import framing
from ygg.domain.jsontype import Json
from ygg.system import activity
from ygg.system.conversation import BRIEF_DUE, BRIEFED, COMPACTED, PROMPTED, SWITCHED, Conversation
from ygg.system.home import Home
from ygg.system.marks import (
    CHAT_SHOWN,
    CORRECTED,
    ENDED,
    FIX_SHOWN,
    HANDED,
    HEARD,
    HOST,
    NUDGED,
    OFFERED,
    READ_WEB,
    SINCE,
    TRANSCRIPT,
    checksum,
    file_mark,
    project_mark,
)
from ygg.system.places import projects

Ask = Callable[[str, Json, projects.Place], Any]
"""Runs an operation by its name."""

_SETTINGS = ("brief_tokens", "bootstrap_limit", "recall_limit", "nudges")
# After these, the model no longer has what it was shown.
_EMPTYING_SOURCES = ("compact", "compress", "clear")
# A host gives a hook this long, so the next one for the same event starts within it.
_REPEAT_S = 10


def respond(event: Event, home: Home, ask: Ask) -> str:
    """The reply for the host."""
    if event.is_off(home):
        return event.reply("")
    if event.kind == TOOL:
        return event.reply(_after_tool(event, home, ask))
    if event.kind == HANDOVER:
        follow.read_later(event, home)
        if event.dialect.has_transcripts:
            chats.read_later(event, home)
            hand_over(event, home, ask)
        return ""
    is_prompt = event.kind == PROMPT
    with Conversation(home, event.session) as conversation:
        is_repeat = _is_repeat(event, conversation)
        if not (is_prompt or is_repeat):
            _begin(event, conversation)
            conversation.add([SWITCHED] if event.source in ("clear", "resume") else [])
        is_due = not is_prompt or event.carries_brief or conversation.has(BRIEF_DUE)
        with_brief = is_due and not conversation.has(BRIEFED)
        prompt = event.prompt() if is_prompt and not is_repeat else ""
        if not (with_brief or prompt):
            return event.reply("")
        place = event.place(home)
        conversation.add(_whereabouts(event, place))
        answer = ask(
            "answer_hook",
            {
                "project": place.project,
                "with_brief": with_brief,
                "session": event.session,
                "is_compacted": conversation.has(COMPACTED),
                "prompt": prompt,
                "shown": [*conversation.shown(), *conversation.offered()],
                "marks": conversation.marks(NUDGED, CORRECTED, CHAT_SHOWN, SINCE, HANDED, ENDED),
                "host": event.host,
                "settings": _settings(event),
            },
            place,
        )
        pointers = _pointers(event, prompt, not conversation.has(PROMPTED)) if prompt else ""
        if time.time() < event.deadline:  # After that, the hook has gone and nobody sees this.
            marks = {BRIEFED: with_brief, PROMPTED: prompt}
            may_be_dropped = is_prompt and event.dialect.may_drop_prompt_context
            ids = [OFFERED + key if may_be_dropped else key for key in answer["ids"]]
            conversation.add([*ids, *(mark for mark in marks if marks[mark])])
            _note(event, home, conversation, answer)
        if with_brief:
            conversation.forget_old_ones()
    if with_brief and event.session:
        chats.catch_up_later(home)
        follow.read_later(event, home)
    return event.reply("\n".join(filter(None, [answer["text"], pointers])))


def _after_tool(event: Event, home: Home, ask: Ask) -> str:
    tool = ToolEvent(event.payload)
    if tool.use.reads_web():  # What a subagent has read reaches its parent.
        with Conversation(home, event.session) as conversation:
            conversation.add([READ_WEB, *_whereabouts(event, event.place(home), is_on_web=True)])
    errors = []
    if tool.may_have_failed():
        from ygg.domain.failures import counts_failures, errors_in

        has_failed = tool.outcome == FAILED or counts_failures(tool.output)
        errors = errors_in(tool.output, has_failed=has_failed)
    with Conversation(home, tool.session) as conversation:
        known = conversation.marks()
        files = tool.new_files(event.folder, known)
        now_passes = not errors and tool.may_end_failures(known)
        if not (errors or files or now_passes) or _is_repeat(event, conversation):
            return ""
        place = event.place(home)
        arguments = {
            "current_project": place.project,
            "errors": errors,
            "files": files,
            "now_passes": now_passes,
            "shown": conversation.shown(),
            "marks": conversation.marks(NUDGED, FIX_SHOWN, CHAT_SHOWN),
            **(tool.failure() if errors else {}),
            "settings": _settings(event),
        }
        answer = ask("answer_tool_hook", arguments, place)
        if time.time() < event.deadline:
            conversation.add([*answer["ids"], *map(file_mark, files)])
            _note(event, home, conversation, answer)
            if errors:
                conversation.add([tool.failure_mark(1 + (tool.failure_mark(1) in known))])
            # With a fix at hand, there will be nothing new to save when the command passes.
            if now_passes or answer["has_fix"]:
                conversation.add([tool.ended_mark()])
    return str(answer["text"])


def _whereabouts(event: Event, place: projects.Place, *, is_on_web: bool = False) -> list[str]:
    """By these, a tool call that names no conversation is matched to this one."""
    path = transcript_of(event) if is_on_web or event.dialect.hides_searches else ""
    where = [TRANSCRIPT + path.encode().hex()] if path else []
    return [project_mark(place.project), HOST + event.host, *where]


def _is_repeat(event: Event, conversation: Conversation) -> bool:
    """Whether a hook written for another host has just had this event. Notes it otherwise.

    Cursor, Devin and VS Code run Claude Code's hooks beside their own, and Copilot CLI VS Code's.
    """
    about = [event.kind, event.source, event.text("prompt"), event.payload.get("tool_input")]
    start, now = f"{HEARD}{checksum(repr(about))}.", int(time.time())
    for mark in conversation.marks(start):
        host, _, second = mark.removeprefix(start).partition(".")
        if host != event.written_for and second.isdigit() and abs(now - int(second)) <= _REPEAT_S:
            return True
    conversation.add([f"{start}{event.written_for}.{now}"])
    return False


def _settings(event: Event) -> dict[str, str]:
    return {key: value for key in _SETTINGS if (value := event.setting(key))}


def _note(event: Event, home: Home, conversation: Conversation, answer: Json) -> None:
    conversation.add(answer.get("marks", ()))
    if event.session:  # Without one, it is `ygg doctor` or a person who tries the hook.
        activity.note(home, answer.get("counted", ()), time.time())


def _begin(event: Event, conversation: Conversation) -> None:
    """The brief stays due until it is sent: if this hook runs out of time, a prompt carries it."""
    if event.source in _EMPTYING_SOURCES:
        compacted = [] if event.source == "clear" else [COMPACTED]
        kept = [*conversation.marks(NUDGED, CORRECTED, SWITCHED), *conversation.marks(HEARD)[-1:]]
        kept += conversation.marks(READ_WEB) if compacted else []  # A summary can carry it on.
        conversation.start_over([*kept, *compacted, BRIEF_DUE])
    elif event.source == "resume" or event.dialect.rebuilds_brief:
        kept = [mark for mark in conversation.marks() if mark not in (BRIEFED, PROMPTED, BRIEF_DUE)]
        conversation.start_over([*kept, BRIEF_DUE])
    else:
        conversation.add([BRIEF_DUE])


def _pointers(event: Event, prompt: str, is_first: bool) -> str:
    from ygg.loadout.hook import pointers

    text = pointers(
        prompt, event.folder, event.session, first_prompt=is_first, environ=event.environ
    )
    return framing.wrapped(framing.without_tags(text).splitlines())
