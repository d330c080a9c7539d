"""Changing a memory. Every earlier text stays in its history."""

from ygg.domain import guard
from ygg.domain.jsontype import Json
from ygg.domain.memory import (
    DEFAULTS,
    INVERSE_RELATION,
    RELATION,
    TAG,
    Memory,
    fold,
    project_key,
    usable,
)
from ygg.errors import NotFound, Refusal
from ygg.store import changes
from ygg.store.context import Context
from ygg.store.projects import Projects
from ygg.store.store import Transaction
from ygg.system.projects import GLOBAL
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD, Folded
from ygg_sync.spaces import LOCAL, SHARED


def apply_edit(
    context: Context,
    transaction: Transaction,
    memory: Memory,
    wanted: Json,
    *,
    base: str | None = None,
    resolve: bool = False,
    allow_secret: bool = False,
) -> None:
    """Write one change with those of the `wanted` fields that differ.

    `base` is the change that the editor started from: if the text has moved on since, both texts
    are kept as a conflict. `resolve` ends a conflict.
    """
    held = changes.of_key(transaction.db, memory.key)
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
        wanted = {"meta:superseded": None, "meta:superseded_by": None} | wanted
    text, replaces = _text_edit(held, wanted.get(TEXT_FIELD), base, resolve=resolve)
    fields = differing(wanted, _folded(held))
    fields.pop(TEXT_FIELD, None)
    if (added := sum(1 if on else -1 for name, on in fields.items() if name.startswith(TAG))) > 0:
        guard.check_tag_count(len(memory.tags) + added)
    # Text that is already stored passed the guard once, or was allowed by a person.
    known = any(change.set.get(TEXT_FIELD) == text for change in held)
    guard.check_fields(
        fields if text is None or known else fields | {TEXT_FIELD: text}, allow_secret=allow_secret
    )
    if text is not None:
        fields[TEXT_FIELD] = text
    context.set_fields(transaction, memory.key, fields, replaces)


def fits(memory: Memory, projects: Projects, project: str) -> bool:
    """Whether the memory can join this project under the key that it has."""
    return memory.space in (LOCAL, *(projects.named_spaces(project) or [SHARED]))


def go_back(context: Context, transaction: Transaction, key: str, change: str) -> None:
    """Bring back the text as of `change`, and the other fields that it set.

    Going back to one side of a conflict settles the conflict in its favour.
    """
    held = changes.of_key(transaction.db, key)
    target, now = _find_change(held, change), _folded(held)
    restored = {
        name: value
        for name, value in target.set.items()
        if usable(name, value) and name != TEXT_FIELD
        if not name.startswith((RELATION, INVERSE_RELATION))
    }
    fields = differing(restored, now)
    content = _text_as_of(held, target).set[TEXT_FIELD]
    text, replaces = _text_edit(held, content, None, resolve=target in now.heads)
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
        raise Refusal("this memory's changes are damaged. Run `ygg reindex`")
    return folded


def _text_edit(
    held: list[Change], content: str | None, base: str | None, *, resolve: bool
) -> tuple[str | None, list[bytes]]:
    """The text to write, if any, and the changes that it replaces."""
    now = _folded(held)
    shown = now.fields[TEXT_FIELD]
    start = _text_as_of(held, _find_change(held, base)) if base else now.text
    assert start is not None
    if resolve and now.conflict:
        return shown if content is None else content, [head.id for head in now.heads]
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
