"""Scoring one memory's words against a query: BM25, with credit for order and exact spelling."""

from ygg.search.analysis import STOP_WORDS, fold
from ygg.search.query import Query
from ygg.store.reads.vocabulary import length_of

# BM25's constants, and the share of a term's worth that it keeps in a text of any length.
_K1, _B, _FLOOR = 1.5, 0.9, 0.3
# Added, as a share of the query, when all of it stands in the text in order.
_PHRASE = 0.3


class Scorer:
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
        length = length_of(entry)
        has_phrase = len(query.ordered) > 1 and self._phrase in entry
        if has_phrase:  # A text with the exact phrase is hardly penalised for its length.
            length = len(query.ordered) + (length - len(query.ordered)).bit_length()
        damping = _K1 * (1 - _B + _B * length / query.average_length)
        total = 0.0
        for form, worth in matched.values():
            times = entry.count(form)
            total += worth * (_FLOOR + (1 - _FLOOR) * times * (_K1 + 1) / (times + damping))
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
