"""Keeping the chosen model loaded, and a vector beside every memory."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

import msgspec

from ygg.errors import YggError
from ygg.models import catalog, embedders
from ygg.models.catalog import ModelChoice, ModelError, TextRefused
from ygg.models.embedders import LoadedModel, is_same_space
from ygg.models.vectors import Floats, is_sound
from ygg.search.matrix import Matrix, Meaning
from ygg.store.log import changes
from ygg.store.projections import vectors
from ygg.store.projections.memories import Filter
from ygg.store.projections.vectors import VectorSet, Wanted
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store
from ygg.system.settings import Settings
from ygg_sync.change import is_local, parse
from ygg_sync.space_keys import space_of

_MEMORIES_PER_STEP = 256
_MEMORY_CHARACTERS = 2000
_QUERY_CHARACTERS = 600
# For a server that refuses a long text instead of cutting it.
_SHORT_CHARACTERS = 250

TOPIC = "vectors"
_MOST_HASHES = 512
# How long a peer that has the text may show no progress before this machine embeds it too.
_PATIENCE_S = 5.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0


@dataclass
class _Ready:
    model: LoadedModel
    matrix: Matrix = field(default_factory=Matrix)
    seen: int = 0
    """The position of the last change whose memory was looked at."""
    refused: int = 0
    among: Filter | None = None
    """The memories that the model may get. None is all."""


class Embedding:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        embeddable: Callable[[Db, ModelChoice], Filter | None],
    ) -> None:
        self.stopping = threading.Event()
        self.borrower = Borrower(store, settings, self.stopping)
        self.on_failure: Callable[[], None] = lambda: None
        self.open_embedder = embedders.open_embedder
        self._store = store
        self._settings = settings
        self._embeddable = embeddable
        self._ready: _Ready | None = None
        self._failure: tuple[ModelChoice, ModelError] | None = None
        self._late: Future[Floats] | None = None
        self._is_slow = False
        self._working = threading.Lock()

    def state(self, choice: ModelChoice) -> tuple[str, ModelError | None]:
        ready, failure = self._ready, self._failure
        if failure and failure[0] == choice:
            return failure[1].state, failure[1]
        if not ready or ready.model.choice != choice:
            return "loading", None
        if self._is_slow:
            cause = "the model answered too slowly, so the last search used keywords alone"
            return "failing", ModelError(cause, "If this lasts, choose another with `ygg setup`")
        if ready.refused:
            cause = f"the model refused {ready.refused} of the memories"
            return "ready", ModelError(cause, "`ygg reindex` tries them again")
        return "ready", None

    # Searching

    def meaning_of(self, text: str, wait_s: float, *, only_here: bool = False) -> Meaning | None:
        ready = self._ready
        if not ready or self._failure or (self._late and not self._late.done()):
            return None
        choice = ready.model.choice
        if not self._is_chosen(choice) or (only_here and choice.is_elsewhere):
            return None
        answer: Future[Floats] = Future()
        arguments = (ready.model, text[:_QUERY_CHARACTERS], answer)
        # A daemon thread: Python waits for a pool's threads at exit, and a server may never answer.
        threading.Thread(target=self._embed_query, args=arguments, daemon=True).start()
        try:
            vector = answer.result(wait_s)
        except TimeoutError:
            self._late, self._is_slow = answer, True
            return None
        except ModelError:
            return None
        self._is_slow = False
        return Meaning(vector, ready.model.floor, ready.matrix, ready.model.space)

    def _embed_query(self, model: LoadedModel, text: str, answer: Future[Floats]) -> None:
        try:
            answer.set_result(model.of_query(text))
        except ModelError as error:
            if not isinstance(error, TextRefused):
                self._failure = model.choice, error
                self.on_failure()
            answer.set_exception(error)

    def forget_deleted(self) -> None:
        if ready := self._ready:
            with self._store.read() as db:
                ready.matrix.prune(db)

    # Embedding

    def catch_up(self, *, from_start: bool = False) -> None:
        """Load the chosen model, and embed what has no vector. Raises ModelError."""
        with self._working:
            while not self.stopping.is_set():
                choice = catalog.chosen(self._settings)
                if choice is None:
                    self._ready = self._failure = None
                    return
                try:
                    ready = self._load(choice)
                    if from_start:
                        ready.seen, ready.refused, from_start = 0, 0, False
                    if not self._step(ready):
                        return
                except ModelError as error:
                    self._failure = choice, error
                    raise
            raise ModelError(
                "the daemon stopped before every memory was embedded", "Start it again"
            )

    def _is_chosen(self, choice: ModelChoice) -> bool:
        try:
            return catalog.chosen(self._settings) == choice
        except YggError:
            return False

    def _load(self, choice: ModelChoice) -> _Ready:
        """The old model's vectors stay until the new one has shown that it works."""
        if self._ready and self._ready.model.choice == choice and not self._failure:
            return self._ready
        self._ready = None
        model = LoadedModel(choice, self.open_embedder(choice))
        with self._store.write() as transaction:
            held = vectors.space(transaction.db)
            if held and is_same_space(held, model.space):
                model.space = held
            else:
                vectors.start_space(transaction.db, model.space)
        ready = _Ready(model)
        with self._store.read() as db:
            ready.matrix.refresh(db)
        self._ready, self._failure, self._is_slow = ready, None, False
        return ready

    def _step(self, ready: _Ready) -> bool:
        """False when nothing is left."""
        model = ready.model
        with self._store.read() as db:
            if (among := self._embeddable(db, model.choice)) != ready.among:
                ready.among, ready.seen, ready.refused = among, 0, 0
            wanted = vectors.wanted(db, ready.seen, _MEMORIES_PER_STEP, _MEMORY_CHARACTERS, among)
            if not wanted:
                ready.seen = changes.position(db)
                ready.matrix.refresh(db)
                return False
        left = list({each.text_hash: each for each in wanted}.values())
        while left:
            left = self.borrower.borrow(model.space, left, lambda got: self._save(model, got))
            if self.stopping.is_set() or not self._is_chosen(model.choice):
                return True
            batch, left = left[: model.batch_size], left[model.batch_size :]
            self._save(model, self._embed(ready, batch))
            self.borrower.count_made(batch)
        ready.seen = wanted[-1].position
        return True

    def _embed(self, ready: _Ready, batch: list[Wanted]) -> dict[int, bytes]:
        """A text that the model refuses does not hold up the others."""
        if not batch:
            return {}
        try:
            made = ready.model.of_memories([each.content for each in batch])
            return {each.text_hash: vector for each, vector in zip(batch, made, strict=True)}
        except TextRefused:
            if len(batch) > 1:
                half = len(batch) // 2
                return self._embed(ready, batch[:half]) | self._embed(ready, batch[half:])
            if len(start := batch[0].content) > _SHORT_CHARACTERS:
                return self._embed(ready, [batch[0]._replace(content=start[: len(start) // 2])])
            ready.model.check()
            ready.refused += 1
            return {}

    def _save(self, model: LoadedModel, by_text_hash: Mapping[int, bytes]) -> None:
        if not by_text_hash:
            return
        with self._store.write() as transaction:
            if vectors.space(transaction.db) != model.space:
                raise ModelError(
                    "another process embeds this store with another model",
                    "Give both the same embed_model",
                )
            vectors.put(transaction.db, by_text_hash)


# Vectors that travel between linked machines


class Question(msgspec.Struct):
    space: VectorSet
    text_hashes: list[int]


class VectorReply(msgspec.Struct):
    vectors: dict[int, bytes] = {}
    coming: list[int] = []
    """Texts that the peer holds and has yet to embed."""
    made: int = 0
    """Grows while the peer is embedding."""


class Borrower:
    """Asks linked machines for vectors, and answers them.

    A question names a model and some text hashes. A hash gives its text away to whoever can guess
    it, so a question goes only to the members of that text's space, and is answered from there.
    """

    def __init__(self, store: Store, settings: Settings, stopping: threading.Event) -> None:
        self.ask: Callable[[bytes, str], list[bytes]] = lambda *_: []
        self._store = store
        self._settings = settings
        self._stopping = stopping
        self._made = 0
        self._stalled_at: int | None = None
        """The peers' progress when waiting for them last came to nothing."""

    def count_made(self, batch: list[Wanted]) -> None:
        self._made += sum(not is_local(each.key) for each in batch)

    def answer(self, encoded: bytes, within: str) -> bytes:
        try:
            question = msgspec.msgpack.decode(encoded, type=Question)
        except msgspec.DecodeError:
            return b""
        with self._store.read() as db:
            if not is_same_space(vectors.space(db), question.space):
                return b""
            held = vectors.of_texts(db, question.text_hashes[:_MOST_HASHES], within)
        ready = {text_hash: vector for text_hash, vector in held.items() if vector}
        return msgspec.msgpack.encode(
            VectorReply(ready, list(held.keys() - ready.keys()), self._made)
        )

    def borrow(
        self, space: VectorSet, wanted: list[Wanted], save: Callable[[Mapping[int, bytes]], None]
    ) -> list[Wanted]:
        """Returns what is left to embed here.

        A text reaches a peer before its vector is made, so texts from elsewhere are waited for.
        """
        progress, deadline, pause_s = None, 0.0, _FIRST_PAUSE_S
        while shared := [each for each in wanted if not is_local(each.key)]:
            got = self._ask(space, shared)
            save(got.vectors)
            wanted = [each for each in wanted if each.text_hash not in got.vectors]
            coming, here = set(got.coming), self._settings.machine_name()
            own = [each for each in wanted if each.text_hash not in coming or _author(each) == here]
            if own or not wanted or got.made == self._stalled_at:
                first = {each.text_hash for each in own}
                return own + [each for each in wanted if each.text_hash not in first]
            if got.made != progress:
                progress, deadline = got.made, time.monotonic() + _PATIENCE_S
            if time.monotonic() > deadline or self._stopping.wait(pause_s):
                self._stalled_at = got.made
                break
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        return wanted

    def _ask(self, space: VectorSet, wanted: list[Wanted]) -> VectorReply:
        """The peers' answers as one, with only sound vectors that were asked for."""
        merged = VectorReply()
        text_hashes = [each.text_hash for each in wanted]
        for encoded in self._replies(space, wanted):
            try:
                answer = msgspec.msgpack.decode(encoded, type=VectorReply)
            except msgspec.DecodeError:
                continue
            for text_hash in answer.vectors.keys() & text_hashes:
                if is_sound(answer.vectors[text_hash], space.probe):
                    merged.vectors[text_hash] = answer.vectors[text_hash]
            merged.coming += answer.coming
            merged.made += answer.made
        return merged

    def _replies(self, space: VectorSet, wanted: list[Wanted]) -> Iterator[bytes]:
        for within in {space_of(each.key) for each in wanted}:
            hashes = [each.text_hash for each in wanted if space_of(each.key) == within]
            yield from self.ask(msgspec.msgpack.encode(Question(space, hashes)), within)


def _author(wanted: Wanted) -> str:
    return parse(wanted.line).node
