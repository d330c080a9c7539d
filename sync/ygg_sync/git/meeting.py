"""What a sync does with any place: admit it, obey its roster, compare, and take what is new.

`sync.py` adds how to publish through git, and `synced_folder/` how to publish as plain files.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, filterfalse
from typing import Protocol

from ygg_sync.change import Change, rank
from ygg_sync.digest import ROOT, bucket_of
from ygg_sync.git.encryption import Keyring
from ygg_sync.git.errors import (
    Damaged,
    Declined,
    Paused,
    Refused,
    SyncError,
)
from ygg_sync.git.exchange import (
    Exchange,
    Files,
    Progress,
    doomed_by,
    in_batches,
    no_progress,
)
from ygg_sync.git.layout import Layout, Marker
from ygg_sync.git.location import Location, drive_of
from ygg_sync.git.media.medium import Known
from ygg_sync.git.plan import Doomed, Moves, SyncPlan
from ygg_sync.replica import Replica, take_in
from ygg_sync.roster import key_of
from ygg_sync.space_keys import is_bookkeeping, is_chat

# Writes made here during a sync get this many more rounds, and then wait for the next sync.
_MAX_CATCH_UPS = 2
GONE = (
    "what the last sync left there was gone, so it was written anew. "
    "If it should be on a drive, check that the drive is mounted"
)
ONLY_FETCHED = "it was only fetched, and lacks what is new here"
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
    fetch_only: bool = False
    rekey: bool = False
    resume: bool = False
    """The person confirms that no revoked machine can reach the place."""
    progress: Progress = no_progress


@dataclass
class Outcome:
    """Filled in as the sync goes, so that it is true after a failure too."""

    received: list[str] = field(default_factory=list)
    """The key of each change."""
    received_ids: list[bytes] = field(default_factory=list)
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


class Meeting(ABC):
    _replicas: list[Replica]

    def __init__(
        self,
        admitter: Admitter,
        location: Location,
        known: Known,
        keys: Keyring,
        options: Options,
        outcome: Outcome,
    ) -> None:
        self.outcome = outcome
        self._admitter = admitter
        self._location = location
        self._known = known
        self._keys = keys
        self._options = options
        self._new_layout: Layout | None = None
        self._must_ask = admitter.can_ask and (options.resume or not known.tip)
        self._had_synced, self._first_encryption = bool(known.tip), known.encryption
        self._catch_ups = 0

    @abstractmethod
    def run(self) -> None:
        """Raises SyncError unless the place has all that was here, and the reverse."""

    def _is_idle(self, tip: str) -> bool:
        options = self._options
        is_routine = not (options.repair or options.rekey or options.resume or options.dry_run)
        return is_routine and tip == self._known.tip and self._admitter.has_no_news()

    def _open(
        self,
        marker: Marker | None,
        files_in: Callable[[Layout], Files],
        send_alone: Callable[[SyncPlan, Exchange], object],
    ) -> Exchange:
        """The rosters come first, so that nothing goes where a revocation or unshare forbids."""
        self._replicas = self._admitter.admit(
            marker.space if marker else None,
            lambda key: list(files_in(self._opened(marker)).read(bucket_of(key)).lines.values()),
        )
        exchange = self._exchange(files_in(self._layout_of(marker)))
        if self._options.rekey and not self._new_layout:
            if not (old := exchange.layout.encryption):
                raise Refused("it is not encrypted. To encrypt it, use --encrypt --repair")
            self._new_layout = self._keys.replace(old, self._admitter.space)
        is_rekeyed = self._had_synced and exchange.layout.encryption != self._first_encryption
        try:
            has_new_key = self._renews_key() or is_rekeyed
            self._admitter.meet(
                exchange.roster_lines(), has_new_key=has_new_key, is_empty=not marker
            )
        except Paused:
            # The other machines that sync here have to hear of the revocation too.
            may_send = not (self._options.dry_run or self._options.fetch_only)
            if marker and may_send and (plan := exchange.roster_alone()).rewrite:
                send_alone(plan, exchange)
            raise
        if not (self._must_ask or self._options.dry_run):
            self._admitter.join()
        return exchange

    def _exchange(self, files: Files) -> Exchange:
        return Exchange(self._replicas, files, self._options.progress)

    def _receive(
        self, plan: SyncPlan, exchange: Exchange, salvaged: Iterable[list[bytes]] = ()
    ) -> list[str]:
        """Returns a fault for each line that was set aside."""
        deleted = plan.moves().delete_here
        if self._admitter.distrusts and deleted:
            self.outcome.warnings.append(
                f"{len(deleted)} of its deletes may be a revoked machine's, and were not "
                "taken. Each other machine sends its own again when it has the new passphrase"
            )
            deleted = []
        self._ask_before(chain(exchange.deleting(plan), salvaged))
        self._take(partial(exchange.arriving, plan))
        self.outcome.conflicts += plan.conflicts()
        self.outcome.deleted += deleted
        if invalid := [line for each in plan.buckets.values() for line in each.invalid]:
            self._replicas[0].set_aside(invalid, str(self._location))
        return [f"change {line.id.hex()} was set aside because {line.reason}" for line in invalid]

    def _note(self, tip: str, era: str, plan: SyncPlan | None, layout: Layout) -> None:
        """What the place holds now."""
        self._known.tip, self._known.era = tip, era
        if plan:
            self._known.root, self._known.chats = map(str, plan.roots)
        self._known.space, self._known.encryption = self._admitter.space, layout.encryption
        self._known.drive = drive_of(self._location)

    def _renews_key(self) -> bool:
        options = self._options
        return options.rekey or (options.encrypt and options.repair and not self._first_encryption)

    def _opened(self, marker: Marker | None) -> Layout:
        return self._keys.unlock(marker.encryption, marker.space) if marker else Layout()

    def _predict(self, plan: SyncPlan, *, is_empty: bool) -> None:
        self.outcome.conflicts = plan.conflicts()
        moves = plan.moves()
        shown = self.outcome.plan = Moves(
            *(list(filterfalse(is_bookkeeping, keys)) for keys in moves)
        )
        self.outcome.received, self.outcome.sent = shown.receive, shown.send
        self.outcome.deleted = shown.delete_here + shown.delete_there
        if plan.faults:
            raise Damaged(listed(plan.faults))
        self.outcome.in_sync = not (is_empty or any(moves))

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
                new, _ = take_in(replica, lines, self, str(self._location))
                self._admitter.follow(new)
                self.outcome.received_ids += (each.id for each in new if not is_chat(each.key))
                self.outcome.received += filterfalse(is_bookkeeping, (each.key for each in new))

    def _has_caught_up(self, plan: SyncPlan) -> bool:
        check_this_machine(plan)
        now = (replica.fingerprints([ROOT])[0] for replica in self._replicas)
        self.outcome.in_sync = not plan.buckets or list(now) == plan.roots
        self._catch_ups += 1
        return self.outcome.in_sync or self._catch_ups > _MAX_CATCH_UPS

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


def check_this_machine(plan: SyncPlan) -> None:
    if damaged := sum(bucket.damaged_here for bucket in plan.buckets.values()):
        raise SyncError(
            f"{damaged} of this machine's changes are damaged and were not sent. "
            "Run `ygg reindex`, then sync again"
        )


def listed(faults: list[str]) -> str:
    more = len(faults) - _SHOWN_FAULTS
    return "; ".join(faults[:_SHOWN_FAULTS]) + (f"; and {more} more" if more > 0 else "")
