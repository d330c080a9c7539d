"""Finding the memories that match a query, best first."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ygg.domain.memory import Memory
from ygg.search import candidates
from ygg.search.analysis import STOP_WORDS, fold
from ygg.search.query import Query
from ygg.store.projections import search_index, vocabulary
from ygg.store.projections.memories import Filter
from ygg.store.projections.usage import Use
from ygg.store.sqlite.sql import Db

if TYPE_CHECKING:
    from ygg.search.matrix import Meaning

# Each is a share of the score. Together they stay under a tenth, so they only break near-ties.
_PIN, _USE, _RECENCY, _IMPORTANCE, _HERE = 0.03, 0.01, 0.015, 0.01, 0.03
_SCORED, _FEW_TERMS, _MANY_TERMS = 60, 2, 6
_WORDS_BESIDE_MEANING = 0.3
# Beside a model, what a text scores beyond holding the whole query counts this much.
_BEYOND_WHOLE = 0.3
# A model hardly tells one path or number from another, so those that match as typed add this.
_AS_TYPED = 0.2
# In a script without spaces, one word of this length is several terms.
_ONE_WORD_CHARACTERS = 6
_UNEMBEDDED_CLOSENESS = 0.7
# Below this closeness, a memory that shares no word with the query is not shown.
_NEAR_FROM = 0.15
_RECENCY_HALF_LIFE_S = 30 * 86400
_USES_FOR_HALF = 5
# BM25's constants, and the share of a term's worth that it keeps in a text of any length.
_K1, _B, _FLOOR = 1.5, 0.9, 0.3
# A memory names its subject first. A term at its start is worth this much more than one far into
# it, and half of that after this many characters of terms, or about five words.
_EARLY, _HALF_AS_EARLY = 0.4, 30
# Added, as a share of the query, when all of it stands in the text in order.
_PHRASE = 0.3


@dataclass
class Ranked:
    memory: Memory
    score: float = 0.0
    lexical: float = 0.0
    entry: str = ""
    """What the index holds for the memory."""
    cosine: float | None = None
    closeness: float | None = None
    parts: dict[str, float] = field(default_factory=dict)
    """They add up to the score."""


def find(
    db: Db, query: Query, where: Filter, limit: int, meaning: "Meaning | None" = None
) -> list[Ranked]:
    """More than `limit` where there are more, since `break_ties` may still reorder them."""
    # Score more candidates for a short query (many ties) and a long one (word order matters).
    is_middling = _FEW_TERMS < len(query.terms) <= _MANY_TERMS
    wanted = max(_SCORED // 3 if is_middling else _SCORED, 2 * limit)
    if not query.ordered and (symbols := query.text.strip()):
        found = search_index.holding_text(db, symbols, where, wanted)
        return [Ranked(memory, 1.0, 1.0, parts={"words": 1.0}) for memory in found]
    entries = candidates.gather(db, query, where, wanted)
    meaning = meaning if meaning and meaning.fits(db) else None
    if meaning:
        held = {memory.row for memory, _ in entries}
        entries += [
            each
            for each in meaning.nearest(db, where, max(wanted, _SCORED))
            if each[0].row not in held
        ]
    scorer = _Scorer(query)
    matches = [
        Ranked(memory, 0.0, scorer.score(entry, memory.content), entry) for memory, entry in entries
    ]
    if meaning and matches:
        _fuse(db, query, matches, meaning, scorer)
    else:
        for match in matches:
            match.score, match.parts = match.lexical, {"words": match.lexical}
    return sorted((match for match in matches if match.score > 0), key=_order)


def matched_terms(query: Query, match: Ranked) -> list[str]:
    """As the index holds them, so a misspelt word shows as what it was taken for."""
    return [form.strip() for form, _ in _Scorer(query).matched(match.entry).values()]


def _earliness(entry: str, form: str) -> float:
    """From 1 for the entry's first term, towards 0."""
    return _HALF_AS_EARLY / (_HALF_AS_EARLY + entry.find(form))


def _order(match: Ranked) -> tuple[float, float, str]:
    return -match.score, -match.memory.created_at, match.memory.key


