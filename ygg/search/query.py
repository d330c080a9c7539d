"""What a query asks for: its terms, what each is worth, and which other terms may stand in."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from ygg.search import wordlists
from ygg.search.analysis import STOP_WORDS, fold, split, stem, stems, unspaced_runs
from ygg.store.projections import vocabulary
from ygg.store.sqlite.sql import Db

# A pasted log has hundreds of terms. Only the rarest are kept, as they say what it is about.
_MOST_TERMS = 48
_MOST_EXPANDED = 12
_MOST_RESPELT = 6
_MOST_LITERALS = 24
# Looking inside terms reads the whole vocabulary: in a large store only for a short query that
# would otherwise find nothing, and in a huge one never.
_SMALL_STORE, _HUGE_STORE = 20_000, 300_000
_SHORT_QUERY = 3
_SHORTEST_EXPANDED = 4
_MOST_VARIANTS = 12
_SHORTEST_PART = 3
# The longest ending that stemming takes off a word that is still being typed.
_LONGEST_ENDING = 5
_LONGEST_MISSPELT = 24
_TWO_SLIPS_FROM = 8
_COMPARED_TERMS = 300
_SCRIPT_BLOCK = 128

# Shares of a term's rarity, by its part in the query.
_STOP_WORD, _WHOLE_IDENTIFIER, _CHARACTER, _REPEAT_POWER = 0.05, 0.8, 0.3, 0.3
_NUMBER_IN_LOG, _MOST_REPEATS = 0.2, 4
# A word that this store seldom uses may be common everywhere else, and then says less than a name.
EVERYDAY, _COMMON, _PLAIN = 0.5, 0.65, 0.75
# They stand in examples and paths of any subject.
_PLACEHOLDERS = "foo bar baz usr etc bin tmp"
# Shares of a term's weight that each kind of variant gets.
_COMPLETION, _SYNONYM, _LONGER, _RESPELT, _JOINED, _AROUND = 0.8, 0.7, 0.7, 0.6, 0.6, 0.6
_WORD_IS_KNOWN = 0.4
# Shares that are added: for neighbours, and for a stop word that is its word's neighbour.
_PAIR, _BESIDE_STOP_WORD = 0.4, 0.7
# A path, a flag or a quoted word says which thing is meant, so as typed it counts twice.
_LITERAL, _SAME_FORM = 1.0, 0.03

_WORD = re.compile(r"[^\W_]+")
_STARRED = re.compile(r"(?<![^\W_])([^\W_]+)\*(?!\w)")
_QUOTES = "\"'`“”‘’«»"
_SENTENCE_MARKS = _QUOTES + ",;!?"
_ENDINGS = (
    "ing ings ed es e er ers ion ions ation ations ment ments ness ity ities ive ize ized izing "
    "ization able ible al ally ence ency encies ance ent ant ate ated ating ator ous ful ly ic ical"
).split()

_GROUPS = [list(map(stem, group.split())) for group in wordlists.SEARCH_SYNONYMS.split(",")]
_SYNONYMS = {
    term: [other for other in group if other != term] for group in _GROUPS for term in group
}


@dataclass
class Term:
    text: str
    weight: float
    memories: int
    """How many hold it."""
    is_aside: bool = False
    variants: dict[str, float] = field(default_factory=dict)
    """What each other term is worth in its place."""
    variant_memories: int = 0

    def forms(self) -> list[tuple[str, float]]:
        """As an entry would hold them, each with its worth: the term, then its best variants."""
        own = [(self.text, self.weight)] if self.memories else []
        others = sorted(self.variants.items(), key=lambda each: -each[1])
        return [(f" {text} ", worth) for text, worth in own + others]

    def accept(self, found: dict[str, int], share: float, store_size: int) -> None:
        """A variant is never worth more than the term, however rare it is."""
        for text, count in found.items():
            if text != self.text and text not in STOP_WORDS and text not in self.variants:
                self.variants[text] = share * min(self.weight, rarity(count, store_size))
                self.variant_memories += count


@dataclass
class Query:
    text: str
    ordered: list[str]
    terms: list[Term]
    pairs: list[tuple[str, float]]
    """Neighbours, as the index would hold them, and what finding them together adds."""
    literals: list[tuple[str, float]]
    """Words as they were typed, with their punctuation, and what finding them so adds."""
    weight: float
    """About the score of a memory of average length that holds every term once."""
    store_size: int
    average_length: float
    is_unfinished: bool


def rarity(memories: int, store_size: int) -> float:
    return math.log(1 + (store_size - memories + 0.5) / (memories + 0.5))


@cache
def ordinary_words() -> dict[str, float]:
    """The share of its rarity that each term of plain English keeps."""
    lists = (
        (wordlists.PLAIN + wordlists.AMBIGUOUS, _PLAIN),
        (wordlists.COMMON, _COMMON),
        (wordlists.FILLER + wordlists.EVERYDAY + _PLACEHOLDERS, EVERYDAY),
    )
    return {term: share for words, share in lists for term in stems(set(words.split()))}


def parse(db: Db, text: str, *, as_you_type: bool = False, loose: bool = True) -> Query:
    """With `loose`, a word also matches longer terms that contain it, and any two slips away."""
    ordered, aside = split(text)
    folded = fold(text)
    words = _WORD.findall(folded)
    joined = _joined_neighbours(words[: 2 * _MOST_EXPANDED])
    alike = [other for term in ordered for other in _SYNONYMS.get(term, ())]
    totals = (vocabulary.TOTAL, vocabulary.TOTAL_LENGTH)
    known = vocabulary.counts(db, {*ordered, *aside, *joined, *alike, *totals})
    size = known.get(vocabulary.TOTAL, 1)
    terms = _weighed(ordered, aside, known, size)
    unfinished = set(_STARRED.findall(folded))
    if as_you_type and words and folded.endswith(words[-1]):
        unfinished.add(words[-1])
    for word in sorted(unfinished)[:_MOST_EXPANDED]:
        if term := terms.get(stem(word)):
            term.weight = rarity(max(term.memories, 1), size)
            term.accept(_completions(db, word), _COMPLETION, size)
    _expand(db, terms, words, size, loose)
    for whole in joined.keys() & known.keys() - terms.keys():
        for part in terms.keys() & joined[whole]:
            terms[part].accept({whole: known[whole]}, _JOINED, size)
    for word in terms.keys() & _SYNONYMS.keys():
        held = {other: known[other] for other in _SYNONYMS[word] if other in known}
        terms[word].accept(held, _SYNONYM, size)
    present = [term for term in terms.values() if term.memories or term.variants]
    kept = sorted(present, key=lambda term: -term.weight)[:_MOST_TERMS]
    absent = [term for term in terms.values() if not (term.memories or term.variants)]
    return Query(
        text,
        ordered,
        kept,
        _pairs(ordered, {term.text: term.weight for term in kept if term.memories}),
        _literals(text, terms),
        sum(term.weight for term in kept + absent[:_MOST_TERMS] if not term.is_aside) or 1,
        size,
        known.get(vocabulary.TOTAL_LENGTH, 0) / size or 1,
        bool(unfinished),
    )


def _weighed(
    ordered: list[str], aside: list[str], known: dict[str, int], size: int
) -> dict[str, Term]:
    repeats, terms = Counter(ordered), {}
    for text in dict.fromkeys(ordered + aside):
        if text in STOP_WORDS:
            share = _STOP_WORD
        elif text.isdigit() and len(repeats) > _MOST_TERMS:
            share = _NUMBER_IN_LOG
        elif text in repeats:
            share = min(repeats[text], _MOST_REPEATS) ** _REPEAT_POWER
            # Only the root, since the store's own counts already show part of this.
            share *= math.sqrt(ordinary_words().get(text, 1))
        else:
            share = _CHARACTER if len(text) == 1 else _WHOLE_IDENTIFIER
        count = known.get(text, 0)
        terms[text] = Term(text, share * rarity(max(count, 1), size), count, text not in repeats)
    return terms


def _joined_neighbours(words: list[str]) -> dict[str, tuple[str, str]]:
    """`dry run` may be written `dryrun`."""
    return {
        stem(first + second): (stem(first), stem(second))
        for first, second in pairwise(words)
        if first not in STOP_WORDS and second not in STOP_WORDS
    }


def _expand(db: Db, terms: dict[str, Term], words: list[str], size: int, loose: bool) -> None:
    """Words that no memory has come first, since they are the likeliest to be misspelt or cut."""
    spelt = {stem(word): word for word in words}
    is_short = len(words) <= _SHORT_QUERY
    open_terms = [
        term
        for term in terms.values()
        if len(term.text) >= _SHORTEST_EXPANDED - (not term.memories)
        and not (term.text in STOP_WORDS or term.variants or (term.is_aside and term.memories))
    ]
    open_terms.sort(key=lambda term: (term.is_aside, term.memories))
    del open_terms[_MOST_EXPANDED:]
    starts = [term.text for term in open_terms] if loose else []
    longer = vocabulary.starting_with_each(db, starts, _MOST_VARIANTS)
    for rank, term in enumerate(open_terms):
        word = spelt.get(term.text, term.text)
        is_word = not term.is_aside and len(word) >= _SHORTEST_EXPANDED and word.isalpha()
        if is_word and not term.memories and rank < _MOST_RESPELT:
            if term.text not in ordinary_words():  # Else it is spelt right, and only absent.
                term.accept(_respellings(db, word, loose), _RESPELT, size)
            term.accept(_halves(db, word), _RESPELT, size)
        if not loose:
            continue
        doubt = _WORD_IS_KNOWN if term.memories else 1
        term.accept(longer[term.text], doubt * _LONGER, size)
        is_lost = not (term.memories or term.variants) and rank < _SHORT_QUERY
        looks_inside = (is_short or is_lost) if size <= _SMALL_STORE else (is_short and is_lost)
        if looks_inside and size <= _HUGE_STORE:
            around = vocabulary.containing(db, term.text, _MOST_VARIANTS)
            term.accept(around, doubt * _AROUND, size)


def _pairs(ordered: list[str], weights: dict[str, float]) -> list[tuple[str, float]]:
    """Neighbours say much in a query of a few words, and little in a sentence.

    Beside a query's only word, a stop word tells what is meant: `order by`, `on conflict`.
    """
    share = _PAIR / max(1, len(ordered) - 1)
    stop_share = _BESIDE_STOP_WORD / max(1, len(set(ordered) - STOP_WORDS)) ** 2
    found = {}
    for first, second in pairwise(ordered):
        if first in weights and second in weights:
            light, heavy = sorted((weights[first], weights[second]))
            has_one_stop_word = (first in STOP_WORDS) != (second in STOP_WORDS)
            found[f" {first} {second} "] = (
                stop_share * heavy if has_one_stop_word else share * light
            )
    return list(found.items())


def _literals(text: str, terms: dict[str, Term]) -> list[tuple[str, float]]:
    found = {}
    chunks = dict.fromkeys(text.split())
    # If all the terms are common, cap the bonus for exact spelling so that it cannot outweigh them.
    least = min(1.0, sum(term.weight for term in terms.values()))
    for chunk in chunks:
        literal = _bare(fold(chunk)) or chunk
        is_plain = literal.isalpha() and not (chunk[0] in _QUOTES and literal not in STOP_WORDS)
        is_unspaced = not literal.isascii() and unspaced_runs().search(literal)
        if is_plain and (is_unspaced or literal in STOP_WORDS or len(chunks) > _SHORT_QUERY):
            continue
        weights = [terms[term].weight for term in split(chunk)[0] if term in terms]
        found[literal] = (_SAME_FORM if is_plain else _LITERAL) * max([*weights, least])
    return sorted(found.items(), key=lambda entry: -entry[1])[:_MOST_LITERALS]


def _bare(chunk: str) -> str:
    """Without the sentence's punctuation, or what two writers would differ in: `*.log`, `src/`."""
    word = chunk.strip(_SENTENCE_MARKS).rstrip(".:")
    # A bracket inside the word is its own, as in `close()`.
    around = "*" if "(" in word[1:] else "*()"
    return word.strip(around + _SENTENCE_MARKS).rstrip("./") or word


