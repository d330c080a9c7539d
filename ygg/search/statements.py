"""Whether a later text seems to overturn an earlier one. It goes by wording, so it is a guess.

It is likely when the two say the same but for a value or a negation, when one denies what the other
says, or when the later one speaks of a change to the same thing. When they only share a subject,
it is possible, and the reader has to judge. The cues are English; values and subjects need none.
"""

import re
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from ygg.search import gate
from ygg.search.analysis import STOP_WORDS, Memo, stem, stems, terms
from ygg.search.wording import NEGATION, are_opposites, without_contractions


def _stems(words: str) -> frozenset[str]:
    return frozenset(stems(set(words.split())))


_READ_CHARACTERS = 400
_TOKEN = re.compile(
    r"""(?<!\w)(?:'[^'\n]{1,60}'|"[^"\n]{1,60}"|`[^`\n]{1,60}`)|[@\w](?:[\w.+#/-]*[\w+#/])?"""
    r"|[,;:.!?(\n—]|(?<= )-(?= )"
)
_CHANGE = re.compile(
    r"\b(?:from now on|going forward|from today|now(?:adays)?|no longer|any ?more|instead|again"
    r"|switched|moved|migrated|changed|replaced|renamed|dropped|removed|retired|stopped|fixed)\b"
)
_ASIDES = re.compile(rf"{_CHANGE.pattern}|\b(?:for|in) this (?:repo\w*|project)\b", re.I)
_ENDED = re.compile("removed|dropped|retired|replaced|gone|deprecated")
_IS_OVER = re.compile(
    rf"([^,;:.]+) (?:was|were|is|are|has been|have been) (?:now )?(?:{_ENDED.pattern})\b"
)
_LEFT = re.compile(
    r"\b(?:instead of|rather than|no longer|no more|dropped|stopped|replaced|replaces"
    r"|(?:switch|mov|migrat)\w*(?: away)? (?:from|off))\b"
)
_OPENS_WITH_CHOICE = re.compile(r"(?:(?:we|i|always|please|now) )*(?:use|prefer) ", re.I)
_ADDITION = re.compile(r"\b(?:also|as well|too|additionally)\b")
_PHRASE_END = re.compile(r"[,;:(]|\.\s| (?:but|and|or) ")
_REASONS = ("because", "since", "so")
_FILLERS = _stems(
    "a an the we i you our always please should must shall do does all every each here actually"
)
_CHOOSING = _stems("use prefer")
_BEFORE_VALUE = _CHOOSING | _stems("is are be with via through to as")
_BEFORE_SCOPE = _stems("for when if under inside")
_BEFORE_PLACE = _BEFORE_SCOPE | _stems("in on of")
# What follows these can be done twice over, so a second value adds to the first.
_ADDING = _stems("add include import need require run check support allow install mention")
_ALTERNATIVES = [
    _stems(each)
    for each in (
        "npm pnpm yarn bun/pip poetry uv pipenv pdm conda/jest vitest mocha/pytest unittest/"
        "webpack vite/maven gradle/eslint biome/black flake8 ruff/docker podman/tabs spaces"
    ).split("/")
]
_NUMBER_WORDS = _stems("one two three four five six seven eight nine ten twelve once twice")
_SAYS_NOTHING = STOP_WORDS | _FILLERS | _CHOOSING | _stems("never new longer instead rather")
# A value, such as `GitHub Actions` or `24 hours`, and what a negation is about, have so few words.
_SHORT_WORDS = 3
# A text names what it is about within its first words.
OPENING_WORDS = 3
# The share of the earlier text's words that the later one has.
_RESTATED, _RELATED = 0.65, 0.3
# The share of their words, in order, that two texts of one pattern have in common.
_PARALLEL = 0.5


class _Kind(Enum):
    WORD = auto()
    NAME = auto()
    """Quoted, an identifier, or with a capital in the middle of a sentence."""
    NUMBER = auto()
    NEGATION = auto()


