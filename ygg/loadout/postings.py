"""Which entries of a layer hold which terms, and how prominently.

One sorted array of numbers, each a term's hash, an entry's place and a weight. It is small in the
daemon, quick to load in a hook's own process, and holds no text.
"""

import functools
import hashlib
import os
import threading
import zlib
from array import array
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ygg import __version__
from ygg.loadout import layers, model, vocabulary
from ygg.loadout.layers import Layer
from ygg.loadout.model import DOMAIN, Entry
from ygg.system.home import Home
from ygg_sync import atomic

# Checking every file of a large layer for edits is too slow, so each prompt checks this many.
_CHECKS_PER_PROMPT = 128
# A smaller layer is analysed about as quickly as a saved table is checked.
_SAVED_FROM_ENTRIES = 32
_SAVED_TABLES = 32
_PROMINENT_HOLDERS = 12
_PLACES = 0xFFFFFF
_NOT_ANALYSED = -1  # No hash has this value.

# How much a term counts, by the best place that it stands in.
NAME, KEYWORD, SUMMARY, HEADING, KEYWORD_PART, BODY = 1.0, 1.0, 0.75, 0.7, 0.65, 0.5
# Reached by a word that stands in most of those places.
SUBJECT = 1.65
# One word of a longer name is seldom its subject: "lab" in "Lab Results".
_NAME_PART = 0.5
_EACH_FURTHER_PLACE = 0.12
_EACH_MENTION, _MENTIONS = 0.15, 4
# With one or two keywords, the author has left no doubt about what each one means.
_FEW_KEYWORDS, _FEW_KEYWORDS_GAIN = 2, 1.5
# In a longer text than this, in words, one mention says less.
_USUAL_BODY = 120
# A longer list was mostly gathered from headings, everyday words and all.
_USUAL_KEYWORDS = 8
_MAX_BODY_BYTES = 32 * 1024


class Table:
    def __init__(self, layer: Layer) -> None:
        self.entries = [entry for entry in layer.entries.values() if entry.priority == DOMAIN]
        self._files = [entry.file for entry in self.entries]
        self._saved = _saved_path(layer) if len(self.entries) >= _SAVED_FROM_ENTRIES else None
        state = (__version__, vocabulary.SIGNATURE, layer.stamp, len(self.entries))
        self._signature = hashlib.sha256(repr(state).encode()).digest()
        self._next_check = 0
        self._lock = threading.Lock()
        # One for each entry: the state of its file when it was analysed.
        self._stamps = array("q", [_NOT_ANALYSED]) * len(self.entries)
        self._postings = array("Q")
        if self._saved:
            self._restore(self._saved)
        self._catch_up()

    def follow_edits(self) -> None:
        with self._lock:
            start = self._next_check
            end = min(start + _CHECKS_PER_PROMPT, len(self._files))
            self._next_check = end if end < len(self._files) else 0
            if _stamps_of(self._files[start:end]) != self._stamps[start:end]:
                self._catch_up()

    def _catch_up(self) -> None:
        """Analyses only the files that changed."""
        stamps = _stamps_of(self._files)
        changed = {place for place, stamp in enumerate(stamps) if stamp != self._stamps[place]}
        if not changed:
            return
        # Sorted in 256 parts: a list of all the numbers would be five times the array's size.
        parts = [array("Q") for _ in range(256)]
        for place in changed:
            for term, weight in weights_of(self.entries[place]).items():
                hashed, level = _hash(term), min(255, round(weight * 100))
                parts[hashed >> 24].append(hashed << 32 | place << 8 | level)
        old, postings = self._postings, array("Q")
        for first, part in enumerate(parts):
            before = old[bisect_left(old, first << 56) : bisect_left(old, (first + 1) << 56)]
            kept = [each for each in before if (each >> 8) & _PLACES not in changed]
            postings.extend(sorted([*kept, *part]))
        self._stamps, self._postings = stamps, postings
        if self._saved:
            _save(self._saved, [self._signature, stamps.tobytes(), postings.tobytes()])

    def _restore(self, path: Path) -> None:
        stamps, postings = array("q"), array("Q")
        with suppress(OSError, ValueError, EOFError), path.open("rb") as file:
            if file.read(len(self._signature)) == self._signature:
                stamps.fromfile(file, len(self.entries))
                postings.frombytes(file.read())
                self._stamps, self._postings = stamps, postings

    def holders(self, term: str) -> "array[int]":
        """Each is read with `place_of` and `weight_of`. They are in the order of places."""
        first, postings = _hash(term) << 32, self._postings
        return postings[bisect_left(postings, first) : bisect_left(postings, first + (1 << 32))]


def place_of(posting: int) -> int:
    return (posting >> 8) & _PLACES


def weight_of(posting: int) -> float:
    return (posting & 0xFF) / 100


