"""Syncing with the remembered repositories or a named one, and keeping their records."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.domain.losses import Loss, losses_of
from ygg.errors import Refusal, YggError
from ygg.git_sync.admission import Admission, ThisMachine
from ygg.git_sync.keys import Ask, Keyring
from ygg.git_sync.records import GitHome, Records, RepositoryRecord, locate
from ygg_sync import atomic, logins
from ygg_sync.git.errors import Declined, LoginRefused, Paused, Refused, SyncError, Unreachable
from ygg_sync.git.location import Kind, Location
from ygg_sync.git.media.bundle import Bundle
from ygg_sync.git.media.folder import Folder
from ygg_sync.git.media.medium import Access, Medium
from ygg_sync.git.media.remote import Remote
from ygg_sync.git.sync import Options, Outcome, Sync
from ygg_sync.git.workspace import Prompts, Workspace
from ygg_sync.space_keys import is_named as is_named_space

# Each sync adds two files to a cache. Past this many it is dropped, and fetched again as one pack.
_MAX_CACHED_FILES = 400
MEDIA: dict[Kind, type[Medium]] = {"folder": Folder, "remote": Remote, "bundle": Bundle}
# Over all repositories. One that other machines keep writing to could go on for ever.
_MAX_PASSES = 3


@dataclass(frozen=True)
class Request:
    location: Location | None = None
    """None for every remembered repository."""
    init: bool = False
    options: Options = field(default_factory=Options)
    ask: Ask | None = None
    prompts: Prompts = "none"
    auto: bool | None = None
    """True makes the named place automatic. False ends that, and syncs nothing."""
    unattended: Collection[str] | None = None
    """From the daemon: the addresses of the automatic places that are due."""
    approve: Callable[[str, list[Loss]], bool] | None = None
    passphrase: str = field(default="", repr=False)
    new_passphrase: str = field(default="", repr=False)
    space: str | None = None
    """The name or id of the space that the named place carries, or is to carry."""
    confirm: Callable[[str], bool] | None = None
    """Asked before a first sync into a repository of code. Without it, there is a warning."""

    def __post_init__(self) -> None:
        options = self.options
        if not self.location and (self.init or options.encrypt):
            raise Refusal("--init and --encrypt need --repo or --bundle")
        if not self.location and (options.rekey or options.resume or self.auto is not None):
            raise Refusal("--auto, --rekey and --resume need --repo or --bundle")
        if not self.location and self.space is not None:
            raise Refusal("--space needs --repo or --bundle")
        others = self.init or options.encrypt or options.repair or options.dry_run
        if options.rekey and others:
            raise Refusal("--rekey does not go with --init, --encrypt, --repair or --dry-run")
        if (self.auto and options.dry_run) or (self.auto is False and (others or options.rekey)):
            raise Refusal("--auto does not go with --dry-run, and --auto off with no other option")


def named(
    repo: str | os.PathLike[str] | None, bundle: str | os.PathLike[str] | None
) -> Location | None:
    if repo is not None and bundle is not None:
        raise Refusal("give only one of --repo and --bundle")
    given = bundle if repo is None else repo
    return None if given is None else locate(os.fspath(given), bundle=repo is None)


def sync(machine: ThisMachine, request: Request) -> Json:
    """One repository's failure does not stop the others: check `error` on each."""
    git = GitHome(machine.home)
    with git.turn():
        records = Records(machine.home, machine.settings)
        if request.location and request.auto is False:  # This works while the place is away.
            for record in records.shown_as(request.location):
                record.auto = False
            records.save()
            return {"location": str(request.location), "auto": False}
        chosen = _chosen(records, request)
        results = _visit_all(_Visit(git, records, machine), chosen, request)
        if not request.options.dry_run and (deleting := [r for r in results if r["deleted"]]):
            deleting[-1]["warnings"] += _bundles_left(records, chosen, results)
    machine.home.wake_daemon()  # It could not erase the caches while this sync held the lock.
    return _totals(results) | {
        "in_sync": all(each["in_sync"] for each in results),
        "repositories": results,
    }


def _chosen(records: Records, request: Request) -> list[RepositoryRecord]:
    if request.unattended is not None:
        return [each for each in records.all if each.auto and each.address in request.unattended]
    chosen = [records.of(request.location)] if request.location else records.remembered()
    if not chosen:
        raise Refusal(
            "no repository is remembered. Name one with `ygg sync --repo PATH|URL`, and add "
            "--init to make it" + (". Name a bundle with --bundle" if records.listed() else "")
        )
    return chosen


def _visit_all(visit: "_Visit", chosen: list[RepositoryRecord], request: Request) -> list[Json]:
    """A place is visited again if another one has brought something since."""
    results: dict[int, Json] = {}
    behind = list(range(len(chosen)))
    for _ in range(_MAX_PASSES):
        for place in list(behind):
            result = visit.to(chosen[place], request)
            results[place] = _joined(results[place], result) if place in results else result
            if result["received"] and not request.options.dry_run:
                sound = {each for each in results if not results[each]["error"]}
                behind = sorted({*behind, *sound})
            behind.remove(place)
        request = replace(request, options=Options(progress=request.options.progress))
    return [
        each | {"in_sync": False} if place in behind else each for place, each in results.items()
    ]