class _Word(NamedTuple):
    text: str
    kind: _Kind
    is_plural: bool


class _Statement:
    """Most pairs are told apart by their words alone, so the rest is worked out when needed."""

    def __init__(self, text: str) -> None:
        self._text = without_contractions(text)
        self._lower = self._text.casefold()
        self.is_choice = is_choice(text)
        said = [term for term in terms(self._text) if term not in _SAYS_NOTHING]
        self.worths = dict(zip(said, map(gate.factor, said), strict=True))
        self.worth = sum(self.worths.values())
        self.opening = set(islice(self.worths, OPENING_WORDS))

    @cached_property
    def denied(self) -> list[list[str]]:
        return _denied(self._lower)

    @cached_property
    def announces_change(self) -> bool:
        return bool(_CHANGE.search(self._lower))

    @property
    def is_addition(self) -> bool:
        return bool(_ADDITION.search(self._lower))

    @property
    def clauses(self) -> list[list[_Word]]:
        """Up to its reason, and without negations or the words that announce a change."""
        return self._parsed[0]

    @property
    def is_negative(self) -> bool:
        """Of its first clause."""
        return self._parsed[1] or "no longer" in re.split("[,;:.]", self._lower)[0]

    @cached_property
    def _parsed(self) -> tuple[list[list[_Word]], bool]:
        return _clauses_of(self._text)


_statement_of = lru_cache(maxsize=1024)(_Statement)


class Verdict(NamedTuple):
    reason: str
    """As in "the later one gives another value". Empty if it is only possible."""
    overlap: float


def worths_of(text: str) -> dict[str, float]:
    """The words that say something, in order, each with how much."""
    return _statement_of(text[:_READ_CHARACTERS]).worths


def is_choice(text: str) -> bool:
    return bool(_OPENS_WITH_CHOICE.match(text))


def _clauses_of(text: str) -> tuple[list[list[_Word]], bool]:
    """And whether the first one has a negation."""
    clauses: list[list[_Word]] = [[]]
    is_negative, is_start = False, True
    for token in _TOKEN.findall(_ASIDES.sub("", text)):
        if token.casefold() in _REASONS and any(clauses):
            break
        if len(token) == 1 and not (token.isalnum() or token == "_"):
            clauses.append([])
        elif (word := _words[token, is_start]).kind is _Kind.NEGATION:
            is_negative |= not any(clauses[:-1])
        elif word.kind is _Kind.NAME or word.text not in _FILLERS:
            clauses[-1].append(word)
        is_start = token in ".!?:\n"
    return [each for each in clauses if each] or [[]], is_negative


def _word(token: str, is_start: bool) -> _Word:
    if NEGATION.fullmatch(token.casefold()):
        return _Word(token, _Kind.NEGATION, False)
    if token.removeprefix("v")[:1].isdigit() or stem(token) in _NUMBER_WORDS:
        return _Word(token.casefold(), _Kind.NUMBER, False)
    if not token.replace("-", "").isalpha():
        return _Word(token.strip("'\"`"), _Kind.NAME, False)
    is_name = any(map(str.isupper, token[is_start:])) and token != "I"
    return _Word(stem(token), _Kind.NAME if is_name else _Kind.WORD, token.endswith("s"))


_words = Memo(lambda key: _word(*key))


def _denied(lower: str) -> list[list[str]]:
    """The first words of each thing that it forbids, or says has ended."""
    refused = [lower[m.end() :] for m in NEGATION.finditer(lower) if m[0] != "without"]
    left = [lower[m.end() :].partition(" to ")[0] for m in _LEFT.finditer(lower)]
    over = _IS_OVER.findall(lower) if _ENDED.search(lower) else []  # That pattern is slow.
    ended = [_first_words(each) for each in (*left, *over)]
    return list(filter(None, [*map(_first_words, refused), *ended, *(each[:1] for each in ended)]))


