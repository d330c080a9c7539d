"""Merges that the small model proposed: one file each, which goes when one of its memories does."""

import json
from collections.abc import Iterator
from pathlib import Path

from ygg.domain.dismissals import issue_id
from ygg.domain.memory import Memory
from ygg.errors import YggError, explain
from ygg.operations.review.issues import ReviewIssue
from ygg.store.context import Context
from ygg.store.log import lineage
from ygg.store.projections import memories
from ygg.store.sqlite.sql import Db
from ygg.system.home import Home
from ygg_sync import atomic

_FOLDER = "proposals"


def save(context: Context, group: list[Memory], text: str | None) -> bool:
    """None records that the model saw nothing to merge, so that it is not asked again."""
    keys = [memory.key for memory in group]
    # Inside a write: a delete either came before and is seen here, or will find the file.
    with context.store.write() as transaction:
        if lineage.gone_among(transaction.db, keys):
            return False
        path = path_of(context.home, group)
        path.parent.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        atomic.replace(path, json.dumps({"ids": keys, "content": text}).encode())
    return True


def issues(home: Home, db: Db) -> Iterator[ReviewIssue]:
    for path, keys, text in _each(home):
        if text and (group := _current(db, path, keys)) and not any(m.archived for m in group):
            reason = "The small model proposes one text for these."
            yield ReviewIssue("proposed_merge", reason, group, details={"proposal": text})


def drop_outdated(home: Home, db: Db) -> None:
    for path, keys, _ in _each(home):
        if not _current(db, path, keys):
            atomic.remove(path)


def drop_all(home: Home) -> int:
    found = list(_each(home))
    for path, _, _ in found:
        atomic.remove(path)
    return sum(text is not None for _, _, text in found)


def remove_deleted(context: Context, deleted: list[str]) -> None:
    """A follower. A file that cannot be read, such as half a write, goes too."""
    gone = set(deleted)
    try:
        for path, keys, _ in _each(context.home) if gone else ():
            if not keys or not gone.isdisjoint(keys):
                atomic.remove(path)
    except OSError as error:
        raise YggError(f"a proposal may still hold deleted text: {explain(error)}") from None


def path_of(home: Home, group: list[Memory]) -> Path:
    return home.path / _FOLDER / f"{issue_id(group)}.json"


def _current(db: Db, path: Path, keys: list[str]) -> list[Memory]:
    """The memories, if their texts are still those that the model saw."""
    found = memories.get_many(db, keys)
    group = [found[key] for key in keys if key in found]
    return group if issue_id(group) == path.stem else []


def _each(home: Home) -> Iterator[tuple[Path, list[str], str | None]]:
    folder = home.path / _FOLDER
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        try:
            saved = json.loads(path.read_bytes())
            keys, text = list(map(str, saved["ids"])), saved["content"]
        except (OSError, ValueError, KeyError, TypeError):
            keys, text = [], None
        yield path, keys, text if isinstance(text, str) else None
