"""What every reader yields, and the helpers that turn another tool's values into it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec

from ygg.domain.jsontype import Json
from ygg.domain.memory import LATEST_TIME
from ygg.errors import Refusal
from ygg.importers.report import Report
from ygg.system.files.textfiles import well_formed

DELETED_THERE = "it was deleted in the source"
_TYPES = {
    **{name: name for name in "decision lesson convention fix project_status follow_up".split()},
    **dict.fromkeys(("bugfix", "bug_fix", "bug"), "fix"),
    **dict.fromkeys(("discovery", "learning", "task_learning", "anti_pattern"), "lesson"),
    **dict.fromkeys(("preference", "user_preference", "pattern", "feedback"), "convention"),
    **dict.fromkeys(("todo", "task"), "follow_up"),
    "architecture": "decision",
}
# No time in seconds is this large, and none in milliseconds after 1973 is smaller.
_MILLISECONDS_FROM = 10**11
# Other counts of digits are dates, such as 20250617 and 202506170930.
_UNIX_TIME = re.compile(r"(?:\d{9,10}|\d{13})(?:\.\d+)?")


class Row(Json):
    """Another tool's record, whose fields may hold anything."""

    def text(self, name: str, otherwise: str = "") -> str:
        return as_text(self.get(name) or self.get(otherwise or name))

    def texts(self, name: str) -> list[str]:
        """Anything but a list is one item."""
        found = unpacked(self.get(name))
        texts = map(as_text, found if isinstance(found, list) else [found])
        return [text.strip() for text in texts if text.strip()]

    def object(self, name: str) -> "Row":
        return as_object(self.get(name))

    def objects(self, name: str) -> list["Row"]:
        found = self.get(name)
        return list(map(as_object, found)) if isinstance(found, list) else []

    def time(self, name: str) -> float | None:
        return as_time(self.get(name))

    def record(self, name: str, kind: str = "", **fields: Any) -> "SourceRecord":
        """With its text from `name`, its usual times, and the type nearest to the tool's kind."""
        fields["metadata"] = present(kind=kind, **fields.get("metadata", {}))
        fields |= {"created": self.time("created_at"), "updated": self.time("updated_at")}
        return SourceRecord(text=self.required(name), type=as_type(kind), **fields)

    def required(self, *names: str) -> str:
        """The first of these fields that the row has, which must be text. It may be empty."""
        for name in names:
            if name in self:
                if isinstance(self[name], dict | list):
                    raise Refusal(f"its `{name}` is not text")
                return self.text(name)
        raise Refusal(f"it has no `{names[0]}`")


Placed = tuple[Row, Json]


class SourceRecord(msgspec.Struct, kw_only=True):
    text: str
    identity: str = ""
    """Its id in the source, which survives edits. If empty, the text identifies it."""
    unique: Literal["anywhere", "in its source"] = "anywhere"
    """A UUID is unique anywhere. Another folder may hold a different `Index.md`."""
    is_in_every_clone: bool = False
    """Its file has one place in a repository, so another folder's file of that name is a copy."""
    origin: str = ""
    """The folder that it is read from, if one import covers several."""
    folder: str = ""
    """Where its project is worked on, if the source says. A space's rules may match that."""
    other_folders: list[str] = []
    """Where else the conversations worked that it draws on."""
    doubt: str = ""
    """Why `project` may be wrong, for one that ygg worked out. See `doubts`."""
    is_refiled: bool = False
    """Its project may differ at the next import, so its key is made with the job's."""
    key: str = ""
    """A ygg id to keep."""
    title: str = ""
    project: str = ""
    type: str = "reference"
    tags: list[str] = []
    created: float | None = None
    updated: float | None = None
    metadata: Json = {}
    fields: Json = {}
    """More of a change's plain fields, such as `pinned`."""
    where: Json = {}
    """For the report: `file`, and any of `line`, `table` and `id`."""


class SourceRelation(NamedTuple):
    """Comes after the records at its ends, and names them by key or by unique identity."""

    start: str
    type: str
    end: str
    where: Json = {}  # noqa: RUF012
    """For the report, as a record has it."""


class Tombstone(NamedTuple):
    key: str


Item = SourceRecord | SourceRelation | Tombstone


class LeftOut(Exception):
    """The record is not meant to become a memory."""


@contextmanager
def skipping(report: Report, where: Json) -> Iterator[None]:
    """Names a record that fails, so that the rest go on. The message must never quote it.

    After a Refusal the import is incomplete. After LeftOut it is not.
    """
    try:
        yield
    except (Refusal, LeftOut) as error:
        report.skip(reason=str(error), unreadable=isinstance(error, Refusal), **where)


def converted(
    rows: Iterable[Placed], convert: Callable[[Row], Item | None], report: Report
) -> Iterator[Item]:
    for row, place in rows:
        where = place | ({"id": row["id"]} if isinstance(row.get("id"), str | int) else {})
        with skipping(report, where):
            item = convert(row)
            if isinstance(item, SourceRecord):
                item.where = where
                if item.created is None and row.get("created_at"):
                    item.metadata["created_as_written"] = row.text("created_at")
            elif isinstance(item, SourceRelation):
                item = item._replace(where=where)
            if item is not None:
                yield item


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None:
        return ""
    return well_formed(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def unpacked(value: object) -> Any:
    """SQLite holds lists and objects as JSON inside a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def as_object(value: object) -> Row:
    found = unpacked(value)
    return Row(found if isinstance(found, dict) else {})


def as_time(value: object) -> float | None:
    """From ISO text, in UTC unless it says otherwise, or from seconds or milliseconds."""
    if not isinstance(value, str | int | float) or isinstance(value, bool):
        return None
    try:
        if isinstance(value, str) and not _UNIX_TIME.fullmatch(value.strip()):
            moment = datetime.fromisoformat(value.strip().replace("/", "-"))
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        else:
            seconds = float(value) / (1000 if float(value) >= _MILLISECONDS_FROM else 1)
    except (ValueError, OverflowError):
        return None
    return seconds if 0 < seconds <= LATEST_TIME else None


def as_fraction(value: Any) -> float | None:
    try:
        return float(value) if 0 <= float(value) <= 1 else None
    except (TypeError, ValueError, OverflowError):
        return None


def as_flag(value: object) -> bool:
    return str(value).lower() in ("1", "true")


def superseded(record: SourceRecord) -> SourceRecord:
    """As `ygg supersede` leaves a memory."""
    record.fields["archived"] = record.metadata["superseded"] = True
    return record


def as_type(kind: object) -> str:
    """The nearest of ygg's types."""
    return _TYPES.get(as_text(kind).strip().lower(), "reference")


def present(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value}


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {text}" for text in texts)
