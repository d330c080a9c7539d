"""Joining the machine that gave a code: meet it, perhaps survey it, then accept or decline.

Until it is accepted, a meeting is in no list of peers, so no dial can start the sync.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Executor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ygg_certs.code import InvalidCode, PairingCode
from ygg_certs.words import ShortCode
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining import pairing, survey
from ygg_sync.link.members.membership import Membership, ids_of
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import addresses, firewall
from ygg_sync.link.network.presence import EVERYWHERE, Presence
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.connection import Connection
from ygg_sync.link.protocol.multiplexer import Lanes
from ygg_sync.link.tunnels import command
from ygg_sync.link.tunnels.command_dialer import ENTRANCE, Carrier
from ygg_sync.link.tunnels.stdio import Knock
from ygg_sync.space_keys import SHARED, called


@dataclass(frozen=True)
class Terms:
    name: str = ""
    """What to call the other machine."""
    spaces: Sequence[str] = ()
    """Takes only some of what the code grants."""
    surveys: bool = False
    """Find out first what the sync would delete."""
    all: bool = False
    """By a command: every space of both machines."""


@dataclass(eq=False)
class Meeting:
    peer: Peer
    inviter: pairing.Inviter
    cleanup: AsyncExitStack
    awaits_verdict: bool
    """If not, the other machine has listed this one already."""
    carrier: Carrier | None
    findings: survey.Findings = field(default_factory=survey.Findings)
    warnings: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    """What the other machine has told of itself."""

    async def give_verdict(self, *, is_approved: bool) -> None:
        if self.awaits_verdict:
            await self.inviter.give_verdict(is_approved=is_approved)


class Joiner:
    def __init__(
        self,
        presence: Presence,
        membership: Membership,
        executor: Executor,
        dismiss: Callable[[str], Awaitable[object]],
    ) -> None:
        self.undecided: list[str] = []
        """The fingerprints under survey. No session with one of them may begin."""
        self._presence = presence
        self._membership, self._holdings = membership, membership.holdings
        self._executor = executor
        self._dismiss = dismiss
        self._held: dict[str, Meeting] = {}
        self._exchanged: tuple[ShortCode, PairingCode] | None = None

    async def offer_of(self, code_text: str, host: str = "") -> pairing.Offer:
        """What a code grants, without spending it."""
        inviter = await pairing.reach(self._presence.http, await self._read(code_text, host))
        return await inviter.offer()

    async def meet(self, code_text: str, terms: Terms, host: str = "") -> Meeting:
        """Spends the code. `host` is where to take a short one, instead of asking the network."""
        code = await self._read(code_text, host)
        async with _until_decided() as cleanup:
            farthest = min(code.hosts, key=addresses.is_loopback)
            await cleanup.enter_async_context(self._presence.listening_for(farthest))
            inviter = await pairing.reach(self._presence.http, code)
            offer = await inviter.offer()
            taken = ids_of(terms.spaces, offer) or list(offer)
            return await self._pair(inviter, taken, terms, cleanup)

    async def knock_for(self, terms: Terms) -> Knock:
        """To pair by a command. A space that this machine lacks may be one of the other's."""
        fingerprint = self._presence.identity.fingerprint
        if terms.all:
            ids = await asyncio.to_thread(self._membership.all_to_pass_on)
            return Knock(fingerprint, True, ids, all=True)
        names = await asyncio.to_thread(self._holdings.names)
        own = [each for each in terms.spaces or [SHARED] if called(names, each)]
        others = [each for each in terms.spaces if each not in own]
        return Knock(fingerprint, True, ids_of(own, names), others)

    async def meet_by_command(
        self, handed: str, terms: Terms, lent: tuple[int, str] | None = None
    ) -> Meeting:
        """`lent` is the port and the code of a tunnel that a terminal has opened already."""
        knock = await self.knock_for(terms)
        carrier = Carrier(command.handed(self._presence.folder, handed))
        async with _until_decided() as cleanup:
            cleanup.callback(carrier.close_unless_kept)
            carrier.lent_port, code_text = lent or (0, (await carrier.open(knock)).code)
            code = replace(await self._read(code_text, ""), hosts=(ENTRANCE,), port=carrier.port)
            inviter = pairing.Inviter(self._presence.http, code, ENTRANCE)
            offer = await inviter.offer()
            # The other side does not choose: it could name one of this machine's spaces.
            held = await asyncio.to_thread(self._holdings.names)
            theirs = {id: name for id, name in offer.items() if id not in held}
            taken = [*knock.ids, *(theirs if terms.all else ids_of(knock.names, theirs))]
            return await self._pair(inviter, taken, terms, cleanup, carrier)

    async def decline(self, meeting: Meeting) -> None:
        async with meeting.cleanup:
            with suppress(LinkError):  # With no verdict, it forgets this machine by itself.
                await meeting.give_verdict(is_approved=False)

    async def hold(self, meeting: Meeting) -> None:
        """Keep it while a person decides. What is left here of an earlier link goes now."""
        fingerprint = meeting.peer.fingerprint
        if earlier := self._held.pop(fingerprint, None):
            await earlier.cleanup.aclose()
        await self._dismiss(fingerprint)
        self._held[fingerprint] = meeting
        expiry = asyncio.create_task(self._expire(fingerprint))
        meeting.cleanup.callback(lambda: expiry is asyncio.current_task() or expiry.cancel())

    def resume(self, fingerprint: str) -> Meeting:
        if fingerprint not in self._held:
            raise LinkRefusal("the answer came too late, and nothing was linked. Link again")
        return self._held.pop(fingerprint)

    async def close(self) -> None:
        while self._held:
            await self._held.popitem()[1].cleanup.aclose()

    async def _expire(self, fingerprint: str) -> None:
        await asyncio.sleep(pairing.VERDICT_WAIT_S)
        if meeting := self._held.pop(fingerprint, None):
            await meeting.cleanup.aclose()

    async def _read(self, text: str, host: str) -> PairingCode:
        if words := ShortCode.parse(text):
            # Words work once, and a person may look at the offer before joining.
            if not self._exchanged or self._exchanged[0] != words:
                self._exchanged = words, await self._exchange(words, host)
            code = self._exchanged[1]
        else:
            try:
                code = PairingCode.parse(text)
            except InvalidCode as error:
                raise LinkRefusal(
                    f"that is not a pairing code: {error}, or like 7-maple-otter-quilt"
                ) from None
        self._check(code)
        return code

    async def _exchange(self, words: ShortCode, host: str) -> PairingCode:
        presence = self._presence
        if host:
            waiting = await pairing.waiting_at(presence.http, host)
        else:
            async with presence.listening_for(EVERYWHERE):
                waiting = await pairing.waiting_nearby(presence, words.number)
        self._check(waiting[0].code)
        return await pairing.exchange_words(waiting, words, presence.identity.fingerprint)

    def _check(self, code: PairingCode) -> None:
        if code.fingerprint in self._membership.revoked:
            raise LinkRefusal(f"the other machine is refused: {pairing.REVOKED_HERE}")
        if code.fingerprint == self._presence.identity.fingerprint:
            raise LinkRefusal(
                "this code is this machine's own. Paste it on the other machine; if that one is "
                "a copy of this one, first run `ygg link --new-identity` on the copy"
            )

    async def _pair(
        self,
        inviter: pairing.Inviter,
        taken: list[str],
        terms: Terms,
        cleanup: AsyncExitStack,
        carrier: Carrier | None = None,
    ) -> Meeting:
        presence, code = self._presence, inviter.code
        if any(self._membership.refuses(code.fingerprint, space) for space in taken):
            raise LinkRefusal(f"the other machine is refused: {pairing.REVOKED_HERE}")
        _, root = await asyncio.to_thread(self._holdings.position, taken)
        # A machine that holds nothing has nothing to lose, and no delete to spread.
        if surveys := terms.surveys and root.size > 0:
            self.undecided.append(code.fingerprint)
            cleanup.callback(self.undecided.remove, code.fingerprint)
        card = pairing.card_of(presence, taken, is_piped=bool(carrier))
        card.secret, card.tentative = code.secret, surveys
        peer, answer = await inviter.pair(card)
        peer.call(terms.name)
        if carrier:
            peer.command, peer.hosts = carrier.command, []
        meeting = Meeting(peer, inviter, cleanup, surveys, carrier, summary=answer.summary)
        if answer.closed_to and presence.is_exposed:
            meeting.warnings = [firewall.closed_port_warning(answer.closed_to, presence.book.port)]
        if surveys:
            await self._survey(meeting)
        return meeting

    async def _survey(self, meeting: Meeting) -> None:
        dialed = await meeting.inviter.open_survey()
        hello = frames.Hello(self._presence.instance, time_ms=int(time.time() * 1000))
        replicas = survey.Untouched(self._holdings, meeting.findings)
        lanes = Lanes(replicas, survey.Agreed(meeting.peer.spaces), hello, leads=True, topics={})
        await survey.run(Connection(dialed.socket, dialed.transport, lanes, self._executor))


@asynccontextmanager
async def _until_decided() -> AsyncIterator[AsyncExitStack]:
    """Unwound here only after a failure. Otherwise the meeting's end does it."""
    cleanup = AsyncExitStack()
    try:
        yield cleanup
    except BaseException:
        await cleanup.aclose()
        raise
