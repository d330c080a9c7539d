"""The joiner's side of a short code: finding the inviter, and trading it for the long code."""

import asyncio
import hmac
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import aiohttp
import msgspec

from ygg_certs.code import PairingCode, is_host
from ygg_certs.identity import fingerprint_of_der
from ygg_certs.words import WORDS, KeyAgreement, ShortCode
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining import pairing
from ygg_sync.link.network import dialer
from ygg_sync.link.network.announcement import Announcement
from ygg_sync.link.network.listener import PROOF_PATH, WORDS_PATH

USUAL_PORT = 42070
# A responder may hold its answer for a second, and a question may be lost.
_QUESTIONS = 4
_QUESTION_GAP_S = 1.2
# More machines than one network has. Anyone can announce, so it needs a bound.
_MOST_ASKED = 64


class Inviter(NamedTuple):
    """A machine that says that it waits for words. Nothing has proved that yet."""

    place: PairingCode
    """With no secret."""
    message: bytes


async def at(http: aiohttp.ClientSession, address: str) -> Inviter:
    """At HOST or HOST:PORT."""
    host, colon, port = address.rpartition(":")
    if not colon or is_host(address.strip("[]")):
        host, port = address, str(USUAL_PORT)
    host = host.strip("[]")
    if not (is_host(host) and port.isascii() and port.isdecimal() and 0 < int(port[:6]) < 65536):
        raise LinkRefusal(f"{address[:80]!r} is not HOST or HOST:PORT")
    return await _ask(http, [host], int(port), None)


async def nearby(
    http: aiohttp.ClientSession,
    number: int,
    ask_around: Callable[[], bool],
    watchers: list[Callable[[Announcement], None]],
) -> Inviter:
    """Asks each ygg that mDNS finds whether it waits for words with this number."""
    found: asyncio.Queue[Inviter] = asyncio.Queue()
    asked: dict[Announcement, asyncio.Task[None]] = {}

    async def ask(heard: Announcement) -> None:
        with suppress(LinkError):
            found.put_nowait(await _ask(http, heard.hosts, heard.port, number))

    def on_announced(heard: Announcement) -> None:
        if heard not in asked and len(asked) < _MOST_ASKED:
            asked[heard] = asyncio.create_task(ask(heard))

    watchers.append(on_announced)
    try:
        for _ in range(_QUESTIONS):
            if not ask_around():
                break
            with suppress(TimeoutError):
                return await asyncio.wait_for(found.get(), _QUESTION_GAP_S)
    finally:
        watchers.remove(on_announced)
        for task in asked.values():
            task.cancel()
    raise LinkError(
        "no machine on this network waits for these words. They may be spent or expired; "
        "from another network, add --host HOST:PORT, as `ygg link` printed it there"
    )


async def redeem(
    http: aiohttp.ClientSession, inviter: Inviter, words: ShortCode, own_fingerprint: str
) -> PairingCode:
    """Whoever answers gets one guess at the words, so a failure is never retried."""
    place, wrong = inviter.place, LinkRefusal(_wrong(words))
    agreement = await asyncio.to_thread(KeyAgreement, words, "joiner")
    proofs = agreement.proofs(inviter.message, place.fingerprint, own_fingerprint)
    ours = pairing.Proof(agreement.message, own_fingerprint, proofs["joiner"])
    with pairing.naming_failures():
        try:
            answer = await pairing.exchange(http, place, place.hosts[0], PROOF_PATH, ours)
        except LinkRefusal:
            raise wrong from None
        theirs = msgspec.json.decode(answer, type=pairing.Proof)
    if not hmac.compare_digest(theirs.proof, proofs["inviter"]):
        raise wrong
    return replace(place, secret=theirs.secret)


def _wrong(words: ShortCode) -> str:
    odd = [place for place, word in enumerate(words.words, 1) if word not in WORDS]
    cause = f"word {odd[0]} is mistyped" if odd else "they are wrong, or something is in between"
    return f"the words did not work: {cause}. Run `ygg link` on the other machine for new ones"


async def _ask(
    http: aiohttp.ClientSession, hosts: Sequence[str], port: int, number: int | None
) -> Inviter:
    async def attempt(host: str) -> PairingCode:
        return PairingCode((host,), port, "", await _fingerprint_at(host, port))

    try:
        place = await dialer.first_to_answer(hosts, attempt)
    except LinkError as error:
        raise LinkError(f"cannot reach the other machine on port {port}: {error}") from None
    with pairing.naming_failures():
        asked = pairing.Number(number)
        answer = await pairing.exchange(http, place, place.hosts[0], WORDS_PATH, asked)
        return Inviter(place, msgspec.json.decode(answer, type=pairing.Proof).message)


async def _fingerprint_at(host: str, port: int) -> str:
    """Of whichever certificate is shown. The proof then vouches for it, or fails."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    _, writer = await asyncio.open_connection(host, port, ssl=context)
    shown = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    return fingerprint_of_der(shown)
