"""Which space a chat belongs to, and whether it may leave this machine.

A chat is sent only within its project's space, and only after its machine's owner has agreed to
that for this space. It stays local if it also worked elsewhere, if its folder is not known, or if
its project has changed spaces since.

Nobody looks at a chat before it leaves. So the consent covers the rules and claims that the space
had when it was given, and the person's own. One that a teammate adds later sends no chat.
"""

import os
from collections.abc import Iterable
from functools import cache
from itertools import chain

import msgspec
from msgspec.structs import replace

from ygg.domain import fences
from ygg.domain.chat import Chat, Heading, chat_of, stem_of
from ygg.domain.keys import project_record_key
from ygg.domain.space_rules import FOLDER_RULE, REMOTE_RULE
from ygg.store.chats import index, keys, sources
from ygg.store.chats.sources import Source
from ygg.store.context import Context
from ygg.store.log import changes, digests, lineage
from ygg.store.placing import directory, other_spaces, spaces
from ygg.store.placing.projects import Projects
from ygg.store.recovery import damage
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.store.transaction import Transaction, batches
from ygg.system.places.projects import Place
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, SHARED, space_of

CHATS_PER_WRITE = 100
_CONSENTS, _SETTLED = "chats_sent_in", ("chats", "settled")
# After more changes than this, it is as quick to look at every chat.
_MOST_NEWS = 5000


def consents(chats: Db) -> set[str]:
    """The spaces within which this machine's chats are sent."""
    return set(state.all_of(chats, _CONSENTS))


def give_consents(db: Db, chats: Db, wanted: Iterable[str]) -> None:
    items = directory.of(db).items
    state.put_all(chats, _CONSENTS, {id: [i for of, i in items if of == id] for id in wanted})
    look_again(chats)


def end_consents(chats: Db, wanted: Iterable[str]) -> None:
    state.put_all(chats, _CONSENTS, dict.fromkeys(wanted))
    look_again(chats)


def look_again(chats: Db) -> None:
    """Have the next `settle` check every chat, even if one is under way."""
    state.put(chats, *_SETTLED, [os.urandom(8).hex(), None])


class Placer:
    """It holds for one snapshot of the memories, `db`, which have the spaces and projects."""

    def __init__(self, context: Context, db: Db, chats: Db) -> None:
        self._db = db
        self.projects = context.projects(db)
        self._agreed: dict[str, list[str]] = state.all_of(chats, _CONSENTS)
        self.author = context.settings.machine_name(), int(context.clock() * 1000)
        self._belonging = cache(self._work_out)

    def place(
        self, heading: Heading, source: Source, *, is_new: bool
    ) -> tuple[Heading, Source, str]:
        """For this machine's own chat: the two as they should be now, and the key's space."""
        places = msgspec.json.encode(source.places)
        project, home, is_mixed, is_contested, is_agreed = self._belonging(places)
        source = replace(source, is_mixed=source.is_mixed or is_mixed)
        is_apart = source.is_mixed or is_contested
        if not is_new and home != heading.home:
            source = replace(source, is_held_back=True)
        may_leave = source.is_placed and not (is_apart or source.is_held_back)
        is_sent = may_leave and is_agreed and home not in self.projects.closed
        heading = replace(heading, project=project, home=home, is_apart=is_apart)
        return heading, source, home if is_sent else LOCAL

    def was_moved(self, row: index.Row) -> bool:
        """A move ends the project's record in the old space. A namesake elsewhere does not."""
        if not has_left(self.projects, row.project_key, row.home):
            return False
        first = project_record_key(self.projects.resolve(row.project_key), row.home)
        now = lineage.current(self._db, first)
        is_given_up = now != first and not changes.of_key(self._db, now)
        return is_given_up or (
            row.home == SHARED and self.projects.has_left_shared(row.project_key)
        )

    def _work_out(self, places: bytes) -> tuple[str, str, bool, bool, bool]:
        start, *others = msgspec.json.decode(places, type=list[Place])
        there = Projects(self._db, start)
        name = there.resolve(there.here)
        home, hidden = _home_of(there, name), set(there.hidden_from(name))

        def is_foreign(place: Place) -> bool:
            is_private = not hidden.isdisjoint(there.family(there.identify(place)[0]))
            return is_private or other_spaces.is_elsewhere(self._db, place, home)

        is_mixed, is_contested = any(map(is_foreign, others)), len(there.named_spaces(name)) > 1
        return name, home, is_mixed, is_contested, self._is_agreed(there, name, start, home)

    def _is_agreed(self, projects: Projects, name: str, start: Place, home: str) -> bool:
        if home not in self._agreed or home == SHARED:
            return home in self._agreed
        space = projects.spaces[home]
        placing = [
            *map(fences.claim_of, projects.family(name)),
            *(REMOTE_RULE + rule for rule in space.remotes_matching(start)),
            *(
                FOLDER_RULE + f
                for f in space.folders
                if replace(space, folders=[f]).has_folder_of(start)
            ),
        ]
        agreed, known = self._agreed[home], projects.directory
        return any(item in agreed or known.has_consent(home, item) for item in placing)


