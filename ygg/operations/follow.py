"""Following the hosts' own memory and the person's instruction files.

It is `ygg seed` without transcripts or vaults, for the sources that changed since they were read.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from ygg.domain.shapes import FollowedNotes, FollowStatus
from ygg.errors import Refusal, YggError
from ygg.store.context import Context
from ygg.store.projections import imported
from ygg.store.sqlite import state
from ygg.store.writes import copies
from ygg.system import conversation
from ygg.system.places import git_state
from ygg.system.text import digest_of
from ygg_sync.locks import Lock

if TYPE_CHECKING:
    from ygg.importers.discover import Found, NotesSource
    from ygg.importers.seed import SeedReport

_TOPIC, _STAMPS, _PROBLEMS = "follow", "stamps", "problems"
_MOST_PROBLEMS = 20
_LOCK_WAIT_S = 120.0


def follow_status(context: Context) -> FollowStatus:
    is_on = context.settings["follow"] == "on"
    with context.store.read() as db:
        problems = state.get(db, _TOPIC, _PROBLEMS) if is_on else None
    return {"on": is_on, "problems": problems or []}


def follow_on(context: Context, dry_run: bool = False) -> FollowedNotes:
    """Import them now, and again whenever a conversation starts or a turn ends."""
    from ygg.importers.report import Report
    from ygg.importers.transcripts import files

    _check_setting(context, "on")
    worked_in = [os.getcwd(), *(each.directory for each in files.on_this_machine(Report()))]
    with _lock(context):
        found = _find(context, worked_in)
        stamps = dict(_stamp(context, each) for each in found.notes)
        report = _import(context, found, dry_run=dry_run)
        if not dry_run:
            _note(context, found, stamps, report)
            context.settings.set("follow", "on")
    with context.store.read() as db:
        names = context.projects(db).directory.space_names
    return {
        **follow_status(context),
        "sources": [str(each.path) for each in found.notes],
        "added": report.added,
        "updated": report.updated,
        "archived": report.archived,
        "restored": report.restored,
        "spaces": {names.get(id, id): count for id, count in report.added_in.items()},
        "skipped": report.skipped,
        "kept_local": report.kept_local,
    }


def follow_off(context: Context) -> FollowStatus:
    """The memories stay."""
    _check_setting(context, "off")
    with _lock(context):
        context.settings.set("follow", "off")
    return follow_status(context)


def read_changed(context: Context, folder: str) -> None:
    """With the instruction files of the folder that a conversation works in."""
    with _lock(context):
        try:
            found = _find(context, [folder])
        except YggError as error:  # A host's settings cannot be read.
            _put(context, _PROBLEMS, [str(error)])
            raise
        with context.store.read() as db:
            known = state.get(db, _TOPIC, _STAMPS) or {}
            in_conflict = copies.files_in_conflict(db)
        stamps = [_stamp(context, each) for each in found.notes]
        # A project's files are always read, since they may be the same on another branch.
        found.notes = [
            each._replace(needs_approval=_may_be_planted(context, each))
            for each, (name, stamp) in zip(found.notes, stamps, strict=True)
            if each.folder
            or known.get(name) != stamp
            or any(file.is_relative_to(each.path) for file in in_conflict)
        ]
        _note(context, found, known | dict(stamps), _import(context, found))


def _lock(context: Context) -> Lock:
    return context.home.lock("follow", "importing the hosts' notes", _LOCK_WAIT_S)


def _check_setting(context: Context, wanted: str) -> None:
    value, origin = context.settings.lookup("follow")
    if origin == "YGG_FOLLOW" and value != wanted:
        raise Refusal(f"YGG_FOLLOW={value} is set in the environment, and wins. Unset it")


def _find(context: Context, worked_in: Iterable[str]) -> "Found":
    """A stranger's instructions in a clone are not the person's, unless they seeded them.

    Nor are those of a side branch, which may be an experiment or someone's pull request.
    """
    from ygg.importers import discover

    found = discover.of_hosts(worked_in, passes_over=git_state.is_on_side_branch)
    others = {e.path for e in found.notes if e.folder and git_state.is_by_others(e.path)}
    if others:
        with context.store.read() as db:
            others -= {Path(e.file) for seen in imported.sightings(db).values() for e in seen}
    found.notes = [each for each in found.notes if each.path not in others]
    return found


def _import(context: Context, found: "Found", *, dry_run: bool = False) -> "SeedReport":
    from ygg.importers.seed import Choices, Seeding, SeedReport

    seeding = Seeding(context, found, Choices(), SeedReport())
    seeding.read_notes(lambda *_: None, dry_run=dry_run)
    return seeding.outcome


def _name(context: Context, source: "NotesSource") -> str:
    """Hashed, since a path may name a project that is erased later."""
    return digest_of(ascii((context.user_id, context.namespace, source.path)))[:16]


def _stamp(context: Context, source: "NotesSource") -> tuple[str, str]:
    """Its name and a hash of its state."""
    seen = []
    for path in (source.path, *sorted(source.path.glob("**/*.md"))):
        with suppress(OSError):
            status = path.stat()
            seen.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _name(context, source), digest_of(ascii(seen))[:16]


def _note(context: Context, read: "Found", stamps: dict[str, str], report: "SeedReport") -> None:
    """A source that was not taken whole is read again next time."""
    from ygg.importers.report import OFF

    missed = [each for each in report.skipped if each["unreadable"] or each["reason"] == OFF]
    for source in read.notes:
        if source.folder or any(Path(each["file"]).is_relative_to(source.path) for each in missed):
            stamps.pop(_name(context, source), None)
    problems = {f"{PurePath(e['file']).name}: {e['reason']}" for e in missed if e["unreadable"]}
    _put(context, _STAMPS, stamps)
    _put(context, _PROBLEMS, sorted(problems)[:_MOST_PROBLEMS])


def _put(context: Context, name: str, value: object) -> None:
    with context.store.read() as db:
        if state.get(db, _TOPIC, name) == value:
            return
    with context.store.write() as transaction:
        state.put(transaction.db, _TOPIC, name, value)


def _may_be_planted(context: Context, source: "NotesSource") -> bool:
    """Whether it holds global rules, and an agent that has read the web may have changed it."""
    if source.label != "repo" or source.folder:
        return False
    readers = conversation.web_readers(context.home)
    return any(_may_have_written(each, source.path.name) for each in readers)


def _may_have_written(known: conversation.Known, name: str) -> bool:
    from ygg.domain.chat import COMMAND, EDIT
    from ygg.importers.report import Report
    from ygg.importers.transcripts import files, turns

    if (known.host, name) == ("gemini", "GEMINI.md"):  # Its tool for memories names no file.
        return True
    try:
        transcript = files.of_hook(known.host, known.session, next(iter(known.transcripts()), None))
    except YggError:
        return True
    done = turns.read(transcript, Report()).turns
    return any(name in each.text for each in done if each.kind in (COMMAND, EDIT))
