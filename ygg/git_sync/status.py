"""How a place stands with this machine, found without git or the network."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ygg.domain.jsontype import Json
from ygg.git_sync.records import RepositoryRecord
from ygg_sync.git.errors import SyncError
from ygg_sync.git.location import is_out, option_of
from ygg_sync.git.media import bundle, git_dir
from ygg_sync.git.synced_folder import listing
from ygg_sync.roster import Roster
from ygg_sync.space_keys import SHARED, chats_of

if TYPE_CHECKING:
    from ygg.store.log.replica import StoreHoldings


def state_of(record: RepositoryRecord, held: "StoreHoldings") -> Json:
    """Of a remote it tells what the last sync found."""
    reachable, tip = (
        (record.reachable, record.known.tip) if record.kind == "remote" else _look_at(record)
    )
    unsent = _unsent(record, held)
    has_unsent_chats = str(held.of(chats_of(record.space)).root()) != record.known.chats
    is_equal = record.known.root and tip == record.known.tip and not (unsent or has_unsent_chats)
    is_paused = bool(revoked_users(record, record.space, held.rosters()))
    return {
        "location": str(record.location),
        "kind": record.kind,
        "space": held.names().get(record.space, record.space),
        "space_id": record.space,
        "paused": is_paused,
        "encrypted": record.known.encryption is not None,
        "auto": record.auto,
        "last_sync": record.last_sync,
        "in_sync": bool(reachable and is_equal and not (record.error or is_paused)),
        "unsent": unsent,
        "has_unsent_chats": has_unsent_chats,
        "reachable": reachable,
        "error": why_paused(record) if is_paused else record.error,
    }


def new_tip(record: RepositoryRecord) -> str:
    """What stands for a local place's content, if that has changed since the last sync."""
    tip = _look_at(record)[1]
    return tip if tip and tip != record.known.tip else ""


def lacks_any(state: Json) -> bool:
    return bool(state["unsent"] or state["has_unsent_chats"])


def _look_at(record: RepositoryRecord) -> tuple[bool, str | None]:
    """Whether a folder or bundle is there, and its commit."""
    path = Path(record.address)
    try:
        if is_out(record.known.drive, exists=True):
            return False, None
        if record.kind == "bundle":
            return (True, bundle.tip_of(path)) if path.is_file() else (False, None)
        if record.kind == "synced":
            return path.is_dir(), listing.tip_of(listing.editions_in(path))
        found = git_dir.find(path)
        return (True, git_dir.tip(found)) if found else (False, None)
    except OSError:
        return False, None
    except SyncError:
        return True, None


def _unsent(record: RepositoryRecord, held: "StoreHoldings") -> int:
    """The roots decide whether there are any. The count is of what was stored since."""
    root = held.of(record.space).root()
    if str(root) == record.known.root or not (root.size or record.known.root):
        return 0
    if record.position is None:  # It never had everything.
        since = root.size - int(record.known.root.partition("-")[0] or 0)
    else:
        since = held.count_after(record.position, [record.space])
    return max(1, since - record.received_since)


def revoked_users(record: RepositoryRecord, space: str, held: Mapping[str, Roster]) -> set[str]:
    """The revoked machines that may still use the place."""
    return revoked_in(space, held).difference(record.cleared) if space in held else set()


def revoked_in(space: str, held: Mapping[str, Roster]) -> set[str]:
    """The revoked machines that may have used a repository of this space."""
    return set(filter(held[space].may_use_git, held[space].revoked | held[SHARED].revoked))


def why_paused(record: RepositoryRecord) -> str:
    command = f"ygg sync --{option_of(record.kind)} {shlex.quote(str(record.location))}"
    new_key = "--rekey" if record.known.encryption else "--encrypt --repair"
    return (
        f"it is paused, because a revoked machine may still use it. Run `{command} {new_key}`, "
        f"or take that machine's access away and run `{command} --resume`"
    )
