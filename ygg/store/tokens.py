"""The named tokens of this machine, as hashes.

They are in a file of their own, so that no sync or backup carries one, and no restore brings a
revoked one back. Every request reads the file, so a revocation holds at once in every process.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from ygg.domain.grant import Grant
from ygg.errors import YggError, explain
from ygg.system.home import Home
from ygg.system.text import digest_of
from ygg_sync import atomic

# The write guard knows a credential by such a start.
_PREFIX = "ygg_token_"


class RemoteClient(msgspec.Struct):
    """One that signs in through OAuth. See `daemon/remote/provider.py`."""

    id: str
    calls_itself: str
    """Its own claim, which proves nothing."""
    returns_to: str
    """The host that its sign-in ends at, and that therefore gets the token."""
    resource: str
    """The public address at which alone it is let in."""
    scopes: list[str]
    expires_at: float
    """Each refresh puts this off."""
    access_ends_at: float = 0.0
    refreshed_at: float = 0.0
    family_hash: str = ""
    refresh_hash: str = ""
    spent_hash: str = ""


class Token(msgspec.Struct):
    id: str
    """Unlike the name, never used again."""
    name: str
    grant: Grant
    created_at: float
    hash: str = ""
    """Of the bearer token."""
    client: RemoteClient | None = None


def new_secret() -> str:
    return _PREFIX + secrets.token_hex(32)


def read(home: Home) -> list[Token]:
    try:
        content = atomic.when_free(home.named_tokens.read_bytes)
        held = msgspec.json.decode(content, type=list[Token])
        return [each for each in held if not each.client or each.client.expires_at > time.time()]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise YggError(f"the tokens cannot be read: {explain(error)}") from None
    except msgspec.DecodeError:
        raise YggError(
            f"{home.named_tokens} is damaged, so no named token works. Remove it, and make new ones"
        ) from None


@contextmanager
def changing(home: Home) -> Iterator[list[Token]]:
    """The list is written back when the block ends without an error."""
    home.create()
    try:
        with home.lock("tokens", "changing the tokens"):
            yield (held := read(home))
            atomic.replace(home.named_tokens, msgspec.json.encode(held))
    except OSError as error:
        raise YggError(f"the tokens were not changed: {explain(error)}") from None


def find(home: Home, wanted: Callable[[Token], object]) -> Token | None:
    """A file that cannot be read opens nothing. `ygg token list` says what is wrong with it."""
    with suppress(YggError):
        return next(filter(wanted, read(home)), None)
    return None


def holding(home: Home, secret: str, resource: str = "") -> Token | None:
    """`resource` is the public address that the secret came in at, if any."""
    given = digest_of(secret)
    token = find(home, lambda each: each.hash == given)
    if token and (client := token.client):
        return (
            token if client.resource == resource and client.access_ends_at > time.time() else None
        )
    return token
