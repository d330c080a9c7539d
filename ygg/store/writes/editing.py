"""Changing a memory. Every earlier text stays in its history."""

from collections.abc import Sequence

from ygg.domain import limits, origin
from ygg.domain.jsontype import Json
from ygg.domain.memory import (
    DEFAULTS,
    EXACT_SUBJECT,
    INVERSE_RELATION,
    META,
    RELATION,
    STATED_AT,
    SUBJECT,
    TAG,
    WHEN,
    Memory,
    fold,
    project_key,
    usable,
)
from ygg.errors import NotFound, Refusal
from ygg.store.context import Context
from ygg.store.log import changes, long_histories
from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import approval
from ygg.system.places.projects import GLOBAL
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD, Folded
from ygg_sync.space_keys import LOCAL, SHARED

# They decide who sees a memory, so only an edit that names them may change them.
_PLACE_FIELDS = ("project", "scope")
UNARCHIVED: Json = {"archived": False, "meta:superseded": None, "meta:superseded_by": None}


def apply_edit(
    context: Context,
    transaction: Transaction,
    memory: Memory,
    wanted: Json,
    *,
    base: str | None = None,
    resolve: bool = False,
    seen: Sequence[str] = (),
    allow_secret: bool = False,
) -> None:
    """Write one change with those of the `wanted` fields that differ.

    `base` is the change that the editor started from: if the text has moved on since, both texts
    are kept as a conflict. `resolve` ends a conflict. It replaces the texts of the changes in
    `seen` or, failing that, those that were in conflict when `base` first was, or else all.
    """
    looks_back = resolve or base not in (None, memory.text_change.hex())
    held = (changes.of_key if looks_back else long_histories.in_brief)(transaction.db, memory.key)
    if "project" in wanted:
        projects = context.projects(transaction.db)
        project = projects.resolve(wanted["project"].strip())
        if not projects.same(project, memory.project) and not fits(memory, projects, project):
            raise Refusal(
                f"{project!r} is in another space, {projects.label(project)}. To move this memory "
                "there: `ygg edit ID --project PROJECT --space SPACE`"
            )
        wanted = project_fields(project, memory) | wanted | {"project": project}
    if wanted.get("archived") is False:
        wanted = UNARCHIVED | wanted
        wanted |= approval.give(context, transaction, memory) if memory.is_waiting else {}
    settled = _settled(transaction.db, held, seen, base) if resolve else []
    text, replaces = _text_edit(held, wanted.get(TEXT_FIELD), base, settled)
    fields = differing(wanted, _folded(held))
    fields.pop(TEXT_FIELD, None)
    if (added := sum(1 if on else -1 for name, on in fields.items() if name.startswith(TAG))) > 0:
        limits.check_tag_count(len(memory.tags) + added)
    _check(transaction.db, memory.key, fields, text, allow_secret=allow_secret)
    if text is not None:
        fields |= {TEXT_FIELD: text} | (
            {STATED_AT: wanted[STATED_AT]} if STATED_AT in wanted else {}
        )
        if memory.exact_subject and wanted.get("archived") is False:
            fields["archived"] = False  # It outranks a delete that another machine made earlier.
    if adds_text(fields) and context.scope(transaction.db).space_for_edit(memory) != memory.space:
        raise Refusal(
            f"the edit was not saved: {memory.project!r} has left shared, where this memory still "
            "is. `ygg edit` takes it along"
        )
    context.set_fields(transaction, memory.key, fields, replaces)


def restate(context: Context, transaction: Transaction, memory: Memory) -> None:
    """Say the same text again, as of now."""
    if not memory.conflict and context.scope(transaction.db).space_for_edit(memory) == memory.space:
        heads = _folded(long_histories.in_brief(transaction.db, memory.key)).heads
        text = {TEXT_FIELD: memory.content}
        context.set_fields(transaction, memory.key, text, sorted(head.id for head in heads))


def adds_text(fields: Json) -> bool:
    """Whether these say more than a flag or a label does."""
    texts = TEXT_FIELD, META + WHEN, META + SUBJECT, META + EXACT_SUBJECT
    return any(map(fields.get, texts))


def _check(db: Db, key: str, fields: Json, text: str | None, *, allow_secret: bool) -> None:
    try:
        whole = fields if text is None else fields | {TEXT_FIELD: text}
        limits.check_fields(whole, allow_secret=allow_secret)
    except Refusal:
        # Text that is already stored passed the guard once, or was allowed by a person.
        if not any(change.set.get(TEXT_FIELD) == text for change in changes.of_key(db, key)):
            raise
        limits.check_fields(fields, allow_secret=allow_secret)


def fits(memory: Memory, projects: Projects, project: str) -> bool:
    """Whether the memory can join this project under the key that it has."""
    return memory.space in (LOCAL, *(projects.named_spaces(project) or [SHARED]))


