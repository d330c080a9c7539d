"""A memory that mirrors a file is archived when it leaves the file, and returns when it does.

Other machines, clones and branches hold older copies of the file, so what one copy has or lacks
proves nothing. What counts is a turn: the record leaving a copy, or coming back to it. Each machine
counts the turns of each copy that it reads, and git's history can show more. The memory follows
only a copy that has made more turns than it has. After an even number, the record is there.
"""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import dropwhile, groupby
from operator import not_
from pathlib import Path

from msgspec.structs import replace

from ygg.domain.memory import META, fold, text_hash
from ygg.importers import folders
from ygg.importers.drafts import owner_of
from ygg.importers.planning import NODE
from ygg.importers.readers import markdown
from ygg.importers.reading import Reading
from ygg.importers.report import KEPT_SINCE, OFF, REMOVED_ELSEWHERE, Report
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import off_projects
from ygg.store.projections import imported, memories
from ygg.store.projections.imported import Sighting
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import batches
from ygg.system.files import textfiles
from ygg.system.places import anchors, checkouts, git_state
from ygg_sync import change as change_format
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD, Folded, in_order

# Of one memory. A branch that is forgotten is judged by its history.
_KEPT_SIGHTINGS = 32
_NOT_SEEN = -1


def follow(context: Context, report: Report, under: Iterable[Path], *, dry_run: bool) -> None:
    """Call it after a run's last file, since a text may have moved from one file to another.

    A file that is missing counts as deleted only if it lay `under` one of these paths.
    """
    scope = set(map(folders.real_name, under))
    copies = _Copies(context, report, scope)
    with context.store.read() as db:
        stored = imported.sightings(db)
        known = _before_sightings(db, stored, scope) | stored
    now: dict[str, list[Sighting]] = {}
    for opened in report.readings.values():
        for key, sighting in opened.held.items():
            now.setdefault(key, []).append(sighting)
    for key, sightings in known.items():
        for each in {each.file: each for each in sightings}.values():
            if (reading := copies.of(each)) and key not in reading.held:
                now.setdefault(key, []).append(replace(each, branch=reading.branch, turns=1))
    for keys in batches(list(now)):
        with context.store.read() as db:
            held = changes.of_keys(db, keys)
        turned, seen = [], {}
        for key in keys:
            mirror = _Mirror(held.get(key, []), known.get(key, []), copies, report)
            if (archived := mirror.settle(key, now[key])) is not None:
                stamp = change_format.next_stamp(int(context.clock() * 1000), held[key])
                turned.append(change_format.write(key, stamp, NODE, {"archived": archived}))
            if mirror.sightings != stored.get(key, []):
                seen[key] = mirror.sightings[-_KEPT_SIGHTINGS:]
        if (turned or seen) and not dry_run:
            with context.store.write() as transaction:
                transaction.add(turned)
                live = memories.get_many(transaction.db, seen)
                imported.set_sightings(transaction.db, {key: seen[key] for key in live})


def _before_sightings(db: Db, seen: Collection[str], scope: set[str]) -> dict[str, list[Sighting]]:
    """Earlier releases noted only the folder that a memory came from."""
    origins = {key: folder for key, folder in imported.origins(db).items() if key not in seen}
    near = {
        folder
        for folder in set(origins.values())
        if _is_under(folder, scope) or any(_is_under(path, {folder}) for path in scope)
    }
    found = memories.get_many(db, (key for key in origins if origins[key] in near))
    return {
        key: [Sighting(str(Path(origins[key], name)), origins[key], "", memory.text_hash)]
        for key, memory in found.items()
        if isinstance(name := memory.extra.get("path"), str)
    }


def _is_under(path: str, scope: set[str]) -> bool:
    return path in scope or any(str(each) in scope for each in Path(path).parents)


class _Copies:
    """The files whose whole content this run knows."""

    def __init__(self, context: Context, report: Report, scope: set[str]) -> None:
        self._context, self._scope = context, scope
        failed = {e["file"] for e in report.skipped if e["unreadable"] or e["reason"] == OFF}
        self._found = {
            reading.file: None if name in failed else reading
            for name, reading in report.readings.items()
        }

    def of(self, sighting: Sighting) -> Reading | None:
        if sighting.file not in self._found:
            is_deleted = _is_under(sighting.file, self._scope) and _is_deleted(sighting)
            self._found[sighting.file] = Reading(Path(sighting.file)) if is_deleted else None
        return self._found[sighting.file]

    def proves_removal(self, sighting: Sighting, mirrored: Folded) -> bool:
        reading, file = self.of(sighting), Path(sighting.file)
        if not reading or reading.digest != anchors.digest_at(str(file.parent), file.name):
            return False  # It is being written.
        with suppress(OSError):
            if file.read_bytes().endswith(b"\0\0"):  # A crash left its end unwritten.
                return False
        owner, place = owner_of(mirrored.fields), folders.place_of(str(file.parent))
        # With another `--project`, the same text is another memory.
        is_refiled = reading.owners.get(text_hash(mirrored.fields[TEXT_FIELD]), owner) != owner
        return not (is_refiled or off_projects.find(self._context, place, owner[0]))


