"""Turning text in any script into terms. A hook may load this, so it imports little."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence, Sized
from functools import cache
from typing import Any, TypeVar

from ygg.search.wordlists import STOP_WORDS as STOP_WORDS
from ygg.system.text import normalise

# Change this with any change to the terms: stores then index their memories again. It ends with
# the Snowball release whose stems these are. Snowball 3.2 gives the same ones in our languages.
VERSION = "1x3x1x0"
# A longer token is a hash or encoded data, which its start is enough to find.
MAX_TERM_CHARACTERS = 64
_CACHED_CHUNKS = 30_000
_MAX_JOINED_PARTS = 8

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han and Hangul: indexed as characters and their pairs.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
)
# Every non-ASCII character counts as a letter: `_character` has replaced the punctuation.
_LETTER = r"[^\x00-/:-@\[-`{-\x7f]"
_TOKEN = re.compile(rf"{_LETTER}+(?:[-_]+{_LETTER}+)*(?:\+\+|#)?")
_POSSESSIVE = re.compile(r"(?<=\w)'s\b|(?<=\w)'(?=(?:t|re|ve|ll|d|m)\b)", re.IGNORECASE)
_SEPARATORS = re.compile("[-_]+")
_CAMEL_JOINT = re.compile(
    r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
)
_NAME_AND_NUMBER = re.compile(r"([^\W\d]{2,})(\d+)|(\d+)([^\W\d]+)")
# Accents, and the vowel marks that Hebrew and Arabic mostly leave out.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "ة": "ه", "ى": "ي"}
    | {chr(code): chr(code - 0x60) for code in range(0x30A1, 0x30F7)}  # Katakana as hiragana.
)
# The first code point past each script. Latin text of any language takes the English rules.
_STEMMERS = (
    (0x0250, "english"),
    (0x0400, "greek"),
    (0x0530, "russian"),
    (0x0600, ""),
    (0x0700, "arabic"),
    (0x0900, ""),
    (0x0980, "hindi"),
)
# Encloses the terms that stand outside the order of the words.
_ASIDE = "\0"


_Value = TypeVar("_Value", bound=Sized)
_MEMOS: list[dict[Any, Any]] = []


class Memo(dict[Any, _Value]):
    """A cache for words that is faster than lru_cache under `map` and `str.translate`."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        _MEMOS.append(self)

    def __missing__(self, key: Any) -> _Value:
        value = self._compute(key)
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        if len(value) <= 2 * MAX_TERM_CHARACTERS:
            self[key] = value
        return value


def terms(text: str) -> list[str]:
    """Normalised stems in the text's order, stop words included; then identifiers as wholes."""
    ordered, aside = split(text)
    return ordered + aside


def split(text: str) -> tuple[list[str], list[str]]:
    """The terms that follow the text's order, and those beside it."""
    pieces = _marked(text).split(_ASIDE)
    return "".join(pieces[::2]).split(), " ".join(pieces[1::2]).split()


def analyse(text: str, tags: Sequence[str]) -> str:
    """What the index holds: the ordered terms, a bar, the other terms, and this version's mark."""
    pieces = _marked(text).split(_ASIDE)
    ordered, aside = "".join(pieces[::2]), "".join(pieces[1::2])
    if tags:
        aside += _marked(" ".join(tags)).replace(_ASIDE, "")
    return f" {ordered}| {aside}_v{VERSION}"


