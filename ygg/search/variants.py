"""Terms of the index that a query's word may stand for: longer ones, and other spellings."""

from collections.abc import Iterable
from functools import cache

from ygg.search.analysis import fold, stem, stems
from ygg.store.reads import vocabulary
from ygg.store.sqlite.sql import Db

MOST_VARIANTS = 12
_SHORTEST_PART = 3
# The longest ending that stemming takes off a word that is still being typed.
_LONGEST_ENDING = 5
_LONGEST_MISSPELT = 24
_TWO_SLIPS_FROM = 8
_COMPARED_TERMS = 300
_SCRIPT_BLOCK = 128


def completions(db: Db, word: str) -> dict[str, int]:
    """`migrati` may become `migration`, whose stem is shorter than what was typed."""
    shorter = [
        word[:end] for end in range(max(_SHORTEST_PART, len(word) - _LONGEST_ENDING), len(word))
    ]
    stems = {
        term: count
        for term, count in vocabulary.counts(db, shorter).items()
        if _is_ending(word, term)
    }
    return vocabulary.starting_with(db, word, 4 * MOST_VARIANTS) | stems


_ENDINGS = (
    "ing ings ed es e er ers ion ions ation ations ment ments ness ity ities ive ize ized izing "
    "ization able ible al ally ence ency encies ance ent ant ate ated ating ator ous ful ly ic ical"
).split()


def _is_ending(word: str, term: str) -> bool:
    rest = word[len(term) :]
    rests = (rest, rest.removeprefix(term[-1]))  # A doubled consonant, as in `runn`.
    return not word.isascii() or any(ending.startswith(rests) for ending in _ENDINGS)


def respellings(db: Db, word: str) -> dict[str, int]:
    """One slip away from the word or its stem; failing that, two, in a long word."""
    if len(word) > _LONGEST_MISSPELT:
        return {}
    own = stem(word)
    near = {*stems(_one_slip_from(word)), *(_one_slip_from(own) if own != word else ())}
    found = vocabulary.commonest(db, near, MOST_VARIANTS)
    if found or len(word) < _TWO_SLIPS_FROM:
        return found
    alike = vocabulary.starting_with(db, word[:3], _COMPARED_TERMS)
    near = {
        term
        for term in alike
        if abs(len(term) - len(own)) <= 2 and _deletions(term) & _deletions(own)
    }
    return vocabulary.commonest(db, near, MOST_VARIANTS)


def halves(db: Db, word: str) -> dict[str, int]:
    """`dryrun` as the phrase `dry run`."""
    cuts = range(_SHORTEST_PART, min(len(word), _LONGEST_MISSPELT) - _SHORTEST_PART + 1)
    pairs = [(stem(word[:cut]), stem(word[cut:])) for cut in cuts]
    known = vocabulary.counts(db, {part for pair in pairs for part in pair})
    return {
        f"{first} {second}": min(known[first], known[second])
        for first, second in pairs
        if first in known and second in known
    }


@cache
def _alphabet(block: int) -> str:
    letters = map(chr, range(block * _SCRIPT_BLOCK, (block + 1) * _SCRIPT_BLOCK))
    return "".join(letter for letter in letters if letter.isalpha() and fold(letter) == letter)


def _one_slip_from(word: str) -> set[str]:
    letters = _alphabet(ord(word[0]) // _SCRIPT_BLOCK)
    found: set[str] = set()
    for at in range(len(word) + 1):
        start, rest = word[:at], word[at:]
        found.update((start + rest[1:], start + rest[1:2] + rest[:1] + rest[2:]))
        for tail in (rest, rest[1:]):
            found.update([start + letter + tail for letter in letters])
    return found


def _without_one(words: Iterable[str]) -> set[str]:
    return {word[:at] + word[at + 1 :] for word in words for at in range(len(word) + 1)}


def _deletions(word: str) -> set[str]:
    return _without_one(_without_one([word]))
