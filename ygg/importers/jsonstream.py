"""The records in a JSON file of any layout, in bounded memory, and past any damage.

It reads JSON Lines, objects glued together, an array, and an object whose `sections` are arrays.
"""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ygg.domain.jsontype import Json
from ygg.errors import explain
from ygg.importers.record import Placed, Row
from ygg.importers.report import Report
from ygg.system.files import textfiles

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DAMAGE = (OSError, EOFError, zlib.error, zstd.ZstdError)
"""What reading a file or its compression can raise."""
CUT_SHORT = "the file ends before this record does"

_STEP_CHARACTERS = 256 * 1024
# Bounds the memory used, and leaves room for a transcript's row with a few images.
_MAX_RECORD_CHARACTERS = 16 * 1024 * 1024
# The longest token that fails only because the buffer ends inside it: an escaped surrogate pair.
_TOKEN_CHARACTERS = 16
_INNER_SECTIONS = 8
_FILLER = re.compile(r"[\s,\x00\ufeff]*")
_MEMBER = re.compile(r'"([^"\\\n]*)"\s*:\s*')
_AFTER_TOKEN = re.compile(r"[\n}\]]")
_COMMA_AND_END = re.compile(r",\s*[}\]]")
_NEXT_LINE = re.compile(r"\n")
_RECORD_KEYS = frozenset(("id", "name", "content", "memory"))
_decode = json.JSONDecoder().raw_decode


def starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def open_plain(path: Path, buffer_bytes: int = -1) -> IO[bytes]:
    """Uncompressed, if it is gzip or Zstandard.

    A compressed file keeps its small buffer, since damage loses what that holds.
    """
    file = open(path, "rb", buffer_bytes)  # noqa: SIM115
    assert isinstance(file, io.BufferedReader)
    if not (start := file.peek(len(_ZSTD_MAGIC))).startswith((_ZSTD_MAGIC, GZIP_MAGIC)):
        return file
    file.close()
    return zstd.open(path) if start.startswith(_ZSTD_MAGIC) else gzip.open(path)  # type: ignore[return-value]


def start_of(path: Path, size_bytes: int) -> bytes:
    """At least this much, uncompressed, or all that comes before the end or any damage."""
    start = b""
    with open_plain(path) as file, suppress(*DAMAGE):
        while len(start) < size_bytes and (piece := file.read1(size_bytes)):  # type: ignore[attr-defined]
            start += piece
    return start


def rows(
    path: Path, report: Report, sections: Collection[str] = (), *, others: Row | None = None
) -> Iterator[Placed]:
    """Each object with its place: `file`, `line`, and the section as `table`.

    `others` receives what stands beside the sections, such as a count.
    """
    try:
        with open_plain(path) as file:
            yield from RowReader(file, str(path), report, sections, others)
    except OSError as error:
        report.skip(path, f"it cannot be read: {error.strerror or explain(error)}")


class _Undecoded(Exception):
    """The value was read past, but some of its bytes are not text."""


