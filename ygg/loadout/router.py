"""Which entries a prompt calls for. Deterministic, and with no model.

Each word of the prompt is evidence for the entries that hold it: more if the word is unusual, is
prominent in the entry, and is not in many others. The evidence then shrinks by how much of the
prompt is about something else, which is what tells a topic's word from the same word in passing.
"""

import functools
import math
import re
from array import array
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from ygg.loadout import postings, vocabulary
from ygg.loadout.layers import Resolution
from ygg.loadout.model import Entry, Match
from ygg.loadout.postings import BODY, KEYWORD, SUBJECT
from ygg.search.analysis import stem

# A request stands at the start or the end of a long prompt; the middle is mostly pasted.
_HEAD, _TAIL = 800, 400
_MAX_WORDS, _MAX_PAIRS = 48, 32
# How much a word says by itself.
_UNUSUAL, _AMBIGUOUS, _PLAIN, _COMMON, _FILLER = 1.6, 1.0, 0.5, 0.35, 0.3
_FOREIGN, _UNSPACED, _NUMBER, _PAIR, _FORM = 1.0, 0.7, 0.6, 1.0, 0.4
# The word lists are English. With fewer of its words in them, a prompt is in another language,
# and a word that they lack may well be an everyday one.
_ENGLISH_SHARE = 0.25
# One everyday word by itself is often meant in another sense, unless it is a subject.
_ALONE = 0.8
_BY_SYNONYM, _BY_BEGINNING = 0.65, 0.6
# The evidence that scores 0.5.
_EVEN = 0.44
# The share of its evidence that a prominent, unusual word keeps however long the prompt is.
# An unusual word that the entry only mentions keeps less, and an everyday one nothing.
_KEPT, _KEPT_MENTIONED = 0.55, 0.3
# A word that more entries hold only adds to the evidence for entries that other words found.
_MANY_HOLDERS = 40
_CANDIDATES, _POSTINGS_READ = 12, 800
# As if a store had this many more entries: in a tiny one, sharing a word means little.
_PRIOR_ENTRIES = 8
# A word that a better entry already matched counts this much for the next one.
_TAKEN = 0.4
# An entry within this share of the best score keeps its whole score: either may be meant.
_TIE = 0.95
# Each further everyday word adds less, or a long prompt would match any long text.
_FADE = 0.85
_PARTICLES = frozenset(["back", "down", "in", "off", "on", "out", "over", "up"])


class Cue(NamedTuple):
    """A word of the prompt, or a pair of them."""

    term: str
    strength: float
    forms: dict[str, float]
    """What to look up, each with its discount."""
    mass: float
    """How much of the prompt it is."""
    is_telling: bool = False
    """Whether it keeps its meaning wherever it stands."""


class KeywordHit(NamedTuple):
    evidence: float
    weight: float
    """How prominent the word is in the entry."""


class _Lookup:
    """One form of a cue, and its holders in each layer."""

    def __init__(self, number: int, worth: float, holders: "list[array[int]]", count: int) -> None:
        self.number, self.worth, self.holders, self._count = number, worth, holders, count
        self.size = sum(map(len, holders))
        if self.size > _MANY_HOLDERS:
            self._total = self.size * BODY
        else:
            self._total = sum(sum(map(postings.weight_of, some)) for some in holders)

    def evidence(self, weight: float) -> float:
        # Entries that hold the word less prominently than this one count as less than a whole one.
        spread = max(1.0, self._total / weight)
        return self.worth * weight * math.log1p(self._count / spread) / math.log1p(self._count)


