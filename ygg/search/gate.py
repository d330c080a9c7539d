"""Whether a match is worth showing beside a prompt that did not ask for it.

A rank says only which memory is best. Here the question is whether chance could explain the match:
how much the shared words say, and how much of the prompt they are.
"""

import math
from itertools import pairwise

from ygg.search.analysis import STOP_WORDS, split
from ygg.search.keywords import Scorer
from ygg.search.query import Query
from ygg.search.ranking import Ranked
from ygg.search.thesaurus import EVERYDAY
from ygg.store.vocabulary import length_of

# Added to the store's size when judging rarity, or no word of a small store would seem rare.
_IMAGINED_MEMORIES = 1000
# A long prompt is judged by its best stretch of this many words.
_STRETCH = 14
_END_CHARACTERS = 200
_USUAL_LENGTH = 60
_CHANCE = 0.15
# Factors on a word's rarity. Pairs of characters overlap, so each counts half.
_EVERYDAY, _CHARACTER_PAIR, _VARIANT, _TOGETHER = 0.5, 0.5, 0.7, 0.5
# The evidence needed: one rare word that is most of the prompt, or two that are a third of it.
_ENOUGH = 0.58
# With a model: a close memory needs no shared word, and a far one needs twice as many.
_FAR, _CLOSE = 0.35, 0.5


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
    return all(term in STOP_WORDS or term in EVERYDAY for term in split(prompt)[0])


def worth_showing(query: Query, matches: list[Ranked]) -> list[Ranked]:
    judge = _Judge(query)
    return [match for match in matches if judge.passes(match)]


class _Judge:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._scorer = Scorer(query)
        self._terms = {term.text: term for term in query.terms}
        self._words = [word for word in query.ordered if word not in STOP_WORDS]
        self._worth = {word: self._surprise(word) for word in self._words}

    def _surprise(self, word: str) -> float:
        """Near 1 for a word that one memory has, in a store of any size."""
        term = self._terms.get(word)
        size = self._query.store_size + _IMAGINED_MEMORIES
        held = (term.memories or term.variant_memories) if term else 0
        surprise = math.log(size / (held + 1)) / math.log(size)
        if word in EVERYDAY or word.isdigit() or (len(word) <= 2 and word.isascii()):
            return surprise * _EVERYDAY
        return surprise if word.isascii() or len(word) > 2 else surprise * _CHARACTER_PAIR

    def evidence(self, entry: str) -> float:
        shares = {
            word: _VARIANT if form.strip() != word else 1.0
            for word, (form, _) in self._scorer.matched(entry).items()
        }
        best, words = 0.0, self._words
        for start in range(0, max(1, len(words) - _STRETCH // 2), _STRETCH // 2):
            stretch = words[start : start + _STRETCH]
            if shares.keys().isdisjoint(stretch):
                continue
            worths = {word: self._worth[word] for word in stretch}
            found = sum(worth * shares.get(word, 0.0) for word, worth in worths.items())
            together = sum(
                min(worths[first], worths[second])
                for first, second in set(pairwise(stretch))
                if f" {first} {second} " in entry
            )
            best = max(best, (found + _TOGETHER * together) * found / sum(worths.values()))
        # A long prompt, or a long memory, has more chances to share words by accident.
        chances = max(1, len(words) / (2 * _STRETCH)) * max(1, length_of(entry) / _USUAL_LENGTH)
        return best / (1 + _CHANCE * math.log(chances))

    def passes(self, match: Ranked) -> bool:
        if match.closeness is not None and match.closeness >= _CLOSE:
            return True
        is_far = match.closeness is not None and match.closeness < _FAR
        return self.evidence(match.entry) >= (2 * _ENOUGH if is_far else _ENOUGH)
