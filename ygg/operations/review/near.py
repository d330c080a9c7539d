"""Finding texts that share most of their words, without comparing all pairs.

Two sets that overlap enough must share one of their rarest words, so only those are indexed
(prefix filtering). Each text is then compared with a bounded number of earlier ones.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

# A word in more texts than this says little, and only the latest of them stay candidates.
_TEXTS_PER_WORD = 64
_INDEXED_WORDS = 24
_COMPARISONS = 12
# Rewordings share about 80% of their words where an embedding model gives them 0.95.
_SCALE = 4
_LOWEST_OVERLAP = 0.5
_ROUNDING = 1e-9


def similarity(one: frozenset[str], other: frozenset[str]) -> float:
    """Dice's coefficient, on the scale of embedding models so that one threshold serves both."""
    overlap = 2 * len(one & other) / (len(one) + len(other))
    return 1 - (1 - overlap) / _SCALE


def followers(
    texts: Sequence[frozenset[str]], threshold: float
) -> Iterator[tuple[int, int, float]]:
    """Each text that is like an earlier one: its index, that leader's, and their similarity.

    A follower leads nobody, so groups do not chain from one subject to another.
    """
    overlap = max(_LOWEST_OVERLAP, 1 - (1 - threshold) * _SCALE)
    lowest = 1 - (1 - overlap) / _SCALE - _ROUNDING
    shared_part = overlap / (2 - overlap) - _ROUNDING
    frequency = Counter(chain.from_iterable(texts))
    rarity = {
        word: rank for rank, word in enumerate(sorted(sorted(frequency), key=frequency.__getitem__))
    }
    leaders: dict[str, list[int]] = defaultdict(list)
    for index, words in enumerate(texts):
        needed = len(words) - math.ceil(shared_part * len(words)) + 1
        rarest = sorted(words, key=rarity.__getitem__)[:needed]
        rarest = [word for word in rarest if frequency[word] > 1][:_INDEXED_WORDS]
        met = Counter(chain.from_iterable(leaders[word][-_TEXTS_PER_WORD:] for word in rarest))
        likeliest = sorted(met, key=met.__getitem__, reverse=True)[:_COMPARISONS]
        best, leader = max(
            ((similarity(words, texts[other]), -other) for other in likeliest), default=(0.0, 0)
        )
        if likeliest and best >= lowest:
            yield index, -leader, best
        else:
            for word in rarest:
                leaders[word].append(index)
