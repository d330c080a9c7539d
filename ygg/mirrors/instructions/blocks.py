"""Blocks in instruction files such as AGENTS.md: writing one, and keeping all of them current."""

import logging
import os
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from ygg.domain import framing
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError
from ygg.mirrors.instructions import TOPIC
from ygg.mirrors.instructions.committed import would_be_committed
from ygg.mirrors.instructions.file import BEGIN, BeingWritten, InstructionFile, put_block
from ygg.mirrors.instructions.text import Block, BlockContents, render
from ygg.store.context import Context
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.reads import queries
from ygg.store.sqlite import state
from ygg_sync.locks import Lock

log = logging.getLogger(__name__)

_TURN_S = 10.0


def export(
    context: Context, path: Path, choice: BlockContents, *, allow_empty: bool = True
) -> Json:
    path = Path(os.path.realpath(path))
    with _turn(context):
        if not (allow_empty or _has_own_memories(context, choice)):
            raise Refusal(f"there are no such memories in {choice.project!r}. See `ygg list`")
        global_ids = []
        if choice.include_global is None and would_be_committed(path):
            global_ids = render(context, choice).global_ids
            choice = choice._replace(include_global=False)
        block = render(context, choice)
        InstructionFile(path).has_block()  # A file that will be refused is not recorded.
        with context.store.read() as db:
            before = state.get(db, TOPIC, _name(path))
        owner = {"user_id": context.user_id, "namespace": context.namespace}
        entry = {"choice": choice._asdict(), "owner": owner, "digest": ""}
        entry["spaces"] = _spaces_of(context, choice.project)
        # Recorded first: after a crash, no block may exist that a delete would not reach.
        _record(context, path, entry)
        try:
            outcome = put_block(path, block.text)
        except YggError:
            _record(context, path, before)
            raise
        _record(context, path, entry | {"digest": _digest(block)})
    return {
        "status": outcome,
        "path": str(path),
        "ids": block.ids,
        "tokens": framing.estimate_tokens(block.text),
        "withheld": block.withheld,
        "withheld_global": len(global_ids),
    }


def exposing_blocks(context: Context) -> list[Json]:
    """Those that hold global memories unasked, in a file that git would commit."""
    found = []
    for name, entry in context.facts(TOPIC).items():
        path, choice = _path(name), BlockContents(**entry["choice"])
        if choice.include_global is None and os.path.isfile(path):
            ids = render(replace(context, **entry["owner"]), choice).global_ids
            if _may_name(path, ids) and would_be_committed(path):
                found.append({"path": str(path), "project": choice.project, "memories": len(ids)})
    return found


def _spaces_of(context: Context, project: str) -> list[str]:
    with context.store.read() as db:
        return Projects(db).named_spaces(project)


def _has_own_memories(context: Context, choice: BlockContents) -> bool:
    """Global memories do not count, since every block has them."""
    with context.store.read() as db:
        where = context.scope(db).all(
            projects=Projects(db).family(choice.project), type=choice.type
        )
        return queries.count_up_to(db, where, 1) > 0


def remove(context: Context, path: Path) -> Json:
    path = Path(os.path.realpath(path))
    with _turn(context):
        outcome = put_block(path, None)
        _record(context, path, None)
    return {"status": "unchanged" if outcome == "absent" else outcome, "path": str(path)}


def refresh(context: Context, deleted: list[str]) -> bool:
    """False if a file was being written, and is worth another try.

    A missing block is not put back, but stays recorded: it may return with a git branch.
    """
    stuck, is_done = [], True
    with _turn(context):
        with context.store.read() as db:
            entries, left = state.all_of(db, TOPIC), spaces.left(db)
        for name, entry in entries.items():
            path = _path(name)
            try:
                if left.isdisjoint(entry.get("spaces", ())):
                    _refresh_one(context, path, entry, bool(deleted))
                else:  # Its heading and its record name a project of that space.
                    put_block(path, None)
                    _record(context, path, None)
            except YggError as error:
                is_done &= not isinstance(error, BeingWritten)
                if _may_name(path, deleted):
                    stuck.append(str(error))
                elif context.in_daemon:
                    log.warning("a block was not refreshed: %s", error)
    if stuck:
        raise YggError(f"deleted text is still in an instruction file: {'; '.join(stuck)}")
    return is_done


def _refresh_one(context: Context, path: Path, entry: Json, after_delete: bool) -> None:
    if (claiming := _spaces_of(context, entry["choice"]["project"])) != entry.get("spaces", []):
        entry = entry | {"spaces": claiming}
        _record(context, path, entry)
    if not os.path.isfile(path):
        return
    block = render(replace(context, **entry["owner"]), BlockContents(**entry["choice"]))
    # Touch the file only if the block changed: another git branch's copy must stay clean.
    is_new = _digest(block) != entry["digest"]
    if is_new or after_delete:
        outcome = put_block(path, block.text, only_existing=True)
        if outcome == "absent" and BEGIN in InstructionFile(path).text:
            raise YggError(f"{path} has a block's marks only in quotes or in a code fence")
        if is_new and outcome != "absent":
            _record(context, path, entry | {"digest": _digest(block)})


def _may_name(path: Path, keys: list[str]) -> bool:
    if not keys:
        return False
    try:
        text = InstructionFile(path).text
    except YggError:
        return True
    return any(framing.short_id(key) in text for key in keys)


def _digest(block: Block) -> str:
    return sha256(block.text.encode()).hexdigest()


def _name(path: Path) -> str:
    """A path need not be valid Unicode."""
    return os.fsencode(path).hex()


def _path(name: str) -> Path:
    return Path(os.fsdecode(bytes.fromhex(name)))


def _record(context: Context, path: Path, entry: Json | None) -> None:
    with context.store.write() as transaction:
        state.put(transaction.db, TOPIC, _name(path), entry)


def _turn(context: Context) -> Lock:
    """One writer at a time, or an older text could land on a newer one."""
    if context.store.read_only:
        raise YggError(
            f"{context.home.path} is read-only here, so a block could not be kept current. "
            "Run this outside the sandbox"
        )
    return context.home.lock("instructions", "writing instruction files", _TURN_S)
