"""Pairing: the joiner checks the pin, then trades the one-time secret and its certificate."""

import asyncio
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

import aiohttp
import msgspec
from aiohttp import web

from ygg_certs.code import PairingCode
from ygg_certs.identity import fingerprint_of_pem
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining import firewall
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import addresses
from ygg_sync.link.network.dialer import (
    CONNECT_DEADLINE_S,
    Dialed,
    describe,
    first_to_answer,
    mismatch,
    open_socket,
    url,
)
from ygg_sync.link.network.listener import (
    MAX_PAIRING_BYTES,
    OFFER_PATH,
    PAIR_PATH,
    PROTOCOL_HEADER,
    SECRET_HEADER,
    SURVEY_PATH,
)
from ygg_sync.link.protocol import frames
from ygg_sync.space_keys import MAX_SPACES

CODE_LIFETIME_S = 300
# For a person to read what a first meeting would delete.
VERDICT_WAIT_S = 1800
REVOKED_HERE = "its key was revoked. `ygg link --new-identity` on it makes a new one"
# Nobody guesses 128 bits; these bound the work that trying can cause.
MAX_FAILURES_PER_HOST = 10
MAX_FAILURES = 100
_CALL_BACK_S = 3.0


class Card(msgspec.Struct, frozen=True, omit_defaults=True):
    """What each side tells the other about itself."""

    certificate: str
    name: frames.Text
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]
    hosts: frames.Texts
    secret: str = ""
    closed_to: str = ""
    """In the answer: the address from which a call back to the joiner failed."""
    spaces: frames.Spaces = []
    """The joiner's choice, or what the answer confirms of it."""
    tentative: bool = False
    """The joiner will survey first, and is not linked until its verdict."""

    def as_peer(self, reached_at: str) -> Peer:
        """Raises ValueError if the certificate is not one."""
        fingerprint = fingerprint_of_pem(self.certificate)
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=self.certificate)
        except (ssl.SSLError, TypeError) as error:
            raise ValueError("not a certificate") from error
        via_loopback = addresses.is_loopback(addresses.plain(reached_at))
        peer = Peer(self.name, fingerprint, self.certificate, self.port, via_loopback=via_loopback)
        peer.learn_hosts(reached_at, self.hosts)
        peer.offered = self.spaces
        return peer


class Secret(msgspec.Struct):
    secret: str


class Verdict(msgspec.Struct):
    secret: str
    is_approved: bool


class Number(msgspec.Struct):
    number: int | None
    """The short code's. None where the person named the host, so that there is no choice."""


class Proof(msgspec.Struct, omit_defaults=True):
    """A step in proving a short code."""

    message: bytes = b""
    fingerprint: frames.Text = ""
    proof: bytes = b""
    secret: str = ""
    """From the inviter, once the joiner's proof holds: that of the long code."""


Body = TypeVar("Body", bound=msgspec.Struct)
Offer = Annotated[dict[frames.SpaceId, frames.Text], msgspec.Meta(max_length=MAX_SPACES + 1)]
"""The names of the spaces that a code grants, by id."""


# The side that printed the code


def require_protocol(request: web.Request) -> None:
    if request.headers.get(PROTOCOL_HEADER) != str(frames.PROTOCOL):
        raise web.HTTPUpgradeRequired(headers={PROTOCOL_HEADER: str(frames.PROTOCOL)})


async def body_of(request: web.Request, shape: type[Body]) -> Body:
    require_protocol(request)
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise web.HTTPBadRequest from None


async def call_back(http: aiohttp.ClientSession, request: web.Request, joiner: Peer) -> str:
    """This machine's address if the joiner's port is closed to it, else an empty string."""
    own = addresses.plain(request.get_extra_info("sockname", ("",))[0])
    try:
        await _find(http, joiner.hosts[:4], joiner.port, joiner.fingerprint, _CALL_BACK_S)
    except LinkError:
        return own
    return ""


def respond(body: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), content_type="application/json")


# The joiner


