"""A whole sync, in rounds. A round fetches the branch, compares it with the store, and so gets a
plan. Then it acts: it takes what is new, publishes a commit, and erases what was deleted.

Another round follows if the branch moved meanwhile, or the store did. A dry run stops at the plan.
If neither has changed since the last sync, there is nothing to compare, and the store stays closed.

A space and its chats share one plan and one commit, so whatever holds for a place holds for both.
"""

import random
import time
from contextlib import closing
from functools import partial
from itertools import chain, filterfalse

from ygg_sync.digest import BUCKETS
from ygg_sync.git.commits import NOTHING, Commit, Contents, Draft, chats_era, new_era, read_contents
from ygg_sync.git.encryption import Keyring
from ygg_sync.git.errors import (
    Damaged,
    Refused,
    SyncError,
    Unreachable,
    from_os_error,
)
from ygg_sync.git.exchange import (
    BranchFiles,
    Exchange,
)
from ygg_sync.git.layout import MARKER, Layout
from ygg_sync.git.media.medium import Medium, Remains
from ygg_sync.git.meeting import (
    GONE,
    ONLY_FETCHED,
    Admitter,
    Meeting,
    Options,
    Outcome,
    check_this_machine,
    listed,
)
from ygg_sync.git.plan import SyncPlan
from ygg_sync.git.salvage import Salvage
from ygg_sync.space_keys import is_bookkeeping, is_chat

# A round is lost when another machine publishes first, so this many machines can sync at once.
_MAX_RACES = 20
_MAX_BACKOFF_S = 0.3


class Sync(Meeting):
    def __init__(
        self, admitter: Admitter, medium: Medium, keys: Keyring, options: Options, outcome: Outcome
    ) -> None:
        super().__init__(admitter, medium.location, medium.known, keys, options, outcome)
        self._medium = medium
        self._workspace = medium.workspace
        self._must_rebuild = options.repair and not options.dry_run
        self._old_text = "deleted text"

    def run(self) -> None:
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
                raise Damaged(listed([str(error), *self._medium.suspects])) from None
            return self._rebuild(layout, new_era())
        is_doubtful = bool(self._medium.suspects) or not contents.is_whole
        if is_first and contents.commit and not is_doubtful and self._is_idle(contents.commit.id):
            layout = self._layout_of(contents.marker)
            self.outcome.in_sync = self._settle(contents.commit, None, layout)
            return self.outcome.in_sync

        def send_alone(plan: SyncPlan, exchange: Exchange) -> None:
            if head := contents.commit:
                parent = head.id if self._medium.keeps_history else None
                self._publish(plan, exchange, head, parent, head.era)

        files_in = partial(BranchFiles, self._workspace, blobs=contents.files)
        exchange = self._open(contents.marker, files_in, send_alone)
        plan = exchange.compare(read_all=self._options.repair or self._options.rekey or is_doubtful)
        if self._options.dry_run:
            self._predict(plan, is_empty=not contents.commit)
            return True
        return self._act(plan, exchange, contents)

    def _act(self, plan: SyncPlan, exchange: Exchange, contents: Contents) -> bool:
        moves, layout, space = plan.moves(), exchange.layout, self._admitter.space
        salvage = Salvage(self._medium) if plan.unreadable else None
        salvaged = salvage.files(layout, space, plan.unreadable) if salvage else []
        faults = plan.faults + self._receive(plan, exchange, salvaged)
        if salvage:
            self._take(partial(salvage.files, layout, only=plan.unreadable))
        if self._new_layout and not (faults or self.outcome.rekeyed):
            self.outcome.deleted += moves.delete_there
            self._old_text = "text under the old passphrase"
            return self._rebuild(self._new_layout, new_era())
        if self._must_rebuild:
            self.outcome.warnings += [f"damaged: {listed(faults)}"] if faults else []
            self.outcome.deleted += moves.delete_there
            encrypts = self._wants_encryption() and not layout.encryption
            era = contents.commit.era if contents.commit else ""
            return self._rebuild(
                layout, new_era() if faults or moves.delete_there or encrypts else era
            )
        if self._options.fetch_only and (plan.rewrite or not contents.commit):
            if faults:
                raise Damaged(listed(faults))
            self.outcome.warnings.append(ONLY_FETCHED)
            return True
        if not plan.unreadable:
            head = self._send(plan, exchange, contents, moves.delete_there)
            if not (head and self._settle(head, plan, layout)):
                return False
        if faults:
            raise Damaged(listed(faults))
        return self._has_caught_up(plan)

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
            self.outcome.warnings.append(GONE)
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
            found = listed(self._medium.suspects)
            self.outcome.warnings.append(f"{found} was damaged, but no memory was lost with it")
        if head.era and remains is not Remains.NO:
            # Said once for each delete, unless the user can still do something about it.
            if head.era != self._known.era or remains in (Remains.READ_ONLY, Remains.HISTORY):
                self.outcome.warnings.append(f"{self._old_text} may remain there: {remains.value}")
        elif self.outcome.removed_text:
            self.outcome.erased = True
        self._note(head.id, head.era, plan, layout)
        return True

    def _rebuild(self, layout: Layout, era: str) -> bool:
        """Write everything anew. Always False, so that another round reads it all back."""
        if self._wants_encryption() and not layout.encryption:
            layout = self._layout_of(None)
            self._old_text = "unencrypted text"
        self._medium.start_over()
        exchange = self._exchange(BranchFiles(self._workspace, layout, {}))
        plan = exchange.compare(read_all=False)
        check_this_machine(plan)  # The repository may hold the only sound copy.
        if commit := self._publish(plan, exchange, None, None, era):
            self._must_rebuild = False
            self.outcome.repaired, self.outcome.rekeyed = self._options.repair, self._options.rekey
            self._settle(commit, plan, layout)
            self._workspace.discard()
        return False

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