def _home_of(projects: Projects, name: str) -> str:
    """A space that this machine is leaving, or was taken out of, is still its projects' home."""
    named = projects.named_spaces(name)
    return min(named) if named and not projects.is_local(name) else projects.space_of(name)


def is_due(db: Db, chats: Db) -> bool:
    return bool(state.get(chats, *_SETTLED) != [state.version(db), changes.position(chats)])


def settle(context: Context, store: Store) -> None:
    """Bring every chat to where it belongs, now that spaces, projects or consents have changed."""
    with context.store.read() as db, store.read() as chats:
        if not is_due(db, chats):
            return
        version, position = state.version(db), changes.position(chats)
        was = state.get(chats, *_SETTLED)
        was_version, was_position = was or (None, None)
        if (
            was_position is not None
            and was_version == version
            and position - was_position < _MOST_NEWS
        ):
            rows = index.by_key(chats, changes.keys_after(chats, was_position, _MOST_NEWS)[0])
        else:
            rows = list(index.newest_first(chats))
        placer = Placer(context, db, chats)
        misplaced = [
            row.key for batch in batches(rows) for row in _misplaced(placer, chats, list(batch))
        ]
        left = placer.projects.directory.left
        ended = left.intersection({*changes.named_spaces(chats), *consents(chats)})
    for batch in batches(misplaced, CHATS_PER_WRITE):
        with context.store.read() as db, store.write() as transaction:
            _move(Placer(context, db, transaction.db), transaction, batch)
    for space in ended:
        _erase_space(store, space)
    with store.write() as transaction:
        if state.get(transaction.db, *_SETTLED) == was:
            state.put(transaction.db, *_SETTLED, [version, position])


def _misplaced(placer: Placer, chats: Db, rows: list[index.Row]) -> Iterable[index.Row]:
    own, projects = sources.own(chats, (stem_of(row.key) for row in rows)), placer.projects
    lacking = {each.key for each in damage.lost(chats)}
    for row in rows:
        space = space_of(row.key)
        if row.home in projects.directory.left:
            yield row
        elif space in projects.closed:  # The others keep what this machine has sent them.
            continue
        elif row.key in lacking or not row.project_key:
            continue  # A move would erase the copies that still have its missing part.
        elif found := own.get(stem_of(row.key)):
            heading, _, wanted = placer.place(Heading(home=row.home), found[1], is_new=False)
            # As with memories, making a project local takes back nothing that has been sent.
            is_kept = space != LOCAL == heading.home and not placer.was_moved(row)
            is_same = is_kept or (wanted, heading.home) == (space, row.home)
            if not is_same or heading.is_apart != row.is_apart:
                yield row
        # Only a machine that keeps a copy may end another's chat, or the last copy could go.
        elif placer.was_moved(row) and has_home_here(projects, row.project_key):
            yield row


def has_left(projects: Projects, project: str, space: str) -> bool:
    """A chat can arrive before its project's claim does, so only another claim counts."""
    if space == SHARED and projects.has_left_shared(project):
        return True
    return space != LOCAL and bool(claims := projects.claims(project)) and space not in claims


def has_home_here(projects: Projects, project: str) -> bool:
    """For one that has left a space: whether this machine holds the space that it went to."""
    return bool(projects.claims(project) or projects.named_spaces(project))


def _move(placer: Placer, transaction: Transaction, misplaced: Iterable[str]) -> None:
    """In one write, since chats share most of their words, and each write counts all of those."""
    db, projects = transaction.db, placer.projects
    dropped: list[str] = []
    written: dict[str, list[Change]] = {}
    for key in misplaced:
        line = keys.lines(db, [stem := stem_of(key)])[stem]
        held = changes.of_keys(db, line.live)
        if stem in written or not (chat := chat_of(held.get(key, ()))):
            continue  # Moving one of a chat's keys ends its others.
        heading, space = chat.heading, LOCAL
        if heading.home in projects.directory.left:
            sources.close(db, [stem])
            if line.live[1:]:  # At once, or its other key could be moved into this one.
                transaction.drop([key])
            else:
                dropped.append(key)
            continue
        if found := sources.own(db, [stem]).get(stem):
            heading, source, space = placer.place(heading, found[1], is_new=False)
            sources.put(db, {found[0]: source})
        else:
            heading = replace(heading, home=_home_of(projects, heading.project))
        moved = Chat(heading, chat.turns)
        written[stem] = keys.changes_for(moved, stem, space, line, held, placer.author)
    transaction.add(chain.from_iterable(written.values()))
    if dropped:
        transaction.drop(dropped)


def _erase_space(store: Store, space: str) -> None:
    while True:
        with store.write() as transaction:
            if some := changes.some_keys(transaction.db, space, CHATS_PER_WRITE):
                transaction.drop(some)
                continue
            end_consents(transaction.db, [space])
            spaces.drop(transaction.db, space)
            digests.drop(transaction.db, space)
            return