def _first_words(text: str) -> list[str]:
    said = terms(_PHRASE_END.split(text, 1)[0])
    words = [term for term in said if term not in _SAYS_NOTHING and term not in _ADDING]
    # In `never use any in TypeScript`, that is where it holds.
    is_scope = words and not _BEFORE_PLACE.isdisjoint(said[: said.index(words[0])])
    return [] if is_scope else words[:_SHORT_WORDS]


def compare(
    earlier: str, later: str, *, is_rule: bool, only_likely: bool = False
) -> Verdict | None:
    """Lessons pile up on one subject without ending each other, so they need more than rules do."""
    return _compare(earlier[:_READ_CHARACTERS], later[:_READ_CHARACTERS], is_rule, only_likely)


@lru_cache(maxsize=2048)  # Each brief of a project asks about the same pairs.
def _compare(earlier: str, later: str, is_rule: bool, only_likely: bool) -> Verdict | None:
    old, new = _statement_of(earlier), _statement_of(later)
    ours, theirs = old.worths, new.worths
    if not (shared := list(filter(theirs.__contains__, ours))):
        return Verdict("makes another choice", 0.0) if _are_alternatives(old, new) else None
    overlap = sum(map(ours.__getitem__, shared)) / old.worth
    openings = [old.opening.intersection(shared), new.opening.intersection(shared)]
    topic = openings[0] & openings[1]
    is_same_topic = bool(is_rule and topic and shared[1:])
    if _denies(new, old, is_same_topic) or _denies(old, new, is_same_topic):
        return Verdict("says the opposite", overlap)
    is_parallel = False
    if overlap >= _RELATED or old.is_choice:
        reason, is_parallel = _by_place(old, new, is_rule=is_rule)
        if reason:
            return Verdict(reason, overlap)
    is_close = bool(shared[1:] and any(openings) and overlap >= _RELATED)
    if is_close and topic and not (is_parallel or new.is_addition):
        if new.announces_change and (len(openings[0]) > 1 or overlap >= _PARALLEL):
            return Verdict("speaks of a change", overlap)
        if is_rule and shared[2:] and _RESTATED <= overlap < 1:
            return Verdict("says it anew", overlap)
    if only_likely:
        return None
    # A first word that both have is mostly a verb, such as `write`.
    verbs = {*[*ours][:1]} & {*[*theirs][:1]} if gate.is_small_talk("".join(shared[:1])) else set()
    is_one_subject = topic - verbs or (any(openings) and shared[2:]) or len(openings[0]) > 1
    if is_rule or new.announces_change:
        is_possible = is_close or is_one_subject or not _names(old).isdisjoint(_names(new))
        return Verdict("", overlap) if is_possible else None
    return Verdict("", overlap) if (is_close or len(topic) > 1) and not is_parallel else None


def _are_alternatives(earlier: _Statement, later: _Statement) -> bool:
    """`Use npm` and `Use pnpm` name no subject, so only knowing the tools can connect them."""
    if not (earlier.is_choice and later.is_choice):
        return False
    old, new = earlier.clauses[0][1:], later.clauses[0][1:]
    chosen = {word.text for word in old + new}
    return len(old) == len(new) == 1 and any(chosen <= each for each in _ALTERNATIVES)


def _names(said: _Statement) -> set[str]:
    return {word.text for clause in said.clauses for word in clause if word.kind is _Kind.NAME}


def _denies(one: _Statement, other: _Statement, is_same_topic: bool) -> bool:
    """What is denied must stand together in the other text, and not be denied there.

    A single word must be a name there, or on the same topic: `not print` is no rule about paper.
    """
    if not (one.denied and any(words[0] in other.worths for words in one.denied)):
        return False
    refused = {word for words in other.denied for word in words}
    places = {word: at for at, word in enumerate(other.worths) if word not in refused}
    for denied in one.denied:
        if all(word in places for word in denied):
            at = sorted(map(places.__getitem__, denied))
            if at[-1] - at[0] <= len(at) and (
                at[1:] or is_same_topic or denied[0] in _chosen_in(other)
            ):
                return True
    return False


