"""A whole sync with a synced folder. "In sync" says only that this copy of it has everything."""

from itertools import filterfalse
from pathlib import Path

from ygg_sync.git.encryption import Keyring
from ygg_sync.git.errors import Refused, SyncError, Unreachable, from_os_error
from ygg_sync.git.exchange import Exchange
from ygg_sync.git.layout import Layout
from ygg_sync.git.location import Location
from ygg_sync.git.media.medium import Known, Remains, check_drive
from ygg_sync.git.meeting import (
    GONE,
    ONLY_FETCHED,
    Admitter,
    Meeting,
    Options,
    Outcome,
    check_this_machine,
)
from ygg_sync.git.plan import BucketPlan, SyncPlan
from ygg_sync.git.synced_folder import listing
from ygg_sync.git.synced_folder.files import FolderFiles
from ygg_sync.git.synced_folder.listing import Edition, Entry
from ygg_sync.git.synced_folder.strays import Strays
from ygg_sync.space_keys import is_bookkeeping

# No listing has this tip, so the next sync that may write still looks for files to remove.
_UNTIDIED = "untidied"
_OTHERS = (
    "{} of its files are in plain text or under another key, and are not taken in. The machine "
    "that wrote them sends them again at its next sync. If it was yours and is gone, add --repair, "
    "which takes in those that it can open and removes them all"
)


