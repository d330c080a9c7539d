"""Syncing with the remembered repositories or a named one, and keeping their records."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.losses import Loss
from ygg.errors import Refusal, YggError
from ygg.git_sync.admission import Admission, ThisMachine
from ygg.git_sync.records import GitHome, Records, RepositoryRecord, locate
from ygg_sync import atomic, logins
from ygg_sync.git.commits import chats_era
from ygg_sync.git.encryption import Ask, Keyring
from ygg_sync.git.errors import (
    Damaged,
    Declined,
    LoginRefused,
    Paused,
    Refused,
    SyncError,
    Unreachable,
)
from ygg_sync.git.location import Kind, Location
from ygg_sync.git.media import packs
from ygg_sync.git.media.bundle import Bundle
from ygg_sync.git.media.folder import Folder
from ygg_sync.git.media.medium import Access, Medium
from ygg_sync.git.media.remote import Remote
from ygg_sync.git.meeting import Options, Outcome
from ygg_sync.git.plan import Moves
from ygg_sync.git.sync import Sync
from ygg_sync.git.synced_folder.sync import FolderSync
from ygg_sync.git.workspace import Prompts, Workspace
from ygg_sync.space_keys import is_chat, is_named

# Each sync adds two files to a cache. Past this many it is dropped, and fetched again as one pack.
_MAX_CACHED_FILES = 400
MEDIA: dict[Kind, type[Medium]] = {"folder": Folder, "remote": Remote, "bundle": Bundle}
# Over all repositories. One that other machines keep writing to could go on for ever.
_MAX_PASSES = 3
_Address = str | os.PathLike[str] | None
_COUNTS = ("received", "sent", "deleted")


@dataclass(frozen=True, kw_only=True)
class Request(Options):
    location: Location | None = None
    """None for every remembered repository."""
    init: bool = False
    ask: Ask | None = None
    prompts: Prompts = "none"
    auto: bool | None = None
    """True makes the named place automatic. False ends that, and syncs nothing."""
    unattended: Collection[str] | None = None
    """From the daemon: the addresses of the automatic places that are due."""
    approve: Callable[[str, list[Loss]], bool] | None = None
    """Shown what a first meeting would delete."""
    passphrase: str = field(default="", repr=False)
    new_passphrase: str = field(default="", repr=False)
    space: str | None = None
    """The name or id of the space that the named place carries, or is to carry."""
    runner: bool = False
    """This home is short-lived. It saves into the place's space alone, and joins no roster."""
    confirm: Callable[[str], bool] | None = None
    """Asked before a first sync into a repository of code. Without it, there is a warning."""

    def __post_init__(self) -> None:
        if not self.location and (self.init or self.encrypt):
            raise Refusal("--init and --encrypt need --repo, --folder or --bundle")
        if not self.location and (self.rekey or self.resume or self.auto is not None):
            raise Refusal("--auto, --rekey and --resume need --repo, --folder or --bundle")
        if not self.location and (self.space is not None or self.runner):
            raise Refusal("--space and --runner need --repo, --folder or --bundle")
        others = self.init or self.encrypt or self.repair or self.dry_run
        if self.fetch_only and (others or self.rekey or self.auto is not None):
            raise Refusal("--fetch-only goes only with a place, --space, --runner and --resume")
        if self.rekey and others:
            raise Refusal("--rekey does not go with --init, --encrypt, --repair or --dry-run")
        if (self.auto and self.dry_run) or (self.auto is False and (others or self.rekey)):
            raise Refusal("--auto does not go with --dry-run, and --auto off with no other option")


def named(repo: _Address, bundle: _Address, folder: _Address = None) -> Location | None:
    every = {"repo": repo, "bundle": bundle, "folder": folder}
    given = [(os.fspath(each), option) for option, each in every.items() if each is not None]
    if given[1:]:
        raise Refusal("give only one of --repo, --folder and --bundle")
    return locate(*given[0]) if given else None


def sync(machine: ThisMachine, request: Request) -> Json:
    """One repository's failure does not stop the others: check `error` on each."""
    with GitHome(machine.home).turn():
        records = Records(machine.home, machine.settings)
        if request.location and request.auto is False:  # This works while the place is away.
            for record in records.shown_as(request.location):
                record.auto = False
            records.save()
            return {"location": str(request.location), "auto": False}
        chosen = _chosen(records, request)
        results = _visit_all(machine, records, chosen, request)
        if not request.dry_run and (deleting := [r for r in results if has(r, "deleted")]):
            deleting[-1]["warnings"] += _bundles_left(records, chosen, results)
    machine.home.wake_daemon()  # It could not erase the caches while this sync held the lock.
    return _totals(results) | {
        "in_sync": all(each["in_sync"] for each in results),
        "repositories": results,
    }