def _fuse(
    db: Db, query: Query, matches: list[Ranked], meaning: "Meaning", scorer: "_Scorer"
) -> None:
    # Keywords weigh more in a short query: models embed single words, hashes and typos poorly.
    asked = len(set(query.ordered) - STOP_WORDS)
    if len(typed := query.text.strip()) <= _ONE_WORD_CHARACTERS and typed.isalpha():
        asked = 1
    share = max(_WORDS_BESIDE_MEANING, 1 / max(1, asked))
    cosines = meaning.cosines(db, [match.memory.row for match in matches])
    for match in matches:
        match.cosine, blandness = cosines.get(match.memory.row, (None, 0.0))
        if match.cosine is None:
            # It has no vector yet, and is taken to be as close as its words suggest.
            closeness = min(_UNEMBEDDED_CLOSENESS, match.lexical)
        else:
            closeness = match.closeness = meaning.closeness(match.cosine)
        if match.lexical or closeness >= _NEAR_FROM:
            # A few shared words must not outvote a match in another language.
            whole = min(1.0, match.lexical)
            words = whole**1.5 + _BEYOND_WHOLE * (match.lexical - whole)
            as_typed = scorer.as_typed(match.memory.content) if match.lexical else 0.0
            match.parts = {
                "words": share * words + _AS_TYPED * as_typed,
                "meaning": max(0.0, closeness - blandness),
            }
            match.score = sum(match.parts.values())


def break_ties(
    matches: list[Ranked], uses: dict[str, Use], now: float, here: list[str]
) -> list[Ranked]:
    """`here` holds the keys of the current project."""
    for match in matches:
        memory, times = match.memory, uses[match.memory.key].times
        age_s = max(0.0, now - memory.updated_at)
        shares = {
            "pin": _PIN * memory.pinned,
            "use": _USE * times / (times + _USES_FOR_HALF),
            "recency": _RECENCY * math.exp2(-age_s / _RECENCY_HALF_LIFE_S),
            "importance": _IMPORTANCE * memory.importance,
            "project": _HERE if memory.project_key in here else 0.0,
        }
        match.parts |= {name: share * match.score for name, share in shares.items()}
        match.score = sum(match.parts.values())
    return sorted(matches, key=_order)


class _Scorer:
    """A memory's words against a query: BM25, with credit for order and exact spelling."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._forms = {term.text: term.forms() for term in query.terms}
        self._says_more = not (query.is_unfinished or STOP_WORDS.issuperset(query.ordered))
        self._phrase = f" {' '.join(query.ordered)} "

    def matched(self, entry: str) -> dict[str, tuple[str, float]]:
        """For each of the query's terms that the entry holds: in which form, and its worth."""
        found = {}
        for text, forms in self._forms.items():
            for form, worth in forms:
                if form in entry:
                    found[text] = form, worth
                    break
        return found

    def score(self, entry: str, content: str) -> float:
        """Near 1 for a memory that holds all of the query."""
        query = self._query
        matched = self.matched(entry)
        if not matched or (self._says_more and STOP_WORDS.issuperset(matched)):
            return 0.0
        length = vocabulary.length_of(entry)
        has_phrase = len(query.ordered) > 1 and self._phrase in entry
        if has_phrase:  # A text with the exact phrase is hardly penalised for length or place.
            length = len(query.ordered) + (length - len(query.ordered)).bit_length()
        damping = _K1 * (1 - _B + _B * length / query.average_length)
        total = 0.0
        for form, worth in matched.values():
            times = entry.count(form)
            often = _FLOOR + (1 - _FLOOR) * times * (_K1 + 1) / (times + damping)
            early = 1 if has_phrase else _earliness(entry, form)
            total += worth * (often + _EARLY * early) / (1 + _EARLY / 2)
        if len(matched) > 1:
            total += sum([worth for pair, worth in query.pairs if pair in entry])
        return total / query.weight + self.as_typed(content) + _PHRASE * has_phrase

    def as_typed(self, content: str) -> float:
        """The part of the score for paths, flags and quoted words that stand in the text."""
        query = self._query
        if not query.literals:
            return 0.0
        folded = fold(content)
        held = [
            worth for text, worth in query.literals if text in folded and _stands_in(text, folded)
        ]
        return sum(held) / query.weight


def _stands_in(literal: str, text: str) -> bool:
    """Whether `literal` occurs in `text` other than inside a longer word or flag."""
    at = text.find(literal)
    while at >= 0:
        end = at + len(literal)
        if not (_joins(text[at - 1 : at], literal[0]) or _joins(text[end : end + 1], literal[-1])):
            return True
        at = text.find(literal, at + 1)
    return False


def _joins(outer: str, inner: str) -> bool:
    return outer == inner or (
        outer.isascii() and outer.isalnum() and (inner.isalnum() or inner == "-")
    )
