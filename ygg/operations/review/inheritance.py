"""What the survivor of a merge gains from the memories that it replaces. None is a new memory."""

from collections.abc import Sequence

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.memory import FILE, FILES_SEEN_IN, META, SUBJECT, TAG, Memory
from ygg.errors import Refusal
from ygg.store.projections import memories
from ygg.store.sqlite.sql import Db
from ygg.store.writes.applicability_fields import FILES_SEEN_AT, cue_fields
from ygg.system.places.anchors import MAX_FILES

_BETWEEN_CUES = "; "


def labels(own: Memory | None, givers: Sequence[Memory]) -> Json:
    """Tags, pin, cues and files. It refuses what one memory cannot hold, and never drops any."""
    own_tags = set(own.tags if own else ())
    tags = {tag for giver in givers for tag in giver.tags} - own_tags
    if tags:
        limits.check_tag_count(len(tags | own_tags))
    fields: Json = {TAG + tag: True for tag in tags}
    if any(giver.pinned for giver in givers) and not (own and own.pinned):
        fields["pinned"] = True
    return fields | _cues(own.when if own else "", givers) | _files(own, givers)


def subject(db: Db, own: Memory | None, givers: Sequence[Memory]) -> Json:
    """The newest giver's, unless the survivor has one."""
    giver = max((each for each in givers if each.subject), key=lambda m: m.recency, default=None)
    if giver is None or (own and own.subject):
        return {}
    if own and any(each.recency > own.recency for each in memories.predecessors(db, giver)):
        raise Refusal(
            "nothing was merged: the one to keep is older than a memory that the other has "
            "replaced, so it would not be current. Keep the one that has a subject"
        )
    return {META + SUBJECT: giver.subject}


def _cues(own: str, givers: Sequence[Memory]) -> Json:
    every = (own, *(giver.when for giver in givers))
    cues = dict.fromkeys(part for cue in every for part in cue.split(_BETWEEN_CUES) if part)
    is_new = cues.keys() - own.split(_BETWEEN_CUES)
    return cue_fields(_BETWEEN_CUES.join(cues)) if is_new else {}


def _files(own: Memory | None, givers: Sequence[Memory]) -> Json:
    had = own.files if own else {}
    gained = {path: digest for m in givers for path, digest in m.files.items() if path not in had}
    if gained and len(had) + len(gained) > MAX_FILES:
        raise Refusal(f"a memory takes at most {MAX_FILES} files, and this one would have more")
    fields: Json = {META + FILE + path: digest for path, digest in gained.items()}
    seen = next((giver for giver in givers if any(giver.files.values())), None)
    if gained and seen and not any(had.values()):  # Digests count only in the checkout they are of.
        fields |= {META + name: seen.extra.get(name) for name in (FILES_SEEN_IN, FILES_SEEN_AT)}
    return fields
