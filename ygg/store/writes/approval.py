"""Pins and global rules that wait for a person, because their agent had read the web.

A page can tell an agent to save anything, and no filter can tell such a text from the user's own.
One that waits is archived, so every machine and every release keeps it from agents.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from ygg.domain.applicability import stands_everywhere
from ygg.domain.dismissals import is_dismissed
from ygg.domain.jsontype import Json
from ygg.domain.keys import new_key
from ygg.domain.memory import DEFAULTS, META, TAG, WAITS, Memory, text_hash
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.projections import memories, queries
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes.relating import SUPERSEDES, add_edge, may_relate, retire
from ygg_sync.change import Change


def note(context: Context) -> str:
    return (
        f"It is not in force yet. This {_why(context)}, so a pin or a global rule waits "
        "until the user approves it in `ygg review`. Tell the user."
    )


def _why(context: Context) -> str:
    is_remote = context.grant and context.grant.is_remote
    return (
        "client is remote, and may read the web" if is_remote else "conversation has read the web"
    )


def is_needed(context: Context, fields: Mapping[str, Any]) -> bool:
    """For a memory that would have these fields."""
    new = DEFAULTS | dict(fields)
    is_standing = new["pinned"] or stands_everywhere(new["project"], new["scope"], new["type"])
    return bool(context.agent and is_standing and context.conversation.has_read_web())


def check_removal(context: Context, memory: Memory) -> None:
    """A page could as well tell an agent to drop the rule that stands in its way."""
    if context.agent and not memory.archived and is_needed(context, fields_of(memory)):
        # By its subject, a token's save can meet a memory that the token does not open.
        which = "in its way" if context.grant else memory.key
        raise Refusal(
            f"nothing was changed: this {_why(context)}, so only the user can end "
            f"the pin or global rule {which}, for instance with `ygg archive`"
        )


def obstacle(context: Context, memory: Memory, fields: Json) -> str:
    """For a step that cannot wait for approval: why the caller may not set these, if so."""
    was = fields_of(memory) if context.agent else {}
    if was and any(
        not each["archived"] and is_needed(context, each) for each in (was, was | fields)
    ):
        return (
            "this conversation has read the web, so only the user can change a pin or global rule"
        )
    return ""


def check_subject(context: Context, db: Db, key: str) -> None:
    """For a memory that has just been given a subject, and so hides the older ones."""
    if (memory := memories.get(db, key)) and not memory.archived:
        for older in memories.predecessors(db, memory)[:1]:
            check_removal(context, older)


def fields_of(memory: Memory) -> Json:
    """Those of a copy."""
    own = {name: getattr(memory, name) for name in (*DEFAULTS, "content")}
    noted = {META + name: value for name, value in memory.extra.items() if name.startswith("ygg.")}
    return own | noted | {TAG + tag: True for tag in memory.tags}


def propose(
    context: Context, transaction: Transaction, fields: Json, space: str, replaces: Memory | None
) -> str:
    """Returns its key. What it would replace stays in force meanwhile."""
    held = memories.with_text_hash(transaction.db, text_hash(fields["content"]))
    said = [(DEFAULTS | fields)[name] for name in ("content", "project", "pinned", "type")]
    open_ones = (each for each in held if each.is_waiting and not is_dismissed([each]))
    again = (m for m in open_ones if [m.content, m.project, m.pinned, m.type] == said)
    if not (key := next((each.key for each in again if each.space == space), "")):
        waiting = {name: value for name, value in fields.items() if value is not None}
        waiting |= {"archived": True, META + WAITS: True}
        transaction.add_new(context.change(key := new_key(space), waiting))
    if replaces and replaces.key != key and may_relate(key, replaces.key):
        add_edge(context, transaction, key, SUPERSEDES, replaces.key)
    return key


def hold(context: Context, transaction: Transaction, written: Iterable[Change]) -> None:
    """Makes the memories wait that got a text from these changes, which came from a file."""
    keys = [each.key for each in written if "content" in each.set]
    for key, memory in memories.get_many(transaction.db, keys).items():
        if not memory.archived:
            context.set_fields(transaction, key, {"archived": True, META + WAITS: True})


def give(context: Context, transaction: Transaction, memory: Memory) -> Json:
    """Archives what it replaces. Returns what else to set when it is unarchived."""
    if context.agent:
        raise Refusal("only the user can approve this memory, with `ygg review` in their terminal")
    for edge in queries.edges_touching(transaction.db, [memory.key])[0]:
        if (edge.from_key, edge.type) == (memory.key, SUPERSEDES):
            retire(context, transaction, edge.to_key, memory.key)
    return {META + WAITS: None}
