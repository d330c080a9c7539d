"""Turning chats on and off, forgetting them, and their upkeep."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ygg.domain import chat as chats
from ygg.domain.shapes import ChatsRead, ChatsStatus
from ygg.errors import Refusal
from ygg.git_sync.records import remove_caches
from ygg.operations.chats import finding
from ygg.operations.hooks import recent_failures
from ygg.search import upkeep as search_upkeep
from ygg.store import erasure
from ygg.store.chats import forgetting, index, placing, sources
from ygg.store.context import Context
from ygg.store.placing import rosters, spaces
from ygg.store.recovery import safety_copy, salvage
from ygg.store.sqlite import state
from ygg.store.store import Store
from ygg.store.transaction import batches
from ygg.system.home import damaged_files
from ygg_sync.space_keys import LOCAL

if TYPE_CHECKING:
    from ygg.importers.transcripts.events import Transcript

TOPIC, VARIABLES, _LAST_READING = "chats", "variables", "last reading"
_MOST_PROBLEMS = 20


def chats_status(context: Context) -> ChatsStatus:
    is_on = context.settings["chats"] == "on"
    status = ChatsStatus(
        on=is_on, sync=[], chats=0, local=0, read_at=None, problems=[], unreadable=0
    )
    with finding.view(context) as seen:
        if seen:
            names = seen.projects.directory.space_names
            status["sync"] = sorted(names[id] for id in placing.consents(seen.db) if id in names)
            status["chats"], status["local"] = index.count_owned(
                seen.db, context.user_id, context.namespace
            )
            status["read_at"], problems = state.get(seen.db, TOPIC, _LAST_READING) or (None, [])
            if is_on:
                status["problems"], status["unreadable"] = problems[:_MOST_PROBLEMS], len(problems)
    return status


def chats_on(
    context: Context,
    sync: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> ChatsRead:
    """Read this machine's transcripts, and keep up from now on.

    Its chats are sent within the spaces of `sync`, and those that an earlier call named.
    """
    from ygg.importers.transcripts import files

    with context.store.read() as db:
        ids = [spaces.find(db, name) for name in sync]
    if LOCAL in ids:
        raise Refusal("local is this machine alone. Name `shared` or another space for --sync")
    if context.settings.lookup("chats") == ("off", "YGG_CHATS"):
        raise Refusal("YGG_CHATS=off is set in the environment, and wins. Unset it")
    store = context.store.chats_to_write()
    settle_chats(context)  # First, so that no move which is already known is taken for a later one.
    with context.store.read() as memories, store.write() as transaction:
        db = transaction.db
        # A login service has none of the variables that say where the hosts keep their files.
        given = {name: os.environ[name] for name in files.VARIABLES if name in os.environ}
        state.put(db, TOPIC, VARIABLES, given)
        if ids:
            placing.give_consents(memories, db, ids)
            asked = [chats.stem_of(row.key) for row in index.newest_first(db) if row.home in ids]
            held = (each for each in sources.own(db, asked).values() if each[1].is_held_back)
            sources.put(db, {name: replace(each, is_held_back=False) for name, each in held})
    context.settings.set("chats", "on")
    return read_chats(context, progress)


def read_chats(context: Context, progress: Callable[[int, int], None] | None = None) -> ChatsRead:
    """Catch up with every transcript on this machine."""
    from ygg.importers import chats as reading
    from ygg.importers.report import Report
    from ygg.importers.transcripts import files

    if context.settings["chats"] != "on":
        raise Refusal("this machine's conversations are not read until `ygg chats on`")
    found = files.on_this_machine(unfound := Report())
    outcome = reading.read(context, found, progress)
    skipped = [*unfound.skipped, *outcome.report.skipped]
    note_reading(context, skipped)
    settle_chats(context)
    return {
        **chats_status(context),
        "found": len(found),
        "added": outcome.added,
        "updated": outcome.updated,
        "skipped": skipped,
    }


def read_chat(context: Context, transcript: "Transcript") -> None:
    from ygg.importers import chats as reading

    files = [each.file for each in (transcript, *transcript.subagents)]
    note_reading(context, reading.read(context, [transcript]).report.skipped, only=files)


def note_reading(
    context: Context,
    skipped: list[dict[str, Any]],
    only: Sequence[str] | None = None,
    *,
    has_failed: bool = False,
) -> None:
    """For `status` and `doctor`. With `only`, what is known of other files still holds.

    A file is known by its name alone, since its folder may name a project that is erased later.
    """
    with context.store.chats_to_write().write() as transaction:
        read_at, earlier = state.get(transaction.db, TOPIC, _LAST_READING) or (None, [])
        names = {PurePath(file).name for file in only or ()}
        kept = [each for each in earlier if only is not None and each["file"] not in names]
        reasons = {each["file"]: each["reason"] for each in reversed(skipped) if each["unreadable"]}
        new = [{"file": PurePath(file).name, "reason": reasons[file]} for file in sorted(reasons)]
        read_at = read_at if has_failed else context.clock()
        state.put(transaction.db, TOPIC, _LAST_READING, [read_at, new + kept])


def chats_off(context: Context, erase: bool = False, dry_run: bool = False) -> list[str]:
    """Stop reading. With `erase`, the chats that this machine made go, on every machine.

    Returns their ids. Unlike forgotten ones, they are read again after `chats_on`.
    """
    if context.settings.lookup("chats") == ("on", "YGG_CHATS"):
        raise Refusal("YGG_CHATS=on is set in the environment, and wins. Unset it")
    if not dry_run:
        context.settings.set("chats", "off")
    if not (erase and (store := context.store.chats())):
        return []
    # In a write, so that a reader which has not seen the setting yet has stored its last.
    with store.write() as transaction:
        live = list(index.newest_first(transaction.db))
        own = sources.own(transaction.db, (chats.stem_of(row.key) for row in live))
    # After a restore or a refill, only the machine's name says that a chat is its own.
    name = context.settings.machine_name()
    with context.store.read() as db:
        unclear = rosters.with_namesakes(db, name)
    doomed = [
        row.key
        for row in live
        if chats.stem_of(row.key) in own or (row.machine == name and row.home not in unclear)
    ]
    for batch in () if dry_run else batches(doomed, placing.CHATS_PER_WRITE):
        with store.write() as transaction:
            transaction.delete(batch)
            named = filter(None, (own.get(chats.stem_of(key)) for key in batch))
            anew = {
                name: sources.Source(chats.next_stem(each.stem), is_closed=each.is_closed)
                for name, each in named
            }
            sources.put(transaction.db, anew)
    if not dry_run:
        with store.write() as transaction:
            placing.end_consents(transaction.db, placing.consents(transaction.db))
    return list(map(chats.id_of, doomed))


def forget_chats(
    context: Context,
    ids: Sequence[str] = (),
    project: str | None = None,
    until: float | None = None,
    dry_run: bool = False,
) -> list[str]:
    """Erase them on every machine, never to be read again. Returns their ids.

    With `until`, a chat must have ended before then.
    """
    is_filtered = project is not None or until is not None
    if bool(ids) == is_filtered or not (project is None or project.strip()):
        raise Refusal("say which chats to forget: give their ids, or --project, --until or both")
    with finding.view(context, finding.Selection(project)) as seen:
        rows = [finding.one(seen, id) for id in ids]
        if seen and not ids:
            with closing(index.newest_first(seen.db)) as every:
                rows = [
                    r for r in every if seen.passes(r) and (until is None or r.ended_at < until)
                ]
    for batch in () if dry_run else batches(rows, placing.CHATS_PER_WRITE):
        with context.store.chats_to_write().write() as transaction:
            transaction.delete([row.key for row in batch])
    return list(dict.fromkeys(chats.id_of(row.key) for row in rows))


def settle_chats(context: Context) -> None:
    """Bring each to where it belongs. Upkeep does this too, a moment later."""
    if store := context.store.chats():
        placing.settle(context, store)


def is_upkeep_due(context: Context) -> bool:
    if not (store := context.store.chats()):
        return False
    with context.store.read() as db, store.read() as own:
        is_owed = store.suspects or erasure.owed(own) or search_upkeep.other_versions(own)
        return bool(is_owed or placing.is_due(db, own))


def keep_up(context: Context, *, patient: bool) -> None:
    """The chats' file has debts of its own, so a deleted memory never waits for it."""
    if store := context.store.chats():
        store.take_carried()
        store.mend()
        placing.settle(context, store)
        mirrors: dict[str, erasure.Mirror] = {
            "damaged files": partial(_remove_damaged_files, context, store),
            "hand-overs": partial(forgetting.withdraw_handovers, context.store),
            "recent failures": lambda keys: recent_failures.forget(context.home) if keys else None,
            "git caches": partial(remove_caches, context),
            "safety copy": lambda keys: safety_copy.remove(store.path, is_erasing=bool(keys)),
        }
        erasure.pay(store, mirrors, patient=patient)
        search_upkeep.renew_index(store)


def _remove_damaged_files(context: Context, store: Store, ended: list[str]) -> None:
    if ended and damaged_files(store.path):
        with context.home.lock("repair", "repairing the store", wait_s=0):
            salvage.absorb_set_aside(store)
        placing.settle(context, store)  # They may have held chats of a space that was left.
