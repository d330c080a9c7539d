"""The inviter's side of a pairing: issuing a code, and answering the machine that uses it.

An invitation's states:
    open        its secret pairs one machine. Its words can be exchanged once for that secret
    awaiting    a joiner has used it, and may compare but is not linked until its verdict
    ended       linked, declined, cancelled, expired or replaced
"""

import asyncio
import hmac
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from ygg_certs.code import PairingCode, is_host
from ygg_certs.words import KeyAgreement, ShortCode
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining import pairing
from ygg_sync.link.joining.survey import Agreed, Untouched
from ygg_sync.link.members.membership import Membership
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import addresses, listener
from ygg_sync.link.network.presence import Presence
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.connection import Connection
from ygg_sync.link.protocol.multiplexer import Lanes
from ygg_sync.link.tunnels.stdio import Knock
from ygg_sync.space_keys import SHARED

log = logging.getLogger(__name__)

# Closing the port at once would cut off the answer that is being sent.
_LAST_ANSWER_S = 0.5


class Ending(NamedTuple):
    """What became of the person's last code, or of its words."""

    is_linked: bool
    text: str
    is_alarming: bool = False
    joiner: Peer | None = None


_USED_BY_REVOKED = Ending(False, "a revoked machine used it, and was refused", is_alarming=True)
_REPLACED = Ending(False, "a newer code has replaced this one")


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
    gives_all: bool = False
    joiner: Peer | None = None
    expires_at: float = field(default_factory=lambda: time.time() + pairing.CODE_LIFETIME_S)
    expiry: asyncio.TimerHandle | None = None
    failures: Counter[str] = field(default_factory=Counter)

    def is_open_to(self, host: str) -> bool:
        return (
            self.failures[host] < pairing.MAX_FAILURES_PER_HOST
            and self.failures.total() < pairing.MAX_FAILURES
            and time.time() < self.expires_at
        )


