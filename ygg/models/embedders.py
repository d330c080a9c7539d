"""Turning texts into unit vectors with the chosen model, whatever runs it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ygg.models import vectors
from ygg.models.catalog import ModelChoice, ModelError, TextRefused
from ygg.models.vectors import Floats
from ygg.store.projections.vectors import VectorSet

# The first sentence's vector identifies a model: if it changes, every store embeds again.
_UNRELATED = (
    "The deploy failed because the database migration held a lock for too long.",
    "Use tabs for indentation in the build files",
    "how do I rotate an image by ninety degrees",
    "Invoices are numbered per customer and start again each year.",
    "list the open network ports",
    "The login page shows a blank screen in dark mode",
    "We decided to keep the old parser until the next release.",
    "increase the audio buffer to stop the crackling",
)
# One model gives nearly the same vector on any processor or server.
_SAME_MODEL_COSINE = 0.99


class Embedder(Protocol):
    batch_size: int

    def embed(self, texts: Sequence[str]) -> Floats: ...


def open_embedder(choice: ModelChoice) -> Embedder:
    if choice.backend == "builtin":
        from ygg.models.builtin import Builtin

        return Builtin(choice)
    from ygg.models.servers import Server

    return Server(choice)


def is_same_space(one: VectorSet | None, other: VectorSet | None) -> bool:
    """Compares a probe vector as well as the name: a server can swap the model behind a name."""
    if not (one and other and one.name == other.name and vectors.is_sound(other.probe, one.probe)):
        return False
    first, second = vectors.unpack([one.probe, other.probe])
    return bool(first @ second >= _SAME_MODEL_COSINE)


class LoadedModel:
    def __init__(self, choice: ModelChoice, embedder: Embedder) -> None:
        self.choice = choice
        self.batch_size = embedder.batch_size
        self._embedder = embedder
        self._width = 0
        samples = self._embed(_UNRELATED, choice.prefixes.memory)
        self._width = samples.shape[1]
        self.space = VectorSet(choice.short_name, vectors.pack(samples)[0])
        # The cosine of texts that have nothing in common: near 0 in some models, 0.7 in others.
        cosines = (samples @ samples.T)[np.triu_indices(len(samples), 1)]
        self.floor = min(float(cosines.mean()), 0.95)

    def of_query(self, text: str) -> Floats:
        vector: Floats = self._embed([text], self.choice.prefixes.query)[0]
        return vector

    def of_memories(self, texts: Sequence[str]) -> list[bytes]:
        return vectors.pack(self._embed(texts, self.choice.prefixes.memory))

    def check(self) -> None:
        """Raises unless the model still answers."""
        self.of_memories(_UNRELATED[:1])

    def _embed(self, texts: Sequence[str], prefix: str) -> Floats:
        found = self._embedder.embed([prefix + text for text in texts])
        if self._width not in (0, found.shape[1]):
            raise ModelError("the server's model has changed", "ygg loads it again by itself")
        if not (np.isfinite(found).all() and found.any(axis=1).all()):
            raise TextRefused("the model gave an empty vector", "Choose another with `ygg setup`")
        return vectors.normalised(found)
