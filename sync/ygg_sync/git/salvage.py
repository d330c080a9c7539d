"""Taking whatever can still be read from a damaged repository or bundle."""

import mmap
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ygg_sync.change import InvalidChange, parse, parse_shared
from ygg_sync.digest import bucket_of
from ygg_sync.git.errors import Damaged
from ygg_sync.git.layout import (
    BUCKET_FILE,
    MAX_FILE_BYTES,
    Layout,
    Marker,
    TooLarge,
    is_marker,
    read_marker,
)
from ygg_sync.git.media import git_dir
from ygg_sync.git.media.medium import Medium
from ygg_sync.git.workspace import id_of_object
from ygg_sync.space_keys import SHARED, set_of, space_with

_HEAD_BYTES = 1024
_STEP_BYTES = 16 * 1024
_ZLIB_HEADER = re.compile(rb"\x78[\x01\x5e\x9c\xda]")
_LOOSE_HEADER = re.compile(rb"\Ablob [0-9]+\0")


class Salvage:
    """Readable copies of a damaged place's objects."""

    def __init__(self, medium: Medium) -> None:
        self.is_sealed = False
        self._files = []
        for number, path in enumerate(medium.object_files()):
            self._files.append(copy := medium.workspace.path / f"salvage-{number}")
            _copy_readable(path, copy)
            self._unpack(copy, medium)
        self._files += git_dir.loose_objects(medium.workspace.objects)

    def marker(self, space: str) -> Marker | None:
        """Of several, that of `space`, or else the safest. Also notes if any file is encrypted."""
        found = []
        for content in self._contents():
            name = content[:_HEAD_BYTES].partition(b"\n")[0].decode(errors="replace")
            self.is_sealed |= bool(BUCKET_FILE.fullmatch(name))
            if is_marker(content):
                with suppress(Damaged):
                    found.append(read_marker(content))
        found.sort(key=lambda m: (m.space != space, not m.encryption, m.space == SHARED))
        return found[0] if found else None

    def space(self) -> str | None:
        """Without a marker, that of the plain files. In doubt, never the wider `shared`."""
        sets = filter(None, map(_set_of_bucket, self._decoded(Layout(), None)))
        found = set(map(space_with, sets))
        return min(found, key=lambda space: (space == SHARED, space), default=None)

    def files(
        self, layout: Layout, space: str, only: Collection[str] | None
    ) -> Iterator[list[bytes]]:
        """The lines of the files with these object ids, or of any file of the set `space`."""
        return (lines for lines in self._decoded(layout, only) if _set_of_bucket(lines) == space)

    def _decoded(self, layout: Layout, only: Collection[str] | None) -> Iterator[list[bytes]]:
        like = next(iter(only or [""]))
        for content in self._contents():
            if only is None or id_of_object(b"blob", content, like=like) in only:
                try:
                    lines = layout.decode(content, None)
                except TooLarge:  # A large file of another branch.
                    continue
                if lines:
                    yield lines

    def _contents(self) -> Iterator[bytes]:
        for path in self._files:
            yield from streams_in(path)

    @staticmethod
    def _unpack(path: Path, medium: Medium) -> None:
        """After `git gc`, a pack holds deltas, which only git can turn back into files."""
        with path.open("rb", buffering=0) as file:
            start = file.read(_HEAD_BYTES).find(b"PACK")
            if start >= 0:
                file.seek(start)
                with suppress(TooLarge):  # Damage can give an object any size.
                    medium.workspace.run("unpack-objects", "-q", "-r", given=file)


def _set_of_bucket(lines: list[bytes]) -> str | None:
    """None unless they are the changes of one bucket."""
    try:
        space = set_of(parse(lines[0]).key)
    except InvalidChange:
        return None
    changes, rejected = parse_shared(lines, space)
    return None if rejected or len({bucket_of(change.key) for change in changes}) > 1 else space


def _copy_readable(source: Path, target: Path) -> None:
    """Copy all but the bad sectors. Reading one through mmap would kill the process."""
    with source.open("rb", buffering=0) as original, target.open("wb") as copy:
        for start in range(0, source.stat().st_size, _STEP_BYTES):
            try:
                original.seek(start)
                block = original.read(_STEP_BYTES)
            except OSError:
                continue
            copy.write(block)


def streams_in(path: Path) -> Iterator[bytes]:
    """The content of every whole zlib stream in a pack, a bundle or a loose object.

    Even `git unpack-objects -r` finds little that lies behind a bad sector. Each stream has a
    checksum of its own, so those around the damage can be trusted.
    """
    with (
        suppress(ValueError),  # An empty file cannot be mapped.
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        position = 0
        while found := _ZLIB_HEADER.search(data, position):
            content, position = _inflate(data, found.start())
            if content:
                yield _LOOSE_HEADER.sub(b"", content)


def _inflate(data: mmap.mmap, start: int) -> tuple[bytes, int]:
    """The stream's content and where to look next."""
    stream, content = zlib.decompressobj(), bytearray()
    with suppress(zlib.error):
        for position in range(start, len(data), _STEP_BYTES):
            chunk = data[position : position + _STEP_BYTES]
            content += stream.decompress(chunk)
            if stream.eof:
                return bytes(content), position + len(chunk) - len(stream.unused_data)
            if len(content) > MAX_FILE_BYTES:
                return b"", position
    return b"", start + 1