def has(result: Json, count: str) -> bool:
    """Whether that count is above zero, for memories or for chats."""
    return bool(result[count] or result["chats"][count])


def _chosen(records: Records, request: Request) -> list[RepositoryRecord]:
    if request.unattended is not None:
        return [each for each in records.all if each.auto and each.address in request.unattended]
    chosen = [records.of(request.location)] if request.location else records.remembered()
    if not chosen:
        raise Refusal(
            "no repository is remembered. Name one with `ygg sync --repo PATH|URL`, and add "
            "--init to make it. For Dropbox or the like, use --folder"
            + (". Name a bundle with --bundle" if records.listed() else "")
            + ". To sync directly with another machine, use `ygg link`"
        )
    return chosen


def _visit_all(
    machine: ThisMachine, records: Records, chosen: list[RepositoryRecord], request: Request
) -> list[Json]:
    """A place is visited again if another one has brought something since."""
    results: dict[int, Json] = {}
    behind = list(range(len(chosen)))
    for _ in range(_MAX_PASSES):
        for place in list(behind):
            result = _Visit(machine, records, chosen[place], request).run()
            results[place] = _joined(results[place], result) if place in results else result
            if has(result, "received") and not request.dry_run:
                sound = {each for each in results if not results[each]["error"]}
                behind = sorted({*behind, *sound})
            behind.remove(place)
        request = replace(request, repair=False)  # No other option goes with several places.
    return [
        each | {"in_sync": False} if place in behind else each for place, each in results.items()
    ]


class _Visit:
    """One sync with one place."""

    def __init__(
        self, machine: ThisMachine, records: Records, record: RepositoryRecord, request: Request
    ) -> None:
        self._machine, self._records = machine, records
        self._record, self._request = record, request
        self._git = GitHome(machine.home)
        self._admission = Admission(machine, record, request)
        self._keys = Keyring(
            self._git.keys,
            str(record.location),
            request.ask,
            request.passphrase,
            request.new_passphrase,
            is_named=request.location is not None and not request.rekey,
        )
        self._outcome = Outcome()

    def run(self) -> Json:
        record, request, admission = self._record, self._request, self._admission
        old_encryption = record.known.encryption
        outcome, failure = self._outcome, self._sync()
        has_news = outcome.received and is_named(record.space) and not request.dry_run
        if claims := self._machine.held.waiting(record.space) if has_news else []:
            outcome.warnings.append(
                f"the space {admission.name} asks for: {', '.join(claims)}. Nothing goes there "
                "for that until `ygg space accept`"
            )
        if not (failure or request.dry_run) or outcome.rekeyed:
            record.cleared = sorted(admission.cleared.union(record.cleared))
        outcome.warnings += admission.warnings if outcome.recognised else []
        is_refused = isinstance(failure, Refused)
        warnings = list(dict.fromkeys(record.unread_warnings + outcome.warnings))
        # Record nothing for a mistyped path, and no failure for a mistyped passphrase or option.
        is_mistyped = request.location and (
            (is_refused and request.rekey)
            or not (outcome.recognised or (record.last_sync and not is_refused))
        )
        if not (request.dry_run or is_mistyped or isinstance(failure, Declined)):
            record.unread_warnings = [] if request.unattended is None else warnings
            self._keep_record(failure)
            # With the old key kept, whoever knows the old passphrase could put the old marker back.
            # But two sticks with a key each may take turns at one path.
            if outcome.rekeyed or record.kind == "remote":
                self._records.drop_key(old_encryption)
        return {
            "location": str(record.location),
            "kind": record.kind,
            "space": admission.name or None,
            "joined": admission.has_joined,
            "claims": claims,
            "encrypted": record.known.encryption is not None,
            "auto": record.auto,
            **{name: len(_split(getattr(outcome, name))[0]) for name in _COUNTS},
            "chats": {name: len(_split(getattr(outcome, name))[1]) for name in _COUNTS},
            "conflicts": len(outcome.conflicts),
            "conflict_ids": sorted(outcome.conflicts),
            "in_sync": outcome.in_sync and not failure,
            "created": outcome.created,
            "erased": outcome.erased,
            "repaired": outcome.repaired,
            "rekeyed": outcome.rekeyed,
            "warnings": warnings if request.unattended is None else outcome.warnings,
            "error": str(failure) if failure else None,
            "refused": is_refused,
            "paused": isinstance(failure, Paused),
        } | (_shown(outcome.plan) if outcome.plan else {})

    def _keep_record(self, failure: Exception | None) -> None:
        record, request = self._record, self._request
        self._keys.remember(record.known.encryption)
        record.remembered |= request.location is not None and record.kind != "bundle"
        record.auto |= bool(request.auto)
        record.reachable = not isinstance(failure, Unreachable)
        record.is_login_refused = isinstance(failure, LoginRefused)
        record.error = str(failure) if failure else None
        record.received_since += len(_split(self._outcome.received)[0])
        record.fetched += self._outcome.received_ids if request.fetch_only else []
        if failure or request.unattended is not None:
            record.tried_at = time.time()
        if not failure:
            record.last_sync = time.time()
            if record.kind == "remote" and request.unattended is None:
                record.login = logins.variables()
            now = self._machine.standing(record.space)
            if now["root"] == record.known.root:
                record.position, record.received_since, record.fetched = now["position"], 0, []
        self._records.keep(record)

    def _sync(self) -> Exception | None:
        """A remote's cache becomes the workspace. Only what holds no deleted text goes back."""
        failure, work = None, self._git.work
        cache = self._git.cache_of(self._record.address)
        atomic.remove_tree(work)
        if cache.exists():
            atomic.move(cache, work)
        before, known = set(work.glob("objects/pack/*")), self._record.known
        cached_era = chats_era(known.era) if packs.of_chats(work / "objects") else None
        try:
            self._sync_in(work)
        except (SyncError, YggError) as error:
            failure = error
        finally:
            after = set(work.glob("objects/pack/*"))
            is_clean = self._outcome.in_sync and not (failure or self._outcome.removed_text)
            is_as_before = after == before and (not failure or isinstance(failure, Unreachable))
            is_worth_it = 0 < len(after) < _MAX_CACHED_FILES
            has_old_chats = cached_era not in (None, chats_era(known.era))
            is_spoilt = has_old_chats or isinstance(failure, Damaged)
            if self._record.kind == "remote" and not is_spoilt:
                if not (is_worth_it and (is_clean or is_as_before)):
                    # Only what this machine held was packed as chats, so a delete here reaches it.
                    packs.keep_only_chats(work)
                if work.exists():
                    atomic.move(work, cache)
            atomic.remove_tree(work)
        return failure

    def _sync_in(self, work: Path) -> None:
        record, request = self._record, self._request
        if record.kind == "synced":
            shared = self._admission, record.location, record.known, self._keys, request
            FolderSync(*shared, self._outcome, may_create=request.init).run()
            return
        is_remote = record.kind == "remote"
        is_daemon = is_remote and request.unattended is not None
        login = logins.restored(record.login) if is_daemon else None
        patience_s = self._machine.settings.number("sync_timeout")
        workspace = Workspace(work, request.prompts, patience_s, login)
        is_named_bundle = record.kind == "bundle" and request.location
        may_create = request.init or (is_named_bundle and not request.fetch_only)
        if may_create and not (is_remote or os.path.exists(record.address)):
            self._admission.admit(None, lambda _: [])  # Refuse a wrong space before it is made.
        access: Access = "create" if may_create else "update"
        medium = MEDIA[record.kind](record.location, workspace, record.known, access)
        Sync(self._admission, medium, self._keys, request, self._outcome).run()
        if request.auto and is_remote and request.prompts != "none":
            unasked = Workspace(work, "none", patience_s)
            Remote(record.location, unasked, record.known, "read").check_unattended()


