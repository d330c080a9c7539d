"""Making chats of this machine's transcripts, and keeping them up as those grow."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import PureWindowsPath
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ygg.domain.chat import Chat, Heading, Turn, chat_of, first_stem, next_stem
from ygg.domain.secrets import mask_secrets
from ygg.errors import YggError
from ygg.importers import discover, folders
from ygg.importers.report import Report
from ygg.importers.transcripts import turns, workers
from ygg.importers.transcripts.events import Transcript
from ygg.store.chats import keys, placing, sources
from ygg.store.chats.sources import Source
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import off_projects
from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction, batches
from ygg.system.places import off_list
from ygg.system.places.projects import Place, locate
from ygg.system.text import one_line
from ygg_sync.change import Change, is_local

_LABEL_CHARACTERS = 200


@dataclass
class Outcome:
    added: int = 0
    updated: int = 0
    report: Report = field(default_factory=Report)
    """What could not be read."""


class _Read(NamedTuple):
    transcript: Transcript
    source: Source
    was: Source
    """As it was stored when the reading began."""
    reading: turns.Reading | None = None
    """None for one that gives no chat."""
    is_damaged: bool = False


def read(
    context: Context,
    transcripts: Sequence[Transcript],
    progress: Callable[[int, int], None] | None = None,
) -> Outcome:
    """Those that have changed since they were last read, for as long as chats are on.

    With `progress` somebody is waiting, and several cores are used.
    """
    outcome, store, reader = Outcome(), context.store.chats_to_write(), _Reader(context)
    by_name = {
        first_stem(each.host, each.key, each.session): each
        for each in transcripts
        if not discover.is_own(each, context.home)
    }
    with store.read() as db:
        versions = sources.versions(db, by_name)
        due = [
            name
            for name, each in by_name.items()
            if versions.get(name, ()) not in (None, each.version)
        ]
        known = {name: Source(name) for name in due} | sources.named(db, due)
    excluded = {name for name in due if reader.is_excluded(by_name[name])}
    wanted = [
        workers.Wanted(by_name[name], msgspec.convert(known[name].bookmark, turns.Bookmark | None))
        for name in due
        if name not in excluded
    ]
    done, again = len(by_name) - len(due), list[Transcript]()
    with closing(workers.read_each(context.home, wanted, in_parallel=bool(progress))) as results:
        for batch in batches(due, placing.CHATS_PER_WRITE):
            found = {}
            for name in batch:
                if name in excluded:
                    found[name] = _Read(by_name[name], known[name], known[name])
                else:
                    result = next(results)
                    outcome.report.skipped += result.report.skipped
                    outcome.report.unreadable += result.report.unreadable
                    if result.reading:
                        found[name] = reader.placed(by_name[name], known[name], result)
                if progress:
                    progress(done := done + 1, len(by_name))
            with context.store.read() as db, store.write() as transaction:
                if context.settings["chats"] != "on":
                    raise YggError("chats were turned off meanwhile, so the rest were not read")
                placer = placing.Placer(context, db, transaction.db)
                again += _save(context, placer, transaction, found, outcome)
    if again:
        whole = read(context, again)
        outcome.added += whole.added
        outcome.updated += whole.updated
    return outcome


class _Reader:
    """Finds where conversations worked, asking once about each folder in which one began."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._start_of = cache(self._locate)
        self._excluded_until = cache(self._work_out_exclusion)

    def is_excluded(self, transcript: Transcript) -> bool:
        return transcript.version[1] / 1000 < self._excluded_until(transcript.directory)

    def placed(self, transcript: Transcript, was: Source, result: workers.Read) -> _Read:
        home, (reading, (others, is_complete), report) = self._context.home, result
        if not reading or off_list.may_cover(home, others, is_complete=is_complete):
            return _Read(transcript, was, was)
        # A folder that has been removed since must not take its project along.
        earlier = msgspec.convert(was.places, list[Place])
        start, is_here = (
            (earlier[0], was.is_placed) if earlier else self._start_of(transcript.directory)
        )
        written_at = transcript.version[1] / 1000
        for span in ((reading.started_at, reading.ended_at), (written_at, written_at)):
            if off_list.was_off(home, [start, *others], span, is_complete=is_complete):
                return _Read(transcript, was, was)
        source = replace(
            was,
            # What could not be read is tried, and named, again: a newer ygg may know its form.
            version=(0, 0) if report.unreadable else transcript.version,
            bookmark=reading.bookmark,
            places=list(dict.fromkeys([start, *earlier, *map(_lasting, others)])),
            is_placed=is_here and is_complete,
        )
        return _Read(transcript, source, was, reading, bool(report.unreadable))

    def _locate(self, directory: str) -> tuple[Place, bool]:
        """With whether the folder is here to ask."""
        place = Place(PureWindowsPath(directory).name or folders.UNNAMED)
        if os.path.isabs(directory) and "\0" not in directory:
            place = locate(directory, home=self._context.home, environ={})
        return _lasting(place), not folders.is_lost(directory)

    def _work_out_exclusion(self, directory: str) -> float:
        """For ever if ygg is off there, or until this machine left its project's space."""
        start, _ = self._start_of(directory)
        if off_projects.find(self._context, start, start.project):
            return math.inf
        with self._context.store.read() as db:
            there = Projects(db, start)
            return 0 if there.named_spaces(there.here) else there.directory.left_at(there.here)


