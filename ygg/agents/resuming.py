"""The command lines that open a conversation in each host whose transcripts ygg reads."""

import re

from ygg.domain import framing

# After the host's key, which is also its program. The last word gets the session or the prompt.
_RESUME: dict[str, tuple[str, ...]] = {
    "claude": ("--resume", ""),
    "codex": ("resume", ""),
    "gemini": ("--resume", ""),
    "opencode": ("--session", ""),
    "kilo": ("--session", ""),
    "copilot": ("--resume=",),
    "qwen": ("--resume", ""),
    "pi": ("--session", ""),
    "cline": ("--tui", "--id", ""),
}
_START: dict[str, tuple[str, ...]] = {
    "claude": ("",),
    "codex": ("",),
    "gemini": ("--prompt-interactive", ""),
    "opencode": ("--prompt", ""),
    "kilo": ("--prompt", ""),
    "copilot": ("--interactive", ""),
    "qwen": ("--prompt-interactive", ""),
    "pi": ("",),
    "cline": ("--tui", ""),
}
HOSTS = tuple(_START)
# An id comes from a file or from another machine, and must not be taken for an option.
_SESSION = re.compile(r"\w[\w.-]*", re.ASCII)


def resume_command(host: str, session: str) -> list[str] | None:
    """To be run in the folder where the conversation began: most hosts look only there."""
    return _command(host, _RESUME, session) if _SESSION.fullmatch(session) else None


def start_command(host: str, prompt: str) -> list[str] | None:
    """An interactive conversation. A space keeps the prompt from being an option or a verb."""
    is_plain = prompt[:1].isalnum() and " " in prompt
    return _command(host, _START, prompt if is_plain else f" {prompt}")


def opening(id: str, notes: list[str]) -> str:
    """The first prompt of a conversation that goes on from a chat."""
    asked = f"Pick up the earlier conversation {id}, which ygg_get opens."
    asked += " Say briefly where it stands, and wait for me."
    # Hosts attach the file that a prompt names after `@`, and a chat may be someone else's.
    lines = [re.sub(r"(?<!\w)@", "\uff20", line) for line in notes]
    return "\n".join(filter(None, [asked, framing.wrapped(framing.notes(lines))]))


def _command(host: str, table: dict[str, tuple[str, ...]], value: str) -> list[str] | None:
    return [host, *table[host][:-1], table[host][-1] + value] if host in table else None