def fold(text: str) -> str:
    """Without case, accents or width variants."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL_MARKS.sub("", normalise("NFKD", text).casefold())
    return normalise("NFC", bare).translate(_PLAIN_LETTERS)


@cache
def unspaced_runs() -> re.Pattern[str]:
    """Compiled late, as its ranges take longer than the rest of this module."""
    return re.compile(f"([{_UNSPACED}]+)")


_stemmers = threading.local()  # A Stemmer is not thread-safe.


def stem(word: str) -> str:
    """The stem of one word. Stop words, and words with a digit at either end, stay whole."""
    folded = fold(word)[:MAX_TERM_CHARACTERS]
    if len(folded) < 3 or folded in STOP_WORDS or folded[0].isdigit() or folded[-1].isdigit():
        return folded
    first = ord(folded[0])
    language = "english" if first < 128 else next((n for end, n in _STEMMERS if first < end), "")
    if not language:
        return folded
    stemmer = _stemmer(language)
    if language == "russian":  # Stem before folding: the rules need й, which folds to и.
        return fold(
            stemmer.stemWord(_OPTIONAL_MARKS.sub("", word.casefold()[:MAX_TERM_CHARACTERS]))
        )
    return stemmer.stemWord(folded) or folded


def stems(words: set[str]) -> list[str]:
    """Of lower-case words with only letters. English ones take one call, which is much quicker."""
    english = set(filter(str.isascii, words)) - STOP_WORDS
    return [*_stemmer("english").stemWords(english), *map(stem, words - english)]


def _stemmer(language: str) -> Any:
    if language not in vars(_stemmers):
        import snowballstemmer  # Late: without PyStemmer, it loads the rules of every language.

        stemmer = vars(_stemmers)[language] = snowballstemmer.stemmer(language)
        # PyStemmer's cache costs more than stemming, and respelling fills it with non-words.
        stemmer.maxCacheSize = 0
    return vars(_stemmers)[language]


def _marked(text: str) -> str:
    """The terms of a text as one string, each followed by one space."""
    return "".join(map(_chunks.__getitem__, text.split()))


def _character(code: int) -> str:
    character = chr(code)
    kind = unicodedata.category(character)
    if code < 128:
        return character
    if kind == "Cf" or 0xFE00 <= code <= 0xFE0F:
        return " " if character == "\u200b" else ""
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if kind in ("So", "Sc") and not 0x2500 <= code < 0x25A0:  # Emoji, but not box drawing.
        return f" {character} "
    if kind[0] in "LMN":
        return character
    return "'" if character == "’" else "-" if character == "‐" else " "


def _chunk(chunk: str) -> str:
    """The terms of what stands between two spaces."""
    if chunk.isascii():
        if chunk.isalpha() and (chunk.islower() or chunk.istitle()):
            return stem(chunk) + " "
        return _spaced(chunk)
    cleaned = normalise("NFKC", chunk).translate(_characters)
    pieces = unspaced_runs().split(cleaned)
    return "".join((_unspaced if at % 2 else _spaced)(piece) for at, piece in enumerate(pieces))


def _unspaced(run: str) -> str:
    run = run.translate(_PLAIN_LETTERS)
    if len(run) == 1:
        return run + " "
    pairs = " ".join(map(str.__add__, run, run[1:]))
    return f"{pairs} {_ASIDE}{' '.join(run)} {_ASIDE}"


def _spaced(text: str) -> str:
    if "'" in text:
        text = _POSSESSIVE.sub("", text)
    return "".join(map(_tokens.__getitem__, _TOKEN.findall(text)))


def _token(token: str) -> str:
    """A word, or an identifier: its parts in order, and beside them the parts joined."""
    if token[-1] in "+#":
        name = token.rstrip("+#")
        if name.isalpha() and len(name) <= (1 if token[-1] == "#" else 8):
            return fold(token) + " "  # C++ and C# are not C.
        token = name
    parts = [token] if token.isalnum() else _SEPARATORS.split(token)
    if not token.islower():
        parts = [piece for part in parts for piece in _CAMEL_JOINT.split(part)]
    if not token.isalpha():
        parts = [piece for part in parts for piece in _apart_from_number(part)]
    ordered = "".join([f"{term} " for term in map(stem, parts) if term])
    if 1 < len(parts) <= _MAX_JOINED_PARTS and (whole := stem("".join(parts))):
        return f"{ordered}{_ASIDE}{whole} {_ASIDE}"
    return ordered


def _apart_from_number(part: str) -> list[str]:
    """Splits `utf8` and `30s` in two. A longer mix, such as a hash, stays whole."""
    found = _NAME_AND_NUMBER.fullmatch(part)
    return [piece for piece in found.groups() if piece] if found else [part]


def drop_large_caches() -> None:
    """A full one takes several megabytes. A small one is what keeps the next prompt quick."""
    for memo in _MEMOS:
        if len(memo) > _CACHED_CHUNKS // 10:
            memo.clear()


_chunks = Memo(_chunk)
_tokens = Memo(_token)
_characters = Memo(_character)
