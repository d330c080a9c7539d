"""The directory of spaces and projects: all that decides where text goes, read once and kept.

Whatever changes it renews a version in the store. Each call checks that version in its own
snapshot or transaction, so no save is placed by an outdated directory.

A teammate can write anything into a shared space. So a rule, claim or merge that the person has
not agreed to is left out, as waiting, if it would take `global`, a folder, or a project that has
memories in another space here.
"""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace
from sqlalchemy import select

from ygg.domain import fences
from ygg.domain.fences import claim_of, merge_of, token_of
from ygg.domain.memory import project_key
from ygg.domain.space_rules import FOLDER_RULE, REMOTE_RULE, Space, names_an_owner
from ygg.store.placing import spaces
from ygg.store.sqlite import state, tables
from ygg.store.sqlite.sql import Db, Prepared
from ygg.system.places.projects import GLOBAL
from ygg_sync.space_keys import LOCAL, SHARED, is_named, space_of

if TYPE_CHECKING:
    from ygg_sync.roster import Roster

FENCES_TOPIC = "fences"
RUNNER = ("runner", "space")
_LEFT_PROJECT_TOPIC = "import_left_project"
_RECORDS = Prepared(select(tables.projects).order_by(tables.projects.c.key))
_PLACEMENTS = Prepared(select(tables.placements))
# A process has one store, and its readers may lag a version or two behind the writer.
_MOST_KEPT = 16
_by_version: dict[str | None, "Directory"] = {}


class Waiting(NamedTuple):
    space: str
    item: str
    """As `fences.token_of` takes it."""


class Directory:
    """Shared between threads, so nothing changes it. Projects are by `project_key`."""

    def __init__(self, db: Db) -> None:
        self.left, self.leaving = spaces.left(db), spaces.leaving(db)
        self.trusted = spaces.trusted(db)
        self.left_projects: dict[str, float] = state.all_of(db, _LEFT_PROJECT_TOPIC)
        fields = {k: v for each in state.all_of(db, FENCES_TOPIC).values() for k, v in each.items()}
        self.consents, self.fences = fences.consents_in(fields), fences.fences_in(fields)
        self.placements: dict[str, set[str]] = {}
        """The spaces in which each project has memories."""
        for project, space in _PLACEMENTS.rows(db):
            self.placements.setdefault(project, set()).add(space)
        self.waiting: list[Waiting] = []
        self.recorded = {id: each for id, each in spaces.held(db).items() if id not in self.left}
        self.spaces = {id: self._in_force(space) for id, space in self.recorded.items()}
        rules = (Waiting(id, REMOTE_RULE + r) for id, s in self.spaces.items() for r in s.remotes)
        self.unagreed = [rule for rule in rules if not self.has_consent(*rule)]
        """A teammate's rules that name an owner. They take only projects that are new here."""
        self.space_names = {SHARED: SHARED, LOCAL: LOCAL} | {
            i: s.name for i, s in self.spaces.items()
        }
        runner = state.get(db, *RUNNER)
        self.runner_space: str | None = runner if runner and self.holds_only(runner) else None
        """Where a short-lived home saves everything, for as long as it holds no other space."""
        self.names: dict[str, str] = {}
        self.private: set[str] = set()
        self.merged: dict[str, str] = {}
        self.claims: dict[str, set[str]] = defaultdict(set)
        self.records: dict[str, list[str]] = defaultdict(list)
        self.traces: dict[str, tuple[str, str]] = {}
        self.traced: dict[str, list[str]] = defaultdict(list)
        """For each remote and root commit, the names of the projects that have it."""
        self.items = [(id, rule) for id, space in self.spaces.items() for rule in space.rules]
        """The rules, claims and merges of named spaces that are in force."""
        for row in _RECORDS.rows(db):
            self._take(*row)
        self.in_named_spaces = [key for key, ids in self.claims.items() if any(map(is_named, ids))]
        in_force = {token_of(*each) for each in self.items}
        self.outside = [fence for fence in self.fences if fence.token not in in_force]
        """The fences of what this machine cannot place by itself."""
        self.rosters: tuple[str | None, dict[str, Roster]] = None, {}
        """Kept here by `rosters.py`, with their version."""

    def holds_only(self, space: str) -> bool:
        return {space, LOCAL}.issuperset(set(self.spaces).union(*self.placements.values()))

    def has_consent(self, space: str, item: str) -> bool:
        return space in self.trusted or token_of(space, item) in self.consents

    def may_take(self, space: str, item: str, projects: Iterable[str]) -> bool:
        elsewhere = (key == GLOBAL or self.placements.get(key, set()) - {space} for key in projects)
        return not is_named(space) or self.has_consent(space, item) or not any(elsewhere)

    def left_at(self, project: str) -> float:
        """When this machine left a space that claimed the project. 0 if it never did."""
        return self.left_projects.get(_short_hash(project), 0.0)

    def _in_force(self, space: Space) -> Space:
        asking = [REMOTE_RULE + each for each in space.remotes if not names_an_owner(each)]
        asking += [FOLDER_RULE + each for each in space.folders]
        waiting = [rule for rule in asking if not self.has_consent(space.id, rule)]
        self.waiting += [Waiting(space.id, rule) for rule in waiting]
        return replace(
            space,
            remotes=[each for each in space.remotes if REMOTE_RULE + each not in waiting],
            folders=[each for each in space.folders if FOLDER_RULE + each not in waiting],
        )

    def _take(
        self, record: str, name: str, private: int, target: str | None, claimed: int, seen: str
    ) -> None:
        key, space = project_key(name), space_of(record)
        if space in self.left:
            return
        items = {claim_of(name): [key]} if claimed or not target else {}
        if target:
            items[merge_of(name, target)] = [key, project_key(target)]
        if held_up := [item for item in items if not self.may_take(space, item, items[item])]:
            self.waiting += [Waiting(space, item) for item in held_up if claimed or target]
            if len(held_up) == len(items) or claim_of(name) in held_up:
                return
            target = None
        if is_named(space) and (claimed or target):
            self.items += [(space, item) for item in items if item not in held_up]
        self.names[key] = name
        self.records[key].append(record)
        if private:
            self.private.add(key)
        if target:
            self.merged.setdefault(key, target)
        if claimed:
            self.claims[key].add(space)
        if seen:
            self.traces[record] = name, seen
            for field in seen.split("\n"):
                self.traced[field].append(name)


def of(db: Db) -> Directory:
    here: dict[object, Directory] = db.kept
    if Directory not in here:
        version = state.version(db)
        if len(_by_version) >= _MOST_KEPT:
            _by_version.clear()
        here[Directory] = _by_version.get(version) or Directory(db)
        if version:
            _by_version[version] = here[Directory]
    return here[Directory]


def note_left_projects(db: Db, names: Iterable[str], now: float) -> None:
    """Their transcripts and notes stay on the disk, and must not be imported again."""
    state.put_all(db, _LEFT_PROJECT_TOPIC, dict.fromkeys(map(_short_hash, names), now))
    state.renew_version(db)


def _short_hash(project: str) -> str:
    return sha256(project_key(project).encode(errors="replace")).hexdigest()[:8]
