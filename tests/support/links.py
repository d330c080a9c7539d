"""Real links, with TLS on loopback, on stores of this process. Far quicker than daemons."""

import asyncio
import time
from contextlib import asynccontextmanager

from tests.support.machine import PATIENCE_S
from ygg.store.log.replica import StoreHoldings
from ygg_sync.link.hub import Link
from ygg_sync.link.joining.joiner import Terms
from ygg_sync.link.network.presence import LinkOptions


class Linked:
    def __init__(self, local):
        self.local, self.name, self.link = local, local.home.path.name, None
        loop = asyncio.get_running_loop()
        local.store.listeners.append(
            lambda *news: self.link and loop.call_soon_threadsafe(self.link.on_changes, *news)
        )

    async def start(self):
        options = LinkOptions(self.name, "127.0.0.1", 0)
        self.link = Link(self.local.home.link, StoreHoldings(self.local.store), lambda: options)
        await self.link.start()
        return self

    async def stop(self):
        link, self.link = self.link, None
        if link:
            await link.close()

    async def code(self, *spaces):
        return str((await self.link.reception.invite(spaces=spaces)).code)

    async def redeem(self, code):
        return await self.link.accept(await self.link.joiner.meet(code, Terms()))

    async def join(self, inviter, *spaces):
        peer = await self.redeem(await inviter.code(*spaces))
        assert peer.in_sync, peer
        return peer

    async def peer_names(self):
        return [peer.name for peer in await self.link.snapshot()]


@asynccontextmanager
async def started(new_local, *names):
    machines = [Linked(new_local(name)) for name in names]
    try:
        yield [await each.start() for each in machines]
    finally:
        for each in machines:
            await each.stop()


async def soon(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.01)
