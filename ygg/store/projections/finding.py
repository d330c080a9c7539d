"""Finding the memory that a person or an agent means by an id."""

from collections.abc import Callable, Iterator

from ygg.domain import keys
from ygg.domain.chat import ID_PREFIX as CHAT_PREFIX
from ygg.domain.memory import MEMORY_PREFIXES, Memory
from ygg.errors import NotFound, Refusal
from ygg.store.log import changes, lineage
from ygg.store.placing import directory
from ygg.store.projections import memories
from ygg.store.sqlite.sql import Db
from ygg_sync import change as change_format
from ygg_sync.space_keys import is_named

_SHOWN_CANDIDATES = 4
# With fewer digits, the id of a deleted memory could pass for that of a moved one.
_SHORTEST_MOVED_DIGITS = 8


def id_start(reference: str) -> str:
    """`"ygg_$UNSET"` is the start of every id, and must not mean the only memory there is."""
    start = reference.strip().lower().rstrip("….")
    if not start.rpartition("_")[2]:
        how = " after its prefix, and so ambiguous" if start else ""
        raise Refusal(f"the id is empty{how}. `ygg list` shows ids")
    return start


def find_memory(db: Db, reference: str, sees: Callable[[Memory], bool] | None = None) -> Memory:
    """By its id or any unique start of it, with or without `ygg_`, in any namespace.

    An id from before a move finds it too. A memory that fails `sees` counts as absent.
    """
    start = id_start(reference)
    if start.startswith(CHAT_PREFIX):
        raise NotFound("that is a chat's id. `ygg chats show` opens it; `chats forget` erases it")
    for candidates in _candidates(db, start):
        found = [
            memory
            for memory in memories.get_many(db, candidates).values()
            if sees is None or sees(memory)
            if not (is_named(memory.space) and memory.space in directory.of(db).left)
        ]
        if len(found) > 1:
            shown = ", ".join(sorted(memory.key for memory in found))
            raise Refusal(f"the id {start} is ambiguous: {shown}. Give more of it")
        if found:
            return found[0]
    if sees is None and change_format.is_key(start):
        if changes.deleted_among(db, [start]):
            raise NotFound(f"the memory {start} was deleted")
        if lineage.moved_among(db, [start]):
            raise NotFound(f"the memory {start} has moved to a space that is not on this machine")
    # Something else may be a memory's text, passed in the wrong place, and is not repeated.
    looks_like_id = len(start) <= 40 and set(start) <= set("0123456789abcdef_yglocspm")
    raise NotFound(
        f"no memory has the id {start if looks_like_id else 'given'}. `ygg list` shows ids"
    )


def _candidates(db: Db, start: str) -> Iterator[list[str]]:
    """The keys that an id may mean, in groups: the next counts only if one has no memory."""

    def in_any_space(digits: str) -> list[str]:
        starts = (prefix + digits for prefix in MEMORY_PREFIXES)
        return [
            key for each in starts for key in memories.keys_starting(db, each, _SHOWN_CANDIDATES)
        ]

    if change_format.is_key(start):
        yield [start]
        yield list(lineage.moved_to(db, [start]).values())
    elif "_" not in start:
        yield in_any_space(start)
        whole = filter(change_format.is_key, (prefix + start for prefix in MEMORY_PREFIXES))
        yield list(lineage.moved_to(db, list(whole)).values())
    else:
        yield memories.keys_starting(db, start, _SHOWN_CANDIDATES)
        if len(digits := keys.digits_of(start)) >= _SHORTEST_MOVED_DIGITS:
            others = in_any_space(digits[: keys.STEM_DIGITS])
            is_whole_stem = len(digits) <= keys.STEM_DIGITS
            yield [key for key in others if is_whole_stem or key[:4] != start[:4]]
