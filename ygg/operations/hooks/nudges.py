"""One line that asks the agent to save something. It has the context, so it writes the memory."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ygg.domain import framing, rule_detection
from ygg.search import ranking
from ygg.search.analysis import STOP_WORDS, terms
from ygg.search.query import parse
from ygg.store.context import Context
from ygg.system.marks import CORRECTED, NUDGED, checksum
from ygg.system.places.projects import GLOBAL

MOST_IN_A_CONVERSATION = 3
_SAVED_SHARE = 0.75
_CANDIDATES = 5
_MOST_WORDS = 12
# These say that something is a rule, and not which.
_CUES = STOP_WORDS | frozenset(
    terms(
        "always never ever remember future going forward please rule convention prefer instead "
        "told already again stop keep mind time don't use using used nope wrong said make sure now"
    )
)
_FOR_A_RULE = (
    "The user may have stated a lasting rule or decision. If so, save it with ygg_remember, "
    "in a sentence that makes sense alone."
)
_FOR_A_CHANGE = (
    "The user may have changed their mind. If so, save what holds now with ygg_remember, "
    "with `supersedes` for the memory that it replaces."
)
_FOR_A_FIX = (
    "This command failed repeatedly and now passes. If the cause could come back, save it with "
    "ygg_remember (type fix): quote the error line, then the cure."
)


class Nudge(NamedTuple):
    text: str = ""
    marks: tuple[str, ...] = ()
    """For the conversation to keep. They hold no text."""


def are_on(context: Context, own_settings: Mapping[str, str]) -> bool:
    return (own_settings.get("nudges") or context.settings["nudges"]) == "on"


def for_prompt(context: Context, prompt: str, project: str, marks: Sequence[str]) -> Nudge:
    sentence = rule_detection.lasting_sentence(prompt)
    if not sentence:
        sentence = rule_detection.correction(prompt)
        # Three digits tell a repeat within one conversation, and are too few to give a word away.
        words = {checksum(term)[:3] for term in sorted(_topic(sentence))[:_MOST_WORDS]}
        if not _repeats(words, marks):
            return Nudge(marks=(CORRECTED + "-".join(sorted(words)),) if words else ())
    mark = NUDGED + checksum(" ".join(sorted(_topic(sentence))))[:4]
    # What is saved in much the same words may be the very thing that no longer holds.
    is_change = rule_detection.is_change_of_mind(sentence)
    if (
        _is_spent(marks)
        or mark in marks
        or (not is_change and _is_saved(context, sentence, project))
    ):
        return Nudge()
    return Nudge(framing.wrapped([_FOR_A_CHANGE if is_change else _FOR_A_RULE]), (mark,))


def for_fix(marks: Sequence[str]) -> Nudge:
    if _is_spent(marks):
        return Nudge()
    return Nudge(framing.wrapped([_FOR_A_FIX]), (f"{NUDGED}fix-{_given(marks)}",))


def _given(marks: Sequence[str]) -> int:
    return sum(mark.startswith(NUDGED) for mark in marks)


def _is_spent(marks: Sequence[str]) -> bool:
    return _given(marks) >= MOST_IN_A_CONVERSATION


def _topic(sentence: str) -> set[str]:
    return set(terms(sentence)) - _CUES


def _repeats(words: set[str], marks: Sequence[str]) -> bool:
    earlier = (set(mark.split("-")[1:]) for mark in marks if mark.startswith(CORRECTED))
    return any(2 * len(words & other) > max(len(words), len(other)) for other in earlier)


def _is_saved(context: Context, sentence: str, project: str) -> bool:
    """Where the agent would find it: in this project, or in `global`. Its opposite is news."""
    topic = _topic(sentence)
    with context.store.read() as db:
        scope = context.scope(db)
        own = [*scope.projects.in_and_around(project), *scope.projects.family(GLOBAL)]
        where = scope.seen_from(project, projects=own)
        found = ranking.find(db, parse(db, sentence, loose=False), where, _CANDIDATES, None)
    return bool(topic) and any(
        len(topic.intersection(terms(match.memory.content))) >= _SAVED_SHARE * len(topic)
        and rule_detection.forbids(match.memory.content) == rule_detection.forbids(sentence)
        for match in found[:_CANDIDATES]
    )
