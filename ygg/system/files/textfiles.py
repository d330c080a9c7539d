"""Bytes to text.

Data (JSON, settings, backups) is Unicode: UTF-8, or the UTF-16 that PowerShell writes. Only a
person's prose may be in a code page. A byte that cannot be decoded becomes a lone surrogate, as
with `surrogateescape`, so that a reader can name its line and an editor can write it back.
"""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from ygg.errors import Refusal, explain
from ygg.system import caller

UNDECODED = re.compile("[\udc00-\udcff]")
NOT_UTF8 = "is not valid UTF-8"
NOT_EDITABLE = "ygg cannot write its encoding back exactly. Save it as UTF-8"
_SNIFF_BYTES = 4096
# What Windows saves as "ANSI" around the world. A page that is left out is read as another.
_CANDIDATES = (
    *"utf-8 cp874 cp932 gb18030 cp949 cp950 euc-jp koi8-r".split(),
    *(f"cp{page}" for page in range(1250, 1258)),
)
# Python's own `surrogateescape` raises on broken UTF-16.
_ESCAPE = "ygg.escape"


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_ESCAPE, _escaped)


def encoding_of(content: bytes) -> str:
    """Which form of Unicode it is. The codec drops a byte-order mark, and writes it again."""
    return json.detect_encoding(content)


def encoding_of_prose(content: bytes) -> str:
    encoding = encoding_of(content)
    text = content.decode(encoding, _ESCAPE)
    # chardet rules UTF-8 out at the first stray byte, and would garble all the rest. So it is
    # asked only if most of what is not ASCII fails to decode.
    not_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if encoding != "utf-8" or 2 * len(UNDECODED.findall(text)) <= not_ascii:
        return encoding
    import chardet

    found = chardet.detect(
        content, include_encodings=_CANDIDATES, max_bytes=len(content), no_match_encoding=None
    )
    return found["encoding"] or encoding


def decode(content: bytes, detect: Callable[[bytes], str] = encoding_of) -> str:
    """The whole text, with LF line ends."""
    return io.TextIOWrapper(io.BytesIO(content), detect(content), _ESCAPE).read()


def decode_prose(content: bytes) -> str:
    return decode(content, encoding_of_prose)


def lines_of(
    file: IO[bytes], limit_characters: int = -1, detect: Callable[[bytes], str] = encoding_of
) -> Iterator[str]:
    """Each line with its LF, or in pieces if it is over the limit. `file` must be buffered."""
    reader = io.TextIOWrapper(file, detect(file.peek(_SNIFF_BYTES)), _ESCAPE)  # type: ignore[attr-defined]
    while line := reader.readline(limit_characters):
        yield line


def decode_for_edit(content: bytes) -> tuple[str, str]:
    """The text with its own line ends, and the encoding in which `encode` gives the bytes back.

    In a code page, every byte that is not ASCII is left undecoded.
    """
    encoding = encoding_of(content)
    return content.decode(encoding, _ESCAPE), encoding


def encode(text: str, encoding: str) -> bytes:
    return text.encode(encoding, "surrogateescape")


def is_editable(content: bytes) -> bool:
    """Not if it is UTF-16 that is broken, or has a big-endian byte-order mark."""
    try:
        return encode(*decode_for_edit(content)) == content
    except UnicodeEncodeError:
        return False


def checked(text: str, name: object = "it") -> str:
    """Refuses a text in which something was not decoded."""
    if found := UNDECODED.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise Refusal(f"line {line} of {name} {NOT_UTF8}. Correct it, and save it as UTF-8")
    return text


def well_formed(text: str) -> str:
    """With U+FFFD for what was not decoded, and for half an emoji that JavaScript cut."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def open_input(path: str | Path) -> IO[bytes]:
    """`-` is standard input."""
    try:
        if path == "-" and (given := caller.INPUT.get()) is not None:
            return io.BytesIO(given)
        if path == "-" and caller.CALL.get():
            raise caller.NeedsInput
        if path == "-":
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return Path(path).expanduser().open("rb")
    except OSError as error:
        raise Refusal(f"cannot read {explain(error)}") from None


def read_bytes(path: str | Path, limit_bytes: int = -1) -> bytes:
    with open_input(path) as file:
        return file.read(limit_bytes)


def read_text(
    path: str | Path, limit_bytes: int = -1, detect: Callable[[bytes], str] = encoding_of
) -> str:
    """With a limit, no more than that is read; the caller refuses a text so long."""
    content = read_bytes(path, limit_bytes)
    text = decode(content, detect)
    if len(content) == limit_bytes:  # The limit may have cut a character.
        return well_formed(text)
    return checked(text, "standard input" if path == "-" else path)
