"""Learning from what was found: notes at once, then transcripts through the small model."""

import copy
import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

from ygg.importers import following, formats, pipeline
from ygg.importers.discover import Found, NotesSource, is_own
from ygg.importers.distill import BYTES_PER_TOKEN, Distillers, TranscriptWork
from ygg.importers.drafts import ImportJob
from ygg.importers.jsonstream import CUT_SHORT
from ygg.importers.record import Item, SourceRecord
from ygg.importers.report import LEFT_SINCE, OFF, Report
from ygg.importers.transcripts.chunks import Chunk
from ygg.models import chat
from ygg.models.catalog import ModelError
from ygg.store.context import Context

_CONFIDENCE = 0.6
_LOCK_WAIT_S = 120.0
# So many bad answers in a row show a model that cannot do the job, not hard chunks.
_MAX_BAD_ANSWERS = 5

ProgressBars = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
"""Takes a step's label, and gives a function that gets how much is done, and of how much."""


@dataclass
class SourceCounts:
    """What one source has waiting, and what it gave."""

    source: str
    files: int = 0
    transcripts: int = 0
    unchanged: int = 0
    """Transcripts with nothing new."""
    chunks: int = 0
    tokens: int = 0
    added: int = 0
    goes_to: str = ""
    """The hosts whose commands get the chunks, or `server`."""


@dataclass
class SeedReport(Report):
    sources: list[SourceCounts] = field(default_factory=list)
    distilled: int = 0
    """Chunks that the model answered."""
    withheld: dict[str, int] = field(default_factory=dict)
    """By space, the transcripts that were kept from a model on another machine."""
    unserved: dict[str, int] = field(default_factory=dict)
    """By the host that wrote them, the transcripts for which no host's command is at hand."""
    error: str | None = None
    """Why the model's part stopped early."""

    @property
    def chunks(self) -> int:
        return sum(tally.chunks for tally in self.sources)


@dataclass(frozen=True)
class Choices:
    source: str = ""
    """In place of `seed:` and the host's name."""
    project: str = ""
    """In place of each source's own."""
    force: bool = False
    revive: bool = False


