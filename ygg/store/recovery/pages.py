"""Reading the rows of a damaged SQLite file, page by page. See https://sqlite.org/fileformat.html.

SQLite reaches a page only through the header, the schema and the pages above it, so one bad page
can hide a whole table from SQL, even from reads by row id. This needs none of them, and so cannot
say which table a row is from.
"""

import os
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ygg.store.sqlite import wal

_USUAL_PAGE_BYTES = 4096
_MAGIC = b"SQLite format 3\0"
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT, _FIRST_STRING = 7, 12


class Cell(NamedTuple):
    rowid: int | None
    """None in an index, and in a table without row ids."""
    values: list[Any]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    return number << 8 | data[at + 8], at + 9


def _values(record: bytes, widths: Collection[int]) -> list[Any]:
    """Empty unless the record has one of these numbers of columns."""
    start, at = _varint(record, 0)
    kinds = []
    while at < start:
        kind, at = _varint(record, at)
        kinds.append(kind)
    values: list[Any] = []
    for kind in kinds if len(kinds) in widths else ():
        if kind >= _FIRST_STRING:
            size = (kind - _FIRST_STRING) // 2
            part = record[at : at + size]
            values.append(part.decode(errors="replace") if kind % 2 else part)
        elif kind == _FLOAT:
            size = 8
            values += struct.unpack_from(">d", record, at)
        elif size := _INTEGER_BYTES.get(kind, 0):
            values.append(int.from_bytes(record[at : at + size], signed=True))
        else:
            values.append(_CONSTANTS[kind])
        at += size
    return values


class Pages:
    """Of a database as its log leaves it. Either file may be missing."""

    def __init__(self, path: Path, opened: ExitStack) -> None:
        self._size = _USUAL_PAGE_BYTES
        self._places: dict[int, tuple[Any, int]] = {}
        with suppress(FileNotFoundError):
            file = opened.enter_context(path.open("rb"))
            header = file.read(18)
            size = int.from_bytes(header[16:])
            if header.startswith(_MAGIC) and size >= 512 and size.bit_count() == 1:
                self._size = size
            offsets = range(0, os.fstat(file.fileno()).st_size, self._size)
            self._places = {number: (file, at) for number, at in enumerate(offsets, 1)}
        with suppress(FileNotFoundError):
            log = opened.enter_context(wal.path_of(path).open("rb"))
            for number, at, size in wal.committed_pages(log):
                if size == self._size:
                    self._places[number] = log, at

    def cells(self, widths: Collection[int]) -> Iterator[Cell]:
        """Every readable row that has one of these numbers of columns."""
        for number in sorted(self._places.keys() - {1}):  # The first holds only the schema.
            page = self._read(number)
            if page[0] not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
                continue
            first = 12 if page[0] == _INDEX_INTERIOR else 8
            end = min(first + 2 * int.from_bytes(page[3:5]), self._size)
            for pointer in range(first, end, 2):
                with suppress(LookupError, struct.error):
                    rowid, record = self._record(page, int.from_bytes(page[pointer : pointer + 2]))
                    if values := _values(record, widths):
                        yield Cell(rowid, values)

    def _read(self, number: int) -> bytes:
        file, at = self._places[number]
        with suppress(OSError):  # A bad sector.
            file.seek(at)
            return bytes(file.read(self._size)).ljust(self._size, b"\0")
        return bytes(self._size)

    def _record(self, page: bytes, at: int) -> tuple[int | None, bytes]:
        length, at = _varint(page, at + 4 if page[0] == _INDEX_INTERIOR else at)
        rowid, most = None, (self._size - 12) * 64 // 255 - 23
        if page[0] == _TABLE_LEAF:
            (rowid, at), most = _varint(page, at), self._size - 35
        if length <= most:
            return rowid, page[at : at + length]
        least = (self._size - 12) * 32 // 255 - 23
        here = least + (length - least) % (self._size - 4)
        here = here if here <= most else least
        parts, number = [page[at : at + here]], int.from_bytes(page[at + here : at + here + 4])
        seen = set()
        while number in self._places and number not in seen:
            seen.add(number)
            overflow = self._read(number)
            parts.append(overflow[4:])
            number = int.from_bytes(overflow[:4])
        return rowid, b"".join(parts)[:length]
