"""From a reader's record to the guarded fields of one memory, or of several if it is long."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.memory import SHARED_PREFIX, project_key
from ygg.domain.secrets import mask_secrets
from ygg.errors import Refusal
from ygg.importers import doubts
from ygg.importers.record import LeftOut, SourceRecord, as_text, paragraphs, present
from ygg.store.context import Context
from ygg.store.writes.saving import new_fields
from ygg.system.places.projects import Place
from ygg.system.text import digest_of

# Room for the heading that each later part repeats.
_PART_BYTES = limits.MAX_TEXT_BYTES - 2048
_MAX_METADATA_DEPTH = 16


@dataclass(frozen=True, kw_only=True)
class ImportJob:
    """What the records of one source have in common."""

    family: str
    """Part of every derived key. Formats that can read the same file have the same family."""
    source: str
    project: str
    """The project of records that name none."""
    is_project_chosen: bool = False
    """The user named it."""
    origin: str = ""
    """The real path of the file or folder."""
    folder: str = ""
    """For the records of `project` that name none."""
    time: float | None = None
    """The time of records that have none."""
    tags: tuple[str, ...] = ()
    confidence: float | None = None
    updates: bool = True
    """Whether a record that differs from its last import changes the memory."""
    needs_approval: bool = False
    """An agent may have written its texts after reading the web."""
    masks_secrets: bool = False
    allow_secret: bool = False
    revive: bool = False
    dry_run: bool = False


class MemoryDraft(msgspec.Struct):
    key: str
    other_key: str
    """The key to use if a record from another source holds `key`. Empty if that cannot happen."""
    origin: str
    keeps_id: bool
    stamp: int
    fields: Json
    where: Json
    folder: str
    doubt: str
    is_in_every_clone: bool = False
    checkout: Place | None = None
    """The repository that it comes from, if its project is named after that."""


def derived_key(*names: str) -> str:
    """A key comes from the source, so that a later import finds its memory or its tombstone."""
    return SHARED_PREFIX + digest_of("\x00".join(names))[:32]


def key_of(context: Context, job: ImportJob, *names: str) -> str:
    return derived_key(job.family, context.user_id, context.namespace, *names)


def owner_of(fields: Json) -> tuple[str, ...]:
    return project_key(fields["project"]), fields.get("user_id", ""), fields.get("namespace", "")


def drafts_of(context: Context, job: ImportJob, record: SourceRecord) -> list[MemoryDraft]:
    """Raises Refusal if the write guard refuses the record."""
    title = " ".join(record.title.split())
    content = _titled(title, record.text)
    if not content.strip():
        raise LeftOut("it has no text")
    tags, more_tags = _within_limits(limits.clean_tags(map(as_text, (*job.tags, *record.tags))))
    metadata = record.metadata | present(title=title, more_tags=more_tags)
    if metadata and not _fits(metadata):
        content, metadata = paragraphs(content, as_text(metadata)), {}
    if job.masks_secrets:
        content, tags, metadata = _masked(content), _masked(tags), _masked(metadata)
    project = record.project.strip() or job.project
    doubt = record.doubt or ("" if record.project.strip() else doubts.FILED_ELSEWHERE)
    if job.is_project_chosen and (project == job.project or doubt == doubts.NO_WRITER):
        project, doubt = job.project, doubt if doubt == doubts.TWO_SPACES else ""
    plain: Json = {"source": job.source, "confidence": job.confidence, "created_at": record.created}
    fields = new_fields(
        context,
        content=content,
        project=project,
        type=record.type,
        tags=tags,
        metadata=metadata,
        **(plain | record.fields),
    )
    names = _names(record, job.project if record.is_refiled else project, content)
    time = record.updated or record.created or job.time or context.clock()
    origin, drafts = record.origin or job.origin, []
    for number, part in enumerate(_parts(content, title)):
        own = (*names, str(number)) if number else names
        part_fields = fields | {"content": part}
        # The text's lines are not the source's: it has gained a title, and lost its front matter.
        limits.check_fields(part_fields, allow_secret=job.allow_secret, name_line=False)
        drafts.append(
            MemoryDraft(
                record.key if record.key and not number else key_of(context, job, *own),
                "" if record.unique == "anywhere" else key_of(context, job, *own, "", origin),
                origin,
                bool(record.key),
                int(time * 1000),
                part_fields,
                record.where,
                record.folder or (job.folder if project == job.project else ""),
                doubt,
                record.is_in_every_clone,
            )
        )
    return drafts


def _names(record: SourceRecord, project: str, content: str) -> tuple[str, ...]:
    if not (record.key or record.identity):
        return project_key(project), record.type, content
    if record.unique == "anywhere":
        return (record.key or record.identity,)
    return project_key(project), record.identity


def _titled(title: str, text: str) -> str:
    if not title:
        return text
    first, _, rest = text.strip().partition("\n")
    repeats_title = first.lstrip("#").split() == title.split()
    return f"{title}\n\n{(rest if repeats_title else text).strip(chr(10))}".rstrip()


def _within_limits(tags: list[str]) -> tuple[list[str], list[str]]:
    kept = [tag for tag in tags if len(tag) <= limits.MAX_NAME_CHARACTERS][: limits.MAX_TAGS]
    return kept, [] if len(kept) == len(tags) else [tag for tag in tags if tag not in kept]


def _fits(metadata: Json) -> bool:
    """Whether the metadata is valid JSON within the size limit."""
    if _nests_deeper(metadata, _MAX_METADATA_DEPTH):
        raise Refusal(f"its metadata nests deeper than {_MAX_METADATA_DEPTH} levels")
    try:
        encoded = json.dumps(metadata, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return False
    return len(encoded) <= limits.MAX_METADATA_BYTES


def _nests_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_deeper(each, levels - 1) for each in inner)


def _masked(value: Any, name: str = "") -> Any:
    """Each value is scanned with its key, since only the key may show that it is a password."""
    if isinstance(value, dict):
        return {mask_secrets(key): _masked(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each) for each in value]
    if not isinstance(value, str):
        return value
    start = f'{name}: "' if name else ""
    return mask_secrets(start + value).removeprefix(start)


def _parts(content: str, title: str) -> Iterator[str]:
    """Split at a paragraph, else a line, else a word."""
    if len(content.encode()) <= limits.MAX_TEXT_BYTES:
        yield content
        return
    start, number = 0, 1
    while start < len(content):
        window = content[start : start + _PART_BYTES].encode()[:_PART_BYTES].decode(errors="ignore")
        if start + len(window) < len(content):
            breaks = (window.rfind(mark, len(window) // 2) for mark in ("\n\n", "\n", " "))
            window = window[: next((at + 1 for at in breaks if at > 0), len(window))]
        heading = f"{title[: limits.MAX_NAME_CHARACTERS]} (part {number})".lstrip()
        yield f"{heading}\n\n{window}" if start else window
        start, number = start + len(window), number + 1