def most_prominent(holders: "array[int]") -> list[int]:
    """The few entries that are about a word which many mention."""
    least = round(KEYWORD * 100)
    prominent = [posting for posting in holders if posting & 0xFF >= least]
    prominent.sort(key=weight_of, reverse=True)
    return prominent[:_PROMINENT_HOLDERS]


def weight_at(holders: "array[int]", place: int) -> float:
    if not holders:
        return 0
    wanted = (holders[0] >> 32 << 24) | place
    at = bisect_left(holders, wanted << 8)
    return weight_of(holders[at]) if at < len(holders) and holders[at] >> 8 == wanted else 0


_table = functools.lru_cache(layers.CACHED_LAYERS)(Table)


def table_of(layer: Layer) -> Table:
    table = _table(layer)
    table.follow_edits()
    return table


def _hash(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace"))


def _stamps_of(files: list[str]) -> "array[int]":
    # The hash of a tuple of numbers is the same in every process.
    return array("q", [hash(model.stamp_of(file)) for file in files])


def _saved_path(layer: Layer) -> Path:
    name = hashlib.sha256(os.fsencode(layer.path)).hexdigest()[:32]
    return Home().path / "cache" / "loadout" / name


def _save(path: Path, pieces: list[bytes]) -> None:
    with suppress(OSError):  # Only a cache.
        for folder in (path.parents[2], path.parents[1], path.parent):
            folder.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        with atomic.replacing(path) as file:
            file.writelines(pieces)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_SAVED_TABLES]:
            atomic.remove(old)


def _parts_of(file: str) -> tuple[list[str], list[str], str]:
    """What its front matter says that it is about, its headings, and the rest."""
    # Slow to import, and a layer whose table is saved has no need of it.
    from ygg.loadout.document import Document

    content = b""
    with suppress(OSError, ValueError):
        if os.path.isfile(file):
            with open(file, "rb") as opened:
                content = opened.read(_MAX_BODY_BYTES)
    topic = Document(content)
    about = [model.text_or_blank(topic.note.fields.get(name)) for name in ("name", "description")]
    headings = {each.line: each.text for each in topic.headings()}
    body = (at for at in range(topic.body_start, len(topic.lines)) if at not in headings)
    return about, list(headings.values()), "\n".join(topic.lines[at] for at in body)


def weights_of(entry: Entry) -> dict[str, float]:
    """How prominent each term is in the entry's id, keywords, summary, headings and body."""
    described, headings, body = _parts_of(entry.file)
    summary = "\n".join([entry.summary.removeprefix("Memory: "), *described, *entry.patterns])
    name = vocabulary.features(entry.id)
    is_phrase = any(" " in term for term in name)
    places = [
        _keyword_weights(entry.keywords),
        dict.fromkeys(vocabulary.features(summary), SUMMARY),
        dict.fromkeys(vocabulary.features("\n".join(headings)), HEADING),
    ]
    counts = Counter(vocabulary.features(body))
    dilution = max(1.0, len(body.split()) / _USUAL_BODY) ** 0.5
    weights = _body_weights(counts, dilution)
    for place in places:
        for term, weight in place.items():
            known = weights.get(term)
            weights[term] = max(weight, known) + _EACH_FURTHER_PLACE if known else weight
    # Keywords that were gathered from the title and headings are in alphabetical order.
    chosen = () if list(entry.keywords) == sorted(entry.keywords) else places[0]
    for term in name:
        known = weights.get(term)
        weights[term] = max(NAME, known) + _EACH_FURTHER_PLACE if known else NAME
        if is_phrase and " " not in term and term not in chosen:
            weights[term] *= _NAME_PART
    # A word of its name that the text keeps returning to is the entry's subject, however common.
    for term in name:
        weights[term] += _EACH_MENTION * min(counts[term] / dilution, _MENTIONS)
    return weights


def _keyword_weights(keywords: tuple[str, ...]) -> dict[str, float]:
    whole = KEYWORD * (_FEW_KEYWORDS_GAIN if len(keywords) <= _FEW_KEYWORDS else 1)
    dilution = max(1.0, len(keywords) / _USUAL_KEYWORDS) ** 0.5
    weights: dict[str, float] = {}
    for keyword in keywords:
        features = vocabulary.features(keyword)
        is_phrase = any(" " in feature for feature in features)
        for term in features or vocabulary.terms(keyword):
            weight = KEYWORD_PART if is_phrase and " " not in term else whole
            if term in vocabulary.COMMON or term in vocabulary.EMPTY:
                weight /= dilution
            weights[term] = max(weight, weights.get(term, 0))
    return weights


def _body_weights(counts: Counter[str], dilution: float) -> dict[str, float]:
    by_count = {n: BODY * 1.4 * n / (n + 0.4 * dilution**1.5) for n in set(counts.values())}
    weights = {term: by_count[count] for term, count in counts.items()}
    # A long text holds most everyday words by chance.
    for term in vocabulary.COMMON.intersection(weights):
        weights[term] /= dilution
    return weights
