"""Keeping the chosen model loaded, and a vector beside every memory."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

from ygg.errors import YggError
from ygg.models import catalog, loaded
from ygg.models.catalog import ModelChoice, ModelError, TextRefused
from ygg.models.loaded import LoadedModel, is_same_space
from ygg.models.vectors import Floats
from ygg.search.exchange import Borrower
from ygg.search.matrix import Matrix, Meaning
from ygg.search.model_access import embeddable, runs_elsewhere
from ygg.store.log import changes
from ygg.store.reads import vectors
from ygg.store.reads.memories import Filter
from ygg.store.reads.vectors import Wanted
from ygg.store.store import Store
from ygg.system.settings import Settings

_MEMORIES_PER_STEP = 256
_MEMORY_CHARACTERS = 2000
_QUERY_CHARACTERS = 600
# For a server that refuses a long text instead of cutting it.
_SHORT_CHARACTERS = 250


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
    def __init__(self, store: Store, settings: Settings) -> None:
        self.stopping = threading.Event()
        self.borrower = Borrower(store, settings, self.stopping)
        self.on_failure: Callable[[], None] = lambda: None
        self.open_embedder = loaded.open_embedder
        self._store = store
        self._settings = settings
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
        if not self._is_chosen(choice) or (only_here and runs_elsewhere(choice)):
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
            if (among := embeddable(db, model.choice)) != ready.among:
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
