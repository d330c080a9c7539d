"""The part of `ygg.Client` that repairs a damaged store. It runs in the caller's process."""

from contextlib import suppress
from typing import TYPE_CHECKING

from ygg.client import lifecycle
from ygg.client.dispatcher import Dispatcher
from ygg.domain.shapes import Repaired
from ygg.errors import Refusal, YggError

if TYPE_CHECKING:
    from ygg.operations.repair import Repair


class RepairClient(Dispatcher):
    def repair(self) -> Repaired:
        """Salvage the store, and fetch what it lost. Check `lost` and `unnamed_loss`."""
        from ygg.operations.repair import Repair

        if not self.home.is_writable():
            raise Refusal(f"{self.home.path} cannot be written, so nothing can be repaired")
        with self.home.lock("repair", "repairing the store"):
            repair, had_daemon = Repair(self.home), self.home.has_daemon()
            try:
                if not repair.mend_in_place():
                    lifecycle.stop(self.home)
                    repair.replace_file()
                return self._recover(repair)
            finally:
                with suppress(YggError):
                    if had_daemon:
                        lifecycle.start(self.home)
                    elif not self.may_start_daemon():
                        lifecycle.stop(self.home)

    def remove_damaged(self) -> list[str]:
        """Remove the files that `repair` keeps aside, and stop looking for what is lost."""
        with self.home.lock("repair", "repairing the store"):
            removed: list[str] = self.call_here("remove_damaged", {})
        self.home.wake_daemon()
        return removed

    def _recover(self, repair: "Repair") -> Repaired:
        from ygg.operations.engine import Engine

        # Not `in_process`, whose upkeep may wait for the lock that this repair holds.
        engine = Engine(self.home, self.settings)
        try:
            try:
                repair.take_from_files(engine.context)
                if lacking := repair.lacking(engine.context):
                    self._ask_peers(repair)
                    if healed := lacking - repair.lacking(engine.context):
                        repair.recovered["linked machines"] = len(healed)
            finally:
                result = repair.finish(engine.context)
        finally:
            engine.close()
            self.home.wake_daemon()
        return result

    def _ask_peers(self, repair: "Repair") -> None:
        if self.engine_url or not (self.home.link / "peers.json").exists():
            return
        try:
            peers = self.post("/sync/reconcile")
        except YggError as error:
            repair.warnings.append(f"the linked machines could not be asked: {error}")
            return
        for peer in peers:
            if not peer["in_sync"]:
                repair.warnings.append(f"{peer['name']} may have more: {peer['error']}")
