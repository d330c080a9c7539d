"""Conventions and decisions that a later one seems to replace. It is only ever a hint."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ygg.domain.applicability import RULE_TYPES
from ygg.domain.memory import Memory
from ygg.operations.review.issues import ReviewIssue
from ygg.operations.review.wording import Wording, differ_in_number, opposition, wording_of
from ygg.search.analysis import STOP_WORDS

TYPES = (*RULE_TYPES, "decision")
# Each is compared with each, so only the newest take part.
MOST_COMPARED = 200
_READ_CHARACTERS = 600
# A package has one tool of each kind, whatever the sentence that names it.
_RIVALS = (
    "npm pnpm yarn bun/pip poetry uv pipenv pdm conda pixi/jest vitest mocha/pytest unittest/"
    "webpack vite parcel rspack/maven gradle/eslint biome oxlint/flake8 pylint ruff/"
    "prettier biome dprint/black ruff yapf/mypy pyright/redux zustand mobx jotai/"
    "prisma knex drizzle typeorm sequelize/terraform opentofu pulumi/docker podman/tabs spaces"
).split("/")
_NAME = r"(?:(?:the|a|an)\s+)?[`'\"]?(\w[\w.+#-]*)"
_CHOSEN = re.compile(
    rf"\b(?:us(?:e|es|ing)|prefers?|with|via|(?:switch|mov|migrat|deploy)\w*\s+to|"
    rf"from\s+\S+\s+to|(?:hosted|runs?|stored|kept)\s+(?:on|in))\s+{_NAME}"
)
_REJECTED = re.compile(
    r"\b(?:instead of|rather than|not|never|no longer|no more|don['’]t|avoid|dropped|stop(?:ped)?|"
    r"replac\w+|(?:switch|mov|migrat)\w*\s+(?:away\s+)?(?:from|off))"
    rf"\s+(?:(?:us(?:e|ing)|run|add)\s+)?{_NAME}(?:\s+n?or\s+{_NAME})?"
)
_FRAMING = wording_of("use uses using prefer now instead rather switched moved migrated").words
# The share of their other words that two texts have in common before they are on one subject.
_SAME_SUBJECT, _SAME_SENTENCE = 0.5, 0.7


class _Stance(NamedTuple):
    wording: Wording
    chosen: frozenset[str]
    rejected: frozenset[str]
    tools: dict[int, frozenset[str]]
    """For each kind of rivals, those that it favours."""
    subject: frozenset[str]


def by(new: Memory, earlier: Iterable[Memory]) -> Iterator[tuple[Memory, str]]:
    """Those of one project's memories that `new` seems to replace, each with the reason."""
    stance, package = _stance(new.content[:_READ_CHARACTERS]), new.package
    for old in earlier:
        is_comparable = old.package == package and old.content != new.content
        if is_comparable and (why := _why(stance, _stance(old.content[:_READ_CHARACTERS]))):
            yield old, why


def likeness(one: Memory, other: Memory) -> float:
    """The share of their words that they have in common."""
    return _overlap(*(_stance(each.content[:_READ_CHARACTERS]).subject for each in (one, other)))


def find(memories: list[Memory]) -> Iterator[ReviewIssue]:
    """Among one project's memories, oldest first. Each is paired with its newest successor."""
    open_ones = [each for each in memories if each.type in TYPES and not each.conflict]
    open_ones = open_ones[-MOST_COMPARED:]
    while open_ones:
        new = open_ones.pop()
        for old, why in list(by(new, open_ones)):
            open_ones.remove(old)
            yield ReviewIssue("replaced", f"The later one {why}.", [old, new], new.key)


def _why(new: _Stance, old: _Stance) -> str:
    for kind in new.tools.keys() & old.tools.keys():
        if new.tools[kind].isdisjoint(old.tools[kind]):
            return f"has {min(new.tools[kind])} in place of {min(old.tools[kind])}"
    if dropped := new.rejected & old.chosen:
        return f"drops {min(dropped)}"
    if not (overlap := _overlap(new.subject, old.subject)):
        return ""
    if new.chosen and old.chosen and new.chosen.isdisjoint(old.chosen):
        choices = wording_of(" ".join(new.chosen | old.chosen)).words
        if _overlap(new.subject - choices, old.subject - choices) >= _SAME_SUBJECT:
            return "makes another choice"
    if overlap >= _SAME_SENTENCE:
        if differ_in_number(new.wording, old.wording) and new.subject == old.subject:
            return "gives another number"
        if opposition(new.wording, old.wording):
            return "says the opposite"
    return ""


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return shared / max(1, len(one) + len(other) - shared)


# Room for all that one save compares. With less, each would be dropped just before its next use.
@lru_cache(maxsize=(len(TYPES) + 1) * MOST_COMPARED)
def _stance(text: str) -> _Stance:
    lower, wording = text.casefold(), wording_of(text)
    rejected = _names(name for pair in _REJECTED.findall(lower) for name in pair)
    favoured = set(re.findall(r"(?<![\w./-])\w+(?![\w/-]|\.\w)", lower)) - rejected
    tools = {kind: frozenset(favoured & set(names.split())) for kind, names in enumerate(_RIVALS)}
    return _Stance(
        wording,
        _names(_CHOSEN.findall(lower)) - rejected,
        rejected,
        {kind: names for kind, names in tools.items() if names},
        wording.subject - STOP_WORDS - _FRAMING,
    )


def _names(found: Iterable[str]) -> frozenset[str]:
    return frozenset(name.rstrip(".") for name in found if name) - STOP_WORDS
