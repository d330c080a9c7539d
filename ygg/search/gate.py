"""Whether a match is worth showing beside a prompt that did not ask for it.

A rank says only which memory is best. Here the question is whether chance could explain the match:
how much the shared words say, where the memory has them, and how much of the prompt they are.
"""

import math
from functools import lru_cache
from itertools import islice

from ygg.search import wordlists
from ygg.search.analysis import STOP_WORDS, split, stem
from ygg.search.query import EVERYDAY, Query, Term, ordinary_words
from ygg.search.ranking import Ranked
from ygg.store.projections.vocabulary import length_of

# Added to the store's size when judging rarity, or no word of a small store would seem rare.
_IMAGINED_MEMORIES = 1000
# A long prompt is judged by its best stretch of this many words.
_STRETCH = 14
_END_CHARACTERS = 200
_USUAL_LENGTH = 60
_CHANCE = 0.15
# Pairs of characters overlap, so each counts half.
_CHARACTER_PAIR, _VARIANT = 0.5, 0.7
# Shared words count in full within one passage of this many words, and less if they are scattered.
_PASSAGE, _SCATTERED = 6, 0.3
# Passages are tried at this many places of each word. A word with its stop words fits this length.
_PLACES, _CHARACTERS_PER_WORD = 8, 16
# A memory's first words, its tags and its cue say what it is about, so they add this share.
_OPENING, _SUBJECT = 10, 0.5
# The evidence is multiplied by this if the memory has all of the prompt's words, and by 1 for half.
_WHOLE_PROMPT = 2.3
# The evidence needed: one rare word that is most of the prompt, or two that are a third of it.
_ENOUGH = 1.4
# Beside a worthy memory, one with nearly its score needs less.
_AS_GOOD, _ENOUGH_BESIDE = 0.8, 0.56
# In a short prompt, one name is enough if few memories have it and this one opens with it.
_SHORT_PROMPT, _FEW_HOLDERS, _NAMING = 8, 2, 4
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
    worthy = (
        match
        for match in matches
        if match is first
        or judge.passes(match, _ENOUGH_BESIDE if match.score >= _AS_GOOD * first.score else _ENOUGH)
    )
    return list(islice(worthy, limit))


class _Judge:
    def __init__(self, query: Query) -> None:
        words = [word for word in query.ordered if word not in STOP_WORDS]
        starts = range(0, max(1, len(words) - _STRETCH // 2), _STRETCH // 2)
        self._stretches = {frozenset(words[start : start + _STRETCH]) for start in starts}
        self._chances = max(1, len(words) / (2 * _STRETCH))
        self._words = [
            (term.text, [form for form, _ in term.forms()], _worth(term, query.store_size))
            for term in query.terms
            if not (term.is_aside or term.text in STOP_WORDS)
        ]
        self._names = {
            term.text
            for term in (query.terms if len(self._words) <= _SHORT_PROMPT else ())
            if term.text in words and factor(term.text) == 1 and term.memories <= _FEW_HOLDERS
        }

    def passes(self, match: Ranked, enough: float) -> bool:
        if match.closeness is not None and match.closeness >= _CLOSE:
            return True
        if match.closeness is not None and match.closeness < _FAR:
            enough *= 2
        elif not self._names.isdisjoint(_words_from(match.entry, 0, _NAMING)):
            return True
        # A long prompt, or a long memory, has more chances to share words by accident.
        chances = self._chances * max(1, length_of(match.entry) / _USUAL_LENGTH)
        enough *= 1 + _CHANCE * math.log(chances)
        shared = self._shared(match.entry)
        for stretch in self._stretches:
            if found := stretch.intersection(shared):
                worths = dict(shared[word] for word in sorted(found))
                if _says(match, worths, enough / _WHOLE_PROMPT ** (2 * _share(found, stretch) - 1)):
                    return True
        return False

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
    subject = {*_words_from(entry, 0, _OPENING), *entry[entry.find("|") :].split()}
    if match.memory.when:
        subject.update(split(match.memory.when)[0])
    enough -= _SUBJECT * sum(worth for word, worth in worths.items() if word in subject)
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


def _share(found: frozenset[str], asked: frozenset[str]) -> float:
    """A request needs a verb: in `fix the thermocouple`, the thermocouple is most of the prompt."""
    return len(found) / (
        len(asked) - (0 if _EVERYDAY_WORDS.isdisjoint(asked - found) else EVERYDAY)
    )


def _worth(term: Term, store_size: int) -> float:
    """Near 1 for a name that one memory has, in a store of any size."""
    size = store_size + _IMAGINED_MEMORIES
    surprise = math.log(size / ((term.memories or term.variant_memories) + 1)) / math.log(size)
    return surprise * factor(term.text)


@lru_cache(maxsize=8192)
def factor(word: str) -> float:
    """1 for a name, and less for a word that says little however rare it is here."""
    if word.isdigit() or len(word) <= 2:
        return EVERYDAY if word.isascii() else _CHARACTER_PAIR
    return ordinary_words().get(word, 1)