@dataclass(frozen=True)
class _Visit:
    git: GitHome
    records: Records
    machine: ThisMachine

    def to(self, record: RepositoryRecord, request: Request) -> Json:
        is_named, old_encryption = request.location is not None, record.known.encryption
        keys = Keyring(
            self.git.keys,
            str(record.location),
            request.ask,
            is_named=is_named and not request.options.rekey,
            passphrase=request.passphrase,
            new_passphrase=request.new_passphrase,
        )
        confirm = None if request.options.dry_run else request.confirm
        admission = Admission(self.machine, record, request.space, confirm, request.options)
        outcome, failure = self._run(record, admission, keys, request)
        has_news = outcome.received and is_named_space(record.space) and not request.options.dry_run
        claims = self.machine.held.waiting(record.space) if has_news else []
        outcome.warnings += [_claimed(admission.name, claims)] if claims else []
        if not (failure or request.options.dry_run) or outcome.rekeyed:
            record.cleared = sorted(admission.cleared.union(record.cleared))
        outcome.warnings += admission.warnings if outcome.recognised else []
        is_refused = isinstance(failure, Refused)
        warnings = list(dict.fromkeys(record.unread_warnings + outcome.warnings))
        # Record nothing for a mistyped path, and no failure for a mistyped passphrase or option.
        is_mistyped = is_named and (
            (is_refused and request.options.rekey)
            or not (outcome.recognised or (record.last_sync and not is_refused))
        )
        if not (request.options.dry_run or is_mistyped or isinstance(failure, Declined)):
            keys.remember(record.known.encryption)
            record.remembered |= is_named and record.kind != "bundle"
            record.auto |= bool(request.auto)
            record.unread_warnings = [] if request.unattended is None else warnings
            if record.kind == "remote" and request.unattended is None and not failure:
                record.login = logins.variables()
            self._note(record, outcome, failure)
            # With the old key kept, whoever knows the old passphrase could put the old marker back.
            # But two sticks with a key each may take turns at one path.
            if outcome.rekeyed or record.kind == "remote":
                self.records.drop_key(old_encryption)
        return {
            "location": str(record.location),
            "kind": record.kind,
            "space": admission.name or None,
            "joined": admission.has_joined,
            "claims": claims,
            "encrypted": record.known.encryption is not None,
            "auto": record.auto,
            "received": outcome.received,
            "sent": outcome.sent,
            "deleted": outcome.deleted,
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
        } | ({"plan": outcome.plan._asdict()} if outcome.plan else {})

    def _note(self, record: RepositoryRecord, outcome: Outcome, failure: Exception | None) -> None:
        record.reachable = not isinstance(failure, Unreachable)
        record.is_login_refused = isinstance(failure, LoginRefused)
        record.error = str(failure) if failure else None
        record.received_since += outcome.received
        if not failure:
            record.last_sync = time.time()
            now = self.machine.standing(record.space)
            if now["root"] == record.known.root:
                record.position, record.received_since = now["position"], 0
        self.records.keep(record)

    def _run(
        self, record: RepositoryRecord, admission: Admission, keys: Keyring, request: Request
    ) -> tuple[Outcome, Exception | None]:
        """A remote's cache becomes the workspace. It goes back only if it holds no deleted text."""
        outcome, failure, work = Outcome(), None, self.git.work
        cache = self.git.cache_of(record.address)
        patience_s = self.machine.settings.number("sync_timeout")
        atomic.remove_tree(work)
        if cache.exists():
            atomic.move(cache, work)
        before = set(work.glob("objects/pack/*"))
        try:
            is_daemon = record.kind == "remote" and request.unattended is not None
            login = logins.restored(record.login) if is_daemon else None
            workspace = Workspace(work, request.prompts, patience_s, login)
            may_create = request.init or (record.kind == "bundle" and request.location)
            access: Access = "create" if may_create else "update"
            is_absent = record.kind != "remote" and not os.path.exists(record.address)
            if may_create and is_absent:  # Refuse a wrong space before the place is made.
                admission.admit(None, lambda _: [])
            medium = MEDIA[record.kind](record.location, workspace, record.known, access)
            job = Sync(admission, medium, keys, _options_for(record, request))
            outcome = job.outcome
            job.run()
            if request.auto and record.kind == "remote" and request.prompts != "none":
                unasked = Workspace(work, "none", patience_s)
                Remote(record.location, unasked, record.known, "read").check_unattended()
        except (SyncError, YggError) as error:
            failure = error
        finally:
            after = set(work.glob("objects/pack/*"))
            is_clean = outcome.in_sync and not (failure or outcome.removed_text)
            is_as_before = after == before and (not failure or isinstance(failure, Unreachable))
            is_worth_it = record.kind == "remote" and 0 < len(after) < _MAX_CACHED_FILES
            if is_worth_it and (is_clean or is_as_before):
                atomic.move(work, cache)
            atomic.remove_tree(work)
        return outcome, failure


def _options_for(record: RepositoryRecord, request: Request) -> Options:
    if not (approve := request.approve):
        return request.options
    return replace(
        request.options, approve=lambda doomed: approve(str(record.location), losses_of(doomed))
    )


def _claimed(space: str, waiting: list[str]) -> str:
    return (
        f"the space {space} asks for: {', '.join(waiting)}. Nothing goes there for that until "
        "`ygg space accept`"
    )


def _bundles_left(
    records: Records, visited: Sequence[RepositoryRecord], results: Sequence[Json]
) -> list[str]:
    """A bundle that is synced only when it is named is easily forgotten."""
    deleting = {each.space for each, got in zip(visited, results, strict=True) if got["deleted"]}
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


def _totals(results: Sequence[Json]) -> Json:
    return {
        name: sum(each[name] for each in results)
        for name in ("received", "sent", "deleted", "conflicts")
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