class FolderSync(Meeting):
    _files: FolderFiles

    def __init__(
        self,
        admitter: Admitter,
        location: Location,
        known: Known,
        keys: Keyring,
        options: Options,
        outcome: Outcome,
        *,
        may_create: bool,
    ) -> None:
        super().__init__(admitter, location, known, keys, options, outcome)
        self._folder, self._may_create = Path(location.address), may_create
        self._must_repair = self._must_salvage = options.repair

    def run(self) -> None:
        try:
            while not self._round():
                pass
        except OSError as error:
            raise from_os_error(error) from None

    def _round(self) -> bool:
        """False if another is needed."""
        editions = self._look()
        edition = listing.chosen(editions, self._known.era)
        marker = edition.marker() if edition else None
        if not self._catch_ups and self._is_idle(listing.tip_of(editions)):
            self._layout_of(marker)
            self.outcome.in_sync = True
            return True

        def files_in(layout: Layout) -> FolderFiles:
            own = edition or Edition.new(1, self._admitter.space, layout.encryption)
            entries, is_known = editions.get(own, []), own.name == self._known.era
            checked = self._known.checked if is_known else {}
            now = listing.digests_of(entries)
            changed = {part for part in now if now[part] != checked.get(part)}
            self._files = FolderFiles(self._folder, own, layout, entries, changed)
            return self._files

        exchange = self._open(marker, files_in, lambda plan, each: each.write(plan, self._files))
        plan = exchange.compare(read_all=self._must_repair or self._options.rekey)
        others = [each for each in editions if each != self._files.edition]
        if self._options.dry_run:
            self.outcome.warnings += [_OTHERS.format("Some")] if others else []
            self._predict(plan, is_empty=not editions)
            return True
        salvaged = [self._strays(each, editions) for each in others if self._must_salvage]
        lines = (lines for each in salvaged for lines in each.lines(self._admitter.space))
        self.outcome.warnings += self._receive(plan, exchange, lines)
        self._must_salvage = False
        for each in salvaged:
            self._take(each.lines)
        if salvaged:
            return False
        if self._options.fetch_only:
            self.outcome.in_sync = bool(editions) and not plan.rewrite
            self.outcome.warnings += [] if self.outcome.in_sync else [ONLY_FETCHED]
            if self.outcome.in_sync:
                self._note(_UNTIDIED, self._files.edition.name, plan, exchange.layout)
            return True
        self.outcome.deleted += plan.moves().delete_there
        if self._renews_key() and not (self.outcome.rekeyed or self.outcome.repaired):
            plan, exchange = self._under_new_key(plan, exchange)
        self.outcome.created |= not editions
        self.outcome.warnings += [GONE] if self._known.tip and not editions else []
        self._send(plan, exchange)
        self._clear(editions, plan)
        self.outcome.repaired, self.outcome.rekeyed = self._options.repair, self._options.rekey
        self._must_repair = False
        self.outcome.erased = self.outcome.removed_text
        if self.outcome.removed_text or self._renews_key():
            self.outcome.warnings.append(f"old text may remain elsewhere: {Remains.PROVIDER.value}")
        entries, edition = self._files.entries(), self._files.edition
        entries = [each for each in entries if listing.part_of(each.name) not in self._files.failed]
        self._known.checked = listing.digests_of(entries)
        self._note(listing.tip_of({edition: entries}), edition.name, plan, exchange.layout)
        return self._has_caught_up(plan)

    def _look(self) -> dict[Edition, list[Entry]]:
        editions, is_there = listing.editions_in(self._folder), self._folder.is_dir()
        if self._folder.exists() and not is_there:
            raise Refused("it is a file. For one of ygg's bundles, use --bundle")
        if is_there or self._may_create:
            check_drive(self._location, self._known, exists=bool(editions))
        if not (is_there or self._may_create):
            raise Unreachable("the folder is not there. Mount it, or add --init to make it")
        if not (editions or self._known.tip or self._may_create):
            # Written now, it could be plain text in a folder that was meant to be encrypted.
            raise Refused(
                "it holds nothing of ygg's yet. If another machine has synced with it, wait for "
                "its files. Otherwise add --init"
            )
        return editions

    def _under_new_key(self, old: SyncPlan, exchange: Exchange) -> tuple[SyncPlan, Exchange]:
        """The files of the old edition go once the new one is written."""
        if exchange.layout.encryption and not self._new_layout:
            return old, exchange
        layout = self._new_layout or self._keys.create(self._admitter.space)
        edition = Edition.new(
            self._files.edition.number + 1, self._admitter.space, layout.encryption
        )
        self._files = FolderFiles(self._folder, edition, layout, [])
        plan = (exchange := self._exchange(self._files)).compare(read_all=False)
        check_this_machine(plan)  # The folder may hold the only sound copy.
        return plan, exchange

    def _send(self, plan: SyncPlan, exchange: Exchange) -> None:
        if self._may_create and not self._folder.is_dir():
            if not self._folder.parent.is_dir():
                raise SyncError(f"{self._folder.parent} is not there. Mount it, or make it first")
            self._folder.mkdir()
        self.outcome.sent += filterfalse(is_bookkeeping, exchange.write(plan, self._files))
        self.outcome.removed_text |= bool(plan.moves().delete_there)
        waiting = 0
        for bucket, planned in plan.buckets.items():
            # What cannot be read may hold a deleted text. Its writer sends the rest again.
            for entry in self._files.unread(bucket):
                erases = _has_new_delete(planned) or self._files.names_any(entry, planned.ended)
                if erases or self._must_repair or self._files.is_abandoned(entry):
                    self._files.remove([entry.path])
                    self.outcome.removed_text |= erases
                else:
                    waiting += 1
        if waiting:
            self.outcome.warnings.append(
                f"{waiting} of its files have not arrived whole, and a later sync takes what they "
                "hold. If they are kept only in the cloud, make the folder available offline"
            )

    def _strays(self, edition: Edition, editions: dict[Edition, list[Entry]]) -> Strays:
        marker = edition.marker()
        layout = self._keys.at_hand(marker.encryption, marker.space, tries=self._must_salvage)
        return Strays(self._folder, editions[edition], layout, self._replicas)

    def _clear(self, editions: dict[Edition, list[Entry]], plan: SyncPlan) -> None:
        is_deleting = any(map(_has_new_delete, plan.buckets.values())) and not self._renews_key()
        for edition in editions.keys() - {self._files.edition}:
            staying, has_erased = self._strays(edition, editions).clear(
                all_of_them=self._must_repair, is_deleting=is_deleting
            )
            self.outcome.removed_text |= has_erased
            self.outcome.warnings += [_OTHERS.format(staying)] if staying else []


def _has_new_delete(planned: BucketPlan) -> bool:
    return not planned.ended.isdisjoint(planned.moves.send + planned.moves.delete_there)