async def reach(http: aiohttp.ClientSession, code: PairingCode) -> str:
    """The secret works once, so it goes to one address only, after that one proved itself."""
    try:
        return await _find(http, code.hosts, code.port, code.fingerprint, CONNECT_DEADLINE_S)
    except LinkError as error:
        raise LinkError(
            f"cannot reach the other machine on port {code.port}: {error}. Check that the code is "
            "whole and fresh, or try it the other way round: run `ygg link` here and paste there"
        ) from None


async def offer_of(http: aiohttp.ClientSession, code: PairingCode, host: str) -> Offer:
    """What `code` grants."""
    with naming_failures():
        answer = await exchange(http, code, host, OFFER_PATH, Secret(code.secret))
        return msgspec.json.decode(answer, type=Offer)


async def redeem(
    http: aiohttp.ClientSession, code: PairingCode, host: str, card: Card
) -> tuple[Peer, Card]:
    """Join the machine that printed `code`, in the spaces on the card."""
    with naming_failures():
        answered = await exchange(http, code, host, PAIR_PATH, card)
        answer = msgspec.json.decode(answered, type=Card)
        peer = answer.as_peer(host)
    peer.spaces = [each for each in card.spaces if each in answer.spaces]
    if peer.fingerprint != code.fingerprint:
        raise LinkError("the other machine sent a certificate that is not its own")
    peer.learn_hosts(host, list(code.hosts))
    return peer, answer


async def open_survey(http: aiohttp.ClientSession, code: PairingCode, host: str) -> Dialed:
    address, headers = url(host, code.port, SURVEY_PATH), {SECRET_HEADER: code.secret}
    with naming_failures():
        async with asyncio.timeout(CONNECT_DEADLINE_S):
            return await open_socket(http, address, _pin(code.fingerprint), headers)


@contextmanager
def naming_failures() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, aiohttp.ClientError, msgspec.DecodeError) as error:
        raise LinkError(f"pairing broke off: {describe(error)}. Get a new code") from None


def closed_port_warning(peer_address: str, port: int) -> str:
    warning = (
        f"it cannot reach this machine's port {port}. Pushes still flow both ways while the "
        "session that this machine opened lasts"
    )
    try:
        command = firewall.opening_command(firewall.detect(), peer_address, port)
    except ValueError:
        return warning
    return f"{warning}. To let it in:\n  {command}"


def _pin(fingerprint: str) -> aiohttp.Fingerprint:
    return aiohttp.Fingerprint(bytes.fromhex(fingerprint))


async def _find(
    http: aiohttp.ClientSession,
    hosts: Sequence[str],
    port: int,
    fingerprint: str,
    deadline_s: float,
) -> str:
    """The first host at which the machine with this fingerprint answers."""

    async def attempt(host: str) -> str:
        async with http.head(url(host, port, PAIR_PATH), ssl=_pin(fingerprint)):
            return host

    return await first_to_answer(hosts, attempt, deadline_s=deadline_s)


async def exchange(
    http: aiohttp.ClientSession, code: PairingCode, host: str, path: str, body: msgspec.Struct
) -> bytes:
    async with (
        asyncio.timeout(2 * CONNECT_DEADLINE_S),
        http.post(
            url(host, code.port, path),
            data=msgspec.json.encode(body),
            headers={PROTOCOL_HEADER: str(frames.PROTOCOL)},
            ssl=_pin(code.fingerprint),
            allow_redirects=False,
        ) as response,
    ):
        if response.status == web.HTTPNotFound.status_code:
            raise LinkError("it does not know this way of pairing; update ygg there")
        if response.status == web.HTTPForbidden.status_code:
            raise LinkRefusal(
                "the code is used, expired or mistyped. Run `ygg link` on the other machine again"
            )
        if response.status == web.HTTPGone.status_code:
            raise LinkRefusal(f"the other machine refuses this one: {REVOKED_HERE}")
        if response.status == web.HTTPUpgradeRequired.status_code:
            raise LinkError(mismatch(response.headers.get(PROTOCOL_HEADER, "?")[:8]))
        if response.status != web.HTTPOk.status_code:
            raise LinkError(f"the other machine answered {response.status}; see `ygg logs` there")
        if not 0 < (response.content_length or 0) <= MAX_PAIRING_BYTES:
            raise ValueError("the answer has no sensible length")
        return await response.read()
