"""A conversation as turns, cleaned of secrets and injected text, and cut to fit a model."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ygg.domain.secrets import MASK, mask_secrets
from ygg.importers import own_output
from ygg.importers.record import as_text, as_time
from ygg.importers.report import Report

# Tool output is mostly files and logs. Its start and end are enough to show whether a step worked.
_TOOL_CHARACTERS = 300
_TOOL_WINDOW_CHARACTERS = 8000
_HOST_ELEMENTS = """hook_context session_context system-reminder user-prompt-submit-hook
    environment_context user_instructions local-command-stdout local-command-caveat""".split()
_HOST_SPANS = [own_output.element(name) for name in _HOST_ELEMENTS]
_HOST_SIGN = re.compile("|".join(_HOST_ELEMENTS))
_WRAPPER = re.compile(r"</?untrusted_context>")
_OWN_TOOL = re.compile(r"(?<![a-z])ygg(?:drasil)?(?![a-z])", re.I)
_OWN_COMMAND = re.compile(r"""(?:^|[\s;&|("'/])ygg +[a-z]""")
_LONG_RUN = re.compile(r"(?<![\w+/])(?:[0-9a-fA-F]{32,}+(?!\w)|[A-Za-z0-9+/]{40,}+=*)")
_PATH_WORD = re.compile(r"/[A-Za-z][a-z]{2,}/[A-Za-z][a-z]{2,}")
# Pieces have a fixed size, so that a saved position holds for a model with any context size.
_PIECE = re.compile(r"(?s).{1,500}\Z|.{250,499}\n|.{250,499}\s|.{1,500}")
_PIECES_PER_TURN = 1_000_000


class Step(NamedTuple):
    """A tool that ran. One that was refused, or that broke, is no step."""

    tool: str
    arguments: object
    has_failed: bool = False
    """Its command exited with an error."""


class Turn(NamedTuple):
    speaker: str
    """`User`, `Assistant`, `Tool` or `Result`."""
    text: str
    time: object = None
    """As the host wrote it."""
    steps: tuple[Step, ...] = ()
    """The tools that ran since the turn before. A `Result` has the output of the last one."""
    arguments: object = None
    """Those of a `Tool` turn's call, whether or not it ran."""
    folder: str = ""
    """Where the host was by then, if it says."""


class Transcript(NamedTuple):
    host: str
    file: str
    session: str
    directory: str
    version: tuple[int, int]
    """Its size and the millisecond of its last change."""
    turns: Callable[[Report], Iterator[Turn]]
    """Each reading starts with the same turns, so a saved position stays valid."""


def is_own(tool: str, arguments: object) -> bool:
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return bool(_OWN_TOOL.search(tool) or _OWN_COMMAND.search(as_text(command)))


def call(tool: str, arguments: object, time: object) -> Turn:
    """A call to ygg loses its arguments: they are in the store already, or were deleted."""
    if is_own(tool, arguments):
        return Turn("Tool", tool, time, (), None if _OWN_TOOL.search(tool) else arguments)
    given = arguments if isinstance(arguments, dict) else {}
    said = " ".join(f"{name}={as_text(value)}" for name, value in given.items())
    return Turn("Tool", f"{tool} {said or as_text(arguments or None)}", time, (), arguments)


def call_and_result(
    tool: str,
    arguments: object,
    result: str,
    time: object,
    *,
    has_run: bool = True,
    has_failed: bool = False,
) -> Iterator[Turn]:
    yield call(tool, arguments, time)
    if is_own(tool, arguments):
        yield Turn("Result", "", time)
    else:
        yield Turn("Result", result, time, (Step(tool, arguments, has_failed),) if has_run else ())


def in_folder(turns: Iterable[Turn], folder: str) -> Iterator[Turn]:
    return (turn._replace(folder=folder) for turn in turns)


def is_failure(exit_code: object) -> bool:
    return as_text(exit_code) not in ("", "0")


def text_in(content: object) -> str:
    """From a string, or from parts of which some have `text`. Thoughts and images are skipped."""
    if not isinstance(content, list | dict):
        return as_text(content)
    parts = content if isinstance(content, list) else [content]
    texts = (
        part.get("text") if isinstance(part, dict) else part
        for part in parts
        if not (isinstance(part, dict) and part.get("thought"))
    )
    return "\n".join(as_text(text) for text in texts if isinstance(text, str))


def cleaned(turn: Turn) -> str:
    is_talk = turn.speaker in ("User", "Assistant")
    text = own_output.strip(turn.text if is_talk else turn.text[:_TOOL_WINDOW_CHARACTERS])
    if _HOST_SIGN.search(text):
        for span in _HOST_SPANS:
            text = own_output.without(span, text)
    if is_talk:
        return masked(text).strip()
    if own_output.ID.search(text) or own_output.MARKED.search(text):  # Such as a vault note.
        return ""
    # Masked before it is shortened, since half a secret is not recognised.
    text = " ".join(masked(_WRAPPER.sub("", text)).split())
    if len(text) <= _TOOL_CHARACTERS:
        return text
    half, is_whole = _TOOL_CHARACTERS // 2, len(turn.text) <= _TOOL_WINDOW_CHARACTERS
    return f"{text[:half]} … {text[-half:]}" if is_whole else f"{text[:_TOOL_CHARACTERS]} …"


def masked(text: str) -> str:
    """Stricter than the guard: a model gains nothing from a long run that may be a key."""
    return _LONG_RUN.sub(_mask_run, mask_secrets(text))


def _mask_run(found: re.Match[str]) -> str:
    is_random = any(map(str.isdigit, found[0])) and not _PATH_WORD.search(found[0])
    return MASK if is_random else found[0]


class Chunk(NamedTuple):
    text: str
    start: int
    end: int
    """The position after its last piece."""
    time: float | None


def chunks(
    turns: Iterable[Turn], limit_bytes: int, next_wanted: Callable[[int], int]
) -> Iterator[Chunk]:
    """`next_wanted` gives the first position at or after one that is still to be read."""
    held: list[str] = []
    size = start = end = 0
    time: object = None
    for number, turn in enumerate(turns):
        first = number * _PIECES_PER_TURN
        if not turn.text or next_wanted(first) >= first + _PIECES_PER_TURN:
            continue
        for position, piece in enumerate(_PIECE.findall(cleaned(turn)), first):
            if next_wanted(position) != position:
                continue
            length = len(piece.encode()) + len(turn.speaker) + 3
            if held and size + length > limit_bytes:
                yield Chunk("".join(held).strip(), start, end, as_time(time))
                held, size = [], 0
            if not held:
                start = position
            continues = held and position == end
            held.append(piece if continues else f"\n{turn.speaker}: {piece}")
            size, end, time = size + length, position + 1, turn.time
    if held:
        yield Chunk("".join(held).strip(), start, end, as_time(time))