def _is_deleted(sighting: Sighting) -> bool:
    """Not if its folder is absent, or is the empty one that a disk was mounted on."""
    with suppress(OSError, ValueError):
        for path in (file := Path(sighting.file), *file.parents):
            with suppress(FileNotFoundError):
                inode = os.lstat(path).st_ino
                is_inside = path != file and path.is_relative_to(sighting.root)
                # A name that is not Unicode was stored with a stand-in, and is never found.
                is_named = "\ufffd" not in sighting.file
                return is_inside and is_named and (any(path.iterdir()) or inode == sighting.inode)
    return False


class _Mirror:
    """One memory, and the copies that held its record."""

    def __init__(
        self, held: list[Change], sightings: list[Sighting], copies: _Copies, report: Report
    ) -> None:
        self.sightings = list(sightings)
        self._held, self._copies, self._report = held, copies, report
        self._imports = in_order(change for change in held if change.node == NODE)
        flags = (each.set["archived"] for each in self._imports if "archived" in each.set)
        self._turns = _count_turns([False, *flags])

    def settle(self, key: str, now: list[Sighting]) -> bool | None:
        """The value that `archived` must get, if any. In `now`, `turns` is 0 or 1."""
        mirrored, whole = fold(self._imports), fold(self._held)
        if not (mirrored and mirrored.text and whole and whole.text):
            return None
        counted = [self._count(key, each, mirrored) for each in now]
        ahead = next((each for each in counted if each.turns > self._turns), None)
        is_archived = whole.fields.get("archived")
        if self._turns % 2 == 0:
            if not ahead or is_archived or self._is_in_another_file(ahead):
                return None
            is_pinned = whole.fields.get("pinned") and not mirrored.fields.get("pinned")
            if (
                is_pinned
                or whole.conflict
                or whole.fields[TEXT_FIELD] != mirrored.text.set[TEXT_FIELD]
            ):
                self._report.skip(ahead.file, KEPT_SINCE, unreadable=False, id=key)
                return None
            self._report.archived += 1
            return True
        is_by_hand = whole.stamps["archived"] != mirrored.stamps["archived"]
        if is_archived and (is_by_hand or whole.fields.get(META + "superseded")):
            return None
        if ahead:
            self._report.restored += bool(is_archived)
            return False
        for each in now if is_archived else ():
            if not each.turns:
                self._report.skip(each.file, REMOVED_ELSEWHERE, unreadable=False, id=key)
        return None

    def _count(self, key: str, now: Sighting, mirrored: Folded) -> Sighting:
        """Notes how many turns that copy has made."""
        own = imported.of_copy(self.sightings, now.file, now.branch)
        has_just_left = now.turns and not (own and own.turns % 2)
        if has_just_left and not self._copies.proves_removal(now, mirrored):
            return replace(now, turns=_NOT_SEEN)
        if now.turns == self._turns % 2:
            turns = self._turns if own or not now.turns else _NOT_SEEN
        else:
            turns = min(self._turns_of(key, now, own, mirrored), self._turns + 1)
        counted = replace(now, turns=turns)
        if turns != _NOT_SEEN and counted != own:
            self.sightings = [*(each for each in self.sightings if each is not own), counted]
        return counted

    def _turns_of(self, key: str, now: Sighting, own: Sighting | None, mirrored: Folded) -> int:
        """For a copy that disagrees with the memory."""
        history, is_there = _history(now.file, mirrored), not now.turns
        reading = self._copies.of(now)
        if reading and key in reading.reworded and (own or not history or not history[-1]):
            return self._turns + 1
        is_untracked = history is None and os.path.exists(now.file)
        earlier = (
            each
            for each in reversed(self.sightings)
            # A file that git does not track is the same on every branch, and a record may have
            # moved here from a file nearby.
            if (is_untracked and each.file == now.file)
            or (is_there and (each.root, each.branch) == (now.root, now.branch))
        )
        turns = 0 if is_there else _NOT_SEEN
        if last := own or next(earlier, None):
            turns = last.turns + (last.turns + now.turns) % 2
        return max(turns, _count_turns([*history, is_there])) if history else turns

    def _is_in_another_file(self, left: Sighting) -> bool:
        """Such as AGENTS.md beside CLAUDE.md. Another copy of the same file does not count."""
        name = os.path.basename(left.file)
        return any(
            each.root == left.root or not (left.branch or os.path.basename(each.file) == name)
            for each in self.sightings
            if each.turns % 2 == 0 and each.branch == left.branch and os.path.exists(each.file)
        )


def _count_turns(states: Iterable[object]) -> int:
    return len(list(groupby(states))) - 1


def _history(file: str, mirrored: Folded) -> list[bool] | None:
    """Whether each commit since its import had the record. None if git does not know the file."""
    path, title = Path(file), mirrored.fields.get(META + "title", "")
    checkout, body = checkouts.find(path.parent), mirrored.fields[TEXT_FIELD].removeprefix(title)
    if not checkout:
        return None
    try:
        name = path.relative_to(checkout.top).as_posix()
        versions = git_state.versions(str(checkout.top), name, checkouts.GIT_WAIT_S)
    except OSError:
        return []
    since = sum(each.time >= mirrored.first_stamp // 1000 for each in versions)
    states = []
    for version in reversed(versions[: since + 1]):
        text = textfiles.decode_prose(version.content or b"")
        titles = (" ".join(each.split()) for each, _ in markdown.sections(text))
        states.append(
            bool(body.strip() and body.strip() in text) or bool(title and title in titles)
        )
    return list(dropwhile(not_, states)) if versions else None