def _lasting(place: Place) -> Place:
    return place._replace(branch="", package="")


def _save(
    context: Context,
    placer: placing.Placer,
    transaction: Transaction,
    found: dict[str, _Read],
    outcome: Outcome,
) -> list[Transcript]:
    """Returns those that have to be read again from their start."""
    db, written, again = transaction.db, list[Change](), []
    known = sources.named(db, found)
    for name, (transcript, source, was, reading, is_damaged) in found.items():
        stored = known.get(name, Source(name))
        flags = {"is_held_back": stored.is_held_back, "is_mixed": stored.is_mixed}
        # Meanwhile it may have been forgotten, or read by another process.
        if stored.is_closed or stored != replace(was, **flags):
            continue
        if not reading:  # An earlier chat stays as it is, and stays this machine's.
            sources.put(db, {name: replace(stored, is_closed=True)})
            continue
        stem, line, held, old = chat = _stored(db, source.stem)
        while not stored.places and chat.is_passed_over(db, placer.author[0], reading.turns):
            stem, line, held, old = chat = _stored(db, next_stem(stem))
        earlier = old.turns if old and (stored.places or is_damaged) else []
        said = _joined(earlier, reading, is_damaged)
        source = replace(source, stem=stem, turns=len(said), **flags)
        if line.is_forgotten:
            source = Source(stem, is_closed=True)
        elif not (reading.replaces or (old and len(old.turns) == stored.turns)):
            # Damage or a restore has changed the chat since the bookmark was made.
            source = replace(stored, version=(0, 0), bookmark=None)
            again.append(transcript)
        elif not stored.places and chat.is_original_of(placer.author[0], said):
            source = Source(stem, source.version)
        elif said or old:
            known_as = old if old and old.heading.project else None
            heading = _heading(context, transcript, reading, known_as)
            heading, source, space = placer.place(heading, source, is_new=not known_as)
            new = keys.changes_for(
                Chat(heading, said), source.stem, space, line, held, placer.author
            )
            written += new
            outcome.added += not old
            outcome.updated += bool(old and new)
        else:
            source = replace(source, bookmark=None)
        sources.put(db, {name: source})
    transaction.add(written)
    return again


def _joined(earlier: list[Turn], reading: turns.Reading, is_damaged: bool) -> list[Turn]:
    """A cut or damaged transcript takes nothing from its chat, which may be the only copy."""
    if not reading.replaces:
        return earlier + reading.turns
    if is_damaged or reading.turns == earlier[: len(reading.turns)]:
        kept = set(earlier)
        return earlier + [turn for turn in reading.turns if turn not in kept]
    return reading.turns


class _Stored(NamedTuple):
    """What the store has under a stem. It decides for a transcript that has no chat on record."""

    stem: str
    line: keys.Line
    held: dict[str, list[Change]]
    chat: Chat | None

    def is_own(self, machine: str) -> bool:
        """As after a restore, which brings chats back without this machine's records of them."""
        is_only_here = all(map(is_local, self.line.live))
        return bool(self.chat and (is_only_here or self.chat.heading.machine == machine))

    def is_original_of(self, machine: str, said: list[Turn]) -> bool:
        """The transcript is a copy of another machine's, or an older one of this machine's."""
        if not self.chat or said != self.chat.turns[: len(said)]:
            return False
        return len(said) < len(self.chat.turns) or not self.is_own(machine)

    def is_passed_over(self, db: Db, machine: str, said: list[Turn]) -> bool:
        """The copy went on here, or the chat was erased and read anew. It has the next stem."""
        if self.line.is_forgotten:
            return _stored(db, next_stem(self.stem)).is_own(machine)
        return bool(self.chat) and not (self.is_own(machine) or self.is_original_of(machine, said))


def _stored(db: Db, stem: str) -> _Stored:
    line = keys.lines(db, [stem])[stem]
    held = changes.of_keys(db, line.live)
    return _Stored(stem, line, held, next(filter(None, map(chat_of, held.values())), None))


def _heading(
    context: Context, transcript: Transcript, reading: turns.Reading, old: Chat | None
) -> Heading:
    modified_at = transcript.version[1] // 1000
    return replace(
        old.heading if old else Heading(user_id=context.user_id, namespace=context.namespace),
        host=transcript.host,
        session=one_line(mask_secrets(transcript.session), _LABEL_CHARACTERS),
        machine=context.settings.machine_name(),
        branch=reading.branch,
        commit=reading.commit,
        title=reading.title,
        started_at=reading.started_at or (old.heading.started_at if old else modified_at),
        ended_at=reading.ended_at or modified_at,
    )
