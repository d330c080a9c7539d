"""Remote clients that wait for the person's approval: a small file each, for ten minutes.

The browser that began a sign-in holds its ticket, and shows a short code that follows from that.
The person types the code on this machine. Nothing else shows it, so nobody approves a stranger's
sign-in by answering a question that they did not expect.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from ygg.store.tokens import RemoteClient
from ygg.system.home import Home
from ygg.system.text import digest_of
from ygg_sync import atomic

LIFE_S = 600
# No vowels, so no words; and no digits to mistake for letters.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LETTERS = 8


class SignIn(msgspec.Struct):
    id: str
    """The hash of its ticket. The token that it leads to takes the same id."""
    client: RemoteClient
    request: str
    """What the client asked for, as the OAuth library writes it."""

    @property
    def code(self) -> str:
        return _code_of(self.id)


def add(home: Home, sign_in: SignIn) -> None:
    """The listener's limit on strangers' requests is what bounds their number."""
    home.create()
    home.sign_ins.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
    with os.scandir(home.sign_ins) as files:
        for file in files:
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - LIFE_S:
                    os.unlink(file)
    atomic.replace(_path(home, sign_in.code), msgspec.json.encode(sign_in))


def by_code(home: Home, code: str) -> SignIn | None:
    """Case, dashes and spaces do not count."""
    with suppress(OSError, msgspec.DecodeError):
        found = msgspec.json.decode(_path(home, code).read_bytes(), type=SignIn)
        return found if found.client.expires_at > time.time() else None
    return None


def by_ticket(home: Home, ticket: str) -> SignIn | None:
    found = by_code(home, _code_of(id := digest_of(ticket)))
    return found if found and found.id == id else None


def remove(home: Home, sign_in: SignIn) -> None:
    atomic.remove(_path(home, sign_in.code))


def _code_of(id: str) -> str:
    number, base = int(id, 16), len(_LETTERS)
    letters = "".join(_LETTERS[number // base**place % base] for place in range(_CODE_LETTERS))
    return f"{letters[:4]}-{letters[4:]}"


def _path(home: Home, code: str) -> Path:
    return home.sign_ins / f"code-{re.sub('[^A-Z]', '', code.upper())}"
