"""Pack files: checking them, copying them to a stick, and salvaging what git will not read."""

import hashlib
import mmap
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ygg_sync import atomic
from ygg_sync.atomic import flush_folder
from ygg_sync.git.limits import MAX_FILE_BYTES
from ygg_sync.git.refs import share_like_folder

_CHUNK_BYTES = 1024 * 1024
_STEP_BYTES = 16 * 1024
_ZLIB_HEADER = re.compile(rb"\x78[\x01\x5e\x9c\xda]")
_LOOSE_HEADER = re.compile(rb"\Ablob [0-9]+\0")


def listed(objects: Path) -> list[Path]:
    """Packs before indexes: copied in this order, git never finds an index without its pack."""
    return [path for kind in ("pack", "idx") for path in objects.glob(f"pack/pack-*.{kind}")]


def loose(objects: Path) -> list[Path]:
    return list(objects.glob("[0-9a-f][0-9a-f]/[0-9a-f]*"))


def stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def is_whole(path: Path, hash_name: str) -> bool:
    """A pack and its index each end with the hash of the rest."""
    hashed = hashlib.new(hash_name)
    left = path.stat().st_size - hashed.digest_size
    with path.open("rb") as file, suppress(OSError):  # A bad sector.
        while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
            hashed.update(chunk)
            left -= len(chunk)
        return file.read() == hashed.digest()
    return False


def install(source: Path, folder: Path) -> Path:
    """Copy atomically. The temporary name starts with `tmp_`, so `git gc` clears a leftover."""
    temporary, target = folder / f"tmp_ygg_{os.urandom(4).hex()}", folder / source.name
    try:
        with source.open("rb") as original, temporary.open("xb") as copy:
            shutil.copyfileobj(original, copy, _CHUNK_BYTES)
            copy.flush()
            os.fsync(copy.fileno())
        share_like_folder(temporary)
        atomic.move(temporary, target)
    except BaseException:
        with suppress(OSError):
            atomic.remove(temporary)
        raise
    flush_folder(folder)
    return target


def copy_readable(source: Path, target: Path) -> None:
    """Copy all but the bad sectors. Reading one through mmap would kill the process."""
    with source.open("rb", buffering=0) as original, target.open("wb") as copy:
        for start in range(0, source.stat().st_size, _STEP_BYTES):
            try:
                original.seek(start)
                block = original.read(_STEP_BYTES)
            except OSError:
                continue
            copy.write(block)


def salvage(path: Path) -> Iterator[bytes]:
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
