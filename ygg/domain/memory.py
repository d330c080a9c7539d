"""What the fields of a change mean, and the memory that a fold of them gives."""

from collections.abc import Callable, Collection
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec

from ygg.domain import origin
from ygg.system.text import normalise
from ygg_sync import merge
from ygg_sync.change import Change, is_key
from ygg_sync.merge import Folded
from ygg_sync.space_keys import LOCAL_PREFIX, space_of

SHARED_PREFIX = "ygg_"
SPACE_MEMORY_PREFIX = "spm_"
MEMORY_PREFIXES = (SHARED_PREFIX, LOCAL_PREFIX, SPACE_MEMORY_PREFIX)
PROJECT_PREFIX = "prj_"
# A local project's record has a `loc_` key, and is told from a memory by having no text.
PROJECT_PREFIXES = (PROJECT_PREFIX, "spp_")
MEMORY_KIND = f"(?:{'|'.join(MEMORY_PREFIXES)})"
"""A pattern for the start of a memory's key."""

TAG = "tag:"
META = "meta:"
RELATION = "rel:"
# Names in the metadata, which every version keeps and forwards. They say where a memory applies.
WHEN, PACKAGE, BRANCH = "ygg.when", "ygg.package", "ygg.branch"
FILE = "ygg.file:"
# What it settles. In a project, only the newest memory of a subject is current.
SUBJECT = "ygg.subject"
# A framework's key or path. It stands in for the subject, and every character of it counts.
EXACT_SUBJECT = "ygg.exact_subject"
# Starts the `subject_key` of an exact subject. No other starts with white space.
EXACT_MARK = " "
# Beside an edited text that keeps its earlier date.
STATED_AT = "stated_at"
# On an archived memory: an agent saved it after reading the web, and a person has to approve it.
WAITS = "ygg.waits"
# The root commit of the checkout that the files were seen in.
FILES_SEEN_IN = "ygg.files_seen_in"
# Why a memory is local although its project is not: one of the three values below.
KEPT_HERE = "ygg.kept_here"
BY_MOVE, BY_EDIT, BY_FENCE = "move", "edit", "fence"
# An edge from a shared memory to a local one is kept on the local one, so its id never syncs.
INVERSE_RELATION = "inv:"
RELATION_TYPES = ("SOLVES", "SUPERSEDES", "CONTRADICTS")

STATUS, FOLLOW_UP = "project_status", "follow_up"
STORE_ITEM, MEMORY_FILE = "store_item", "memory_file"

DEFAULTS: dict[str, Any] = {
    "user_id": "local",
    "namespace": "personal",
    "scope": "project",
    "project": "global",
    "type": "memory",
    "source": "",
    "confidence": None,
    "importance": 0.5,
    "pinned": False,
    "archived": False,
}
# The last second that every platform can still format as a date.
LATEST_TIME = 32_000_000_000


class Memory(msgspec.Struct, gc=False):
    row: int
    key: str
    user_id: str
    namespace: str
    scope: str
    project: str
    project_key: str
    type: str
    source: str
    confidence: float | None
    importance: float
    created_at: float
    updated_at: float
    pinned: bool
    archived: bool
    conflict: bool
    text_hash: int
    text_change: bytes
    tags: list[str]
    extra: dict[str, Any]
    content: str
    author: str = ""
    """In a named space, the machine that wrote the text."""
    restated_at: float = 0.0
    """When the text was last edited or said again. 0 if it never was."""
    origin: str = ""
    """Who wrote the text, as `Origin.parse` takes it."""
    subject_key: str = ""

    @property
    def stated_at(self) -> float:
        """The date of what it says."""
        return self.restated_at or self.created_at

    @property
    def recency(self) -> tuple[float, str]:
        """Of two memories, every machine takes the same one for the newer."""
        return self.stated_at, self.key

    @property
    def subject(self) -> str:
        return self.exact_subject or self._noted(SUBJECT)

    @property
    def exact_subject(self) -> str:
        return self._noted(EXACT_SUBJECT)

    @property
    def is_waiting(self) -> bool:
        return self.archived and bool(self.extra.get(WAITS))

    @property
    def space(self) -> str:
        return space_of(self.key)

    @property
    def when(self) -> str:
        """A cue in the words of the task that it bears on."""
        return self._noted(WHEN)

    @property
    def package(self) -> str:
        """Its folder in a monorepo. Empty if it holds for the whole project."""
        return self._noted(PACKAGE)

    @property
    def branch(self) -> str:
        return self._noted(BRANCH)

    @property
    def kept_here(self) -> str:
        """Why ygg kept it on this machine. Empty if it syncs, or if its owner made it local."""
        return self._noted(KEPT_HERE) if self.key.startswith(LOCAL_PREFIX) else ""

    @property
    def files(self) -> dict[str, str]:
        """The paths and globs that it is about, each with its digest at the time."""
        return {
            name[len(FILE) :]: digest
            for name, digest in self.extra.items()
            if name.startswith(FILE) and name != FILE and isinstance(digest, str)
        }

    def _noted(self, name: str) -> str:
        value = self.extra.get(name)
        return value if isinstance(value, str) else ""


class Edge(msgspec.Struct, frozen=True):
    from_key: str
    to_key: str
    type: str
    created_at: float


