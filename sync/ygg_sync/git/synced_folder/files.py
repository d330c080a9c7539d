"""Reading and writing the bucket files of one edition."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ygg_sync import atomic
from ygg_sync.change import id_of, parse_shared
from ygg_sync.digest import BUCKETS, bucket_of, fingerprint_of
from ygg_sync.git.errors import Refused
from ygg_sync.git.exchange import Theirs
from ygg_sync.git.layout import MAX_FILE_BYTES, Layout, TooLarge, slot_of
from ygg_sync.git.synced_folder.listing import Edition, Entry, State, part_of
from ygg_sync.space_keys import chats_of

# A file that has stayed cut short for so long will not be completed.
_ABANDONED_S = 7 * 86400


class FolderFiles:
    """It keeps its own list up as it writes, so a file that arrives meanwhile is never missed."""

    def __init__(
        self,
        folder: Path,
        edition: Edition,
        layout: Layout,
        entries: Iterable[Entry],
        changed: Collection[str] = (),
    ) -> None:
        """`changed` are the parts that differ from the last sync. A name there proves nothing."""
        self.edition, self.layout = edition, layout
        self._folder, self._changed = folder, changed
        self._space = edition.marker().space
        self._by_slot: dict[int, dict[str, Entry]] = defaultdict(dict)
        self._slots: dict[str, int] = {}
        for entry in entries:
            self._add(entry)
        self._is_sound: dict[str, bool] = {}
        """By path, as it was first found. One that is completed later was not taken in."""
        self._made: set[Path] = set()
        self.failed: set[str] = set()
        """The parts with a file that could not be opened. It may open later, and look the same."""

    def entries(self) -> list[Entry]:
        return [entry for entries in self._by_slot.values() for entry in entries.values()]

    def names(self, bucket: int) -> list[str]:
        """A stub stands for its file, or that would be written again after each eviction."""
        return [
            each.name if each.state is State.STUB else self._called(each)
            for each in self._of(bucket)
        ]

    def is_doubted(self, bucket: int) -> bool:
        return any(
            each.state is State.ARRIVING
            or (each.state is State.WHOLE and part_of(each.name) in self._changed)
            for each in self._of(bucket)
        )

    def read(self, bucket: int) -> Theirs:
        """Of a file that is not what its name says, the lines that are whole."""
        theirs = Theirs([], {}, [], [], [])
        for entry in self._of(bucket):
            content = self._content(entry) if entry.state is State.WHOLE else b""
            by_id = {id_of(line): line for line in self.layout.decode(content, entry.name) or ()}
            is_sound = entry.name == self.layout.name(bucket, fingerprint_of(by_id))
            # A plain file that was moved to another part still fits its name.
            is_sound = is_sound and bool(self._own_lines(bucket, list(by_id.values())[:1]))
            if self._is_sound.setdefault(entry.path, is_sound) and is_sound:
                theirs.sound.append(self._called(entry))
                theirs.sizes.append(len(content))
            else:
                by_id = self._own_lines(bucket, by_id.values())
            theirs.lines.update(by_id)
            if sum(theirs.sizes) > MAX_FILE_BYTES:
                raise TooLarge
        return theirs

    def unread(self, bucket: int) -> list[Entry]:
        """Those that could not be read whole."""
        return [each for each in self._of(bucket) if self._is_sound.get(each.path) is False]

    def is_abandoned(self, entry: Entry) -> bool:
        """A stub or an empty file may stand for a whole one in the cloud, and so never is."""
        with suppress(OSError):
            stat = (self._folder / entry.path).stat()
            is_old = time.time() - max(stat.st_ctime, stat.st_mtime) > _ABANDONED_S
            was_read = entry.state is not State.STUB and part_of(entry.name) not in self.failed
            return is_old and bool(entry.size) and was_read
        return False

    def names_any(self, entry: Entry, keys: Iterable[str]) -> bool:
        content = self._content(entry) if entry.state is not State.STUB else b""
        return any(key.encode() in content for key in keys)

    def put(self, name: str, content: bytes) -> None:
        path = self._folder / self.edition.name / name
        if path.parent not in self._made:
            for part in reversed(path.parents[: name.count("/") + 1]):
                part.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
                if part.is_symlink():
                    raise Refused(f"{part} is a link, which ygg does not write through. Remove it")
            self._made.add(path.parent)
        passing = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
        try:
            with open(passing, "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            stat = passing.stat()
            atomic.move(passing, path)
        except BaseException:
            with suppress(OSError):
                atomic.remove(passing)
            raise
        entry = Entry(
            f"{self.edition.name}/{name}", name, len(content), stat.st_mtime_ns, State.WHOLE
        )
        self._add(entry)
        self._is_sound[entry.path] = True

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            path = name if name.startswith("ygg") else f"{self.edition.name}/{name}"
            atomic.remove(self._folder / path)
            del self._by_slot[self._slots.pop(path)][path]

    def _add(self, entry: Entry) -> None:
        self._slots[entry.path] = slot = slot_of(entry.name)
        self._by_slot[slot][entry.path] = entry

    def _of(self, bucket: int) -> list[Entry]:
        return list(self._by_slot[self.layout.slot(bucket)].values())

    def _called(self, entry: Entry) -> str:
        """A copy goes by its own path, so that it is never taken for the file that has to stay."""
        return entry.name if entry.path == f"{self.edition.name}/{entry.name}" else entry.path

    def _content(self, entry: Entry) -> bytes:
        try:
            with open(self._folder / entry.path, "rb") as file:
                return file.read(min(entry.size, MAX_FILE_BYTES) + 1)
        except OSError:  # It has been removed, or is in the cloud and cannot be fetched now.
            self.failed.add(part_of(entry.name))
            return b""

    def _own_lines(self, bucket: int, lines: Iterable[bytes]) -> dict[bytes, bytes]:
        space = self._space if bucket < BUCKETS else chats_of(self._space)
        whole = parse_shared(lines, space)[0]
        return {each.id: each.line for each in whole if bucket_of(each.key) == bucket % BUCKETS}
