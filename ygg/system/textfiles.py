"""Reading text as people really save it: with a BOM, CRLF, UTF-16 or a Windows code page."""

import codecs
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ygg.errors import Refusal, explain

_SNIFF_BYTES = 4096
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Editors on DOS-era systems end a file with this.
_END_OF_FILE = "\x1a"


def encoding_of(start: bytes) -> str:
    for bom, encoding in _BOMS:
        if start.startswith(bom):
            return encoding
    # Without a BOM, UTF-16 shows by the zero half of each ASCII character.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) * 8 > len(start) and min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def exact_codec(content: bytes) -> tuple[str, str]:
    """A codec and error handler that give the same bytes back, with the BOM and invalid ones."""
    name = encoding_of(content[:_SNIFF_BYTES])
    if name in ("utf-16", "utf-32"):
        name += "-le" if content.startswith(codecs.BOM_UTF16_LE) else "-be"
    return ("utf-8", "surrogateescape") if name.startswith("utf-8") else (name, "surrogatepass")


def decode(content: bytes) -> str:
    """The whole text, with LF line ends."""
    return "".join(lines_of(io.BytesIO(content)))


def lines_of(file: IO[bytes], limit_characters: int = -1) -> Iterator[str]:
    """Each line with its LF, or in pieces if it is over the limit. U+2028 does not end a line."""
    buffered = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
    encoding = encoding_of(buffered.peek(_SNIFF_BYTES)[:_SNIFF_BYTES])
    is_utf8 = encoding.startswith("utf-8")
    reader = io.TextIOWrapper(buffered, encoding, "surrogateescape" if is_utf8 else "replace")
    while line := reader.readline(limit_characters):
        if not line.isascii():
            # Files joined with `cat` keep a BOM where each one began.
            line = (_mend(line) if is_utf8 else line).removeprefix("\ufeff")
        yield line.removesuffix(_END_OF_FILE)


def _mend(line: str) -> str:
    raw = line.encode("utf-8", "surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        cut_at_end = error.reason == "unexpected end of data"
        if cut_at_end and (error.end - error.start > 1 or not raw[: error.start].isascii()):
            return raw.decode(errors="replace")
        return raw.decode("cp1252", "replace")


def open_input(path: str | Path) -> IO[bytes]:
    """`-` is standard input."""
    try:
        if path == "-":
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return Path(path).expanduser().open("rb")
    except OSError as error:
        raise Refusal(f"cannot read {explain(error)}") from None


def read_text(path: str | Path, limit_bytes: int = -1) -> str:
    """With a limit, no more than that is read; the caller refuses a text so long."""
    with open_input(path) as file:
        return decode(file.read(limit_bytes))
