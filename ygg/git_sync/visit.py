"""Syncing with the remembered repositories or a named one, and keeping their records."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError
from ygg.git_sync.caches import GitHome
from ygg.git_sync.keys import Ask, Keyring
from ygg.git_sync.records import Records, RepositoryRecord, locate
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync.git.bundle import Bundle
from ygg_sync.git.errors import Refused, SyncError, Unreachable
from ygg_sync.git.folder import Folder
from ygg_sync.git.location import Kind, Location
from ygg_sync.git.medium import Access, Medium
from ygg_sync.git.remote import Remote
from ygg_sync.git.sync import Options, Outcome, Sync
from ygg_sync.git.workspace import Prompts, Workspace, remove_tree
from ygg_sync.replica import Replica

# Each sync adds two files to a cache. Past this many it is dropped, and fetched again as one pack.
_MAX_CACHED_FILES = 400
MEDIA: dict[Kind, type[Medium]] = {"folder": Folder, "remote": Remote, "bundle": Bundle}


@dataclass(frozen=True)
class Request:
    location: Location | None = None
    """None for every remembered repository."""
    init: bool = False
    options: Options = field(default_factory=Options)
    ask: Ask | None = None
    prompts: Prompts = "none"
    patience_s: float = 0


def sync(home: Home, settings: Settings, replica: Replica, request: Request) -> Json:
    """One repository's failure does not stop the others: check `error` on each."""
    git = GitHome(home)
    request = replace(request, patience_s=settings.number("sync_timeout"))
    with git.turn():
        records = Records(home, settings)
        chosen = [records.of(request.location)] if request.location else records.remembered()
        if not chosen:
            raise Refusal(
                "no repository is remembered. Name one with `ygg sync --repo PATH|URL`, "
                "and add --init to make it"
            )
        results = [_visit(git, records, record, replica, request) for record in chosen]
        # Visit the earlier repositories again, to give them what the later ones brought.
        last = max((place for place, each in enumerate(results) if each["received"]), default=0)
        plain = replace(request, options=Options(progress=request.options.progress))
        for place in range(0 if request.options.dry_run else last):
            if not results[place]["error"]:
                again = _visit(git, records, chosen[place], replica, plain)
                results[place] = _joined(results[place], again)
        if not request.options.dry_run and (deleting := [r for r in results if r["deleted"]]):
            deleting[-1]["warnings"] += _bundles_left(records, chosen)
    home.wake_daemon()  # It could not erase the caches while this sync held the lock.
    return _totals(results) | {
        "in_sync": all(each["in_sync"] for each in results),
        "repositories": results,
    }


def forget(home: Home, settings: Settings, given: str) -> Json:
    """Drops its record, key and cache. The repository itself is not touched."""
    git = GitHome(home)
    wanted = locate(given)
    with git.turn():
        records = Records(home, settings)
        is_the_setting = wanted == records.from_setting()
        if is_the_setting:
            if (origin := settings.lookup("sync_repo")[1]) != "config":
                raise Refusal(f"{origin} names it. Unset that first")
            settings.set("sync_repo", None)
        gone = [each for each in records.all if str(each.location) == str(wanted)]
        if not (gone or is_the_setting):
            raise Refusal(f"{wanted} is not remembered. `ygg sync --list` shows those that are")
        records.all = [each for each in records.all if each not in gone]
        records.save()
        needed = {each.known.encryption for each in records.all}
        for record in gone:
            remove_tree(git.cache_of(record.address))
            if record.known.encryption and record.known.encryption not in needed:
                remove_tree(git.keys / record.known.encryption.check)
    return {"forgotten": str(wanted)}


def _visit(
    git: GitHome, records: Records, record: RepositoryRecord, replica: Replica, request: Request
) -> Json:
    is_named = request.location is not None
    keys = Keyring(git.keys, str(record.location), request.ask, is_named=is_named)
    outcome, failure = _run(git, record, replica, keys, request)
    is_refused = isinstance(failure, Refused)
    # Record nothing for a mistyped path, and no failure for a mistyped passphrase.
    if not request.options.dry_run and (
        outcome.recognised or not is_named or (record.last_sync and not is_refused)
    ):
        keys.remember(record.known.encryption)
        record.remembered |= is_named and record.kind != "bundle"
        record.reachable = not isinstance(failure, Unreachable)
        record.error = str(failure) if failure else None
        record.last_sync = record.last_sync if failure else time.time()
        records.keep(record)
    return {
        "location": str(record.location),
        "kind": record.kind,
        "encrypted": record.known.encryption is not None,
        "received": outcome.received,
        "sent": outcome.sent,
        "deleted": outcome.deleted,
        "in_sync": outcome.in_sync and not failure,
        "created": outcome.created,
        "erased": outcome.erased,
        "repaired": outcome.repaired,
        "warnings": list(dict.fromkeys(outcome.warnings)),
        "error": str(failure) if failure else None,
        "refused": is_refused,
    } | ({"plan": outcome.plan._asdict()} if outcome.plan else {})


def _run(
    git: GitHome, record: RepositoryRecord, replica: Replica, keys: Keyring, request: Request
) -> tuple[Outcome, Exception | None]:
    """A remote's cache becomes the workspace, and goes back only if it holds no deleted text."""
    outcome, failure = Outcome(), None
    cache = git.cache_of(record.address)
    remove_tree(git.work)
    if cache.exists():
        cache.rename(git.work)
    before = _packs_in(git.work)
    try:
        workspace = Workspace(git.work, request.prompts, request.patience_s)
        access: Access = "create" if request.init or record.kind == "bundle" else "update"
        medium = MEDIA[record.kind](record.location, workspace, record.known, access)
        job = Sync(replica, medium, keys, request.options)
        outcome = job.outcome
        job.run()
    except (SyncError, YggError) as error:
        failure = error
    finally:
        after = _packs_in(git.work)
        is_clean = outcome.in_sync and not (failure or outcome.removed_text)
        is_as_before = after == before and (not failure or isinstance(failure, Unreachable))
        is_worth_it = record.kind == "remote" and 0 < len(after) < _MAX_CACHED_FILES
        if is_worth_it and (is_clean or is_as_before):
            git.work.rename(cache)
        remove_tree(git.work)
    return outcome, failure


def _bundles_left(records: Records, visited: Sequence[RepositoryRecord]) -> list[str]:
    """A bundle is synced only when it is named, so it is easily forgotten."""
    done = {each.address for each in visited}
    return [
        f"the bundle {each.location} may still hold deleted text. Name it to `ygg sync --bundle`"
        for each in records.all
        if each.kind == "bundle" and each.address not in done and Path(each.address).is_file()
    ]


def _packs_in(workspace: Path) -> set[Path]:
    return set(workspace.glob("objects/pack/*"))


def _totals(results: Sequence[Json]) -> Json:
    return {name: sum(each[name] for each in results) for name in ("received", "sent", "deleted")}


def _joined(first: Json, second: Json) -> Json:
    return (
        second
        | _totals([first, second])
        | {name: first[name] or second[name] for name in ("created", "erased", "repaired")}
        | {"warnings": list(dict.fromkeys(first["warnings"] + second["warnings"]))}
    )
