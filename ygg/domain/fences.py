"""What one person's machines tell each other about their spaces, in `shared`, by hashes alone.

A consent says that the person agreed to a rule, claim or merge. Only their own machines can write
in their `shared`, so no teammate can forge one. A fence tells a machine outside the space which
saves to keep to itself. It must be testable against a guess, so its hash is slow.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import scrypt
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ygg.domain.memory import project_key
from ygg.domain.repository_identity import Traces
from ygg.system.places.projects import Place
from ygg.system.places.remotes import in_any_region, plain_remote
from ygg.system.text import digest_of
from ygg_sync.space_keys import FENCES_PREFIX

FIRST_KEY = FENCES_PREFIX + "0" * 32
CONSENT = "consent:"
CLAIM = "project:"
# What a fence is held against. A `bare` name counts only away from a checkout, where a repository
# cannot be told from its namesake.
_REMOTE, _FOLDER, _ROOT, _NAME, _BARE = "remote", "folder", "root", "name", "bare"
_FIELD = re.compile(
    r"fence:([a-z]+):((?:=|-?\d{1,4})(?:/(?:=|-?\d{1,4}))*):([0-9a-f]{16}):(\w+):(\w*)"
)
_WHOLE = "="
_WILDCARD = re.compile(r"\[[^]]*]|[*?]")
# About 20 ms. A machine pays that a few times for each project, and a guesser for each guess.
_SCRYPT_COST = 2**13


class Secret(NamedTuple):
    """What a fence hides."""

    kind: str
    shape: str
    """For each part of a path: all of it counts, or so many characters of its start or end."""
    text: str


class Fence(NamedTuple):
    kind: str
    shape: str
    salt: str
    digest: str
    token: str
    """The `token_of` the rule or claim that it was made for."""

    @property
    def field(self) -> str:
        return ":".join(("fence", *self))


def token_of(space: str, item: str) -> str:
    """Names a rule, claim or merge. Testing a guess at it takes the space's id."""
    return digest_of(f"{space} {item}")[:24]


def claim_of(project: str) -> str:
    return CLAIM + project_key(project)


def merge_of(project: str, into: str) -> str:
    return f"merge:{project_key(project)} into {project_key(into)}"


def consents_in(fields: Mapping[str, object]) -> set[str]:
    given = (name for name, value in fields.items() if value is True)
    return {name.removeprefix(CONSENT) for name in given if name.startswith(CONSENT)}


def fences_in(fields: Mapping[str, object]) -> list[Fence]:
    found = (_FIELD.fullmatch(name) for name, value in fields.items() if value is True)
    return [Fence(*each.groups()) for each in found if each]


def build(secret: Secret, token: str, salt: str) -> Fence:
    return Fence(secret.kind, secret.shape, salt, _slow_hash(secret.text, salt), token)


def of_remote_rule(pattern: str) -> Secret:
    """Only the pattern's literal parts are hashed, so a fence may cover more than its rule."""
    shapes, parts = [], []
    for part in in_any_region(plain_remote(pattern)).split("/"):
        start, *rest = _WILDCARD.split(part)
        literal = start or (rest[-1] if rest else "")
        shapes.append(str(len(start) or -len(literal)) if rest else _WHOLE)
        parts.append(literal)
    return Secret(_REMOTE, "/".join(shapes), "/".join(parts))


def of_folder_rule(folder: str) -> Secret:
    return _whole(_FOLDER, _folder_text(PurePosixPath(folder.replace("\\", "/"))))


def of_project(name: str, traces: Traces, *, is_under_rule: bool) -> list[Secret]:
    """With `is_under_rule`, a rule's fence covers its checkouts already."""
    named = _whole(_BARE if traces.remotes else _NAME, project_key(name))
    remotes = [_whole(_REMOTE, each) for each in sorted(traces.remotes)]
    roots = [_whole(_ROOT, each) for each in sorted(traces.roots)]
    return [named] if is_under_rule else [named, *remotes, *roots]


def meets(fences: Iterable[Fence], name: str, place: Place) -> bool:
    """Whether a save in this project, from this place, is behind one of the fences."""
    texts = {
        _REMOTE: list(place.remotes),
        _FOLDER: list(_folder_forms(place.folder)),
        _ROOT: [place.root_commit],
        _NAME: [project_key(name)],
        _BARE: [] if place.origin else [project_key(name)],
    }
    alike: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for fence in fences:
        alike[fence.kind, fence.shape, fence.salt].add(fence.digest)
    return any(
        _slow_hash(cut, salt) in digests
        for (kind, shape, salt), digests in alike.items()
        for text in filter(None, texts.get(kind, ()))
        if kind not in (_NAME, _BARE) or text.count("/") == shape.count("/")
        for cut in set(map("/".join, _cuts(text.split("/"), shape.split("/"))))
    )


def _whole(kind: str, text: str) -> Secret:
    return Secret(kind, "/".join(_WHOLE for _ in text.split("/")), text)


def _cuts(parts: list[str], shapes: list[str]) -> Iterator[list[str]]:
    """Each way to lay the shapes on the first parts. A rule's wildcard can span several."""
    if not shapes:
        yield []
        return
    shape = shapes[0]
    for count, last in enumerate(parts[:1] if shape == _WHOLE else parts, 1):
        if shape == _WHOLE:
            kept = last
        else:
            kept = last[int(shape) :] if shape[0] == "-" else parts[0][: int(shape)]
        yield from ([kept, *rest] for rest in _cuts(parts[count:], shapes[1:]))


def _folder_forms(folder: str) -> Iterator[str]:
    """A rule may name the folder from the home or from the root, and through a link or not."""
    with suppress(OSError, ValueError):
        homes = {os.path.expanduser("~"), os.path.realpath(os.path.expanduser("~"))}
        for path in map(Path, {folder, os.path.realpath(folder)} if folder else ()):
            yield _folder_text(path)
            yield from (
                _folder_text("~" / path.relative_to(h)) for h in homes if path.is_relative_to(h)
            )


def _folder_text(path: Path | PurePosixPath) -> str:
    return project_key(path.as_posix().rstrip("/"))


@lru_cache(maxsize=16384)
def _slow_hash(text: str, salt: str) -> str:
    given = text.encode(errors="replace")
    return scrypt(given, salt=bytes.fromhex(salt), n=_SCRYPT_COST, r=8, p=1, dklen=12).hex()
