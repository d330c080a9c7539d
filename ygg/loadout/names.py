"""Ids and keywords from titles, in any script."""

import re
import unicodedata
from collections.abc import Container, Iterable

from ygg.system.text import normalise

# Fewer than the analyser's, so that derived keywords stay as loadout-os has them.
STOP_WORDS = frozenset(
    """
    a all an and are as at be been being but by can could did do does for from had has have how if
    in into is it its may might must no not of on or our shall should than that the then these this
    those to was we were what when where which who why will with would you your
    """.split()
)
_APOSTROPHES = re.compile("['’]")
_LATIN_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")


def _is_part_of_word(character: str) -> bool:
    # Not \w, which leaves out the vowel signs of Indic scripts and Thai.
    return unicodedata.category(character)[0] in "LMN" and not "\ufe00" <= character <= "\ufe0f"


def words_of(text: str) -> list[str]:
    text = _APOSTROPHES.sub("", normalise("NFC", text.lower()))
    return "".join(each if _is_part_of_word(each) else " " for each in text).split()


def slug(name: str) -> str:
    """As loadout-os derives ids, but an accented letter becomes plain and every script stays."""
    bare = _LATIN_ACCENTS.sub("", normalise("NFD", name.lower()))
    kept = (each for each in bare if _is_part_of_word(each) or each.isspace() or each == "-")
    return _hyphenated(normalise("NFC", "".join(kept)))


def ascii_slug(name: str) -> str:
    """The id that loadout-os gave."""
    return _hyphenated(re.sub(r"[^a-z0-9\s-]", "", name.lower()))


def _hyphenated(text: str) -> str:
    return "-".join(text.replace("-", " ").split())


def is_kebab_case(entry_id: str) -> bool:
    return "-".join(words_of(entry_id)) == normalise("NFC", entry_id)


def keywords_of(titles: Iterable[str]) -> list[str]:
    words = {word for title in titles for word in words_of(title)}
    # Two characters make a whole word in Chinese, Japanese and Korean.
    telling = {word for word in words - STOP_WORDS if len(word) > (1 if word >= "\u3000" else 2)}
    return sorted(telling or words - STOP_WORDS or words)


def unique(wanted: str, taken: Container[str]) -> str:
    number, candidate = 1, wanted
    while candidate in taken:
        number += 1
        candidate = f"{wanted}-{number}"
    return candidate