def route(prompt: str, resolution: Resolution, floor: float) -> list[Match]:
    if len(prompt) > _HEAD + _TAIL:
        prompt = f"{prompt[:_HEAD]}\n{prompt[-_TAIL:]}"
    cues = _cues(prompt)
    candidates = _gather(cues, resolution) if cues else {}
    matches: list[Match] = []
    explained: set[int] = set()
    unexplained = sum(cue.mass for cue in cues)
    spellings = functools.cache(lambda: vocabulary.spellings(prompt))
    alone = {key: _score(hits, cues, explained, unexplained) for key, hits in candidates.items()}
    tied = {key: score for key, score in alone.items() if score >= _TIE * max(alone.values())}
    while candidates:
        scores = {
            key: tied.get(key) or _score(hits, cues, explained, unexplained)
            for key, hits in candidates.items()
        }
        best = min(scores, key=lambda key: (-scores[key], resolution.entries[key].tokens, key))
        if scores[best] < floor or not scores[best]:
            break
        hits, entry = candidates.pop(best), resolution.entries[best]
        # A later entry is judged on the rest of the prompt, which must not lift it to the top.
        score = min([scores[best], *(found.score for found in matches[-1:])])
        matches.append(Match(entry, score, _reason(entry, hits, cues, spellings())))
        unexplained -= sum(cues[number].mass for number in hits.keys() - explained)
        explained |= hits.keys()
    return matches


def _cues(prompt: str) -> list[Cue]:
    cues: dict[str, Cue] = {}
    pairs: dict[str, Cue] = {}
    for clause in vocabulary.clauses(prompt):
        ordered, wholes = vocabulary.split(clause)
        for term in ordered:
            if term not in cues and term not in vocabulary.STOP_WORDS:
                cues[term] = _word_cue(term)
        # "roll back" and "time out" are also written as one word.
        joined = [stem(one + two) for one, two in pairwise(ordered) if two in _PARTICLES]
        for term in wholes + joined:
            cue = _word_cue(term)._replace(mass=0)
            if term in joined:  # Its beginning is that of the first word, which has its own cue.
                cue.forms.pop(vocabulary.beginning(term), None)
            cues.setdefault(term, cue)
        for form in vocabulary.derived_forms(clause):
            cues[form] = Cue(form, _FORM, {form: 1}, 0, True)
        for first, second in pairwise(filter(vocabulary.has_meaning, ordered)):
            if not vocabulary.is_unspaced(first):
                pair = f"{first} {second}"
                pairs[pair] = Cue(pair, _PAIR, {pair: 1}, 0, True)
    words = list(cues.values())
    unlisted = sum(cue.strength == _UNUSUAL for cue in words if cue.mass)
    if unlisted > max(2, (1 - _ENGLISH_SHARE) * len(words)):
        words = [cue._replace(strength=min(cue.strength, _FOREIGN)) for cue in words]
    if len(words) > _MAX_WORDS:
        # The unusual ones, and of those the ones nearest to either end.
        ranks = {c.term: (-c.strength, min(at, len(words) - at)) for at, c in enumerate(words)}
        words = sorted(words, key=lambda cue: ranks[cue.term])[:_MAX_WORDS]
    return words + list(pairs.values())[:_MAX_PAIRS]


def _word_cue(term: str) -> Cue:
    forms = dict.fromkeys(vocabulary.SYNONYMS.get(term, ()), _BY_SYNONYM) | {term: 1.0}
    if not vocabulary.has_meaning(term):
        return Cue(term, _FILLER, forms, 0)
    if vocabulary.is_unspaced(term):
        return Cue(term, _UNSPACED if len(term) > 1 else _FILLER, forms, 0.35, True)
    if term.isdigit():
        return Cue(term, _NUMBER if len(term) > 2 else 0.1, forms, 0.3)
    if term in vocabulary.COMMON:
        return Cue(term, _COMMON, forms, 0.7)
    if term in vocabulary.AMBIGUOUS:
        return Cue(term, _AMBIGUOUS, forms, 1)
    if beginning := vocabulary.beginning(term):
        forms[beginning] = _BY_BEGINNING
    if term in vocabulary.PLAIN:
        return Cue(term, _PLAIN, forms, 1)
    return Cue(term, _UNUSUAL if term.isascii() else _FOREIGN, forms, 1, True)