class Seeding:
    def __init__(
        self, context: Context, found: Found, choices: Choices, outcome: SeedReport
    ) -> None:
        self.outcome = outcome
        self.loggable_error = ""
        self._context, self._found, self._choices = context, found, choices
        self.distillers = Distillers(context)
        self._bad_answers = 0
        self._withheld: set[str] = set()

    def run(self, bars: ProgressBars, confirm: Callable[[], None], *, dry_run: bool) -> None:
        """`confirm` is called once the chunks are counted. If it raises, nothing is saved."""
        with bars("Reading transcripts") as progress:
            self._estimate(progress)
        if not dry_run:
            confirm()
        with bars("Reading notes") as progress:
            self.read_notes(progress, dry_run=dry_run)
        if not dry_run:
            with bars("Distilling") as progress:
                progress(0, chunks := self.outcome.chunks)
                done = itertools.count(1)
                self.distil(lambda: progress(next(done), chunks))

    def preview(self) -> SeedReport:
        """The counted chunks, and what the notes would add."""
        planned = SeedReport(sources=copy.deepcopy(self.outcome.sources))
        trial = Seeding(self._context, self._found, self._choices, planned)
        trial.read_notes(lambda *_: None, dry_run=True)
        return planned

    def _estimate(self, progress: Callable[[int, int], None]) -> None:
        total = sum(1 + len(each.subagents) for each in self._found.transcripts)
        for done, session in enumerate(self._sessions(), 1):
            tally = self._tally(session.job.source)
            tally.transcripts += 1
            goes_to = self.distillers.name_for(session.transcript.host)
            waiting = (
                () if session.is_finished or self._withholds(session) else session.chunks(Report())
            )
            sizes = [len(chunk.text.encode()) for chunk in waiting]
            tally.unchanged += not (sizes or session.name in self._withheld)
            if sizes and goes_to not in tally.goes_to.split(", "):
                tally.goes_to = ", ".join(filter(None, [tally.goes_to, goes_to]))
            tally.chunks += len(sizes)
            tally.tokens += sum(sizes) // BYTES_PER_TOKEN
            progress(done, total)

    def read_notes(self, progress: Callable[[int, int], None], *, dry_run: bool) -> None:
        for done, notes in enumerate(self._found.notes, 1):
            job = replace(
                self._job(notes.label),
                project=self._choices.project or notes.project,
                origin=formats.origin_of(notes.path),
                folder=notes.folder,
                needs_approval=notes.needs_approval,
                dry_run=dry_run,
            )
            self._tally(job.source).files += 1
            with self._counting(job.source):
                pipeline.load(self._context, job, self._items(notes), self.outcome)
            progress(done, len(self._found.notes))
        searched = [*self._found.searched, *(notes.path for notes in self._found.notes)]
        following.follow(self._context, self.outcome, searched, dry_run=dry_run)

    def distil(self, on_chunk: Callable[[], None], *, shortest: int = 0) -> None:
        """A last chunk of fewer characters than `shortest` waits for the session to go on."""
        if not self._found.transcripts:
            return
        broken: set[str] = set()
        self._context.home.create()
        # Two runs at once would save the same chunk twice, in different words.
        with self._context.home.lock("distill", "distilling transcripts", _LOCK_WAIT_S):
            for session in self._sessions():
                name = self.distillers.name_for(session.transcript.host)
                if name in broken or session.is_finished or self._withholds(session):
                    continue
                model = self.distillers.model_for(session.transcript.host)
                try:
                    self._distil_session(model, session, on_chunk, shortest)
                except ModelError as error:  # Another host may still work.
                    broken.add(name)
                    self._bad_answers = 0
                    self.outcome.error = self.outcome.error or str(error)
                    self.loggable_error = error.loggable

    def _withholds(self, session: TranscriptWork) -> bool:
        """Whether the model must not get it. It stays unfinished, so a later run can read it."""
        if session.name in self._withheld:
            return True
        if session.is_off():
            self.outcome.skip(session.transcript.file, OFF, unreadable=False)
        elif space := session.forbidding_space():
            self.outcome.withheld[space] = self.outcome.withheld.get(space, 0) + 1
        elif session.was_left() and not self._choices.revive:
            self.outcome.skip(session.transcript.file, LEFT_SINCE, unreadable=False)
        elif not self.distillers.serves(host := session.transcript.host):
            self.outcome.unserved[host] = self.outcome.unserved.get(host, 0) + 1
        else:
            return False
        self._withheld.add(session.name)
        return True

    def _distil_session(
        self,
        model: chat.Model,
        session: TranscriptWork,
        on_chunk: Callable[[], None],
        shortest: int,
    ) -> None:
        reading, failed = Report(), False
        for chunk in session.chunks(reading):
            if len(chunk.text) < shortest:
                return
            failed |= not self._distil_chunk(model, session, chunk)
            on_chunk()
        for skipped in reading.skipped:
            # A host that is running, or was killed, leaves half a row at the end.
            self.outcome.skip(**skipped | {"unreadable": skipped["reason"] != CUT_SHORT})
        # A damaged line stays damaged. A file that could not be read may be readable next time.
        if not failed and all("line" in skipped for skipped in reading.skipped):
            session.finish()

    def _distil_chunk(self, model: chat.Model, session: TranscriptWork, chunk: Chunk) -> bool:
        is_retry = chunk.end <= session.place.end
        self.distillers.count_call()
        try:
            with self._counting(session.job.source):
                session.distil(model, chunk, self.outcome)
        except chat.BadAnswer as error:
            self.loggable_error = error.loggable
            self.outcome.skip(session.transcript.file, str(error))
            # Chunks that failed before do not count, or a few of them would block all the rest.
            self._bad_answers += not is_retry
            if self._bad_answers >= _MAX_BAD_ANSWERS:
                raise
            return False
        self.outcome.distilled += 1
        self._bad_answers = 0
        return True

    def _sessions(self) -> Iterator[TranscriptWork]:
        force = self._choices.force or self._choices.revive
        for whole in self._found.transcripts:
            if not is_own(whole, self._context.home):
                # Each file grows by itself, so each has a position of its own.
                for part in (whole, *whole.subagents):
                    yield TranscriptWork(self._context, part, self._job(part.host), force=force)

    def _items(self, notes: NotesSource) -> Iterator[Item]:
        for item in notes.read(notes.path, self.outcome):
            if isinstance(item, SourceRecord) and self._choices.project:
                item.project = self._choices.project
            yield item

    def _job(self, label: str) -> ImportJob:
        return ImportJob(
            family=formats.NOTES,
            source=self._choices.source or f"seed:{label}",
            project=self._choices.project,
            is_project_chosen=bool(self._choices.project),
            tags=("seed",),
            confidence=_CONFIDENCE,
            masks_secrets=True,
            revive=self._choices.revive,
        )

    def _tally(self, source: str) -> SourceCounts:
        tallies = self.outcome.sources
        if source not in (tally.source for tally in tallies):
            tallies.append(SourceCounts(source))
        return next(tally for tally in tallies if tally.source == source)

    @contextmanager
    def _counting(self, source: str) -> Iterator[None]:
        before = self.outcome.added
        yield
        self._tally(source).added += self.outcome.added - before
