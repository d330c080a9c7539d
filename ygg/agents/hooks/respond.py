"""What a session-start or prompt event adds to its conversation. Runs in the daemon or the hook."""

import time
from collections.abc import Callable
from typing import Any

from ygg.agents.hooks.conversation import BRIEF_DUE, BRIEFED, PROMPTED, Conversation
from ygg.agents.hooks.events import PROMPT, Event
from ygg.domain import framing
from ygg.domain.jsontype import Json
from ygg.system import projects
from ygg.system.home import Home

OPERATION = "answer_hook"
_SETTINGS = ("brief_tokens", "bootstrap_limit", "recall_limit")
# After these, the model no longer has what it was shown.
_EMPTYING_SOURCES = ("compact", "compress", "clear")


def respond(event: Event, home: Home, ask: Callable[[Json, projects.Place], Any]) -> str:
    """The reply for the host. `ask` runs the operation."""
    is_prompt = event.kind == PROMPT
    with Conversation(home, event.session) as conversation:
        if not is_prompt:
            _begin(event, conversation)
        is_due = not is_prompt or event.carries_brief or conversation.has(BRIEF_DUE)
        with_brief = is_due and not conversation.has(BRIEFED)
        prompt = event.prompt() if is_prompt else ""
        if not (with_brief or prompt):
            return event.reply("")
        place = event.place(home)
        answer = ask(
            {
                "project": place.project,
                "with_brief": with_brief,
                "prompt": prompt,
                "shown": conversation.shown(),
                "settings": {key: value for key in _SETTINGS if (value := event.setting(key))},
            },
            place,
        )
        pointers = _pointers(event, prompt, not conversation.has(PROMPTED)) if prompt else ""
        if time.time() < event.deadline:  # After that, the hook has gone and nobody sees this.
            marks = {BRIEFED: with_brief, PROMPTED: prompt}
            conversation.add([*answer["ids"], *(mark for mark in marks if marks[mark])])
        if with_brief:
            conversation.forget_old_ones()
    return event.reply("\n".join(filter(None, [answer["text"], pointers])))


def _begin(event: Event, conversation: Conversation) -> None:
    """The brief stays due until it is sent: if this hook runs out of time, a prompt carries it."""
    if event.source in _EMPTYING_SOURCES:
        conversation.start_over([BRIEF_DUE])
    elif event.source == "resume" or event.host == "opencode":
        # OpenCode keeps the brief in its system prompt, which each process builds anew.
        conversation.start_over([*conversation.shown(), BRIEF_DUE])
    else:
        conversation.add([BRIEF_DUE])


def _pointers(event: Event, prompt: str, is_first: bool) -> str:
    from ygg.loadout.hook import pointers

    text = pointers(
        prompt, event.folder, event.session, first_prompt=is_first, environ=event.environ
    )
    return framing.wrapped(framing.without_tags(text).splitlines())
