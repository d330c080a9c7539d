"""Pairing: the joiner checks the pin, then trades the one-time secret and its certificate."""

import asyncio
import hmac
import ssl
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

import aiohttp
import msgspec
from aiohttp import web

from ygg_certs.code import PairingCode
from ygg_certs.identity import fingerprint_of_pem
from ygg_sync.link import addresses, firewall, frames, grants
from ygg_sync.link.dialer import CONNECT_DEADLINE_S, describe, first_to_answer, mismatch, url
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.listener import MAX_PAIRING_BYTES, OFFER_PATH, PAIR_PATH, PROTOCOL_HEADER
from ygg_sync.link.peers import Peer
from ygg_sync.spaces import MAX_SPACES, SHARED

CODE_LIFETIME_S = 300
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
    spaces: frames.Spaces | None = None
    """The joiner's choice, or the answer's grant. None from a release that knows only `shared`."""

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


Body = TypeVar("Body", Card, Secret)
Offer = Annotated[dict[frames.SpaceId, frames.Text], msgspec.Meta(max_length=MAX_SPACES + 1)]
"""The names of the spaces that a code grants, by id."""


class Invitation:
    def __init__(self, code: PairingCode, spaces: Offer | None = None) -> None:
        self.code = code
        self.spaces = spaces or {SHARED: SHARED}
        self.expires_at = time.time() + CODE_LIFETIME_S
        self._failures: Counter[str] = Counter()

    def is_open_to(self, host: str) -> bool:
        within_limits = (
            self._failures[host] < MAX_FAILURES_PER_HOST and self._failures.total() < MAX_FAILURES
        )
        return within_limits and time.time() < self.expires_at

    def admits(self, host: str, secret: str) -> bool:
        if hmac.compare_digest(secret.encode(), self.code.secret.encode()):
            return self.is_open_to(host)
        self._failures[host] += 1
        return False


# The side that printed the code


def require_protocol(request: web.Request) -> None:
    if request.headers.get(PROTOCOL_HEADER) != str(frames.PROTOCOL):
        raise web.HTTPUpgradeRequired(headers={PROTOCOL_HEADER: str(frames.PROTOCOL)})


async def receive(request: web.Request, current: Callable[[], Invitation | None]) -> Peer:
    """The joiner, if it has the secret. The caller must spend the code before it next waits."""
    card, invitation = await _admitted(request, Card, current)
    try:
        peer = card.as_peer(request.remote or "")
    except ValueError:
        raise web.HTTPBadRequest from None
    peer.spaces = [each for each in invitation.spaces if card.spaces is None or each in card.spaces]
    if not grants.in_common(peer):  # An old release would pour `shared` into a link without it.
        raise web.HTTPConflict
    return peer


async def tell_offer(
    request: web.Request, current: Callable[[], Invitation | None]
) -> web.Response:
    """What the code grants, for whoever has it. This does not spend it."""
    _, invitation = await _admitted(request, Secret, current)
    return web.json_response(invitation.spaces)


async def _admitted(
    request: web.Request, shape: type[Body], current: Callable[[], Invitation | None]
) -> tuple[Body, Invitation]:
    require_protocol(request)
    host = request.remote or ""
    try:
        body = msgspec.json.decode(await request.read(), type=shape)
        invitation = current()
        if invitation and invitation.is_open_to(host) and invitation.admits(host, body.secret):
            return body, invitation
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise web.HTTPBadRequest from None
    raise web.HTTPForbidden


async def call_back(http: aiohttp.ClientSession, request: web.Request, joiner: Peer) -> str:
    """This machine's address if the joiner's port is closed to it, else an empty string."""
    own = addresses.plain(request.get_extra_info("sockname", ("",))[0])
    try:
        await _find(http, joiner.hosts[:4], joiner.port, joiner.fingerprint, _CALL_BACK_S)
    except LinkError:
        return own
    return ""


def respond(card: Card) -> web.Response:
    return web.Response(body=msgspec.json.encode(card), content_type="application/json")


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
    with _naming_failures():
        answer = await _exchange(http, code, host, OFFER_PATH, Secret(code.secret))
        return {SHARED: SHARED} if answer is None else msgspec.json.decode(answer, type=Offer)


async def redeem(
    http: aiohttp.ClientSession, code: PairingCode, host: str, card: Card
) -> tuple[Peer, Card]:
    """Join the machine that printed `code`, in the spaces on the card."""
    with _naming_failures():
        answered = await _exchange(http, code, host, PAIR_PATH, card)
        answer = msgspec.json.decode(answered or b"", type=Card)
        peer = answer.as_peer(host)
    peer.spaces = [SHARED] if card.spaces is None else list(card.spaces)
    if peer.fingerprint != code.fingerprint:
        raise LinkError("the other machine sent a certificate that is not its own")
    peer.learn_hosts(host, list(code.hosts))
    return peer, answer


@contextmanager
def _naming_failures() -> Iterator[None]:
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


async def _exchange(
    http: aiohttp.ClientSession, code: PairingCode, host: str, path: str, body: Card | Secret
) -> bytes | None:
    """None if the other side has no such route."""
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
            return None
        if response.status == web.HTTPForbidden.status_code:
            raise LinkRefusal(
                "the code is used, expired or mistyped. Run `ygg link` on the other machine again"
            )
        if response.status == web.HTTPUpgradeRequired.status_code:
            raise LinkError(mismatch(response.headers.get(PROTOCOL_HEADER, "?")[:8]))
        if response.status != web.HTTPOk.status_code:
            raise LinkError(f"the other machine answered {response.status}; see `ygg logs` there")
        if not 0 < (response.content_length or 0) <= MAX_PAIRING_BYTES:
            raise ValueError("the answer has no sensible length")
        return await response.read()
