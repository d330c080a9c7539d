"""Search by meaning, as operations see it. With no model, nothing heavy is imported."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ygg.domain.memory import Memory
from ygg.errors import YggError
from ygg.models import catalog
from ygg.store.context import Context
from ygg.store.placing import spaces
from ygg.store.placing.model_rules import ModelRules
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories, vectors
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db

if TYPE_CHECKING:
    from ygg.search.embedding import Embedding
    from ygg.search.matrix import Meaning

RESIDENT = "embedding"
_PAIR_BLOCK = 1024
_MOST_PAIRS = 100_000


def embedding_of(context: Context) -> "Embedding":
    """One for the whole process. Once it exists and has loaded the model, searches use that."""
    from ygg.search.embedding import Embedding

    made = Embedding(context.store, context.settings, _embeddable)
    found: Embedding = context.resident.setdefault(RESIDENT, made)
    return found


def _embeddable(db: Db, choice: catalog.ModelChoice) -> Filter | None:
    """The memories that the model may get. None is all."""
    return ModelRules(Projects(db)).free() if choice.is_elsewhere else None


def meaning_of(
    context: Context, text: str, wait_s: float, *projects: str | None, space: str | None = None
) -> "Meaning | None":
    """None if no model is ready here, or it does not answer in time, or may not get the text.

    `projects` and `space` are those that it was typed in, or is about.
    """
    embedding: Embedding | None = context.resident.get(RESIDENT)
    if not (embedding and text.strip()):
        return None
    with context.store.read() as db:
        rules = ModelRules(context.projects(db))
        granted = context.grant.spaces[-1] if context.grant and context.grant.spaces else None
        about = granted if space is None else spaces.find(db, space)
    is_strict = bool(rules.forbidding(*projects, place=context.place, space=about))
    return embedding.meaning_of(text, wait_s, only_here=is_strict)


def status(context: Context) -> dict[str, Any]:
    off = {"model": "", "backend": "", "state": "off", "embedded": 0, "missing": 0}
    try:
        choice = catalog.chosen(context.settings)
    except YggError as error:
        return off | {"state": "failing", "error": str(error), "fix": "Run `ygg setup`"}
    if not choice:
        return off | {"error": None, "fix": None}
    with context.store.read() as db:
        space = vectors.space(db)
        embedded = vectors.count(db) if space and space.name == choice.short_name else 0
        missing = lacking = memories.count(db, Filter(archived=None)) - embedded
        if among := _embeddable(db, choice):
            missing = vectors.count_missing(db, among) if embedded else memories.count(db, among)
    if embedding := context.resident.get(RESIDENT):
        state, problem = embedding.state(choice)
    elif context.in_daemon:
        state, problem = "loading", None
    else:
        cause = "the model runs in the daemon, which is not running"
        state, problem = "failing", catalog.ModelError(cause, "Run `ygg start`")
    return {
        "model": choice.model,
        "backend": choice.backend,
        "state": state,
        "embedded": embedded,
        "missing": missing,
        **({"withheld": lacking - missing} if lacking > missing else {}),
        "error": problem and problem.cause,
        "fix": problem and problem.fix,
    }


def near_pairs(
    context: Context, memories: Sequence[Memory], threshold: float
) -> list[tuple[Memory, Memory, float]]:
    """Pairs with at least this cosine, the closest first. It reads stored vectors, and no model."""
    choice = catalog.chosen(context.settings)
    with context.store.read() as db:
        space = vectors.space(db)
        if not (choice and space and space.name == choice.short_name):
            return []
        held = vectors.of_rows(db, [memory.row for memory in memories])
    from ygg.models.vectors import unpack

    embedded = [memory for memory in memories if memory.row in held]
    blocks = [embedded[at : at + _PAIR_BLOCK] for at in range(0, len(embedded), _PAIR_BLOCK)]
    pairs: list[tuple[Memory, Memory, float]] = []
    for number, block in enumerate(blocks):
        ours = unpack([held[memory.row] for memory in block])
        for other in blocks[number:]:
            cosines = ours @ unpack([held[memory.row] for memory in other]).T
            for left, right in zip(*(cosines >= threshold).nonzero(), strict=True):
                if other is not block or left < right:
                    pairs.append((block[left], other[right], min(1.0, float(cosines[left, right]))))
                if len(pairs) >= _MOST_PAIRS:
                    return sorted(pairs, key=lambda pair: -pair[2])
    return sorted(pairs, key=lambda pair: -pair[2])
