"""One code, from its printing to its end.

States:
    open        its secret pairs one machine. Its words, while they last, buy that secret
    awaiting    a joiner has spent it, and may read but is not linked until its verdict
    ended       linked, declined, expired or replaced
"""

import asyncio
import hmac
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiohttp import web

from ygg_certs.code import PairingCode
from ygg_certs.words import KeyAgreement, ShortCode
from ygg_sync.link.joining import pairing
from ygg_sync.link.members.peers import Peer


@dataclass(eq=False)
class Invitation:
    code: PairingCode
    spaces: pairing.Offer
    name: str = ""
    """What to call the joiner."""
    words: ShortCode | None = None
    """None if the code went to a command, and not to a person."""
    agreement: KeyAgreement | None = None
    """None once the words were tried."""
    only_for: str = ""
    """The fingerprint that the words, or the command, vouched for."""
    joiner: Peer | None = None
    expires_at: float = field(default_factory=lambda: time.time() + pairing.CODE_LIFETIME_S)
    expiry: asyncio.TimerHandle | None = None
    _failures: Counter[str] = field(default_factory=Counter)

    def is_open_to(self, host: str) -> bool:
        return (
            self._failures[host] < pairing.MAX_FAILURES_PER_HOST
            and self._failures.total() < pairing.MAX_FAILURES
            and time.time() < self.expires_at
        )


def holder_of(secret: str, host: str, invitations: Sequence[Invitation]) -> Invitation:
    """A secret that fits none counts against each."""
    for each in invitations:
        given = secret.encode(errors="replace")
        if hmac.compare_digest(given, each.code.secret.encode()) and each.is_open_to(host):
            return each
    for each in invitations:
        each._failures[host] += 1
    raise web.HTTPForbidden