# Variants: terms of the index that a query's word may stand for


def _completions(db: Db, word: str) -> dict[str, int]:
    """`migrati` may become `migration`, whose stem is shorter than what was typed."""
    shorter = [
        word[:end] for end in range(max(_SHORTEST_PART, len(word) - _LONGEST_ENDING), len(word))
    ]
    begun = {
        term: count
        for term, count in vocabulary.counts(db, shorter).items()
        if _is_ending(word, term)
    }
    return vocabulary.starting_with(db, word, 4 * _MOST_VARIANTS) | begun


def _is_ending(word: str, term: str) -> bool:
    rest = word[len(term) :]
    rests = (rest, rest.removeprefix(term[-1]))  # A doubled consonant, as in `runn`.
    return not word.isascii() or any(ending.startswith(rests) for ending in _ENDINGS)


def _respellings(db: Db, word: str, loose: bool) -> dict[str, int]:
    """One slip away from the word or its stem; failing that and if `loose`, two in a long word."""
    if len(word) > _LONGEST_MISSPELT:
        return {}
    own = stem(word)
    near = {*stems(_one_slip_from(word)), *(_one_slip_from(own) if own != word else ())}
    found = vocabulary.commonest(db, near, _MOST_VARIANTS)
    if found or not loose or len(word) < _TWO_SLIPS_FROM:
        return found
    alike = vocabulary.starting_with(db, word[:3], _COMPARED_TERMS)
    shortened = _deletions(own)
    near = {
        term for term in alike if abs(len(term) - len(own)) <= 2 and _deletions(term) & shortened
    }
    return vocabulary.commonest(db, near, _MOST_VARIANTS)


def _halves(db: Db, word: str) -> dict[str, int]:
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
