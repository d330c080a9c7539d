"""What routing looks for in a text, on top of ygg's one analyser: terms, pairs and beginnings."""

import re
import zlib
from itertools import pairwise

from ygg.search import analysis, wordlists

terms = analysis.terms
STOP_WORDS = analysis.STOP_WORDS

_LISTED = wordlists.FILLER + wordlists.COMMON + wordlists.AMBIGUOUS + wordlists.PLAIN
# Raise the first number with any change to features or their weights: saved tables are rebuilt.
SIGNATURE = (3, analysis.VERSION, zlib.crc32(_LISTED.encode()))
EMPTY = STOP_WORDS.union(terms(wordlists.FILLER))
COMMON = frozenset(terms(wordlists.COMMON))
AMBIGUOUS = frozenset(terms(wordlists.AMBIGUOUS))
PLAIN = frozenset(terms(wordlists.PLAIN))
# "localization" and "accessibility" have the stems of "local" and "access": other meanings.
_FALSE_FRIENDS = frozenset(terms("local access"))
SYNONYMS = {
    term: [other for other in group if other != term and other not in _FALSE_FRIENDS]
    for group in (
        dict.fromkeys(map(analysis.stem, line.split())) for line in wordlists.SYNONYMS.splitlines()
    )
    for term in group
    if term not in _FALSE_FRIENDS
}

_CLAUSE_END = re.compile(r"[\n。、，；！？|]|[.,;:!?](?:\s|$)")
# Hiragana mostly spells grammar, and its pairs would match any Japanese text.
_HIRAGANA = re.compile("[\u3041-\u309f]+")
_BEGINNING = 6
_EVERYDAY = COMMON | AMBIGUOUS | PLAIN
_LONG_WORD = re.compile(r"[a-z]{6,40}")
_WORD = re.compile(r"\w+")


def clauses(text: str) -> list[str]:
    return _CLAUSE_END.split(text if text.isascii() else _HIRAGANA.sub(" ", text))


def split(clause: str) -> tuple[list[str], list[str]]:
    """The terms in their order, and the identifiers among them as wholes."""
    ordered, aside = analysis.split(clause)
    return ordered, [term for term in aside if len(term) > 1]


def has_meaning(term: str) -> bool:
    return term not in EMPTY and (len(term) > 1 or not term.isascii())


def is_unspaced(term: str) -> bool:
    """A pair of characters from a script without spaces, so about half of a word."""
    return not term.isascii() and bool(analysis.unspaced_runs().match(term))


def beginning(term: str) -> str:
    """Joins the forms that no stemmer does: other languages' endings, compounds, late typos."""
    is_long_word = len(term) >= _BEGINNING and term not in COMMON and term.isalpha()
    return f"~{term[:_BEGINNING]}" if is_long_word else ""


def derived_forms(clause: str) -> list[str]:
    """Words that say more than the everyday stem that they share: "controller", "tracking"."""
    words = (word.removesuffix("s") for word in _LONG_WORD.findall(clause.lower()))
    stems = ((word, analysis.stem(word)) for word in words if not word.endswith("ed"))
    return [f"={word}" for word, stem in stems if stem in _EVERYDAY and len(word) > len(stem) + 1]


def spellings(text: str) -> dict[str, str]:
    """How the text writes each of its terms."""
    words = (word for word in dict.fromkeys(_WORD.findall(text.lower())) if not is_unspaced(word))
    return {analysis.stem(word): word[:40] for word in words}


def features(text: str) -> list[str]:
    """A pair of neighbouring terms has a space in it; a beginning starts with ~, a form with =."""
    found: list[str] = []
    for clause in clauses(text):
        ordered, wholes = split(clause)
        content = list(filter(has_meaning, ordered))
        found += content
        found += wholes
        found += derived_forms(clause)
        found += filter(None, map(beginning, content))
        found += map(" ".join, pairwise(content))
    return found
