"""A project's memories as keys with values, for the frameworks in `ygg.adapters`.

A key is a memory's exact subject. It mostly has one memory, which each write edits. Machines that
start it while apart make one each. The newest then decides, on every machine: it holds the value
or, if it is archived, says that the key is deleted.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import msgspec

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.keys import new_key
from ygg.domain.memory import EXACT_SUBJECT, META, STORE_ITEM, Memory, exactly, under
from ygg.domain.shapes import Keyed, KeyWrite
from ygg.errors import Refusal
from ygg.operations.memories import recall
from ygg.operations.memories.edit import ready_for_text
from ygg.operations.memories.listing import check_count
from ygg.search.ranking import Ranked
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing import off_projects
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import MEMORIES_PER_WRITE, Transaction
from ygg.store.writes import approval
from ygg.store.writes.editing import apply_edit
from ygg.store.writes.saving import new_fields, save
from ygg.system.caller import Agent
from ygg.system.places.projects import GLOBAL
from ygg_sync.space_keys import LOCAL, is_named

# A memory cannot be blank, so a blank value is kept as these words and then its JSON.
_BLANK = "(blank) "
# Pages within so many hits are cut from one and the same ranking.
_RANKED_AT_LEAST = 100


def read_keys(
    context: Context,
    key: str,
    project: str = GLOBAL,
    is_folder: bool = False,
    query: str = "",
    limit: int = 0,
    with_text: bool = True,
) -> list[Keyed]:
    """The key, or those that start with it and a slash. Oldest first, or the best for `query`.

    A limit of 0 means all.
    """
    check_count("limit", limit, 0)
    off_projects.check(context, project)
    with context.store.read() as db:
        span = under(key) if is_folder else exactly(key)
        where = context.scope(db).of_project(project, subjects=[span])
        outdone = _outdone(context, db, project, where)
        most = limit + len(outdone) if limit else None
        if query.strip():
            wanted = max(most or memories.count(db, where), _RANKED_AT_LEAST)
            found = recall.ranked(context, query, where, wanted, project)
        else:
            found = list(map(Ranked, memories.by_age(db, where, most, oldest_first=True)))
    current = [each for each in found if each.memory.key not in outdone]
    return [_keyed(each, with_text) for each in current[: limit or None]]


def _outdone(context: Context, db: Db, project: str, where: Filter) -> set[str]:
    """A key can be current twice: in two projects that were merged, or in two spaces."""
    projects = context.projects(db)
    placed = projects.placements(project)
    if len(projects.family(project)) == 1 and not (len(placed) > 1 and any(map(is_named, placed))):
        return set()
    held = sorted(memories.by_age(db, where, None), key=lambda each: each.recency)
    newest = {each.exact_subject: each.key for each in held}
    return {each.key for each in held} - set(newest.values())


def _keyed(match: Ranked, with_text: bool) -> Keyed:
    memory, text = match.memory, _value_in(match.memory.content)
    return {
        "key": memory.exact_subject,
        "text": text if with_text else "",
        "size": len(text.encode()),
        "change": memory.text_change.hex(),
        "created_at": memory.created_at,
        "updated_at": max(memory.created_at, memory.stated_at),
        "score": match.score or None,
    }


def _content_for(text: str) -> str:
    is_plain = not limits.is_blank(text) and _value_in(text) == text
    return text if is_plain else _BLANK + msgspec.json.encode(text).decode()


def _value_in(content: str) -> str:
    if content.startswith(_BLANK):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(content.removeprefix(_BLANK), type=str)
    return content


def write_keys(
    context: Context,
    writes: Sequence[KeyWrite],
    project: str = GLOBAL,
    type: str = STORE_ITEM,
    host: str = "",
) -> bool:
    """All or none, as an agent in `host`. False if a key is not as its write expects."""
    if len(writes) > MEMORIES_PER_WRITE:
        raise Refusal(f"one call writes at most {MEMORIES_PER_WRITE} keys")
    off_projects.check(context, project)
    context = replace(context, agent=Agent(host))
    with context.store.write() as transaction:
        keys = _Keys(context, transaction, project, {"type": type, "source": host})
        if not all(map(keys.is_as_expected, writes)):
            return False
        for write in writes:
            if "text" in write:
                keys.put(write["key"], _content_for(write["text"]))
            elif "to" in write:
                keys.rename(write["key"], write["to"])
            else:
                keys.delete(write["key"])
    return True


class _Keys:
    def __init__(self, context: Context, transaction: Transaction, project: str, new: Json) -> None:
        self._context, self._transaction, self._db = context, transaction, transaction.db
        self._project, self._new = project, new

    def is_as_expected(self, write: KeyWrite) -> bool:
        if "to" in write and (self._current(write["to"]) or not self._current(write["key"])):
            return False
        if "base" not in write:
            return True
        current = self._current(write["key"])
        return write["base"] == (current.text_change.hex() if current else "")

    def put(self, key: str, content: str) -> None:
        limits.check_exact_subject(key)
        memory = self._current(key) or next(iter(self._held(key, archived=None)), None)
        if memory and self._would_leave(memory):
            if memory.archived or memory.content != content:
                self._put_here(key, content)
        elif not memory:
            self._add(key, content)
        elif memory.archived or memory.content != content:
            wanted: Json = {"content": content, "archived": False}
            if memory.archived:  # The key starts anew, and has to remain the newest of its name.
                wanted["created_at"] = max(round(self._context.clock(), 3), memory.stated_at)
            self._edit(ready_for_text(self._context, self._transaction, memory), wanted)

    def rename(self, key: str, to: str) -> None:
        limits.check_exact_subject(to)
        if not (memory := self._current(key)):
            raise Refusal("nothing was changed: an earlier write of this call removes that key")
        if self._would_leave(memory):
            self.put(to, memory.content)
            return self.delete(key)
        for deleted in self._held(to, archived=None):
            if deleted.recency > memory.recency:  # It would hide the one that takes its name.
                self._edit(deleted, {"archived": True, META + EXACT_SUBJECT: None})
        memory = ready_for_text(self._context, self._transaction, memory)
        self._edit(memory, {META + EXACT_SUBJECT: to})
        self.delete(key)

    def delete(self, key: str) -> None:
        for memory in self._held(key, archived=False):
            self._edit(memory, {"archived": True})

    def _would_leave(self, memory: Memory) -> bool:
        """Whether an edit of it would sync, although its project is local."""
        return memory.space != LOCAL and self._context.projects(self._db).is_local(self._project)

    def _put_here(self, key: str, content: str) -> None:
        """In a new local memory, which as the newest outdoes the one that syncs."""
        fields = new_fields(self._context, content=content, project=self._project, **self._new)
        limits.check_fields(fields)
        fields[META + EXACT_SUBJECT] = key
        held = changes.of_keys(self._db, [each.key for each in self._held(key, archived=None)])
        self._transaction.add_new(
            self._context.change(new_key(LOCAL), fields, [*chain(*held.values())])
        )

    def _add(self, key: str, content: str) -> None:
        context, project = self._context, self._project
        fields = new_fields(context, content=content, project=project, **self._new)
        limits.check_fields(fields)
        projects = context.projects(self._db)
        is_new = not (projects.exists(project) or projects.same(project, GLOBAL))
        stands_apart = projects.has_left_shared(projects.here)
        if is_new and stands_apart and not projects.has_left_shared(project):
            raise Refusal(
                f"nothing was saved: the new project {project!r} would be outside this folder's "
                "space. Choose its space with `ygg space move PROJECT SPACE`"
            )
        save(context, self._transaction, fields | {META + EXACT_SUBJECT: key})
        self._db.kept.clear()  # That may have claimed the project, which is done only once.

    def _edit(self, memory: Memory, wanted: Json) -> None:
        approval.check_removal(self._context, memory)
        apply_edit(self._context, self._transaction, memory, wanted)

    def _current(self, key: str) -> Memory | None:
        return next(iter(self._held(key, archived=False, is_current=True)), None)

    def _held(self, key: str, *, archived: bool | None, is_current: bool = False) -> list[Memory]:
        """Newest first."""
        own = self._context.scope(self._db).of_project(self._project, subjects=[exactly(key)])
        where = replace(own, archived=archived, is_current=is_current)
        return sorted(memories.by_age(self._db, where, None), key=lambda each: each.recency)[::-1]
