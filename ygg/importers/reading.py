"""What one run found in a file that people edit, for `following` to compare with earlier runs."""

import os
from contextlib import suppress
from pathlib import Path

from ygg.domain.memory import META, text_hash
from ygg.importers import folders
from ygg.importers.drafts import MemoryDraft, owner_of
from ygg.store.projections.imported import Sighting
from ygg.system.files import textfiles
from ygg.system.places import anchors, checkouts, git_state


class Reading:
    """Made before the file is read."""

    def __init__(self, path: Path) -> None:
        folder = Path(folders.real_name(path.parent))
        self.file = str(folder / os.fsencode(path.name).decode(errors="replace"))
        self.digest = anchors.digest_at(str(folder), path.name)
        self.held: dict[str, Sighting] = {}
        """By key, the memories that stand for its records."""
        self.owners: dict[int, tuple[str, ...]] = {}
        """By the hash of a record's text, whom it was imported for."""
        self.reworded: set[str] = set()
        """The keys that got a text which they never had, from a file newer than their changes."""
        self.branch, self._top, self._inode = "", "", 0
        with suppress(OSError):
            self._inode = folder.stat().st_ino
        if checkout := checkouts.find(folder):
            # jj moves a detached HEAD along with the work. In git, that is a visit to one commit.
            is_jj = os.path.exists(checkout.top / ".jj")
            self.branch = "jj" if is_jj else checkout.branch() or checkout.head() or "HEAD"
            self._top = "" if checkout.top == Path.home().resolve() else str(checkout.top)

    def hold(self, key: str, draft: MemoryDraft) -> None:
        root, hashed = self._top or draft.origin, text_hash(draft.fields["content"])
        body = self.body_hash(draft)
        self.held[key] = Sighting(self.file, root, self.branch, hashed, self._inode, 0, body)
        self.owners[hashed] = owner_of(draft.fields)

    def earlier_contents(self) -> list[str]:
        """What git's history of this branch has for the file."""
        with suppress(OSError, ValueError):
            name = Path(self.file).relative_to(self._top).as_posix()
            versions = git_state.versions(self._top, name, checkouts.GIT_WAIT_S)
            return [textfiles.decode_prose(each.content or b"") for each in versions]
        return []

    def body_hash(self, draft: MemoryDraft) -> int:
        """Stays the same when its file or heading is renamed, and differs in another folder."""
        body = draft.fields["content"].removeprefix(draft.fields.get(META + "title", ""))
        return text_hash(f"{self._top or draft.origin} {owner_of(draft.fields)} {body}")
