"""Cures: what made a command pass after it had failed, learned from chats with no model.

There are two kinds. Either the same thing was run in another way (`python3` for `python`, with
`uv run` or an option), or it was run again after one step that set something up. A command that
passed after an edit has no cure: the code was wrong, and next time other code will be.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from ygg.domain import framing
from ygg.domain.chat import COMMAND, EDIT, FAILED, PASSED, Turn
from ygg.domain.failures import phrases_of
from ygg.domain.secrets import MASK
from ygg.domain.tool_calls import ToolUse

# As in a chat's turn, so that a fresh failure reads like a stored one.
_ERROR_CHARACTERS = 200
_SIGNATURE_CHARACTERS = 120
_SHOWN_CHARACTERS = 160
# An agent that has not come back to a command after so many others has gone on to something else.
_MOST_COMMANDS_BETWEEN = 10
_SAYS_NOTHING = re.compile(
    # A test's verdict is about the code, and not about how it was run.
    r"(?i:assert)|^(?:FAIL(?:ED)?|ERROR)\b(?!: (?!test))"
    # A missing file is mostly a matter of where the shell stood, which a chat does not record.
    r"|^(?!\S*env: ).*(?i:no such file)"
    # These only point to an error above them.
    r"|^(?:note|hint): |complete log of this run"
)
_NO_PROGRAM = re.compile(r"command not found|: not found|not recognized")
_WRITES_FILE = re.compile(r"\bsed\s+-\w*i|\btee\b|(?<![\d&>=-])>+\s*(?!/dev/|&)[\w./~]")
_SETS_UP = frozenset("install add sync ci build generate migrate download tidy start up".split())
# With one of these, a command passes by not doing the work, or by overriding a check.
_EVASIONS = frozenset(
    "--help -h --version --dry-run --collect-only --force --force-with-lease -f --no-verify "
    "--insecure -k --break-system-packages".split()
)
_VERBOSITY = re.compile(r"-[vqsx]+|--(?:verbos|quiet|silent|tb=|no-header).*")


class Cure(msgspec.Struct, frozen=True, array_like=True):
    signature: str
    failed: str
    passed: str
    """The command that passed in its place, or the step that came before it passed."""
    is_setup: bool = False


class Change(NamedTuple):
    """What two cures have in common if they are the same cure."""

    removed: frozenset[str]
    added: frozenset[str]


def signature_of_error(command: str, error: str) -> str:
    """The program, and the error without what differs from run to run."""
    error, words = " ".join(error.split())[:_ERROR_CHARACTERS], words_of(command)
    if not words or _SAYS_NOTHING.search(error):
        return ""
    said = dict.fromkeys(
        text
        for phrase in phrases_of(error)
        for text in (phrase.kind, *(word.text for word in phrase.words), *sorted(phrase.subjects))
        if text
    )
    program = _name(words[_program_at(words)])
    return f"{program}: {' '.join(said)}"[:_SIGNATURE_CHARACTERS] if said else ""


def cures_in(turns: Sequence[Turn]) -> list[Cure]:
    """Each once, so that a chat has one vote."""
    found: dict[tuple[str, Change], Cure] = {}
    for at, turn in enumerate(turns):
        if turn.outcome == FAILED and (cure := cure_of(turns, at)):
            found.setdefault((cure.signature, change_of(cure)), cure)
    return list(found.values())


def cure_of(turns: Sequence[Turn], at: int) -> Cure | None:
    """For the failed command at this index."""
    failure = turns[at]
    failed, between, tries = words_of(failure.text), list[list[str]](), 0
    for turn in (turns[later] for later in range(at + 1, len(turns))):
        if turn.kind == EDIT or (turn.kind == COMMAND and _WRITES_FILE.search(turn.text)):
            return None
        if turn.kind != COMMAND or not (words := words_of(turn.text)):
            continue
        if (tries := tries + 1) > _MOST_COMMANDS_BETWEEN:
            return None
        is_same = _plain(words) == _plain(failed)
        if turn.outcome != PASSED or not (is_same or _is_another_way(failed, words, failure.error)):
            between += [words] if turn.outcome == PASSED and _is_setup(words) else []
        elif len(between) == is_same:  # Of two changes at once, either may have been the cure.
            signature = signature_of_error(failure.text, failure.error)
            passed = " ".join(between[0] if is_same else words)
            is_usable = signature and MASK not in passed
            return Cure(signature, " ".join(failed), passed, is_same) if is_usable else None
        else:
            return None
    return None


def choose(command: str, cures: Iterable[Cure]) -> Cure | None:
    """Among the cures for this command's signature, the first of those on which most agree."""
    words = set(_plain(words_of(command)))
    fitting = [
        (change, cure)
        for cure in cures
        if (change := change_of(cure)).removed <= words
        and not (change.added and change.added <= words)
    ]
    for change, votes in Counter(change for change, _ in fitting).most_common(1):
        if 2 * votes > len(fitting):
            return next(cure for its, cure in fitting if its == change)
    return None


def lines_for(cure: Cure) -> list[str]:
    failed, passed = (framing.inert(each, _SHOWN_CHARACTERS) for each in (cure.failed, cure.passed))
    ending = f"It passed after `{passed}`." if cure.is_setup else f"Then `{passed}` passed."
    return [f"In an earlier conversation, `{failed}` failed with this error. {ending}"]


def change_of(cure: Cure) -> Change:
    before = frozenset(() if cure.is_setup else _plain(words_of(cure.failed)))
    after = frozenset(_plain(words_of(cure.passed)))
    return Change(before - after, after - before)


def words_of(command: str) -> list[str]:
    """Without changes of folder, redirections and filters. Steps are joined by `&&`."""
    words: list[str] = []
    for step in ToolUse("shell", command).working_steps():
        words += ["&&"] * bool(words) + [word for word in step if not re.match(r"\d?>", word)]
    return words


def _plain(words: list[str]) -> list[str]:
    """An agent varies how much is printed, and the folder from which it names a file."""
    program = _program_at(words)
    return [
        word if at <= program or word.startswith("-") else _name(word)
        for at, word in enumerate(words)
        if not _VERBOSITY.fullmatch(word)
    ]


def _is_another_way(failed: list[str], passed: list[str], error: str) -> bool:
    """The same operands, given to the same program or one of a like name."""
    if not failed or not _EVASIONS.isdisjoint(set(passed) - set(failed)):
        return False
    program, *operands = _operands(failed[_program_at(failed) :])
    others = _operands(passed)
    start = len(others) - len(operands)
    if start < 1 or others[start:] != operands:
        return False
    other = others[start - 1]
    if other == program and "&&" in others[:start] and not {"source", ".", "export"} & {*others}:
        return False  # Any command may have been run before it.
    is_alike = other.startswith(program) or program.startswith(other)
    return is_alike or bool(operands and _NO_PROGRAM.search(error) and program in error)


def _is_setup(words: list[str]) -> bool:
    return words[0] != "git" and not _SETS_UP.isdisjoint(words[:4])


def _operands(words: list[str]) -> list[str]:
    return [_name(word) for at, word in enumerate(words) if at == 0 or not word.startswith("-")]


def _program_at(words: list[str]) -> int:
    return next((at for at, word in enumerate(words) if "=" not in word), 0)


def _name(path: str) -> str:
    return path if " " in path else re.split(r"[/\\]", path.rstrip("/\\"))[-1]
