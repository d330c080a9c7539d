"""What backups, repositories and copies of the store hold. Nothing here writes to them."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from ygg.domain.memory import MEMORY_PREFIXES, PROJECT_PREFIXES, fold, project_key
from ygg.domain.space_rules import RECORD_PREFIX
from ygg.errors import Refusal
from ygg.git_sync import reading
from ygg.importers import jsonstream
from ygg.operations.maintenance import backup_format, backups
from ygg.store.context import Context
from ygg.store.sqlite import foreign
from ygg.store.store import chats_path_of
from ygg_sync.change import ALIVE, Change, InvalidChange, id_of, leading_key, parse, rank
from ygg_sync.git.encryption import Ask
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import FENCES_PREFIX, is_chat, is_roster, space_of

Claims = dict[str, set[str]]
"""The spaces that claim each project, by its key."""

_KINDS = (*MEMORY_PREFIXES, *PROJECT_PREFIXES, RECORD_PREFIX)


class RestoreSource:
    """The union of its parts, except that a tombstone erases nothing: it is only noted."""

    def __init__(
        self, live: Container[str], gone: Container[str] = (), stored: Container[bytes] = ()
    ) -> None:
        self._live, self._stored = live, stored
        self.present: set[str] = set()
        """Its memories that are alive in the store under the same key. They are not kept here."""
        self.ended: dict[str, bool] = {}
        """Its keys that have a tombstone, each with whether that is a delete's, not a move's."""
        self.gone = gone
        """Keys that count as ended although the store still has them."""
        self.histories: dict[str, dict[bytes, Change]] = {}
        self.records: dict[str, dict[bytes, Change]] = {}
        """Those of projects and spaces."""
        self.claims_beside: dict[str, Claims] = {}
        """For each memory, the claims in the first part that holds it."""
        self.fences: dict[bytes, Change] = {}
        """The changes that hold the person's consents and fences."""
        self.is_before_consents = True
        """Nothing in it was written by a release in which a rule can wait for `space accept`."""
        self.chats: dict[str, set[bytes]] = defaultdict(set)
        """For each key, the lines that the store lacks. They take less memory than changes."""
        self.chat_tombstones: dict[bytes, Change] = {}
        self.faults: list[str] = []

    def is_known(self, line: bytes) -> bool:
        """Notes a line of a live memory or chat that the store has. Most of a backup is such."""
        if id_of(line) not in self._stored or rank(line) != ALIVE:
            return False
        if (key := leading_key(line)) in self._live:
            self.present.add(key)
        elif is_chat(key):
            self.chats.setdefault(key, set())
        return key in self._live or is_chat(key)

    def add(self, part: Iterable[Change]) -> None:
        found: dict[str, dict[bytes, Change]] = defaultdict(dict)
        for change in part:
            if is_chat(change.key) and change.deleted:
                self.chat_tombstones[change.id] = change
            elif is_chat(change.key):
                self.chats[change.key].update(() if change.id in self._stored else [change.line])
            elif change.key in self._live:
                self.present.add(change.key)
            elif change.deleted:
                self.ended[change.key] = self.ended.get(change.key, False) or not change.moved
            elif change.key.startswith(_KINDS):
                found[change.key][change.id] = change
            elif change.key.startswith(FENCES_PREFIX):
                self.fences[change.id], self.is_before_consents = change, False
            elif is_roster(change.key) and any(name.startswith("member:") for name in change.set):
                self.is_before_consents = False
        claims: Claims = defaultdict(set)
        for key, held in found.items():
            fields = {name for change in held.values() for name in change.set}
            if key.startswith(MEMORY_PREFIXES) and TEXT_FIELD in fields:
                self.histories.setdefault(key, {}).update(held)
                self.claims_beside.setdefault(key, claims)
            elif "name" in fields:
                self.records.setdefault(key, {}).update(held)
                if project := claimed_project(held.values()):
                    claims[project].add(space_of(key))


def claimed_project(record: Iterable[Change]) -> str | None:
    """The key of the project that this record puts in its space, if it does."""
    folded = fold(list(record))
    if folded and folded.fields.get("claimed") and "name" in folded.fields:
        return project_key(folded.fields["name"])
    return None


def read(
    context: Context, given: str | None, source: RestoreSource, ask: Ask | None, passphrase: str
) -> None:
    """Fill `source` from a file, folder or URL or, with none, from this home's kept backups."""
    home, on_damage = context.home, source.faults.append
    if given is not None:
        _check(context, given)
    if given is not None and reading.is_git_source(given):
        source.add(
            reading.changes_in(
                home, context.settings, given, ask=ask, passphrase=passphrase, on_damage=on_damage
            )
        )
        return
    for path in _kept(context) if given is None else _files_at(Path(given).expanduser()):
        if given is not None and jsonstream.starts_with(path, foreign.MAGIC):
            for each in filter(Path.exists, (path, chats_path_of(path))):
                source.add(_in_database(each, source.faults))
        else:
            source.add(backups.changes_in(home, path, on_damage, source.is_known))
    if source.faults and not (source.present or source.histories or source.ended or source.chats):
        raise Refusal(f"nothing could be read: {source.faults[0]}")


def _check(context: Context, given: str) -> None:
    if not given.strip():
        raise Refusal("--from is empty. Give a backup, a repository or a bundle")
    path = os.path.expanduser(given)
    if os.path.exists(path) and context.store.is_at(Path(path)):
        raise Refusal(f"{given} is this machine's own store, which keeps nothing that was deleted")


def _kept(context: Context) -> list[Path]:
    if kept := backups.kept_backups(context.home, context.settings):
        return [each.path for each in kept]
    folder = backups.folder_of(context.settings)
    cause = f"this home has no backup in {folder}" if folder else "no backups are kept"
    raise Refusal(f"{cause}. Name a backup, its folder, a repository or a bundle with --from")


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        if kept := backups.in_folder(path):
            return [each.path for each in kept]
        raise Refusal(f"{path} is no repository, and holds no dated backup. Is its drive in?")
    if not path.is_file():
        raise Refusal(f"cannot read {path}: there is no such file or folder")
    if not (jsonstream.starts_with(path, foreign.MAGIC) or backup_format.is_backup_file(path)):
        raise Refusal(f"{path} is not a backup or a bundle of ygg. `ygg import` reads other files")
    return [path]


def _in_database(path: Path, faults: list[str]) -> Iterator[Change]:
    """A copy of the store, as a backup tool keeps it."""
    damaged = 0
    try:
        with foreign.opened(path) as database:
            if not {"id", "line"} <= database.columns("changes"):
                raise Refusal(f"{path} is not a store of ygg. `ygg import` reads other databases")
            for row in database.rows("changes"):
                try:
                    change = parse(row["line"])
                except (InvalidChange, TypeError):
                    change = None
                if change and change.id == row["id"]:
                    yield change
                else:
                    damaged += 1
    except foreign.Unreadable as error:
        faults.append(f"{path}: {error}")
    if damaged:
        faults.append(f"{path}: damage kept {damaged} of its changes out")
