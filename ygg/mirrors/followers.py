"""What upkeep calls to keep the mirrors in step. Each loads nothing more until it has work."""

from ygg.domain.jsontype import Json
from ygg.domain.memory import MEMORY_PREFIXES
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.sqlite import state

# Topics of the `state` table: how the vault's last pass ended, the folders that may still hold a
# deleted memory's note, and the blocks in instruction files.
VAULT, OWED, BLOCKS = "vault", "notes_owed", "instruction_block"
_DAEMON_TURN_S = 60.0
_CLIENT_TURN_S = 2.0


def follow_vault(context: Context, deleted: list[str]) -> None:
    deleted = [key for key in deleted if key.startswith(MEMORY_PREFIXES)]
    has_vault = context.settings["vault"] or context.facts(VAULT)
    if has_vault and (deleted or not is_vault_current(context)):
        from ygg.mirrors.vault.vault import keep_up

        keep_up(context, deleted, _DAEMON_TURN_S if context.in_daemon else _CLIENT_TURN_S)


def is_vault_current(context: Context) -> bool:
    """Whether the last pass saw every change, and could write all that it had to."""
    with context.store.read() as db:
        facts, position = state.all_of(db, VAULT), changes.position(db)
    is_in_order = facts.get("folder") == context.settings["vault"] and "is_behind" not in facts
    return is_in_order and followed_to(context, facts) == position


def followed_to(context: Context, facts: Json) -> int | None:
    """The last pass's position, or a later one if the writes since then concerned no note.

    That is kept only in this process, by the position that it extends, to spare a commit.
    """
    extended: dict[int | None, int] = context.resident.get(VAULT, {})
    return extended.get(facts.get("position"), facts.get("position"))


def follow_copies(context: Context, deleted: list[str]) -> None:
    if deleted or context.facts(OWED):
        from ygg.mirrors.vault.copies import remove_deleted

        remove_deleted(context, deleted)


def follow_blocks(context: Context, deleted: list[str]) -> None:
    with context.store.read() as db:
        if not state.all_of(db, BLOCKS):
            return
        position = changes.position(db)
    # Upkeep also follows reads, which change no block.
    if deleted or context.resident.get(BLOCKS) != position:
        from ygg.mirrors.instructions.blocks import refresh

        context.resident[BLOCKS] = position if refresh(context, deleted) else None
