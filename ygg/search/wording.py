"""What two texts' words say about them: the same, alike, or opposed."""

import re
from itertools import chain
from typing import NamedTuple

from ygg.search.analysis import Memo, stem
from ygg.system.text import normalise

# Scripts without spaces count by the character. In pairs, as search has them, a negation would
# change its neighbours too, and a denial would no longer be found beside its statement.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_CONTRACTED_NOT = re.compile(r"\b(?:\w+n['’]t|(?:do|does|did|is|are|ca|wo|should|must)nt)\b", re.I)
# That pattern is slow, and this one rules most texts out.
_ENDS_IN_NT = re.compile(r"[nN]['’]?[tT]\b")
NEGATION = re.compile(
    r"\b(?:not|no|never|none|nothing|neither|nor|cannot|without|avoid|nicht|nie|niemals|kein\w{0,2}"
    r"|pas|jamais|non|nunca|não|mai|niet|не|нет|нельзя|без)\b|[不别別勿没沒]|ない|ません|않|禁止"
)
_FILLERS = frozenset(
    "a an the to of in for is are be do does we i you it that this and please should must always "
    "longer not no never cannot avoid 不 别".split()
)
_OPPOSITE_PAIRS = (
    "enable/disable true/false on/off before/after allow/deny allow/forbid allow/block add/remove "
    "include/exclude start/stop increase/decrease required/optional public/private pass/fail "
    "accept/reject min/max minimum/maximum sync/async safe/unsafe valid/invalid tab/space "
    "first/last above/below more/less keep/delete keep/drop install/uninstall up/down"
)
_FIRST_WORD = re.compile(r"\A[A-Z][a-z]+(?=[,:;]? )")


_OPPOSITES = [tuple(map(stem, pair.split("/"))) for pair in _OPPOSITE_PAIRS.split()]
_SAME_AXIS = {right: left for left, right in _OPPOSITES}


class Wording(NamedTuple):
    words: frozenset[str]
    """Without negations, so that a statement and its denial are found together."""
    negations: int


def without_contractions(text: str) -> str:
    text = normalise("NFKC", text)
    return _CONTRACTED_NOT.sub("not", text) if _ENDS_IN_NT.search(text) else text


def are_opposites(one: str, other: str) -> bool:
    """Of two stems."""
    return (one, other) in _OPPOSITES or (other, one) in _OPPOSITES


def wording_of(text: str) -> Wording:
    negations = NEGATION.findall(without_contractions(text).casefold())
    return Wording(frozenset(_from_each_chunk(_words, text)), len(negations))


def subject_of(text: str) -> tuple[str, ...]:
    """Its different words, with all numbers as one, and each pair of opposites as one."""
    return tuple(_from_each_chunk(_subjects, text))


def _from_each_chunk(memo: Memo[tuple[str, ...]], text: str) -> set[str]:
    return set(chain.from_iterable(map(memo.__getitem__, text.split())))


def _words_in(chunk: str) -> tuple[str, ...]:
    found = _WORD.findall(without_contractions(chunk).casefold())
    return tuple(stem(word) for word in found if word not in _FILLERS)


def _subject_in(chunk: str) -> tuple[str, ...]:
    return tuple("0" if w.isdigit() else _SAME_AXIS.get(w, w) for w in _words_in(chunk))


_words, _subjects = Memo(_words_in), Memo(_subject_in)


def plain_form(text: str) -> str:
    """Equal for texts that differ only in spacing, the first capital or a full stop.

    Flags, paths and names keep their case, and several lines keep their indentation.
    """
    lines = normalise("NFC", text).strip().splitlines()
    if len(lines) != 1 or any(quote in text for quote in "`\"'"):
        return "\n".join(line.rstrip() for line in lines)
    line = " ".join(lines[0].split())
    if line[-1] in ".。" and line[-2:-1].isalnum():
        line = line[:-1]
    return _FIRST_WORD.sub(lambda word: word[0].lower(), line)


def opposition(one: Wording, other: Wording) -> str | None:
    """Why two similar texts may say opposite things."""
    if one.negations != other.negations:
        return "One denies what the other says."
    ours, theirs = one.words - other.words, other.words - one.words
    for left, right in _OPPOSITES:
        if (left in ours and right in theirs) or (right in ours and left in theirs):
            return "They use opposite words."
    return None


def differ_in_number(one: Wording, other: Wording) -> bool:
    return all(
        any(character.isdigit() for word in own for character in word)
        for own in (one.words - other.words, other.words - one.words)
    )
