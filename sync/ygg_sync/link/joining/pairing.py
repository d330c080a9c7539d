"""The messages of a pairing, and the joiner's requests.

The joiner checks the pin, then trades the one-time secret and its certificate. A short code is
first exchanged for the long one.
"""

import asyncio
import hmac
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

import aiohttp
import msgspec

from ygg_certs.code import PairingCode, is_host
from ygg_certs.identity import fingerprint_of_der, fingerprint_of_pem
from ygg_certs.words import WORDS, KeyAgreement, ShortCode
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import addresses, dialer, listener
from ygg_sync.link.network.addresses import Announcement
from ygg_sync.link.network.dialer import CONNECT_DEADLINE_S
from ygg_sync.link.network.presence import Presence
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
# A card with the names of all spaces, and a hundred repositories.
_MAX_ANSWER_BYTES = 512 * 1024
# A card must name a port.
_NO_PORT = 1
_USUAL_PORT = 42070
# A responder may hold its answer for a second, and a question may be lost.
_QUESTIONS = 4
_QUESTION_GAP_S = 1.2
# More machines than one network has. Anyone can announce, so it needs a bound.
_MOST_ASKED = 64


class Card(msgspec.Struct, omit_defaults=True):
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
    summary: dict[str, Any] = {}
    """In the answer: what stays on the inviter, and how that is set up."""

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


Body = TypeVar("Body")
Offer = Annotated[dict[frames.SpaceId, frames.Text], msgspec.Meta(max_length=MAX_SPACES + 1)]
"""The names of the spaces that a code grants, by id."""


def card_of(presence: Presence, spaces: list[str], *, is_piped: bool) -> Card:
    """Through a command, addresses are of no use, and none is told."""
    port, hosts = (_NO_PORT, []) if is_piped else (presence.book.port, presence.hosts())
    return Card(presence.identity.certificate, presence.options().name, port, hosts, spaces=spaces)


async def can_call_back(http: aiohttp.ClientSession, joiner: Peer) -> bool:
    try:
        await _find(http, joiner.hosts[:4], joiner.port, joiner.fingerprint, _CALL_BACK_S)
    except LinkError:
        return False
    return True


@dataclass(frozen=True)
class Inviter:
    """The machine that gave a code. The secret works once, so it goes to one `host` only."""

    http: aiohttp.ClientSession
    code: PairingCode
    host: str

    async def offer(self) -> Offer:
        """What the code grants. This does not spend it."""
        with _naming_failures():
            answer = await self.post(listener.OFFER_PATH, Secret(self.code.secret))
            return msgspec.json.decode(answer, type=Offer)

    async def pair(self, card: Card) -> tuple[Peer, Card]:
        """Spend the code, for the spaces on the card."""
        with _naming_failures():
            answer = msgspec.json.decode(await self.post(listener.PAIR_PATH, card), type=Card)
            peer = answer.as_peer(self.host)
        peer.spaces = [each for each in card.spaces if each in answer.spaces]
        if peer.fingerprint != self.code.fingerprint:
            raise LinkError("the other machine sent a certificate that is not its own")
        peer.learn_hosts(self.host, list(self.code.hosts))
        return peer, answer

    async def open_survey(self) -> dialer.Dialed:
        address = dialer.url(self.host, self.code.port, listener.SURVEY_PATH)
        pin, headers = _pin(self.code.fingerprint), {listener.SECRET_HEADER: self.code.secret}
        with _naming_failures():
            async with asyncio.timeout(CONNECT_DEADLINE_S):
                return await dialer.open_socket(self.http, address, pin, headers)

    async def give_verdict(self, *, is_approved: bool) -> None:
        with _naming_failures():
            await self.post(listener.VERDICT_PATH, Verdict(self.code.secret, is_approved))

    async def post(self, path: str, body: msgspec.Struct) -> bytes:
        async with (
            asyncio.timeout(2 * CONNECT_DEADLINE_S),
            self.http.post(
                dialer.url(self.host, self.code.port, path),
                data=msgspec.json.encode(body),
                headers={listener.PROTOCOL_HEADER: str(frames.PROTOCOL)},
                ssl=_pin(self.code.fingerprint),
                allow_redirects=False,
            ) as response,
        ):
            if response.status != HTTPStatus.OK:
                raise _failure(response)
            if not 0 < (response.content_length or 0) <= _MAX_ANSWER_BYTES:
                raise ValueError("the answer has no sensible length")
            return await response.read()


async def reach(http: aiohttp.ClientSession, code: PairingCode) -> Inviter:
    """At the first of the code's addresses where its pin holds."""
    try:
        host = await _find(http, code.hosts, code.port, code.fingerprint, CONNECT_DEADLINE_S)
    except LinkError as error:
        raise LinkError(
            f"cannot reach the other machine on port {code.port}: {error}. Check that the code is "
            "whole and fresh, or try it the other way round: run `ygg link` here and paste there"
        ) from None
    return Inviter(http, code, host)


