"""Taking whatever can still be read from a damaged repository or bundle."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ygg_sync.change import InvalidChange, parse, parse_shared
from ygg_sync.digest import bucket_of
from ygg_sync.git import packs
from ygg_sync.git.errors import Damaged
from ygg_sync.git.layout import BUCKET_FILE, Layout, Marker, is_marker, read_marker
from ygg_sync.git.limits import TooLarge
from ygg_sync.git.medium import Medium
from ygg_sync.git.workspace import id_of_object
from ygg_sync.space_keys import SHARED, space_of

_HEAD_BYTES = 1024


class Wreck:
    def __init__(self, medium: Medium) -> None:
        self.is_sealed = False
        self._files = []
        for number, path in enumerate(medium.object_files()):
            self._files.append(copy := medium.workspace.path / f"salvage-{number}")
            packs.copy_readable(path, copy)
            self._unpack(copy, medium)
        self._files += packs.loose(medium.workspace.objects)

    def markers(self) -> list[Marker]:
        """The encrypted first, then those of named spaces. Also notes if any file is encrypted."""
        found = []
        for content in self._contents():
            name = content[:_HEAD_BYTES].partition(b"\n")[0].decode(errors="replace")
            self.is_sealed |= bool(BUCKET_FILE.fullmatch(name))
            if is_marker(content):
                try:
                    found.append(read_marker(content))
                except Damaged:
                    continue
        return sorted(found, key=lambda marker: (not marker.encryption, marker.space == SHARED))

    def space(self) -> str | None:
        """Without a marker, that of the plain files. In doubt, never the wider `shared`."""
        found = set(filter(None, map(_space_of_bucket, self._decoded(Layout(), None))))
        return min(found, key=lambda space: (space == SHARED, space), default=None)

    def files(
        self, layout: Layout, space: str, only: Collection[str] | None
    ) -> Iterator[list[bytes]]:
        """The lines of the files with these object ids, or of anything that is a bucket's file."""
        return (lines for lines in self._decoded(layout, only) if _space_of_bucket(lines) == space)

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
            yield from packs.salvage(path)

    @staticmethod
    def _unpack(path: Path, medium: Medium) -> None:
        """After `git gc`, a pack holds deltas, which only git can turn back into files."""
        with path.open("rb", buffering=0) as file:
            start = file.read(_HEAD_BYTES).find(b"PACK")
            if start >= 0:
                file.seek(start)
                with suppress(TooLarge):  # Damage can give an object any size.
                    medium.workspace.run("unpack-objects", "-q", "-r", given=file)


def _space_of_bucket(lines: list[bytes]) -> str | None:
    """None unless they are the changes of one bucket."""
    try:
        space = space_of(parse(lines[0]).key)
    except InvalidChange:
        return None
    changes, rejected = parse_shared(lines, space)
    return None if rejected or len({bucket_of(change.key) for change in changes}) > 1 else space
