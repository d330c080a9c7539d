"""A hand-over in words, for a person or within an agent's brief."""

from ygg.domain import framing
from ygg.domain.handover import MOST_FILES, Handover, Work, ends_of
from ygg.system.text import one_line

_WHOLE = 1000
# The most characters of each text, tried in turn until the whole fits.
_LIMITS = (300, 220, 160, 120, 90, 60, 40)
_CHARACTERS_PER_FILE = 30
_COMMIT_CHARACTERS = 10


def details(work: Work, limit: int = _WHOLE) -> list[str]:
    files = work.files[: min(MOST_FILES, max(2, limit // _CHARACTERS_PER_FILE))]
    edited = ", ".join(one_line(path, max(limit, 80)) for path in files)
    if more := work.more_files + len(work.files) - len(files):
        edited += f" and {more} more" if files else f"{more} outside the project"
    failure = one_line(work.failed_command, limit)
    if failure and work.error:
        failure += f" → {one_line(work.error, limit)}"
    told = {
        "Task": one_line(work.task, limit),
        "Last asked": one_line(work.latest, limit),
        "Edited": edited,
        "Failed, then passed" if work.passed_later else "Last failed": failure,
        "Left to do": one_line("; ".join(work.todos), 2 * limit),
        "Last answer": ends_of(work.answer, 2 * limit),
    }
    return [f"{name}: {text}" for name, text in told.items() if text]


def git_line(commit: str, machine: str, *, is_uncommitted: bool, here: str = "") -> list[str]:
    """`here` says how the reader's checkout differs."""
    left = f"edits uncommitted on {machine}" if is_uncommitted else ""
    said = "; ".join(filter(None, [f"at {commit[:_COMMIT_CHARACTERS]}", left, here]))
    return [f"Git: {said}"] if commit else []


def for_agent(
    handover: Handover, now: float, tokens: int, *, is_own: bool, here: str = ""
) -> list[str]:
    """As much of it as fits in `tokens`, or nothing."""
    machine, is_uncommitted = framing.label(handover.machine), handover.is_uncommitted
    git = git_line(handover.commit, machine, is_uncommitted=is_uncommitted, here=here)
    origin = [
        f"{framing.label(handover.host)} on {machine}",
        f"branch {framing.inert(handover.branch, 80)}" if handover.branch else "",
        _age(now - handover.at),
    ]
    whose = "This conversation so far" if is_own else "Hand-over from an earlier conversation"
    heading = f"{whose} ({', '.join(filter(None, origin))}):"
    for limit in _LIMITS:
        lines = [heading, *(f"- {framing.inert(line)}" for line in details(handover, limit) + git)]
        if framing.estimate_tokens("\n".join([*lines, ""])) <= tokens:
            return lines
    return []


def _age(seconds: float) -> str:
    minutes = max(1, int(seconds // 60))
    if minutes < 120:
        return f"{minutes} min ago"
    return f"{minutes // 60} hours ago" if minutes < 48 * 60 else f"{minutes // 1440} days ago"
