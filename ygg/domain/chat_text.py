"""A chat in words for an agent. Every line is inert, and the caller puts them in a frame."""

from ygg.domain import framing
from ygg.domain.chat import Chat, Heading, Turn, work_of
from ygg.domain.handover_text import details, git_line


def origin(about: Heading) -> list[str]:
    """Labels for where and when it took place."""
    return [
        framing.label(about.project),
        f"{framing.label(about.host)} on {framing.label(about.machine)}",
        framing.day(about.ended_at),
    ]


def digest(chat: Chat) -> list[str]:
    """The task, what was changed, what failed and how it ended."""
    about = chat.heading
    branch = f"branch {framing.inert(about.branch, 80)}" if about.branch else ""
    git = git_line(about.commit, about.machine, is_uncommitted=False)
    return [
        f"An earlier conversation ({', '.join(filter(None, [*origin(about), branch]))}):",
        *(f"- {framing.inert(line)}" for line in details(work_of(chat.turns)) + git),
    ]


def turn_line(number: int, turn: Turn) -> str:
    what = " ".join(filter(None, ["subagent's" * turn.by_subagent, turn.outcome, turn.kind]))
    error = f" → {turn.error}" if turn.error else ""
    return framing.inert(f"{number}. {what}: {turn.text}{error}")
