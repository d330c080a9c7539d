"""Whether a chat that ranks first is worth an agent's context.

A chat has hundreds of different words, so some chat shares a few with any query. The evidence is
what the shared words say, each counting more as the chat repeats it. It is divided by the root of
all that the query says, since that is how fast chance adds to it.
"""

import math
from collections.abc import Callable, Iterable

from ygg.search import chats, gate
from ygg.search.chats import Match, Query
from ygg.store.chats.index import Row
from ygg.store.sqlite.sql import Db

# Added to the number of chats when judging rarity, or no word of the first few would seem rare.
_IMAGINED_CHATS = 10
# Unasked, it takes about two names that the chat repeats, and that are half of a short prompt.
_ENOUGH, _ENOUGH_UNASKED = 0.4, 0.6
# An agent that asks in a few words also gets a chat that only mentions most of them.
_MOST_OF_QUERY = 0.6
_SHARE_OF_BEST = 0.5
# A word in more chats than this tells of the project or the tools, and not of one task.
_RARE_SHARE, _RARE_AT_LEAST = 0.05, 2
# A prompt waits for this, so only so many index entries are read, and so many chats scored.
_UNASKED_ENTRIES, _UNASKED_SCORED = 1000, 4


def worth_listing(query: Query, matches: list[Match]) -> list[Match]:
    """For an agent that has asked. `matches` are best first."""
    worths = _worths(query)
    total = sum(worths.values())

    def passes(match: Match) -> bool:
        shared = worths.keys() & match.counts.keys()
        return match.score >= _SHARE_OF_BEST * matches[0].score and (
            sum(map(worths.__getitem__, shared)) >= _MOST_OF_QUERY * total
            or _evidence(query, match, worths, shared) >= _ENOUGH * math.sqrt(total)
        )

    return list(filter(passes, matches))


def clear_match(db: Db, query: Query, passes: Callable[[Row], bool]) -> Row | None:
    """For a prompt that did not ask. Only its rare terms count."""
    worths, most = _worths(query), _RARE_AT_LEAST + _RARE_SHARE * query.chats
    rare = {term: query.weights[term] for term, held in query.holders.items() if held <= most}
    enough = _ENOUGH_UNASKED * math.sqrt(sum(worths.values()))
    if sum(map(worths.__getitem__, rare)) <= enough:
        return None
    found = chats.find(
        db, query._replace(weights=rare), passes, 1, _UNASKED_ENTRIES, _UNASKED_SCORED
    )
    return next((m.row for m in found if _evidence(query, m, worths, rare) >= enough), None)


def _evidence(query: Query, match: Match, worths: dict[str, float], terms: Iterable[str]) -> float:
    weights = {term: worths[term] for term in terms}
    return chats.score(query._replace(weights=weights), match.row, match.counts)


def _worths(query: Query) -> dict[str, float]:
    """Near 1 for a name that is asked once, and that one chat or none has."""
    size = query.chats + _IMAGINED_CHATS
    return {
        term: math.log(size / (query.holders.get(term, 0) + 1), size) * gate.factor(term) * stress
        for term, stress in query.stresses.items()
    }
