"""A whole sync, in rounds. A round fetches the branch, compares it with the store, and so gets a
plan. Then it acts: it takes what is new, publishes a commit, and erases what was deleted.

Another round follows if the branch moved meanwhile, or the store did. A dry run stops at the plan.
If neither has changed since the last sync, there is nothing to compare, and the store stays closed.

A space and its chats share one plan and one commit, so whatever holds for a place holds for both.
"""

import random
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, filterfalse
from typing import Protocol

from ygg_sync.change import Change, rank
from ygg_sync.digest import BUCKETS, ROOT, bucket_of
from ygg_sync.git.commits import NOTHING, Commit, Contents, Draft, chats_era, new_era, read_contents
from ygg_sync.git.encryption import Keyring
from ygg_sync.git.errors import (
    Damaged,
    Declined,
    Paused,
    Refused,
    SyncError,
    Unreachable,
    from_os_error,
)
from ygg_sync.git.exchange import (
    BranchFiles,
    Exchange,
    Progress,
    doomed_by,
    in_batches,
    no_progress,
)
from ygg_sync.git.layout import MARKER, Layout, Marker
from ygg_sync.git.location import drive_of
from ygg_sync.git.media.medium import Medium, Remains
from ygg_sync.git.plan import Doomed, Moves, SyncPlan
from ygg_sync.git.salvage import Salvage
from ygg_sync.replica import Replica, take_in
from ygg_sync.roster import key_of
from ygg_sync.space_keys import is_bookkeeping, is_chat

# A round is lost when another machine publishes first, so this many machines can sync at once.
_MAX_RACES = 20
_MAX_BACKOFF_S = 0.3
# Writes made here during a sync get this many more rounds, and then wait for the next sync.
_MAX_CATCH_UPS = 2
_SHOWN_FAULTS = 3

LinesOf = Callable[[str], list[bytes]]
"""The lines that the place has in a key's bucket. It may ask for the passphrase."""


class Admitter(Protocol):
    space: str
    can_ask: bool
    distrusts: bool
    """Whether a revoked machine may have written what is there."""

    def has_no_news(self) -> bool:
        """Whether this machine is as the last sync left it, and that sync succeeded."""

    def admit(self, carried: str | None, lines_of: LinesOf) -> list[Replica]:
        """The space and its chats, for a place that carries this one or none. Raises Refused."""

    def meet(self, roster_lines: list[bytes], *, has_new_key: bool, is_empty: bool = False) -> None:
        """Obeys the place's roster. Raises Refused or Paused."""

    def approves(self, doomed: Iterable[Doomed]) -> bool:
        """Shows a person what a first meeting would delete, before anything changes."""

    def join(self) -> None:
        """Called once nobody can say no, before anything else is stored."""

    def follow(self, new: list[Change]) -> None:
        """Erase what these changes take along in another set, before that could be sent."""


@dataclass(frozen=True, kw_only=True)
class Options:
    encrypt: bool = False
    repair: bool = False
    dry_run: bool = False
    rekey: bool = False
    resume: bool = False
    """The person confirms that no revoked machine can reach the place."""
    progress: Progress = no_progress


@dataclass
class Outcome:
    """Filled in as the sync goes, so that it is true after a failure too."""

    received: list[str] = field(default_factory=list)
    """The key of each change."""
    sent: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    """The keys whose text was removed, here or there."""
    conflicts: list[str] = field(default_factory=list)
    plan: Moves | None = None
    """Only from a dry run."""
    recognised: bool = False
    """The place is ygg's or empty, and this machine has any key that it needs."""
    created: bool = False
    """The place held nothing before."""
    in_sync: bool = False
    removed_text: bool = False
    erased: bool = False
    repaired: bool = False
    rekeyed: bool = False
    warnings: list[str] = field(default_factory=list)