class Reception:
    def __init__(
        self,
        presence: Presence,
        membership: Membership,
        executor: Executor,
        admit: Callable[[Peer], Awaitable[None]],
    ) -> None:
        self.ending: Ending | None = None
        self.summarise: Callable[[list[str], bool], Awaitable[dict[str, Any]]] | None = None
        """Gets a new link's spaces and whether its code gave all. The joiner gets the result."""
        self._presence, self._book = presence, presence.book
        self._membership = membership
        self._executor = executor
        self._admit_peer = admit
        self._invitations: list[Invitation] = []
        self._ended = asyncio.Event()
        self._adjusting: asyncio.Task[None] | None = None

    def routes(self) -> list[web.RouteDef]:
        """Those that need no certificate."""
        return [
            web.post(listener.WORDS_PATH, self._serve_words),
            web.post(listener.PROOF_PATH, self._serve_proof),
            web.post(listener.OFFER_PATH, self._serve_offer),
            web.post(listener.PAIR_PATH, self._serve_pairing),
            web.get(listener.SURVEY_PATH, self._serve_survey),
            web.post(listener.VERDICT_PATH, self._serve_verdict),
        ]

    # Codes

    async def invite(
        self,
        host: str = "",
        *,
        tailscale: bool = False,
        spaces: Sequence[str] = (),
        name: str = "",
        all: bool = False,
    ) -> Invitation:
        """It replaces the last code, and grants `all` or exactly `spaces`, by default `shared`."""
        granted = await asyncio.to_thread(self._grant, spaces or [SHARED], [], all)
        hosts, words = self._hosts_for_code(host, tailscale), ShortCode.new()
        agreement = await asyncio.to_thread(KeyAgreement, words, "inviter")
        async with self._presence.listening_for(hosts[0]):
            for earlier in self._open():
                if earlier.words:
                    self._end(earlier, _REPLACED)
            self.ending, self._ended = None, asyncio.Event()
            code = self._code(hosts)
            return self._issue(Invitation(code, granted, name, words, agreement, gives_all=all))

    async def answer(self, knock: Knock) -> str:
        """For one who could run `ygg link --stdio` here: a code, if it asks for one."""
        if knock.fingerprint == self._presence.identity.fingerprint:
            raise LinkRefusal(
                "the command leads to this same ygg, or to a copy of its home. On a copy, run "
                "`ygg link --new-identity`"
            )
        if knock.fingerprint in self._membership.revoked:
            raise LinkRefusal(f"this machine is refused: {pairing.REVOKED_HERE}")
        if not knock.pairs:
            if knock.fingerprint not in self._book.peers:
                raise LinkRefusal("this machine was unlinked; link it again")
            await self._presence.adjust()
            return ""
        granted = await asyncio.to_thread(self._grant, knock.names, knock.ids, knock.all)
        async with self._presence.listening_for(self._book.loopback_host):
            code = self._code([self._book.loopback_host])
            invitation = Invitation(code, granted, only_for=knock.fingerprint, gives_all=knock.all)
            return str(self._issue(invitation).code)

    def _grant(self, names: Sequence[str], ids: list[str], all: bool) -> pairing.Offer:
        rest = self._membership.all_to_pass_on() if all else []
        return self._membership.to_pass_on(names, [*ids, *rest])

    async def wait_for_ending(self) -> Ending:
        await self._ended.wait()
        return self.ending or _REPLACED

    def unspent(self, code: str = "") -> list[Invitation]:
        """The codes shown to a person that can still link a machine, or only the given one."""
        return [each for each in self._invitations if each.words and code in ("", str(each.code))]

    def cancel(self, code: str = "") -> bool:
        """Whether there was any to cancel."""
        for invitation in (found := self.unspent(code)):
            self._end(invitation, Ending(False, "the code was cancelled"))
        return bool(found)

    def withdraw(self) -> None:
        for invitation in list(self._invitations):
            self._end(invitation, Ending(False, "the code was withdrawn"))
        if self._adjusting:
            self._adjusting.cancel()

    def _hosts_for_code(self, host: str, tailscale: bool) -> list[str]:
        own = addresses.local_addresses()
        setting = self._presence.options().host
        host = addresses.tailscale_host(own) if tailscale else host.strip("[]") or setting
        if host and not is_host(host):
            raise LinkRefusal(f"{host!r} is not an address or a host name")
        if addresses.is_loopback(setting) and not addresses.is_loopback(host):
            raise LinkRefusal(
                f"the setting sync_host keeps the link on {setting}. "
                "Run `ygg config unset sync_host`"
            )
        hosts = [host] if host else addresses.hosts_for_code(own)
        if not hosts:
            raise LinkError("this machine has no network address. Connect it, or pass --host")
        if addresses.is_loopback(host):
            self._book.loopback_host = host
        return hosts

    def _code(self, hosts: list[str]) -> PairingCode:
        return PairingCode.new(hosts, self._book.port, self._presence.identity.fingerprint)

    def _issue(self, invitation: Invitation) -> Invitation:
        self._invitations.append(invitation)
        self._presence.pairing_hosts += invitation.code.hosts
        self._expire_in(invitation, pairing.CODE_LIFETIME_S)
        return invitation

    def _expire_in(self, invitation: Invitation, seconds: float) -> None:
        if invitation.expiry:
            invitation.expiry.cancel()
        invitation.expires_at = time.time() + seconds
        invitation.expiry = asyncio.get_running_loop().call_later(
            seconds, self._end, invitation, Ending(False, "the code has expired")
        )

    def _open(self) -> list[Invitation]:
        return [each for each in self._invitations if not each.joiner]

    def _end(self, invitation: Invitation, ending: Ending) -> None:
        if invitation in self._invitations:
            self._invitations.remove(invitation)
            for host in invitation.code.hosts:
                self._presence.pairing_hosts.remove(host)
        if invitation.expiry:
            invitation.expiry.cancel()
        is_latest = not any(each.words for each in self._open())
        has_alarm = self.ending and self.ending.is_alarming and not ending.is_linked
        if invitation.words and is_latest and not has_alarm:
            self._tell(ending)
        if self._adjusting:
            self._adjusting.cancel()
        self._adjusting = asyncio.create_task(self._adjust_later())

    async def _adjust_later(self) -> None:
        await asyncio.sleep(_LAST_ANSWER_S)
        self._adjusting = None
        await self._presence.try_to_adjust()

    def _tell(self, ending: Ending) -> None:
        self.ending = ending
        self._ended.set()

    # The joiner's requests, in order

    async def _serve_words(self, request: web.Request) -> web.Response:
        """The answer cannot test a guess, so this does not use up the words."""
        asked = await _body_of(request, pairing.Number)
        _, agreement = self._with_words(request, asked.number)
        return _respond(pairing.Proof(agreement.message))

    async def _serve_proof(self, request: web.Request) -> web.Response:
        given = await _body_of(request, pairing.Proof)
        invitation, agreement = self._with_words(request, None)
        invitation.agreement = None
        proofs = agreement.proofs(given.message, invitation.code.fingerprint, given.fingerprint)
        if not hmac.compare_digest(given.proof, proofs["joiner"]):
            alarm = (
                f"wrong words came from {addresses.plain(request.remote or '')}: a typing slip, a "
                "guess or a relay. They are spent; `ygg link` makes new ones"
            )
            log.warning("%s", alarm)
            self._tell(Ending(False, alarm, is_alarming=True))
            raise web.HTTPForbidden
        invitation.only_for = given.fingerprint
        secret = invitation.code.secret
        return _respond(pairing.Proof(proof=proofs["inviter"], secret=secret))

    def _with_words(
        self, request: web.Request, number: int | None
    ) -> tuple[Invitation, KeyAgreement]:
        for each in self._open():
            fits = each.words and number in (None, each.words.number)
            if fits and each.agreement and each.is_open_to(request.remote or ""):
                return each, each.agreement
        raise web.HTTPForbidden

    async def _serve_offer(self, request: web.Request) -> web.Response:
        """What the code grants, for whoever has it. This does not spend it."""
        given = await _body_of(request, pairing.Secret)
        return _respond(_holder_of(given.secret, request, self._open()).spaces)

    async def _serve_pairing(self, request: web.Request) -> web.Response:
        card = await _body_of(request, pairing.Card)
        # Nothing waits from here until the code is spent, so it cannot be used twice.
        invitation = _holder_of(card.secret, request, self._open())
        peer = invitation.joiner = self._joiner(card, invitation, request.remote or "")
        agreed = list(peer.spaces)
        if card.tentative:
            self._expire_in(invitation, pairing.VERDICT_WAIT_S)
            log.info("%r has used the code, and is comparing its memories with these", peer.name)
        else:
            await self._admit(invitation, peer)
        own_address = addresses.plain(request.get_extra_info("sockname", ("",))[0])
        answer = pairing.card_of(self._presence, agreed, is_piped=peer.is_piped)
        if not (peer.is_piped or await pairing.can_call_back(self._presence.http, peer)):
            answer.closed_to = own_address
        if self.summarise:
            # Machines that were members of a space before carry that one too.
            carried = {*agreed, *await asyncio.to_thread(self._membership.offers, peer)}
            answer.summary = await self.summarise(sorted(carried), invitation.gives_all)
        return _respond(answer)

    def _joiner(self, card: pairing.Card, invitation: Invitation, host: str) -> Peer:
        try:
            peer = card.as_peer(host)
        except ValueError:
            raise web.HTTPBadRequest from None
        peer.spaces = [id for id in invitation.spaces if id in card.spaces]
        if any(self._membership.refuses(peer.fingerprint, id) for id in invitation.spaces):
            log.warning("a revoked machine has tried to pair")
            self._end(invitation, _USED_BY_REVOKED)
            raise web.HTTPGone
        if invitation.only_for not in ("", peer.fingerprint):
            raise web.HTTPForbidden
        if not peer.spaces:
            raise web.HTTPConflict
        peer.call(invitation.name)
        if invitation.words is None:
            peer.is_caller, peer.hosts = True, []
            if earlier := self._book.peers.get(peer.fingerprint):
                peer.command = earlier.command  # Each may have a way to the other.
        return peer

    async def _serve_survey(self, request: web.Request) -> web.StreamResponse:
        listener.require_protocol(request)
        _, joiner = self._awaited(request, request.headers.get(listener.SECRET_HEADER, ""))
        transport = request.transport
        if transport is None or self._presence.listener is None:
            raise web.HTTPForbidden
        socket = await self._presence.listener.welcome(request)
        hello = frames.Hello(self._presence.instance)
        replicas, gate = Untouched(self._membership.holdings), Agreed(joiner.spaces)
        lanes = Lanes(replicas, gate, hello, leads=False, topics={})
        connection = Connection(socket, transport, lanes, self._executor)
        ending = asyncio.get_running_loop().call_later(pairing.VERDICT_WAIT_S, connection.close)
        await connection.run(lambda: None)
        ending.cancel()
        return socket

    async def _serve_verdict(self, request: web.Request) -> web.Response:
        verdict = await _body_of(request, pairing.Verdict)
        invitation, joiner = self._awaited(request, verdict.secret)
        if joiner.fingerprint in self._membership.revoked:  # While its person was deciding.
            self._end(invitation, _USED_BY_REVOKED)
            raise web.HTTPGone
        if verdict.is_approved:
            await self._admit(invitation, joiner)
        else:
            told = f"{joiner.name!r} used the code, saw what a sync would delete, and did not link"
            log.info("%s", told)
            self._end(invitation, Ending(False, told, is_alarming=True))
        return _respond({})

    def _awaited(self, request: web.Request, secret: str) -> tuple[Invitation, Peer]:
        invitation = _holder_of(secret, request, [e for e in self._invitations if e.joiner])
        assert invitation.joiner is not None
        return invitation, invitation.joiner

    async def _admit(self, invitation: Invitation, peer: Peer) -> None:
        invitation.expires_at = 0
        ending = Ending(False, "the pairing failed; see `ygg logs`")
        try:
            await self._admit_peer(peer)
            ending = Ending(True, f"linked with {peer.name}", joiner=peer)
            log.info("%s", ending.text)
        finally:
            self._end(invitation, ending)


def _holder_of(secret: str, request: web.Request, among: Sequence[Invitation]) -> Invitation:
    """A secret that fits none counts as a failure against each."""
    given, host = secret.encode(errors="replace"), request.remote or ""
    for each in among:
        if hmac.compare_digest(given, each.code.secret.encode()) and each.is_open_to(host):
            return each
    for each in among:
        each.failures[host] += 1
    raise web.HTTPForbidden


async def _body_of(request: web.Request, shape: type[pairing.Body]) -> pairing.Body:
    listener.require_protocol(request)
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise web.HTTPBadRequest from None


def _respond(body: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), content_type="application/json")
