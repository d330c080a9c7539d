"""The chats that a restore brings back: those that are missing here, and were not forgotten."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from ygg.domain.chat import Heading, id_of, stem_of
from ygg.errors import NotFound, Refusal
from ygg.operations.restore.source import RestoreSource
from ygg.store.chats import index, keys
from ygg.store.chats.intake import Fate, Intake, Verdict
from ygg.store.chats.placing import CHATS_PER_WRITE
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import batches
from ygg_sync.change import is_local, parse
from ygg_sync.space_keys import space_of


class ChatRestore:
    def __init__(
        self,
        context: Context,
        source: RestoreSource,
        arriving_spaces: Collection[str],
        is_wanted: Callable[[str, str], bool],
    ) -> None:
        """`is_wanted` gets a chat's id and its project."""
        self._context, self._source, self._arriving = context, source, arriving_spaces
        self.fates: dict[str, Fate] = {}
        """By id, for each that is wanted."""
        self.returning: dict[str, tuple[Verdict, str]] = {}
        """By its key in the source, each with its space. The verdicts hold no changes."""
        self.of_others = 0
        if not source.chats:
            return
        # A chat that has moved is in the source under several keys, and the first one counts.
        ended = {each.key for each in source.chat_tombstones.values()}
        ordered = sorted(source.chats, key=lambda key: (key in ended, not is_local(key), key))
        with context.store.read_chats() as db:
            for key, verdict in self._judge(db, ordered):
                if id_of(key) in self.fates or not is_wanted(id_of(key), verdict.heading.project):
                    continue
                if not context.owns(verdict.heading):
                    self.of_others += bool(verdict.changes)
                    continue
                self.fates[id_of(key)] = verdict.fate
                if verdict.changes:
                    space = space_of(verdict.changes[0].key)
                    self.returning[key] = verdict._replace(changes=[]), space

    def require_one(self, start: str) -> None:
        found = [id for id in self.fates if id.startswith(start)]
        if found[1:]:
            raise Refusal(f"the id {start} is ambiguous. `ygg restore` lists whole ones")
        if not found:
            raise NotFound(f"the source has no chat {start[:36]}")

    def count(self, fate: Fate) -> int:
        return sum(each is fate for each in self.fates.values())

    def left_out(self) -> dict[str, int]:
        out = (Fate.FORGOTTEN, Fate.LEFT, Fate.ELSEWHERE)
        return dict(Counter(fate.value for fate in self.fates.values() if fate in out))

    def write(self, *, with_tombstones: bool) -> None:
        """Call once the spaces are here. Each is judged again, as the store may have moved on."""
        self._arriving = ()
        if with_tombstones:
            self._write_tombstones()
        for batch in batches(list(self.returning), CHATS_PER_WRITE):
            with self._context.store.chats_to_write().write() as transaction:
                judged = dict(self._judge(transaction.db, batch))
                transaction.add(each for verdict in judged.values() for each in verdict.changes)
            for key, verdict in judged.items():
                self.fates[id_of(key)] = verdict.fate
                if not verdict.changes:
                    del self.returning[key]

    def _write_tombstones(self) -> None:
        """Those that end nothing here. They keep a forgotten chat's transcript from being read."""
        intake = self._intake()
        held = [c for c in self._source.chat_tombstones.values() if intake.holds(space_of(c.key))]
        for batch in batches(held):
            with self._context.store.chats_to_write().write() as transaction:
                lines = keys.lines(transaction.db, (stem_of(each.key) for each in batch))
                transaction.add(each for each in batch if not lines[stem_of(each.key)].live)

    def _intake(self) -> Intake:
        with self._context.store.read() as db:
            return Intake(self._context.projects(db), self._arriving)

    def _judge(self, db: Db | None, wanted: Sequence[str]) -> Iterator[tuple[str, Verdict]]:
        intake = self._intake()
        intake.note_ended(self._source.chat_tombstones.values())
        for key in wanted:
            if not (history := list(map(parse, self._source.chats[key]))):
                for row in index.by_key(db, [key]) if db else ():
                    about = Heading(
                        project=row.project_key, user_id=row.user_id, namespace=row.namespace
                    )
                    yield key, Verdict(Fate.PRESENT, about, [])
                continue
            history += changes.of_key(db, key) if db else ()
            verdict = intake.judge(db, history)
            # The source's deletes are not applied, so a chat that is alive here stays.
            is_here = db and keys.lines(db, [stem_of(key)])[stem_of(key)].live
            if is_here and verdict.fate is not Fate.UPDATED:
                verdict = Verdict(Fate.PRESENT, verdict.heading, [])
            yield key, verdict