def go_back(
    context: Context,
    transaction: Transaction,
    key: str,
    change: str,
    *,
    text_only: bool = False,
    seen: Sequence[str] = (),
) -> None:
    """Bring back the text as of `change`, and the other fields that it set, but not the project.

    Going back to one side of a conflict settles the conflict in its favour. `seen` names the
    changes whose texts were current for the caller: any other stays, as a conflict.
    """
    held = changes.of_key(transaction.db, key)
    target, now = _find_change(held, change), _folded(held)
    restored = {
        name: value
        for name, value in target.set.items()
        if usable(name, value) and name not in (TEXT_FIELD, STATED_AT, origin.FIELD, *_PLACE_FIELDS)
        if not name.startswith((RELATION, INVERSE_RELATION))
    }
    fields = {} if text_only else differing(restored, now)
    content = _text_as_of(held, target).set[TEXT_FIELD]
    current = _texts_of(held, seen) or now.heads
    settled = current if target in current else []
    base = current[-1].id.hex() if seen else None
    text, replaces = _text_edit(held, content, base, settled)
    if text is not None:
        fields[TEXT_FIELD] = text
    context.set_fields(transaction, key, fields, replaces)


def project_fields(project: str, memory: Memory) -> Json:
    """Moving into or out of the global project changes the scope with it."""
    if project_key(project) == GLOBAL:
        return {"project": project, "scope": "global"}
    return {"project": project} | ({"scope": "project"} if memory.project_key == GLOBAL else {})


def differing(wanted: Json, now: Folded) -> Json:
    """The fields that would change. Rewriting an equal one could override a peer's edit."""

    def current(name: str) -> object:
        return now.fields.get(name, False if name.startswith(TAG) else DEFAULTS.get(name))

    return {name: value for name, value in wanted.items() if value != current(name)}


def _folded(held: list[Change]) -> Folded:
    folded = fold(held)
    if folded is None or folded.text is None:
        raise Refusal("this memory's changes are damaged. Run `ygg repair`")
    return folded


def _settled(db: Db, held: list[Change], seen: Sequence[str], base: str | None) -> list[Change]:
    """The texts that the person who resolves a conflict has had before them, oldest first."""
    if seen or not base:
        return _texts_of(held, seen) or _folded(held).heads
    start = _text_as_of(held, _find_change(held, base))
    # A text that arrived later may carry an earlier stamp, so the stamps cannot tell.
    arrived = changes.as_they_arrived(db, held)
    for count in range(arrived.index(start) + 1, len(arrived) + 1):
        if (then := fold(arrived[:count])) and then.conflict:
            return then.heads
    return []


def _texts_of(held: list[Change], seen: Sequence[str]) -> list[Change]:
    return merge.in_order(_text_as_of(held, _find_change(held, each)) for each in seen)


def _text_edit(
    held: list[Change], content: str | None, base: str | None, settled: list[Change]
) -> tuple[str | None, list[bytes]]:
    """The text to write, if any, and the changes that it replaces."""
    now = _folded(held)
    shown = now.fields[TEXT_FIELD]
    if len(texts := {change.set[TEXT_FIELD] for change in settled}) > 1:
        content = settled[-1].set[TEXT_FIELD] if content is None else content
        if content == shown and not now.conflict:  # Someone else has settled it so.
            return None, []
        alike = {head.id for head in now.heads if head.set[TEXT_FIELD] in texts}
        return content, sorted(alike | {change.id for change in settled})
    start = _text_as_of(held, _find_change(held, base)) if base else now.text
    start = settled[-1] if settled else start
    assert start is not None
    if content is None or content in (shown, start.set[TEXT_FIELD]):
        return None, []
    # Two machines may have written the very text that was edited. Neither is a conflict with it.
    twins = {head.id for head in now.heads if head.set[TEXT_FIELD] == start.set[TEXT_FIELD]}
    return content, sorted({start.id} | (twins if start in now.heads else set()))


def _text_as_of(held: list[Change], target: Change) -> Change:
    earlier = [change for change in held if (change.stamp, change.id) <= (target.stamp, target.id)]
    folded = fold(earlier)
    if folded is None or folded.text is None:
        raise Refusal(f"the memory had no text yet at change {target.id.hex()}")
    return folded.text


def _find_change(held: list[Change], reference: str) -> Change:
    start = reference.strip().lower()
    found = [change for change in held if start and change.id.hex().startswith(start)]
    if not found:
        raise NotFound(f"this memory has no change {start[:32]}. `ygg history ID` lists them")
    if len(found) > 1:
        raise Refusal(f"several changes start with {start}. Give more of the id")
    return found[0]
