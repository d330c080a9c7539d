"""Vectors that travel: asking linked machines for them, and answering.

A question names a model and some text hashes. A hash tells of its text, so each question goes only
to the members of that text's space, and is answered from that space alone.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping

import msgspec

from ygg.models.loaded import is_same_space
from ygg.models.vectors import is_sound
from ygg.store.reads import vectors
from ygg.store.reads.vectors import VectorSet, Wanted
from ygg.store.store import Store
from ygg.system.settings import Settings
from ygg_sync.change import is_local, parse
from ygg_sync.space_keys import space_of

TOPIC = "vectors"
_MOST_HASHES = 512
# How long a peer that has the text may show no progress before this machine embeds it too.
_PATIENCE_S = 5.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0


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
