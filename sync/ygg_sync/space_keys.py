"""Spaces: separate sets of changes. A key says which one it belongs to. See docs/formats.md.

A space is `shared`, `local`, or a random id. Its name is only a label, kept inside it.
The chats of a space are a second set of changes, with a digest of its own and the same members.
"""

import re
from collections.abc import Mapping

SHARED = "shared"
LOCAL = "local"
LOCAL_PREFIX = "loc_"
ROSTER_PREFIX = "dev_"
ROSTER_PREFIXES = (ROSTER_PREFIX, "spd_")
FENCES_PREFIX = "fnc_"
BOOKKEEPING_PREFIXES = (*ROSTER_PREFIXES, FENCES_PREFIX)
# In `shared`, in a named space, and in `local`.
CHAT_PREFIXES = ("cht_", "spt_", "lct_")
ID_DIGITS = 10
# More than a person keeps apart; it bounds what a peer can make this machine track.
MAX_SPACES = 64

# Every kind of key that starts so ends in the id of its space.
_NAMED_KINDS = "sp"
_LOCAL_KINDS = (LOCAL_PREFIX, CHAT_PREFIXES[2])
_CHATS = "/chats"
_ID = re.compile(f"[0-9a-f]{{{ID_DIGITS}}}")


def space_of(key: str) -> str:
    if key.startswith(_NAMED_KINDS):
        return key[-ID_DIGITS:]
    return LOCAL if key.startswith(_LOCAL_KINDS) else SHARED


def is_chat(key: str) -> bool:
    return key.startswith(CHAT_PREFIXES)


def set_of(key: str) -> str:
    """The name of the set that holds the key: its space's id, or `chats_of` that."""
    return chats_of(space_of(key)) if key.startswith(CHAT_PREFIXES) else space_of(key)


def chats_of(space: str) -> str:
    return space + _CHATS


def holds_chats(set_name: str) -> bool:
    return set_name.endswith(_CHATS)


def space_with(set_name: str) -> str:
    return set_name.removesuffix(_CHATS)


def is_roster(key: str) -> bool:
    return key.startswith(ROSTER_PREFIXES)


def is_bookkeeping(key: str) -> bool:
    """Rosters and fences sync like any key, but no count for a person has them."""
    return key.startswith(BOOKKEEPING_PREFIXES)


def is_named(space: str) -> bool:
    """Whether this is the id of a space that somebody made."""
    return _ID.fullmatch(space) is not None


def key_in(space: str, prefix: str, digits: str) -> str:
    """The key in `space` of what would be `prefix` and 32 `digits` in `shared`."""
    if space == SHARED:
        return prefix + digits
    if space == LOCAL:
        return LOCAL_PREFIX + digits
    letter = "m" if prefix == "ygg_" else prefix[0]
    return f"{_NAMED_KINDS}{letter}_{digits[:-ID_DIGITS]}{space}"


def called(names: Mapping[str, str], name: str) -> list[str]:
    """Of these names by id, the ids of those with this name, in any letter case, or this id."""
    wanted = name.strip().casefold()
    if wanted in names:
        return [wanted]
    return [id for id, label in names.items() if label.casefold() == wanted]
