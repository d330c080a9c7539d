"""Making chats of this machine's transcripts, and keeping them up as those grow."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PureWindowsPath
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ygg.domain.chat import Chat, Heading, chat_of, first_stem, next_stem
from ygg.domain.secrets import mask_secrets
from ygg.importers import folders
from ygg.importers.report import Report
from ygg.importers.transcripts import turns
from ygg.importers.transcripts.events import Transcript
from ygg.store.chats import keys, placing, sources
from ygg.store.chats.sources import Source
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import off_projects
from ygg.store.placing.projects import Projects
from ygg.store.transaction import Transaction, batches
from ygg.system.places import off_list
from ygg.system.places.projects import Place, locate
from ygg.system.text import one_line
from ygg_sync.change import Change

_LABEL_CHARACTERS = 200
# The first reading of many thousands takes minutes.
_TURN_S = 900.0


@dataclass
class Outcome:
    added: int = 0
    updated: int = 0
    report: Report = field(default_factory=Report)
    """What could not be read."""


class _Read(NamedTuple):
    transcript: Transcript
    source: Source
    reading: turns.Reading | None = None
    """None for one that gives no chat."""


def read(
    context: Context,
    transcripts: Sequence[Transcript],
    progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> Outcome:
    """Those that have changed since they were last read. The caller has the owner's consent."""
    outcome, store, done = Outcome(), context.store.chats_to_write(), 0
    reader = _Reader(context, outcome.report)
    wanted = [each for each in transcripts if not turns.is_own(each, context.home)]
    for batch in batches(wanted, placing.CHATS_PER_WRITE):
        # A turn for each batch, so that a running conversation need not wait for them all.
        with context.home.lock("chats", "reading conversations", _TURN_S):
            by_name = {first_stem(each.host, each.key, each.session): each for each in batch}
            with store.read() as db:
                known = {name: Source(name) for name in by_name} | sources.named(db, by_name)
            found = {}
            for name, transcript in by_name.items():
                if not known[name].is_closed and known[name].version != transcript.version:
                    found[name] = reader.read(transcript, known[name])
                progress(done := done + 1, len(wanted))
            if found:
                with context.store.read() as db, store.write() as transaction:
                    placer = placing.Placer(context, db, transaction.db)
                    _save(context, placer, transaction, found, outcome)
    return outcome


class _Reader:
    def __init__(self, context: Context, report: Report) -> None:
        self._context, self._report = context, report
        self._start_of = cache(self._locate)

    def read(self, transcript: Transcript, source: Source) -> _Read:
        start, is_here = self._start_of(transcript.directory)
        closed = _Read(transcript, Source(source.stem, is_closed=True))
        if self._is_excluded(transcript, start):
            return closed
        bookmark = msgspec.convert(source.bookmark, turns.Bookmark | None)
        reading = turns.read(transcript, self._report, bookmark)
        others, is_complete = reading.trail.places(self._context.home)
        if off_list.may_cover(self._context.home, others, is_complete=is_complete):
            return closed
        # A folder that has been removed since must not take its project along.
        earlier = msgspec.convert(source.places, list[Place])
        start, is_here = (earlier[0], source.is_placed) if earlier else (start, is_here)
        places = dict.fromkeys([start, *earlier, *map(_lasting, others)])
        source = replace(
            source,
            version=transcript.version,
            bookmark=reading.bookmark,
            places=list(places),
            is_placed=is_here and is_complete,
        )
        return _Read(transcript, source, reading)

    def _locate(self, directory: str) -> tuple[Place, bool]:
        """With whether the folder is here to ask."""
        place = Place(PureWindowsPath(directory).name or folders.UNNAMED)
        if os.path.isabs(directory) and "\0" not in directory:
            place = locate(directory, home=self._context.home, environ={})
        return _lasting(place), not folders.is_lost(directory)

    def _is_excluded(self, transcript: Transcript, start: Place) -> bool:
        """ygg is off there, or it ended before this machine left its project's space."""
        if off_projects.find(self._context, start, start.project):
            return True
        with self._context.store.read() as db:
            there = Projects(db, start)
            is_old = transcript.version[1] < there.directory.left_at(there.here) * 1000
            return is_old and not there.named_spaces(there.here)


def _lasting(place: Place) -> Place:
    return place._replace(branch="", package="")


def _save(
    context: Context,
    placer: placing.Placer,
    transaction: Transaction,
    found: dict[str, _Read],
    outcome: Outcome,
) -> None:
    db, written = transaction.db, list[Change]()
    known = sources.named(db, found)
    for name, (transcript, source, reading) in found.items():
        stored = known.get(name, Source(name))
        if stored.is_closed or stored.stem != source.stem:  # It was forgotten or erased meanwhile.
            continue
        if not reading:  # An earlier chat stays as it is, and stays this machine's.
            sources.put(db, {name: replace(stored, is_closed=True)})
            continue
        line = keys.lines(db, [source.stem])[source.stem]
        held = changes.of_keys(db, line.live)
        old = next(filter(None, map(chat_of, held.values())), None)
        said = reading.turns if reading.replaces or not old else old.turns + reading.turns
        source = replace(source, is_held_back=stored.is_held_back)
        if line.is_forgotten:
            source = Source(source.stem, is_closed=True)
        elif not (old or reading.replaces):  # Damage took the earlier turns: read it whole next.
            source = replace(source, version=(0, 0), bookmark=None)
        elif old and not stored.places and said == old.turns[: len(said)]:
            source = Source(source.stem, source.version)  # A copy of another machine's transcript.
        elif said or old:
            if old and not stored.places:  # That copy went on here, and is a chat of its own.
                source = replace(source, stem=next_stem(source.stem))
                line, held, old = keys.lines(db, [source.stem])[source.stem], {}, None
            heading = _heading(context, transcript, reading, old)
            heading, source, space = placer.place(heading, source, is_new=not old)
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
