"""Unicode normalisation that stays quick on any text.

Python orders a run of combining marks by insertion sort, so 100,000 of them take many seconds.
"""

import re
import unicodedata
from itertools import groupby
from typing import Literal

# No mark is a word character, except the two half-width kana marks that NFKC turns into marks.
_LONG_RUN_OF_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32,}")


def normalise(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """The same result as `unicodedata.normalize`."""
    if text.isascii():
        return text
    decomposed: Literal["NFD", "NFKD"] = "NFKD" if "K" in form else "NFD"

    def in_order(run: re.Match[str]) -> str:
        parts = "".join(unicodedata.normalize(decomposed, character) for character in run[0])
        groups = groupby(parts, key=lambda character: unicodedata.combining(character) > 0)
        return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)

    return unicodedata.normalize(form, _LONG_RUN_OF_MARKS.sub(in_order, text))