def _bundles_left(
    records: Records, visited: Sequence[RepositoryRecord], results: Sequence[Json]
) -> list[str]:
    """A bundle that is synced only when it is named is easily forgotten."""
    deleting = {
        each.space for each, got in zip(visited, results, strict=True) if has(got, "deleted")
    }
    done = {each.address for each in visited}
    return [
        f"the bundle {each.location} may still hold deleted text. Name it to `ygg sync --bundle`"
        for each in records.all
        if each.kind == "bundle"
        and each.space in deleting
        and not each.auto
        and each.address not in done
        and Path(each.address).is_file()
    ]


def _split(keys: list[str]) -> tuple[list[str], set[str]]:
    """A memory counts once for each of its changes, and a chat once."""
    return [key for key in keys if not is_chat(key)], set(filter(is_chat, keys))


def _shown(plan: Moves) -> Json:
    from ygg.domain.chat import id_of

    steps = {step: _split(keys) for step, keys in plan._asdict().items()}
    return {
        "plan": {step: memories for step, (memories, _) in steps.items()},
        "chats_plan": {step: sorted(map(id_of, chats)) for step, (_, chats) in steps.items()},
    }


def _totals(results: Sequence[Json]) -> Json:
    return {name: sum(each[name] for each in results) for name in (*_COUNTS, "conflicts")} | {
        "chats": {name: sum(each["chats"][name] for each in results) for name in _COUNTS}
    }


def _joined(first: Json, second: Json) -> Json:
    return (
        second
        | _totals([first, second])
        | {
            name: first[name] or second[name]
            for name in ("created", "erased", "repaired", "joined")
        }
        | {
            name: list(dict.fromkeys(first[name] + second[name]))
            for name in ("warnings", "conflict_ids", "claims")
        }
    )