def _failure(response: aiohttp.ClientResponse) -> LinkError:
    match response.status:
        case HTTPStatus.FORBIDDEN:
            return LinkRefusal(
                "the code is used, expired or mistyped. Run `ygg link` on the other machine again"
            )
        case HTTPStatus.GONE:
            return LinkRefusal(f"the other machine refuses this one: {REVOKED_HERE}")
        case HTTPStatus.UPGRADE_REQUIRED:
            return LinkError(dialer.mismatch(response.headers))
    return LinkError(f"the other machine answered {response.status}; see `ygg logs` there")


@contextmanager
def _naming_failures() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, aiohttp.ClientError, msgspec.DecodeError) as error:
        raise LinkError(f"pairing broke off: {dialer.describe(error)}. Get a new code") from None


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
        async with http.head(dialer.url(host, port, listener.PAIR_PATH), ssl=_pin(fingerprint)):
            return host

    return await dialer.first_to_answer(hosts, attempt, deadline_s=deadline_s)


# Short codes

Waiting = tuple[Inviter, bytes]
"""A machine that claims to wait for words, with no secret in its code yet, and its message."""


async def waiting_at(http: aiohttp.ClientSession, address: str) -> Waiting:
    """At HOST or HOST:PORT."""
    host, colon, port = address.rpartition(":")
    if not colon or is_host(address.strip("[]")):
        host, port = address, str(_USUAL_PORT)
    host = host.strip("[]")
    if not (is_host(host) and port.isascii() and port.isdecimal() and 0 < int(port[:6]) < 65536):
        raise LinkRefusal(f"{address[:80]!r} is not HOST or HOST:PORT")
    return await _ask(http, [host], int(port), None)


async def waiting_nearby(presence: Presence, number: int) -> Waiting:
    """Asks each ygg that mDNS finds whether it waits for words with this number."""
    found: asyncio.Queue[Waiting] = asyncio.Queue()
    asked: dict[Announcement, asyncio.Task[None]] = {}

    async def ask(heard: Announcement) -> None:
        with suppress(LinkError):
            found.put_nowait(await _ask(presence.http, heard.hosts, heard.port, number))

    def on_announced(heard: Announcement) -> None:
        if heard not in asked and len(asked) < _MOST_ASKED:
            asked[heard] = asyncio.create_task(ask(heard))

    presence.watchers.append(on_announced)
    try:
        for _ in range(_QUESTIONS):
            if not presence.ask_around():
                break
            with suppress(TimeoutError):
                return await asyncio.wait_for(found.get(), _QUESTION_GAP_S)
    finally:
        presence.watchers.remove(on_announced)
        for task in asked.values():
            task.cancel()
    raise LinkError(
        "no machine on this network waits for these words. They may be spent or expired; "
        "from another network, add --host HOST:PORT, as `ygg link` printed it there"
    )


async def exchange_words(waiting: Waiting, words: ShortCode, own_fingerprint: str) -> PairingCode:
    """Whoever answers gets one guess at the words, so a failure is never retried."""
    (inviter, message), wrong = waiting, LinkRefusal(_wrong(words))
    agreement = await asyncio.to_thread(KeyAgreement, words, "joiner")
    proofs = agreement.proofs(message, inviter.code.fingerprint, own_fingerprint)
    ours = Proof(agreement.message, own_fingerprint, proofs["joiner"])
    with _naming_failures():
        try:
            theirs = msgspec.json.decode(await inviter.post(listener.PROOF_PATH, ours), type=Proof)
        except LinkRefusal:
            raise wrong from None
    if not hmac.compare_digest(theirs.proof, proofs["inviter"]):
        raise wrong
    return replace(inviter.code, secret=theirs.secret)


def _wrong(words: ShortCode) -> str:
    odd = [place for place, word in enumerate(words.words, 1) if word not in WORDS]
    cause = f"word {odd[0]} is mistyped" if odd else "they are wrong, or something is in between"
    return f"the words did not work: {cause}. Run `ygg link` on the other machine for new ones"


async def _ask(
    http: aiohttp.ClientSession, hosts: Sequence[str], port: int, number: int | None
) -> Waiting:
    async def attempt(host: str) -> Inviter:
        fingerprint = await _fingerprint_at(host, port)
        return Inviter(http, PairingCode((host,), port, "", fingerprint), host)

    try:
        inviter = await dialer.first_to_answer(hosts, attempt)
    except LinkError as error:
        raise LinkError(f"cannot reach the other machine on port {port}: {error}") from None
    with _naming_failures():
        answer = await inviter.post(listener.WORDS_PATH, Number(number))
        return inviter, msgspec.json.decode(answer, type=Proof).message


async def _fingerprint_at(host: str, port: int) -> str:
    """Of whichever certificate is shown. The proof then vouches for it, or fails."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    _, writer = await asyncio.open_connection(host, port, ssl=context)
    shown = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    return fingerprint_of_der(shown)
