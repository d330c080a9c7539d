"""The browser's credential, and the one-time ticket that is exchanged for it.

The credential is a key that the page sends in a header. A cookie would go to every port of this
host, and so to any other local server. Keys are held in memory only: whoever takes the port after
this daemon can read the browser's storage for it, and must find nothing there that still works.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from aiohttp import web

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.system.places.projects import Place
from ygg.system.text import digest_of

# Long enough to paste the address into a browser, or to set up a tunnel first.
TICKET_LIFETIME_S = 300
MAX_HELD = 64
_SECRET_BYTES = 24

Held = TypeVar("Held")


class Locked(Refusal):
    http_status = 401


class Visitor(msgspec.Struct, frozen=True):
    """Who ran `ygg ui`, and where."""

    user_id: str | None = None
    namespace: str | None = None
    project: str | None = None
    place: Place | None = None
    environ: dict[str, str] = {}
    """The variables that a hook started there would read."""


@dataclass
class Session:
    """What the daemon keeps for one key. It ends with the key, and never reaches a disk."""

    visitor: Visitor
    code: Json | None = None
    """The pairing code that the page showed last."""
    moved: tuple[int, int] | None = None
    """How many memories of a project's move are done, and of how many."""
    filters: dict[str, Json] = field(default_factory=dict)
    """Each tab's search and filters, for a reload. The browser would write them to its disk."""

    def note_filter(self, tab: str, filter: Json) -> None:
        self.filters.pop(tab, None)
        self.filters = dict([*self.filters.items(), (tab, filter)][-MAX_HELD:])


class Sessions:
    """Secrets are looked up by their hash, so the time that a lookup takes says nothing of them."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._tickets: dict[str, tuple[Visitor, float]] = {}
        self._keys: dict[str, Session] = {}

    def issue_ticket(self, visitor: Visitor) -> str:
        return _hold(self._tickets, (visitor, self._clock() + TICKET_LIFETIME_S))

    def redeem(self, ticket: str) -> str:
        visitor, expires_at = self._tickets.pop(digest_of(ticket), (None, 0.0))
        if visitor is None or self._clock() > expires_at:
            raise Locked("this address was used already, or is too old. Run `ygg ui` again")
        return _hold(self._keys, Session(visitor))

    def of(self, key: str) -> Session:
        session = self._keys.get(digest_of(key))
        if session is None:
            raise Locked("this page is locked. Run `ygg ui` to open it")
        return session

    def end(self, key: str) -> Session | None:
        return self._keys.pop(digest_of(key), None)


def _hold(table: dict[str, Held], value: Held) -> str:
    """Store it under a new secret. When the table is full, the oldest entry is dropped."""
    if len(table) >= MAX_HELD:
        del table[next(iter(table))]
    secret = os.urandom(_SECRET_BYTES).hex()
    table[digest_of(secret)] = value
    return secret


SESSIONS = web.AppKey("sessions", Sessions)
