"""Making keys: new ones, and those that follow from another so that every machine agrees."""

import os

from ygg.domain.memory import PROJECT_PREFIX, SHARED_PREFIX, project_key
from ygg.system.text import digest_of
from ygg_sync.space_keys import ID_DIGITS, LOCAL, is_named, key_in, space_of

# A memory keeps these first digits wherever it moves, so that its short id still finds it.
STEM_DIGITS = 12
_PREFIX_CHARACTERS = 4


def _hashed(text: str) -> str:
    return digest_of(text)[:32]


def new_key(space: str) -> str:
    """Never derived from the text, so that deleted text can be saved again."""
    return key_in(space, SHARED_PREFIX, os.urandom(16).hex())


def digits_of(key: str) -> str:
    return key[_PREFIX_CHARACTERS:]


def stem_of(key: str) -> str:
    return digits_of(key)[:STEM_DIGITS]


def moved(key: str, space: str) -> str:
    """The key that a memory gets when it moves to `space`."""
    digits = stem_of(key) + _hashed(f"moved {key} {space}")
    return key_in(space, SHARED_PREFIX, digits[:32])


def copied(key: str) -> str:
    """The key of a copy that stays on this machine. No move gives it."""
    return key_in(LOCAL, SHARED_PREFIX, (stem_of(key) + _hashed(f"copied {key}"))[:32])


def mark_of(key: str) -> str:
    """Recognises a key without giving it away."""
    return _hashed(key)[:16]


def successor(key: str) -> str:
    """The key, in the same space, that takes over from a deleted one when that is revived."""
    digits, space = _hashed(f"revived {key}"), space_of(key)
    if is_named(space):
        digits = digits[:-ID_DIGITS] + space
    return key[:_PREFIX_CHARACTERS] + digits


def project_record_key(name: str, space: str) -> str:
    """Of the project's first record in a space. If that is deleted, its successor is next."""
    # Local keys have one kind, so there the name alone could give an imported memory's key.
    label = f"project {project_key(name)}" if space == LOCAL else project_key(name)
    return key_in(space, PROJECT_PREFIX, _hashed(label))
