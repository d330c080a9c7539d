"""Whether a match is worth showing beside a prompt that did not ask for it.

A rank says only which memory is best. Here the question is whether chance could explain the match.
The evidence is the share of what the prompt says that the memory says too, where a word counts more
if the memory opens with it. The more text there is to match by accident, the more is needed.
"""

import math
from itertools import islice

from ygg.search import wordlists
from ygg.search.analysis import STOP_WORDS, split, stem
from ygg.search.query import EVERYDAY, Query, ordinary_words
from ygg.search.ranking import Ranked, earliness
from ygg.store.projections.vocabulary import length_of

# Added to the store's size when judging rarity, or no word of a small store would seem rare.
_IMAGINED_MEMORIES = 1000
# A long prompt is judged by its best stretch of this many words.
_STRETCH = 14
_END_CHARACTERS = 200
_USUAL_LENGTH = 60
# Pairs of characters overlap, so each counts half.
_CHARACTER_PAIR, _VARIANT = 0.5, 0.7
# A word adds this share if it names the memory's subject: as its first word, a tag or its cue.
_SUBJECT = 0.5
# Shared words count in full within one passage of this many words, and less if they are scattered.
_PASSAGE, _SCATTERED = 6, 0.5
# Passages are tried at this many places of each word. A word with its stop words fits this length.
_PLACES, _CHARACTERS_PER_WORD = 8, 16
# A prompt is taken to say at least this much, where a name says 1. Otherwise a chore of two plain
# words would be matched whole by any memory that has them.
_LEAST_SAID = 2
# A longer prompt must share more words, but a smaller part of them.
_SAID_POWER = 0.75
# The evidence needed, before it is raised for the size of the store, the memory and the prompt.
_ENOUGH = 0.21
# Beside a worthy memory, one with nearly its score needs only a part of that.
_AS_GOOD, _PART_BESIDE = 0.8, 0.4
# With a model: a close memory needs no shared word, and a far one needs twice as many.
_FAR, _CLOSE = 0.35, 0.5

_EVERYDAY_WORDS = frozenset(map(stem, wordlists.EVERYDAY.split()))


def parts_of(prompt: str) -> list[str]:
    """The prompt, and a long one's first and last lines: the question around a pasted log."""
    text = prompt.strip()
    parts = [text]
    if len(text) > 2 * _END_CHARACTERS:
        first = text[:_END_CHARACTERS].partition("\n")[0]
        last = text[-_END_CHARACTERS:].rpartition("\n")[2]
        parts = [last, first, text]
    return [part for part in parts if not is_small_talk(part)]


def is_small_talk(prompt: str) -> bool:
    """Whether the prompt has only stop words and everyday words."""
    return all(term in STOP_WORDS or term in _EVERYDAY_WORDS for term in split(prompt)[0])


def worth_showing(query: Query, matches: list[Ranked], limit: int) -> list[Ranked]:
    """The first `limit` that pass. `matches` are best first."""
    judge = _Judge(query)
    first = next((match for match in matches if judge.passes(match, _ENOUGH)), None)
    if first is None:
        return []
    near = _AS_GOOD * first.score
    worthy = (
        match
        for match in matches
        if match is first
        or judge.passes(match, _ENOUGH * (_PART_BESIDE if match.score >= near else 1))
    )
    return list(islice(worthy, limit))


class _Judge:
    def __init__(self, query: Query) -> None:
        words = [word for word in query.ordered if word not in STOP_WORDS]
        holders = {term.text: term.memories or term.variant_memories for term in query.terms}
        worths = {word: _worth(word, holders.get(word, 0), query.store_size) for word in set(words)}
        starts = range(0, max(1, len(words) - _STRETCH // 2), _STRETCH // 2)
        self._stretches = {
            stretch: max(_LEAST_SAID, math.fsum(map(worths.__getitem__, stretch))) ** _SAID_POWER
            for stretch in {frozenset(words[start : start + _STRETCH]) for start in starts}
        }
        self._tries = (query.store_size + _IMAGINED_MEMORIES) * len(self._stretches)
        self._words = [
            (term.text, [form for form, _ in term.forms()], worths[term.text])
            for term in query.terms
            if term.text in worths
        ]

    def passes(self, match: Ranked, enough: float) -> bool:
        if match.closeness is not None and match.closeness >= _CLOSE:
            return True
        if match.closeness is not None and match.closeness < _FAR:
            enough *= 2
        # The best of many accidents grows as the root of the logarithm of their number.
        enough *= math.sqrt(math.log(self._tries * max(1, length_of(match.entry) / _USUAL_LENGTH)))
        shared = self._shared(match.entry)
        return any(
            _says(match, dict(shared[word] for word in sorted(found)), enough * said)
            for stretch, said in self._stretches.items()
            if (found := stretch.intersection(shared))
        )

    def _shared(self, entry: str) -> dict[str, tuple[str, float]]:
        """For each of the prompt's words that the entry holds: as which term, and its worth."""
        shared = {}
        for word, forms, worth in self._words:
            for form in forms:
                if form in entry:
                    shared[word] = form.split()[0], worth * (1 if form == f" {word} " else _VARIANT)
                    break
        return shared


def _says(match: Ranked, worths: dict[str, float], enough: float) -> bool:
    """Whether the shared words are worth enough, given where the memory has them."""
    entry, total = match.entry, sum(worths.values())
    if total * (1 + _SUBJECT) < enough:  # Most end here, before the slow look at their places.
        return False
    subject = {*entry[entry.find("|") :].split(), *split(match.memory.when or "")[0]}
    enough -= _SUBJECT * sum(
        worth * (1 if word in subject else earliness(entry, f" {word} "))
        for word, worth in worths.items()
    )
    if total < enough:
        return False
    together = _best_passage(entry, worths)
    return together + _SCATTERED * (total - together) >= enough


def _best_passage(entry: str, worths: dict[str, float]) -> float:
    best = max(worths.values())
    for word in worths if len(worths) > 1 else ():
        at = -1
        for _ in range(_PLACES):
            if (at := entry.find(f" {word} ", at + 1)) < 0:
                break
            passage = worths.keys() & _words_from(entry, at, _PASSAGE)
            best = max(best, sum(map(worths.__getitem__, passage)))
    return best


def _words_from(entry: str, start: int, count: int) -> list[str]:
    """Without stop words. It reads only that place, since an entry may be very long."""
    near = entry[start : start + count * _CHARACTERS_PER_WORD].split()
    return [word for word in near if word not in STOP_WORDS][:count]


def _worth(word: str, holders: int, store_size: int) -> float:
    """Near 1 for a name that one memory has, in a store of any size."""
    size = store_size + _IMAGINED_MEMORIES
    return math.log(size / (holders + 1), size) * factor(word)


def factor(word: str) -> float:
    """1 for a name, and less for a word that says little however rare it is here."""
    if word.isdigit() or len(word) <= 2:
        return EVERYDAY if word.isascii() else _CHARACTER_PAIR
    return ordinary_words().get(word, 1)