def _chosen_in(said: _Statement) -> set[str]:
    pairs = pairwise(word for clause in said.clauses for word in clause)
    return {
        w.text.casefold() for before, w in pairs if w.kind is _Kind.NAME or before.text in _CHOOSING
    }


def _by_place(old: _Statement, new: _Statement, *, is_rule: bool) -> tuple[str, bool]:
    """Lays one text on the other: a reason, and whether they say like things of different ones."""
    whole = [[word for clause in each.clauses for word in clause] for each in (old, new)]
    is_parallel = False
    for ours, theirs in (whole, (old.clauses[0], new.clauses[0])):
        matcher = SequenceMatcher(None, [w.text for w in ours], [w.text for w in theirs], False)
        gaps = [each[1:] for each in matcher.get_opcodes() if each[0] != "equal"]
        if not gaps and old.is_negative != new.is_negative and ours[1:]:
            return "says the opposite", True
        if len(gaps) > 1 and _is_afterthought(ours[gaps[-1][0] :], theirs[gaps[-1][2] :]):
            gaps.pop()
        are_values = [
            _is_value(ours[:start], ours[start:end], theirs[first:last], old, is_rule=is_rule)
            for start, end, first, last in gaps
        ]
        # Where a name and a number both differ, the name says whose number it is.
        is_one_value = (
            gaps
            and all(are_values)
            and (not gaps[1:] or all(ours[gap[0]].kind is _Kind.NUMBER for gap in gaps))
        )
        if is_one_value and old.is_negative == new.is_negative and not new.is_addition:
            return "gives another value", True
        # What differs before the last shared word is what they are about.
        is_about_another = any(
            not is_value and end < len(ours)
            for is_value, (_, end, _, _) in zip(are_values, gaps, strict=True)
        )
        is_alike = matcher.ratio() >= _PARALLEL
        is_parallel |= is_alike and (is_about_another or len(gaps) > 1 or not new.announces_change)
    return "", is_parallel


def _is_afterthought(ours: list[_Word], theirs: list[_Word]) -> bool:
    """For the ends of two texts: one goes on a little, but not to say where it holds."""
    more = ours or theirs
    return not (ours and theirs) and more[0].text not in _BEFORE_PLACE


def _is_value(
    before: list[_Word], was: list[_Word], now: list[_Word], old: _Statement, *, is_rule: bool
) -> bool:
    """Whether words that differ after `before` fill a place that can hold only one thing."""
    if not (before and was and now) or max(len(was), len(now)) > _SHORT_WORDS:
        return False
    said, kinds = [word.text for word in before], {was[0].kind, now[0].kind}
    if kinds == {_Kind.NUMBER}:  # In `Build 412 failed`, the number says which.
        return bool(before[1:]) or said[0] in _BEFORE_VALUE
    if not _BEFORE_SCOPE.isdisjoint([*said[-2:], *(word.text for word in was + now)]):
        return False
    if are_opposites(was[0].text, now[0].text):
        return True
    # `Node 20` and `Python 3.11` are values of two things, and plurals can be had both.
    has_numbers = all(any(word.kind is _Kind.NUMBER for word in each) for each in (was, now))
    are_plural = all(each[-1].is_plural and each[-1].kind is _Kind.WORD for each in (was, now))
    if old.is_negative or not is_rule or has_numbers or are_plural:
        return False
    if said[-1] in _BEFORE_VALUE:
        return said[-1] != "to" or _ADDING.isdisjoint(said)
    # After a choice, a name says where it holds: `use tabs in Go`.
    is_free = _CHOOSING.isdisjoint(said) and _ADDING.isdisjoint(said[-_SHORT_WORDS:])
    return kinds == {_Kind.NAME} and is_free and bool(before[1:])