def _gather(cues: list[Cue], resolution: Resolution) -> dict[str, dict[int, KeywordHit]]:
    """For the most promising entries, by id: what each cue, by its number, found there."""
    tables = [postings.table_of(layer) for layer in resolution.layers if layer.entries]
    count = sum(len(table.entries) for table in tables) + _PRIOR_ENTRIES
    lookups = [
        _Lookup(number, cue.strength * discount, holders, count)
        for number, cue in enumerate(cues)
        for form, discount in cue.forms.items()
        if any(holders := [table.holders(form) for table in tables])
    ]
    found: dict[str, dict[int, KeywordHit]] = {}
    for at, place in _candidates(lookups):
        entry = tables[at].entries[place]
        if resolution.entries[entry.id] is not entry:  # A later layer has replaced it.
            continue
        hits = found[entry.id] = {}
        for lookup in lookups:
            if weight := postings.weight_at(lookup.holders[at], place):
                hit = KeywordHit(lookup.evidence(weight), weight)
                hits[lookup.number] = max(hit, hits.get(lookup.number, hit))
        if len(found) == _CANDIDATES:
            break
    return found


def _candidates(lookups: list[_Lookup]) -> list[tuple[int, int]]:
    """Tables and places, by a rough sum over the rarest words, whose holders are few to read."""
    promise: dict[tuple[int, int], float] = defaultdict(float)
    allowance = _POSTINGS_READ
    for lookup in sorted(lookups, key=lambda lookup: lookup.size / lookup.worth):
        if allowance <= 0:
            break
        is_widespread = lookup.size > _MANY_HOLDERS
        allowance -= lookup.size // 4 if is_widespread else lookup.size
        worth = lookup.evidence(KEYWORD)
        for at, holders in enumerate(lookup.holders):
            for posting in postings.most_prominent(holders) if is_widespread else holders:
                promise[at, postings.place_of(posting)] += worth * postings.weight_of(posting) ** 2
    return sorted(promise, key=promise.__getitem__, reverse=True)


def _score(
    hits: dict[int, KeywordHit], cues: list[Cue], explained: set[int], unexplained: float
) -> float:
    # One word in passing does not make a second topic.
    if explained and len(hits.keys() - explained) < 2:
        hits = {at: hit for at, hit in hits.items() if hit.weight >= KEYWORD or at in explained}
    own = sum(cues[number].mass for number in hits.keys() - explained)
    # A word that is barely in the entry is barely covered by it.
    covered = sum(cues[at].mass * min(1, hit.weight / BODY) for at, hit in hits.items())
    whole = sum(cues[number].mass for number in hits) + max(0, unexplained - own)
    coverage = (covered + 0.5) / (whole + 0.5)
    telling, everyday = 0.0, []
    for number, hit in hits.items():
        cue = cues[number]
        kept = _KEPT_MENTIONED if cue.is_telling else 0.0
        if hit.weight >= (KEYWORD if cue.is_telling else SUBJECT):
            kept = _KEPT
        part = (
            hit.evidence * (_TAKEN if number in explained else 1) * (kept + (1 - kept) * coverage)
        )
        if cue.is_telling:
            telling += part
        else:
            everyday.append(part)
    fading = (part * _FADE**rank for rank, part in enumerate(sorted(everyday, reverse=True)))
    evidence = telling + sum(fading)
    if not telling and len(everyday) == 1 and max(hit.weight for hit in hits.values()) < SUBJECT:
        evidence *= _ALONE
    return round(evidence / (evidence + _EVEN), 3)


def _reason(
    entry: Entry, hits: dict[int, KeywordHit], cues: list[Cue], spellings: dict[str, str]
) -> str:
    terms = {cues[number].term for number in hits}
    keywords = []
    for keyword in entry.keywords:
        parts = set(vocabulary.split(keyword)[0]) - vocabulary.STOP_WORDS
        if parts and parts <= terms:
            keywords.append(keyword)
    terms -= set(vocabulary.terms(" ".join(keywords)))
    words = sorted({spellings.get(term, term) for term in terms if not re.match("=|.* ", term)})
    kinds = {"keywords": keywords, "text": words}
    return " + ".join(f"{kind} [{', '.join(found[:8])}]" for kind, found in kinds.items() if found)
