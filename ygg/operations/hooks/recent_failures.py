"""The errors that agents have just met, so that a fix which does not quote its error still gets it.

They are kept in one small file for half an hour, masked. Any delete removes the file.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ygg.domain.failures import Quoting, phrases_of
from ygg.domain.memory import project_key
from ygg.domain.secrets import mask_secrets
from ygg.search.statements import worths_of
from ygg.store.context import Context
from ygg.system.home import Home
from ygg.system.text import one_line
from ygg_sync import atomic

_KEPT_S = 30 * 60
_MOST_KEPT = 20


class _Failure(NamedTuple):
    at: float
    project: str
    session: str
    error: str


def note(context: Context, project: str, session: str, errors: Sequence[str]) -> None:
    """`errors` are those of one command, the likeliest cause first."""
    error = next((each for each in errors if any(phrases_of(each))), "")
    if error and session:
        error = one_line(mask_secrets(error).replace(os.path.expanduser("~") + os.sep, "~/"))
        # A subagent's failure is its parent's too.
        new = _Failure(context.clock(), project_key(project), session.partition("/")[0], error)
        _write(context.home, [*(each for each in _read(context) if each[1:] != new[1:]), new])


def for_fix(context: Context, project: str, text: str) -> str:
    """The error that an agent's fix is most likely about, unless it quotes one already.

    It must be from the project that the fix is saved in, or its text would reach a wider place.
    """
    found = [each for each in _read(context) if each.project == project_key(project)]
    session = found and context.conversation.session
    errors = [each.error for each in reversed(found) if session in ("", each.session)]
    quoting, words = Quoting(text), worths_of(text)
    if any(quoting.quotes(phrase) for error in errors for phrase in phrases_of(error)):
        return ""
    return max(errors, key=lambda each: sum(words.get(w, 0) for w in worths_of(each)), default="")


def drop(context: Context, error: str) -> None:
    """It has its fix now."""
    _write(context.home, [each for each in _read(context) if each.error != error])


def tidy(context: Context) -> None:
    """Without this, the last ones would stay until the next failure."""
    if _path(context.home).exists() and not _read(context):
        forget(context.home)


def forget(home: Home) -> None:
    atomic.remove(_path(home))


def _path(home: Home) -> Path:
    return home.run / "failures"


def _read(context: Context) -> list[_Failure]:
    with suppress(OSError, msgspec.DecodeError):
        held = msgspec.json.decode(_path(context.home).read_bytes(), type=list[_Failure])
        return [each for each in held if context.clock() - each.at < _KEPT_S]
    return []


def _write(home: Home, failures: list[_Failure]) -> None:
    with suppress(OSError):  # Not flushed: a hook is waiting, and losing it costs little.
        descriptor = os.open(_path(home), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "wb") as file:
            file.write(msgspec.json.encode(failures[-_MOST_KEPT:]))