@lru_cache(maxsize=1024)
def project_key(name: str) -> str:
    """Names match ignoring case and Unicode form."""
    return normalise("NFC", normalise("NFKC", name).casefold()).strip()


def _restated_at(edit: Change) -> float:
    kept = edit.set.get(STATED_AT)
    return float(kept) if kept and usable(STATED_AT, kept) else edit.stamp / 1000


def _subject_key(extra: dict[str, Any]) -> str:
    """Case and spacing do not count. Each package of a monorepo settles a subject for itself."""
    if (exact := extra.get(EXACT_SUBJECT)) and isinstance(exact, str):
        # One that waits for approval is archived, and must not pass for a deleted key.
        return "" if extra.get(WAITS) else EXACT_MARK + exact
    letters = _letters(given) if isinstance(given := extra.get(SUBJECT), str) else ""
    return f"{letters} {extra.get(PACKAGE, '')}" if letters else ""


def _letters(subject: str) -> str:
    return "".join(project_key(subject).split())


Span = tuple[str, str]
"""The values of `subject_key` from the first, up to but without the second."""


def exactly(subject: str) -> Span:
    return EXACT_MARK + subject, f"{EXACT_MARK}{subject}\0"


def under(folder: str) -> Span:
    """The exact subjects that start with this and a slash."""
    return _followed_by(EXACT_MARK + folder, "/")


def meant_by(subject: str) -> list[Span]:
    """What a person asks for: that subject in any package, that key, or that folder of keys."""
    ordinary = [_followed_by(letters, " ")] if (letters := _letters(subject)) else []
    return [*ordinary, exactly(subject), under(subject.removesuffix("/"))]


def _followed_by(start: str, character: str) -> Span:
    return start + character, start + chr(ord(character) + 1)


def text_hash(content: str) -> int:
    """The first 64 bits of the SHA-256, as SQLite's signed integer."""
    return int.from_bytes(sha256(content.encode()).digest()[:8], signed=True)


def relation_field(from_key: str, relation: str, to_key: str) -> tuple[str, str]:
    """The memory that holds this edge, and the field's name."""
    if to_key.startswith(LOCAL_PREFIX) and not from_key.startswith(LOCAL_PREFIX):
        return to_key, f"{INVERSE_RELATION}{relation}:{from_key}"
    return from_key, f"{RELATION}{relation}:{to_key}"


def _is_text(value: object) -> bool:
    return type(value) is str and bool(value.strip())


def _is_flag(value: object) -> bool:
    return type(value) is bool


def _within(high: float) -> Callable[[Any], bool]:
    return lambda value: type(value) in (int, float) and 0 <= value <= high


_is_fraction = _within(1)
_CHECKS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("content", "user_id", "namespace", "scope", "project", "type"), _is_text),
    **dict.fromkeys(("pinned", "archived", "private", "claimed"), _is_flag),
    "source": lambda value: type(value) is str,
    "confidence": lambda value: value is None or _is_fraction(value),
    "importance": _is_fraction,
    **dict.fromkeys(("created_at", STATED_AT), _within(LATEST_TIME)),
    "name": _is_text,
    "merged_into": lambda value: value is None or _is_text(value),
}


def usable(name: str, value: object) -> bool:
    """A value of the wrong kind is skipped, so the field keeps its earlier one."""
    if check := _CHECKS.get(name):
        return check(value)
    return _is_flag(value) or not name.startswith((TAG, RELATION, INVERSE_RELATION))


def fold(changes: Collection[Change]) -> Folded | None:
    return merge.fold(changes, usable)


def memory_of(row: int, key: str, folded: Folded) -> Memory | None:
    """None while no text has arrived."""
    if folded.text is None:
        return None
    fields = DEFAULTS | folded.fields
    tags, extra = [], {}
    for name, value in folded.fields.items():
        if ":" not in name:
            continue
        if name.startswith(TAG) and value:
            tags.append(name[len(TAG) :])
        elif name.startswith(META) and value is not None:
            extra[name[len(META) :]] = value
    return Memory(
        row,
        key,
        fields["user_id"],
        fields["namespace"],
        fields["scope"],
        fields["project"],
        project_key(fields["project"]),
        fields["type"],
        fields["source"],
        fields["confidence"],
        fields["importance"],
        fields.get("created_at", folded.first_stamp / 1000),
        folded.last_stamp / 1000,
        fields["pinned"],
        fields["archived"],
        folded.conflict,
        text_hash(fields["content"]),
        folded.text.id,
        sorted(tags),
        extra,
        fields["content"],
        folded.text.node if key.startswith(SPACE_MEMORY_PREFIX) else "",
        _restated_at(folded.text) if folded.text.replaces else 0.0,
        origin.written_in(folded.text),
        _subject_key(extra) if extra else "",
    )


def edges_of(key: str, folded: Folded) -> list[Edge]:
    edges = []
    for name, value in folded.fields.items():
        if value is True and name.startswith((RELATION, INVERSE_RELATION)):
            relation, _, other = name[len(RELATION) :].partition(":")
            if is_key(other) and other != key:
                ends = (key, other) if name.startswith(RELATION) else (other, key)
                edges.append(Edge(*ends, relation, folded.stamps[name] / 1000))
    return edges
