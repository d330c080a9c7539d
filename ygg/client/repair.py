"""Repairing a damaged store. It runs in the caller's process, since it may stop the daemon."""

from contextlib import suppress
from typing import TYPE_CHECKING

from ygg.client import lifecycle
from ygg.client.dispatcher import Dispatcher
from ygg.domain.shapes import Repaired
from ygg.errors import Refusal, YggError

if TYPE_CHECKING:
    from ygg.operations.maintenance.repair import Repair


def repair(client: Dispatcher) -> Repaired:
    """Salvage the store, and fetch what it lost. Check `lost` and `unnamed_loss`."""
    from ygg.operations.maintenance.repair import Repair

    if not client.home.is_writable():
        raise Refusal(f"{client.home.path} cannot be written, so nothing can be repaired")
    with client.home.lock("repair", "repairing the store"):
        repair, had_daemon = Repair(client.home), client.home.has_daemon()
        try:
            if not repair.mend_in_place():
                lifecycle.stop(client.home)
                repair.replace_file()
            return _recover(client, repair)
        finally:
            with suppress(YggError):
                if had_daemon:
                    lifecycle.start(client.home)
                elif not client.may_start_daemon():
                    lifecycle.stop(client.home)


def remove_damaged(client: Dispatcher) -> list[str]:
    """Remove the files that `repair` keeps aside, and stop looking for what is lost."""
    with client.home.lock("repair", "repairing the store"):
        removed = client.here.remove_damaged()
    client.home.wake_daemon()
    return removed


def _recover(client: Dispatcher, repair: "Repair") -> Repaired:
    from ygg.operations.engine import Engine

    # Not `in_process`, whose upkeep may wait for the lock that this repair holds.
    engine = Engine(client.home, client.settings)
    try:
        try:
            repair.take_from_files(engine.context)
            if lacking := repair.lacking(engine.context):
                _ask_peers(client, repair)
                if healed := lacking - repair.lacking(engine.context):
                    repair.recovered["linked machines"] = len(healed)
        finally:
            result = repair.finish(engine.context)
    finally:
        engine.close()
        client.home.wake_daemon()
    return result


def _ask_peers(client: Dispatcher, repair: "Repair") -> None:
    if client.engine_url or not (client.home.link / "peers.json").exists():
        return
    try:
        peers = client.post("/sync/reconcile")
    except YggError as error:
        repair.warnings.append(f"the linked machines could not be asked: {error}")
        return
    for peer in peers:
        if not peer["in_sync"]:
            repair.warnings.append(f"{peer['name']} may have more: {peer['error']}")
