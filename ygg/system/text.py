"""Hashing a text, normalising it, and making it safe to show."""

import re
import unicodedata
from itertools import groupby
from typing import Literal


def digest_of(text: str) -> str:
    """In hex. A path or a host's id may hold lone surrogates, which still tell two apart."""
    from hashlib import sha256  # It loads OpenSSL, which would add 4 MB to each MCP server.

    return sha256(text.encode(errors="surrogatepass")).hexdigest()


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


# C0 and C1 controls but tab and line feed, and the marks that reorder text on screen.
CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
CUT_MARK = "…"


def printable(text: str) -> str:
    if text.isprintable():  # Spares `ygg recall` the compiling of the pattern.
        return text
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """White space collapsed; a text that was shortened ends with a mark."""
    line = " ".join(text.split())
    if limit is not None and len(line) > limit:
        line = line[:limit] + CUT_MARK
    return printable(line)