class Sync:
    _replicas: list[Replica]

    def __init__(
        self, admitter: Admitter, medium: Medium, keys: Keyring, options: Options, outcome: Outcome
    ) -> None:
        self.outcome = outcome
        self._admitter = admitter
        self._medium = medium
        self._keys = keys
        self._options = options
        self._known = medium.known
        self._workspace = medium.workspace
        self._must_rebuild = options.repair and not options.dry_run
        self._new_layout: Layout | None = None
        self._must_ask = admitter.can_ask and (options.resume or not self._known.tip)
        self._had_synced, self._first_encryption = bool(self._known.tip), self._known.encryption
        self._catch_ups = 0
        self._old_text = "deleted text"

    def run(self) -> None:
        """Raises SyncError unless the repository has all that was here, and the reverse."""
        try:
            with self._medium.held, closing(self._workspace):
                if self._options.repair:
                    self._medium.drop_cache()
                for number in range(_MAX_RACES):
                    try:
                        if self._round(is_first=number == 0):
                            return
                    except Damaged:
                        if not self._medium.drop_cache():
                            raise
        except Damaged as error:
            raise self._with_advice(error) from None
        except OSError as error:
            raise from_os_error(error) from None
        raise SyncError("its branch stays locked, or other machines keep moving it. Sync again")

    def _round(self, *, is_first: bool) -> bool:
        """Compare, plan, then act. False if another round is needed."""
        try:
            tip = self._medium.fetch()
            contents = read_contents(self._workspace, tip) if tip else NOTHING
        except Damaged as error:
            layout = self._salvage_everything()
            if not self._must_rebuild:
                raise Damaged(_listed([str(error), *self._medium.suspects])) from None
            return self._rebuild(layout, new_era())
        is_doubtful = bool(self._medium.suspects) or not contents.is_whole
        if is_first and contents.commit and not is_doubtful and self._is_idle(contents.commit):
            layout = self._layout_of(contents.marker)
            self.outcome.in_sync = self._settle(contents.commit, None, layout)
            return self.outcome.in_sync
        self._replicas = self._admitter.admit(
            contents.marker.space if contents.marker else None,
            lambda key: self._lines_of(key, contents),
        )
        exchange = self._exchange(self._layout_of(contents.marker), contents)
        if self._options.rekey and not self._new_layout:
            if not (old := exchange.layout.encryption):
                raise Refused("it is not encrypted. To encrypt it, use --encrypt --repair")
            self._new_layout = self._keys.replace(old, self._admitter.space)
        self._meet(exchange, contents)
        plan = exchange.compare(read_all=self._options.repair or self._options.rekey or is_doubtful)
        if self._options.dry_run:
            self._predict(plan, contents)
            return True
        return self._act(plan, exchange, contents)

    def _is_idle(self, head: Commit) -> bool:
        options = self._options
        is_routine = not (options.repair or options.rekey or options.resume or options.dry_run)
        return is_routine and head.id == self._known.tip and self._admitter.has_no_news()

    def _meet(self, exchange: Exchange, contents: Contents) -> None:
        """The rosters come first, so that nothing goes where a revocation or unshare forbids."""
        is_rekeyed = self._had_synced and exchange.layout.encryption != self._first_encryption
        try:
            has_new_key = self._renews_key() or is_rekeyed
            self._admitter.meet(
                exchange.roster_lines(), has_new_key=has_new_key, is_empty=not contents.commit
            )
        except Paused:
            # The other machines that sync here have to hear of the revocation too.
            head, plan = contents.commit, exchange.roster_alone()
            if head and plan.rewrite and not self._options.dry_run:
                parent = head.id if self._medium.keeps_history else None
                self._publish(plan, exchange, head, parent, head.era)
            raise
        if not (self._must_ask or self._options.dry_run):
            self._admitter.join()

    def _renews_key(self) -> bool:
        options = self._options
        return options.rekey or (options.encrypt and options.repair and not self._first_encryption)

    def _lines_of(self, key: str, contents: Contents) -> list[bytes]:
        files = BranchFiles(self._workspace, self._opened(contents.marker), contents.files)
        return list(files.read(bucket_of(key)).lines.values())

    def _opened(self, marker: Marker | None) -> Layout:
        return self._keys.unlock(marker.encryption, marker.space) if marker else Layout()

    def _exchange(self, layout: Layout, contents: Contents) -> Exchange:
        files = BranchFiles(self._workspace, layout, contents.files)
        return Exchange(self._replicas, files, self._options.progress)

    def _predict(self, plan: SyncPlan, contents: Contents) -> None:
        self.outcome.conflicts = plan.conflicts()
        moves = plan.moves()
        shown = self.outcome.plan = Moves(
            *(list(filterfalse(is_bookkeeping, keys)) for keys in moves)
        )
        self.outcome.received, self.outcome.sent = shown.receive, shown.send
        self.outcome.deleted = shown.delete_here + shown.delete_there
        if plan.faults:
            raise Damaged(_listed(plan.faults))
        self.outcome.in_sync = bool(contents.commit) and not any(moves)

    def _act(self, plan: SyncPlan, exchange: Exchange, contents: Contents) -> bool:
        moves, layout, space = plan.moves(), exchange.layout, self._admitter.space
        if self._admitter.distrusts and moves.delete_here:
            self.outcome.warnings.append(
                f"{len(moves.delete_here)} of its deletes may be a revoked machine's, and were not "
                "taken. Each other machine sends its own again when it has the new passphrase"
            )
            moves = moves._replace(delete_here=[])
        salvage = Salvage(self._medium) if plan.unreadable else None
        salvaged = salvage.files(layout, space, plan.unreadable) if salvage else []
        self._ask_before(chain(exchange.deleting(plan), salvaged))
        self._take(partial(exchange.arriving, plan))
        self.outcome.conflicts += plan.conflicts()
        self.outcome.deleted += moves.delete_here
        if invalid := [line for each in plan.buckets.values() for line in each.invalid]:
            self._replicas[0].set_aside(invalid, str(self._medium.location))
        faults = plan.faults + [
            f"change {line.id.hex()} was set aside because {line.reason}" for line in invalid
        ]
        if salvage:
            self._take(partial(salvage.files, layout, only=plan.unreadable))
        if self._new_layout and not (faults or self.outcome.rekeyed):
            self.outcome.deleted += moves.delete_there
            self._old_text = "text under the old passphrase"
            return self._rebuild(self._new_layout, new_era())
        if self._must_rebuild:
            self.outcome.warnings += [f"damaged: {_listed(faults)}"] if faults else []
            self.outcome.deleted += moves.delete_there
            encrypts = self._wants_encryption() and not layout.encryption
            era = contents.commit.era if contents.commit else ""
            return self._rebuild(
                layout, new_era() if faults or moves.delete_there or encrypts else era
            )
        if not plan.unreadable:
            head = self._send(plan, exchange, contents, moves.delete_there)
            if not (head and self._settle(head, plan, layout)):
                return False
        if faults:
            raise Damaged(_listed(faults))
        return self._has_caught_up(plan)

    def _ask_before(self, files: Iterable[list[bytes]]) -> None:
        must_ask, self._must_ask = self._must_ask, False
        if must_ask and not self._admitter.approves(doomed_by(self._replicas[0], files)):
            raise Declined("nothing was changed, here or there")

    def _take(self, files_of: Callable[[str], Iterable[list[bytes]]]) -> None:
        """`files_of` gets the name of each set."""
        self._admitter.join()
        for replica in self._replicas:
            for lines in in_batches(files_of(replica.space)):
                if self._admitter.distrusts:  # The other machines send their own deletes again.
                    roster = key_of(self._admitter.space).encode()
                    lines = [line for line in lines if not (rank(line) or roster in line)]
                new, _ = take_in(replica, lines, self, str(self._medium.location))
                self._admitter.follow(new)
                self.outcome.received += filterfalse(is_bookkeeping, (each.key for each in new))

    def _send(
        self, plan: SyncPlan, exchange: Exchange, contents: Contents, deleted: list[str]
    ) -> Commit | None:
        """The branch's commit afterwards, or None if another machine moved it first."""
        head = contents.commit
        if head and not plan.rewrite:
            return head
        self.outcome.removed_text |= bool(deleted)
        # A commit that removes text has no parent, so that the text leaves the history too.
        parent = head.id if head and self._medium.keeps_history and not deleted else None
        era = head.era if head else ""
        if deleted:
            keeps_chats = head and head.chats and not any(map(is_chat, deleted))
            era = new_era(chats_era(era) if keeps_chats else "")
        if not (commit := self._publish(plan, exchange, head, parent, era)):
            return None
        self.outcome.deleted += deleted
        self.outcome.created |= not head
        if self._known.tip and not head:
            self.outcome.warnings.append(
                "what the last sync left there was gone, so it was written anew. "
                "If it should be on a drive, check that the drive is mounted"
            )
        return commit

    def _publish(
        self, plan: SyncPlan, exchange: Exchange, base: Commit | None, parent: str | None, era: str
    ) -> Commit | None:
        has_chats = bool(base and base.chats) or any(each >= BUCKETS for each in plan.rewrite)
        with closing(Draft(self._workspace)) as draft:
            draft.put(MARKER, exchange.layout.marker(self._admitter.space, has_chats=has_chats))
            sent = exchange.write(plan, draft)
            published = self._medium.publish(draft.commit(base=base, parent=parent, era=era))
        if published:
            self.outcome.sent += filterfalse(is_bookkeeping, sent)
        else:
            time.sleep(random.uniform(0, _MAX_BACKOFF_S))
        return published

    def _settle(self, head: Commit, plan: SyncPlan | None, layout: Layout) -> bool:
        """Erase old objects, and note what the place now holds. False if the branch moved."""
        if not (settled := self._medium.settle(head)):
            return False
        head, remains = settled
        if self._medium.suspects and not self.outcome.repaired:
            found = _listed(self._medium.suspects)
            self.outcome.warnings.append(f"{found} was damaged, but no memory was lost with it")
        if head.era and remains is not Remains.NO:
            # Said once for each delete, unless the user can still do something about it.
            if head.era != self._known.era or remains in (Remains.READ_ONLY, Remains.HISTORY):
                self.outcome.warnings.append(f"{self._old_text} may remain there: {remains.value}")
        elif self.outcome.removed_text:
            self.outcome.erased = True
        self._known.tip, self._known.era = head.id, head.era
        if plan:
            self._known.root, self._known.chats = map(str, plan.roots)
        self._known.space, self._known.encryption = self._admitter.space, layout.encryption
        self._known.drive = drive_of(self._medium.location)
        return True

    def _has_caught_up(self, plan: SyncPlan) -> bool:
        _check_this_machine(plan)
        now = (replica.fingerprints([ROOT])[0] for replica in self._replicas)
        self.outcome.in_sync = not plan.buckets or list(now) == plan.roots
        self._catch_ups += 1
        return self.outcome.in_sync or self._catch_ups > _MAX_CATCH_UPS

    def _rebuild(self, layout: Layout, era: str) -> bool:
        """Write everything anew. Always False, so that another round reads it all back."""
        if self._wants_encryption() and not layout.encryption:
            layout = self._layout_of(None)
            self._old_text = "unencrypted text"
        self._medium.start_over()
        exchange = self._exchange(layout, NOTHING)
        plan = exchange.compare(read_all=False)
        _check_this_machine(plan)  # The repository may hold the only sound copy.
        if commit := self._publish(plan, exchange, None, None, era):
            self._must_rebuild = False
            self.outcome.repaired, self.outcome.rekeyed = self._options.repair, self._options.rekey
            self._settle(commit, plan, layout)
            self._workspace.discard()
        return False

    def _wants_encryption(self) -> bool:
        """A place that was encrypted never gets plain text, even if it was emptied since."""
        return self._options.encrypt or self._known.encryption is not None

    def _layout_of(self, marker: Marker | None) -> Layout:
        layout, space = self._opened(marker), self._admitter.space
        if marker and marker.encryption:
            self._known.encryption = marker.encryption
        elif marker and self._wants_encryption() and not self._options.repair:
            raise Refused(
                "it is not encrypted"
                + ("" if self._options.encrypt else ", but it was at the last sync")
                + ". Nothing was written. To encrypt it, add --encrypt --repair"
                + ("" if self._options.encrypt else "; to accept it as it is, --forget it first")
            )
        elif marker is None and self._options.encrypt:
            layout = Layout() if self._options.dry_run else self._keys.create(space)
        elif marker is None and self._known.encryption:
            layout = self._keys.unlock(self._known.encryption, space)
        self._known.space, self.outcome.recognised = space, True
        return layout

    def _salvage_everything(self) -> Layout:
        salvage = Salvage(self._medium)
        marker = salvage.marker(self._known.space)
        carried = marker.space if marker else salvage.space()
        self._replicas = self._admitter.admit(
            carried,
            lambda _: list(chain(*salvage.files(self._opened(marker), carried or "", None))),
        )
        space = self._admitter.space
        is_unseen = self._medium.location.kind == "remote" and not self._known.tip
        may_be_sealed = salvage.is_sealed or is_unseen
        if marker:
            layout = self._layout_of(marker)
        elif self._known.encryption:
            layout = self._keys.unlock(self._known.encryption, space)
        elif may_be_sealed and self._must_rebuild and not self._options.encrypt:
            raise Refused(
                "it may be encrypted, and its marker is lost. Repair it from a machine that has "
                "synced with it, or add --encrypt to start again"
            )
        else:
            layout = Layout()
        self._admitter.meet([], has_new_key=self._renews_key())
        if not self._options.dry_run:
            self._ask_before(salvage.files(layout, space, None))
            self._take(partial(salvage.files, layout, only=None))
        return layout

    def _with_advice(self, damage: Damaged) -> SyncError:
        self.outcome.erased = False  # A damaged file stays as it is, with whatever it holds.
        if self._medium.is_gone():
            return Unreachable("it disappeared during the sync. Plug the drive in, and sync again")
        if self.outcome.repaired:
            return Damaged(f"it is still damaged after the repair: {damage}. Use a new repository")
        taken = "" if self._options.dry_run else "Whatever could be read was taken. "
        return Damaged(
            f"it is damaged: {damage}. {taken}Add --repair to rebuild it from this machine. "
            "Until then it may keep deleted text"
        )


def _check_this_machine(plan: SyncPlan) -> None:
    if damaged := sum(bucket.damaged_here for bucket in plan.buckets.values()):
        raise SyncError(
            f"{damaged} of this machine's changes are damaged and were not sent. "
            "Run `ygg reindex`, then sync again"
        )


def _listed(faults: list[str]) -> str:
    more = len(faults) - _SHOWN_FAULTS
    return "; ".join(faults[:_SHOWN_FAULTS]) + (f"; and {more} more" if more > 0 else "")
