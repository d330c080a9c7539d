"""Turning what a projection still shows into a change, when the change behind it is lost.

Each is stamped as early as it can be, so that it overrides no edit which is still on its way here.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from ygg.domain.memory import DEFAULTS, LATEST_TIME, META, TAG, Memory, fold, usable
from ygg.domain.spaces import FOLDER_RULE, REMOTE_RULE, Space, record_key
from ygg.store import changes, tables
from ygg.store.sql import Db
from ygg_sync.change import Change, next_stamp, write
from ygg_sync.merge import TEXT_FIELD

NODE = "repair"
_RECORD_DEFAULTS = {"private": False, "claimed": False, "local_models": False}


class Record(NamedTuple):
    """Of a project or a space. Without it, what was kept apart would be shared."""

    key: str
    fields: dict[str, Any]


def project_record(
    key: str, name: str, private: int, target: str | None, claimed: int = 0, traces: str = ""
) -> Record:
    """Takes a row of `projects`. One from before the upgrade lacks the last two."""
    flags = {"private": bool(private), "claimed": bool(claimed)}
    seen = dict.fromkeys(filter(None, traces.split("\n")), True)
    return Record(key, {"name": name, "merged_into": target, **flags, **seen})


def space_record(encoded: str) -> Record:
    space = msgspec.json.decode(encoded, type=Space)
    rules = [REMOTE_RULE + each for each in space.remotes]
    rules += [FOLDER_RULE + each for each in space.folders]
    named = {} if space.name == space.id else {"name": space.name}
    fields = {**named, "local_models": space.local_models, **dict.fromkeys(rules, True)}
    return Record(record_key(space.id), fields)


def records(db: Db) -> Iterator[Record]:
    for row in db.execute(select(tables.projects)).all():
        yield project_record(*row)
    for encoded in db.scalars(select(tables.spaces.c.record)).all():
        with suppress(ValueError):  # That row may be damaged too.
            yield space_record(encoded)


def of_records(db: Db, shown: Iterable[Record]) -> list[Change]:
    """Changes with the fields that these showed and their own changes no longer give."""
    rescued = []
    for key, wanted in shown:
        held = changes.of_key(db, key)
        folded = fold(held)
        now = _RECORD_DEFAULTS | (folded.fields if folded else {})
        rules = {name: False for name in now if name.startswith((REMOTE_RULE, FOLDER_RULE))}
        if (fields := _lacking(rules | wanted, now)) and not any(each.deleted for each in held):
            rescued.append(write(key, next_stamp(0, held), NODE, fields))
    return rescued


def of_memory(db: Db, memory: Memory) -> Change | None:
    """A change with the fields that `memory` showed and its changes no longer give, if any."""
    held = changes.of_key(db, memory.key)
    if any(change.deleted for change in held):
        return None
    folded = fold(held)
    now = DEFAULTS | (folded.fields if folded else {})
    wanted: dict[str, Any] = {
        **{name: False for name in now if name.startswith(TAG)},
        **{name: getattr(memory, name) for name in (*DEFAULTS, TEXT_FIELD)},
        **{TAG + tag: True for tag in memory.tags},
        **{META + name: value for name, value in memory.extra.items()},
    }
    if not (fields := _lacking(wanted, now)):
        return None
    born_ms = int(min(memory.created_at, LATEST_TIME) * 1000)
    replaces = []
    if not (folded and folded.text):
        fields["created_at"] = memory.created_at
    elif TEXT_FIELD in fields and not memory.conflict:
        replaces = [head.id for head in folded.heads]
    return write(memory.key, next_stamp(born_ms, held), NODE, fields, replaces)


def _lacking(wanted: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in wanted.items()
        if value != now.get(name) and usable(name, value)
    }
