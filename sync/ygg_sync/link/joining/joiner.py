"""Joining the machine that gave a code: meet it, perhaps survey it, then accept or decline.

Until it is accepted, a meeting is in no list of peers, so no dial can start the sync.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from ygg_certs.code import InvalidCode, PairingCode
from ygg_certs.words import ShortCode
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.holdings import ids_of
from ygg_sync.link.joining import pairing, short_code, survey
from ygg_sync.link.joining.inviter import Reception
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import addresses
from ygg_sync.link.network.announcement import Announcement
from ygg_sync.link.network.listener import VERDICT_PATH
from ygg_sync.link.network.presence import EVERYWHERE
from ygg_sync.link.parts import Members, Parts
from ygg_sync.link.protocol import frames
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


@dataclass(eq=False)
class Meeting:
    peer: Peer
    code: PairingCode
    host: str
    cleanup: AsyncExitStack
    awaits_verdict: bool
    """If not, the other machine has listed this one already."""
    carrier: Carrier | None
    findings: survey.Findings = field(default_factory=survey.Findings)
    warnings: list[str] = field(default_factory=list)


class Joiner:
    def __init__(self, parts: Parts, members: Members, reception: Reception) -> None:
        self.watchers: list[Callable[[Announcement], None]] = []
        self.undecided: list[str] = []
        """The fingerprints under survey. No session with one of them may begin."""
        self._parts = parts
        self._members = members
        self._reception = reception
        self._held: dict[str, Meeting] = {}
        self._bought: tuple[ShortCode, PairingCode] | None = None

    async def offer_of(self, code_text: str, host: str = "") -> pairing.Offer:
        """What a code grants, without spending it."""
        code, http = await self._read(code_text, host), self._parts.http
        return await pairing.offer_of(http, code, await pairing.reach(http, code))

    async def meet(self, code_text: str, terms: Terms, host: str = "") -> Meeting:
        """Spends the code. `host` is where to take a short one, instead of asking the network."""
        code, http = await self._read(code_text, host), self._parts.http
        async with _until_decided() as cleanup:
            farthest = min(code.hosts, key=addresses.is_loopback)
            await cleanup.enter_async_context(self._reception.listening_for(farthest))
            host = await pairing.reach(http, code)
            offer = await pairing.offer_of(http, code, host)
            taken = ids_of(terms.spaces, offer) or list(offer)
            return await self._pair(code, host, taken, terms, cleanup)

    async def knock_for(self, spaces: Sequence[str]) -> Knock:
        """To pair by a command. A space that this machine lacks may be one of the other's."""
        names = await asyncio.to_thread(self._parts.holdings.names)
        own = [each for each in spaces or [SHARED] if called(names, each)]
        others = [each for each in spaces if each not in own]
        fingerprint = self._parts.presence.identity.fingerprint
        return Knock(fingerprint, True, ids_of(own, names), others)

    async def meet_by_command(
        self, handed: str, terms: Terms, lent: tuple[int, str] | None = None
    ) -> Meeting:
        """`lent` is the port and the code of a tunnel that a terminal has opened already."""
        knock = await self.knock_for(terms.spaces)
        carrier = Carrier(command.handed(self._parts.folder, handed))
        async with _until_decided() as cleanup:
            cleanup.callback(carrier.close_unless_kept)
            carrier.lent_port, code_text = lent or (0, (await carrier.open(knock)).code)
            code = replace(await self._read(code_text, ""), hosts=(ENTRANCE,), port=carrier.port)
            offer = await pairing.offer_of(self._parts.http, code, ENTRANCE)
            # The other side does not choose: it could name one of this machine's spaces.
            held = await asyncio.to_thread(self._parts.holdings.names)
            theirs = {id: name for id, name in offer.items() if id not in held}
            taken = [*knock.ids, *ids_of(knock.names, theirs)]
            return await self._pair(code, ENTRANCE, taken, terms, cleanup, carrier)

    async def accept(self, meeting: Meeting) -> None:
        async with meeting.cleanup:
            await self._give_verdict(meeting, is_approved=True)
            await self._members.admit(meeting.peer, meeting.carrier, is_joining=True)

    async def decline(self, meeting: Meeting) -> None:
        async with meeting.cleanup:
            with suppress(LinkError):  # With no verdict, it forgets this machine by itself.
                await self._give_verdict(meeting, is_approved=False)

    async def hold(self, meeting: Meeting) -> None:
        """Keep it while a person decides. What is left here of an earlier link goes now."""
        fingerprint = meeting.peer.fingerprint
        if earlier := self._held.pop(fingerprint, None):
            await earlier.cleanup.aclose()
        await self._members.dismiss(fingerprint)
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
            if not self._bought or self._bought[0] != words:
                self._bought = words, await self._buy(words, host)
            code = self._bought[1]
        else:
            try:
                code = PairingCode.parse(text)
            except InvalidCode as error:
                raise LinkRefusal(
                    f"that is not a pairing code: {error}, or like 7-maple-otter-quilt"
                ) from None
        self._check(code)
        return code

    async def _buy(self, words: ShortCode, host: str) -> PairingCode:
        http, presence = self._parts.http, self._parts.presence
        if host:
            inviter = await short_code.at(http, host)
        else:
            async with self._reception.listening_for(EVERYWHERE):
                inviter = await short_code.nearby(
                    http, words.number, presence.ask_around, self.watchers
                )
        self._check(inviter.place)
        return await short_code.redeem(http, inviter, words, presence.identity.fingerprint)

    def _check(self, code: PairingCode) -> None:
        if code.fingerprint in self._parts.revoked:
            raise LinkRefusal(f"the other machine is refused: {pairing.REVOKED_HERE}")
        if code.fingerprint == self._parts.presence.identity.fingerprint:
            raise LinkRefusal(
                "this code is this machine's own. Paste it on the other machine; if that one is "
                "a copy of this one, first run `ygg link --new-identity` on the copy"
            )

    async def _pair(
        self,
        code: PairingCode,
        host: str,
        taken: list[str],
        terms: Terms,
        cleanup: AsyncExitStack,
        carrier: Carrier | None = None,
    ) -> Meeting:
        parts = self._parts
        if any(parts.membership.refuses(code.fingerprint, space) for space in taken):
            raise LinkRefusal(f"the other machine is refused: {pairing.REVOKED_HERE}")
        _, root = await asyncio.to_thread(parts.holdings.position, taken)
        # A machine that holds nothing has nothing to lose, and no delete to spread.
        if surveys := terms.surveys and root.size > 0:
            self.undecided.append(code.fingerprint)
            cleanup.callback(self.undecided.remove, code.fingerprint)
        card = parts.card(taken, is_piped=bool(carrier), secret=code.secret, tentative=surveys)
        peer, answer = await pairing.redeem(parts.http, code, host, card)
        peer.call(terms.name)
        if carrier:
            peer.command, peer.hosts = carrier.command, []
        meeting = Meeting(peer, code, host, cleanup, surveys, carrier)
        if answer.closed_to and parts.presence.is_exposed:
            meeting.warnings.append(pairing.closed_port_warning(answer.closed_to, parts.book.port))
        if surveys:
            await self._survey(meeting)
        return meeting

    async def _survey(self, meeting: Meeting) -> None:
        parts = self._parts
        dialed = await pairing.open_survey(parts.http, meeting.code, meeting.host)
        hello = frames.Hello(parts.presence.instance, time_ms=int(time.time() * 1000))
        replicas = survey.Untouched(parts.holdings, meeting.findings)
        gate = survey.Agreed(meeting.peer.spaces)
        await survey.run(
            parts.connection(dialed.socket, dialed.transport, replicas, gate, hello, leads=True)
        )

    async def _give_verdict(self, meeting: Meeting, *, is_approved: bool) -> None:
        if meeting.awaits_verdict:
            code, verdict = meeting.code, pairing.Verdict(meeting.code.secret, is_approved)
            with pairing.naming_failures():
                await pairing.exchange(self._parts.http, code, meeting.host, VERDICT_PATH, verdict)


@asynccontextmanager
async def _until_decided() -> AsyncIterator[AsyncExitStack]:
    """Unwound here only after a failure. Otherwise the meeting's end does it."""
    cleanup = AsyncExitStack()
    try:
        yield cleanup
    except BaseException:
        await cleanup.aclose()
        raise
