"""Files of an edition that no longer counts: in plain text, or under another key.

Anyone who can reach the folder may have written them, so only `--repair` takes them in. They may
also be all that is left of a lost machine, so they stay until they hold nothing that is new here.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ygg_sync import atomic, merge
from ygg_sync.change import parse_shared
from ygg_sync.digest import bucket_of
from ygg_sync.git.exchange import held_in_buckets
from ygg_sync.git.layout import CHATS, MAX_FILE_BYTES, Layout
from ygg_sync.git.synced_folder.listing import Entry, State
from ygg_sync.replica import Replica


class Strays:
    def __init__(
        self, folder: Path, entries: list[Entry], layout: Layout | None, replicas: Sequence[Replica]
    ) -> None:
        """`layout` is None without their key. `replicas` are the space and its chats."""
        self._folder, self._entries = folder, entries
        self._layout, self._replicas = layout, replicas

    def lines(self, space: str) -> Iterator[list[bytes]]:
        return (self._read(e) for e in self._entries if self._replica_of(e).space == space)

    def clear(self, *, all_of_them: bool, is_deleting: bool) -> tuple[int, bool]:
        """Returns how many stay, and whether one that went may have held a deleted text."""
        staying, has_erased, folders = 0, False, set[Path]()
        for entry in self._entries:
            is_needless, erases = self._judge(entry) or (False, is_deleting)
            if all_of_them or is_needless or erases:
                atomic.remove(path := self._folder / entry.path)
                folders.update(path.parents[: entry.path.count("/")])
                has_erased |= erases
            else:
                staying += 1
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        return staying, has_erased

    def _judge(self, entry: Entry) -> tuple[bool, bool] | None:
        """Whether it has nothing new, and whether it has deleted text. None if it is unreadable."""
        replica = self._replica_of(entry)
        theirs, invalid = parse_shared(self._read(entry), replica.space)
        if not theirs:
            return None
        held = parse_shared(
            (
                each.line
                for each in held_in_buckets(replica, {bucket_of(each.key) for each in theirs})
            ),
            replica.space,
        )[0]
        ended = {each.key for each in held if each.deleted}
        is_new = any(merge.union([h for h in held if h.key == e.key], [e])[0] for e in theirs)
        return not (is_new or invalid), any(e.key in ended and not e.deleted for e in theirs)

    def _replica_of(self, entry: Entry) -> Replica:
        return self._replicas[entry.name.startswith(CHATS)]

    def _read(self, entry: Entry) -> list[bytes]:
        if self._layout and entry.state is not State.STUB:
            with suppress(OSError), open(self._folder / entry.path, "rb") as file:
                return self._layout.decode(file.read(MAX_FILE_BYTES + 1), entry.name) or []
        return []