class _Buffer:
    def __init__(self, file: IO[bytes]) -> None:
        self.text, self.at, self.ended, self.damaged = "", 0, False, False
        self._pieces = textfiles.lines_of(file, _STEP_CHARACTERS)
        self._line, self._counted_to = 1, 0

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted_to, self.at)
        self._counted_to = self.at
        return self._line

    def hold(self, characters: int) -> None:
        """Read until this many characters lie ahead, or the file ends."""
        if self.ended or len(self.text) - self.at >= characters:
            return
        self._line, self._counted_to = self.line, 0
        pieces = [self.text[self.at :]]
        size, self.text, self.at = len(pieces[0]), "", 0
        try:
            while size < characters + _STEP_CHARACTERS:
                pieces.append(next(self._pieces))
                size += len(pieces[-1])
        except (StopIteration, *DAMAGE) as end:
            self.ended, self.damaged = True, not isinstance(end, StopIteration)
        self.text = "".join(pieces)

    def next_mark(self) -> str:
        """The next character that is not white space or a comma. Empty at the end."""
        while True:
            self.hold(_STEP_CHARACTERS)
            self.at = _FILLER.match(self.text, self.at).end()  # type: ignore[union-attr]
            if self.at < len(self.text) or self.ended:
                self.hold(_STEP_CHARACTERS)
                return self.text[self.at : self.at + 1]

    def value(self) -> Any:
        """The next JSON value. On ValueError, which gives the reason, the position is unchanged."""
        while True:
            try:
                start, is_ascii = self.at, self.text.isascii()
                found, self.at = _decode(self.text, start)
                if not is_ascii and textfiles.UNDECODED.search(self.text, start, self.at):
                    raise _Undecoded
                return found
            except json.JSONDecodeError as error:
                near_end = error.pos >= len(self.text) - _TOKEN_CHARACTERS
                # A line's end or a closing bracket after the fault shows that it is real.
                may_go_on = near_end and not _AFTER_TOKEN.search(self.text, error.pos)
                if not (may_go_on or error.msg.startswith("Unterminated")):
                    if _has_trailing_comma(self.text, error.pos):
                        raise ValueError("it is not valid JSON: it has a trailing comma") from None
                    raise ValueError("it is not valid JSON") from None
            except (RecursionError, ValueError):
                raise ValueError("it nests too deeply, or holds an endless number") from None
            ahead = len(self.text) - self.at
            if self.ended:
                raise ValueError(CUT_SHORT)
            if ahead > _MAX_RECORD_CHARACTERS:
                raise ValueError("it is longer than 16 MiB")
            self.hold(min(ahead * 2, _MAX_RECORD_CHARACTERS) + 1)

    def skip_to(self, pattern: re.Pattern[str]) -> None:
        self.at += 1
        while not (found := pattern.search(self.text, self.at)) and not self.ended:
            self.at = max(self.at, len(self.text) - _STEP_CHARACTERS // 2)
            self.hold(_STEP_CHARACTERS)
        self.at = found.start() if found else len(self.text)


def _has_trailing_comma(text: str, fault: int) -> bool:
    """Python points at the comma from 3.13 on, and at the bracket before that."""
    found = _COMMA_AND_END.match(text, text.rfind(",", 0, fault + 1))
    return bool(found and fault < found.end())


class RowReader:
    def __init__(
        self,
        file: IO[bytes],
        name: str,
        report: Report,
        sections: Collection[str] = (),
        others: Row | None = None,
    ) -> None:
        self._buffer, self._others = _Buffer(file), others
        self._name, self._report, self._sections = name, report, sections
        self._in_wrapper = False
        self._array: str | None = None
        """The section being read; empty in an array that has no name."""
        names = "|".join(map(re.escape, sections)) or "(?!)"
        section = rf'"(?<!\\")(?:{names})"\s*:\s*(?:\[|null)'
        self._section = re.compile(section)
        self._next_element = re.compile(rf"[,\n]\s*+\{{|{section}")

    def __iter__(self) -> Iterator[Placed]:
        buffer, failed = self._buffer, False
        while mark := buffer.next_mark():
            if self._enter_or_leave(mark):
                continue
            place: Json = {"file": self._name, "line": buffer.line}
            if self._array:
                place["table"] = self._array
            try:
                row, failed = self._row(mark), False
            except _Undecoded:
                self._report.skip(reason=f"it {textfiles.NOT_UTF8}", **place)
                continue
            except ValueError as error:
                self._report.skip(reason=str(error), **place)
                nested = self._in_wrapper or self._array is not None
                buffer.skip_to(self._next_element if nested else _NEXT_LINE)
                failed = True
                continue
            if row is not None:
                yield row, place
        if (buffer.damaged or self._in_wrapper or self._array is not None) and not failed:
            self._report.skip(self._name, "the file is cut short", line=buffer.line)

    def _enter_or_leave(self, mark: str) -> bool:
        buffer = self._buffer
        member = _MEMBER.match(buffer.text, buffer.at) if self._in_wrapper else None
        if member and member[1] in self._sections and buffer.text.startswith("[", member.end()):
            self._array, buffer.at = member[1], member.end()
        elif self._array is not None:
            if mark != "]":
                return False
            self._array = None
        elif self._in_wrapper:
            if mark != "}":
                return False
            self._in_wrapper = False
        elif mark == "[" and _opens_records(buffer):
            self._array = ""
        elif mark == "{" and self._sections and self._opens_wrapper():
            self._in_wrapper = True
        else:
            return False
        buffer.at += 1
        return True

    def _opens_wrapper(self) -> bool:
        text, at = self._buffer.text, self._buffer.at
        next_record = text.find("\n{", at, at + _STEP_CHARACTERS)
        end = next_record if next_record > 0 else at + _STEP_CHARACTERS
        for found in islice(self._section.finditer(text, at, end), _INNER_SECTIONS):
            # The section must be this object's own, and not a later or an inner one's.
            with suppress(ValueError, RecursionError):
                return _RECORD_KEYS.isdisjoint(json.loads(text[at : found.start()] + '"":0}'))
        return False

    def _row(self, mark: str) -> Row | None:
        buffer = self._buffer
        if self._in_wrapper and self._array is None:
            if not (member := _MEMBER.match(buffer.text, buffer.at)):
                raise ValueError("it is not valid JSON")
            buffer.at = member.end()
            value = buffer.value()
            if self._others is not None:
                self._others[member[1]] = value
            return None
        if mark != "{":
            raise ValueError("it is not a JSON object")
        return Row(buffer.value())


def _opens_records(buffer: _Buffer) -> bool:
    """Whether this `[` opens an array of objects, and is not a stray line of text."""
    return buffer.text[buffer.at + 1 : buffer.at + 4096].lstrip()[:1] in ("{", "]", "")
