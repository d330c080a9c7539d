"""Dialing a peer whose address is a command. A login is costly, so few things cause one.

    the tunnel is open       use it. If that fails, a retry gives up, and an event logs in anew
    the tunnel was lost      log in, once
    the last login failed    wait for an event; if a person must act first, for much longer

So a restarted daemon there is found again through the same login, and one that was stopped stays
so until something happens here.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import aiohttp
from msgspec import structs

from ygg_certs.identity import Identity
from ygg_sync import logins
from ygg_sync.link.errors import LinkError, LinkRefusal, NeedsTerminal, SetupNeeded
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.network import dialer
from ygg_sync.link.network.dialer import REDIAL_WAITS_S, uptime
from ygg_sync.link.tunnels.command import Command
from ygg_sync.link.tunnels.stdio import Caller, Knock, Welcome

ENTRANCE = "127.0.0.1"
# An open tunnel that takes longer than this has lost its network.
_ANSWER_S = 4.0
_UNUSED_S = max(REDIAL_WAITS_S) + 2


class Carrier:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.lent_port = 0
        """The entrance of a tunnel that a terminal has opened, since it had to ask something."""
        self.is_kept = False
        """Its pairing is done, and a linked peer depends on it."""
        self._caller: Caller | None = None
        self._failure: LinkError | None = None
        self._rests_until = 0.0
        self._agents: list[str] = []
        """Those that were known when the rest began. A new one may have the key."""
        self._closing: asyncio.TimerHandle | None = None

    @property
    def port(self) -> int:
        return self.lent_port or (self._caller.port if self._caller else 0)

    @property
    def needs_terminal(self) -> bool:
        return isinstance(self._failure, NeedsTerminal)

    def wake(self) -> None:
        """A person is asking, and may have mended what was wrong."""
        self._rests_until = 0.0

    async def open(self, knock: Knock) -> Welcome:
        self.close()
        caller = self._caller = Caller(self.command)
        # A thread of its own: a few silent hosts could use up a shared pool.
        thread = ThreadPoolExecutor(1, "login")
        try:
            welcome = await asyncio.get_running_loop().run_in_executor(thread, caller.open, knock)
        except LinkError as error:
            self._failure = error
            if isinstance(error, SetupNeeded | LinkRefusal):
                self._rests_until = uptime() + logins.REST_S
                self._agents = logins.seen_agents()
            raise
        except BaseException:
            caller.close()
            raise
        finally:
            thread.shutdown(wait=False)
        self._failure = None
        return welcome

    async def dial(
        self,
        http: aiohttp.ClientSession,
        identity: Identity,
        peer: Peer,
        is_retry: Callable[[], bool],
    ) -> dialer.Dialed:
        """`is_retry` is asked late, since an event may come while this waits."""
        if self.port:
            try:
                async with asyncio.timeout(_ANSWER_S):
                    return await self._dial_through(http, identity, peer)
            except TimeoutError:
                pass
            except LinkError:
                if is_retry() and not self.lent_port and self.port:
                    raise
            self.close()
        is_resting = uptime() < self._rests_until and logins.seen_agents() == self._agents
        if self._failure and (is_retry() or is_resting):
            raise LinkError(str(self._failure))
        await self.open(Knock(identity.fingerprint))
        return await self._dial_through(http, identity, peer)

    def close(self) -> None:
        self._keep_open()
        if self._caller:
            self._caller.close()
        self._caller, self.lent_port = None, 0

    def close_unless_kept(self) -> None:
        if not self.is_kept:
            self.close()

    async def _dial_through(
        self, http: aiohttp.ClientSession, identity: Identity, peer: Peer
    ) -> dialer.Dialed:
        self._keep_open()
        try:
            nearby = structs.replace(peer, hosts=[ENTRANCE], port=self.port)
            return await dialer.dial(http, identity, nearby)
        except LinkError:
            self._closing = asyncio.get_running_loop().call_later(_UNUSED_S, self.close)
            raise LinkError(
                f"`{self.command.shown}` works, but the ygg there has stopped, or refuses this "
                "machine. The next read or write tries again"
            ) from None

    def _keep_open(self) -> None:
        if self._closing:
            self._closing.cancel()
