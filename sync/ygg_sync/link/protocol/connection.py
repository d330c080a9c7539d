"""Runs the lanes of a link over one WebSocket: threads for the store, deadlines for the peer."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import aiohttp
from aiohttp import web

from ygg_sync import digest
from ygg_sync.change import Change, Rejected
from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import LinkError, MembersChanged, PeerProblem, ProtocolError
from ygg_sync.link.network.transports import abort
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.frames import NO_SPACE
from ygg_sync.link.protocol.multiplexer import Lanes
from ygg_sync.link.protocol.session import WINDOW, OnAnswer, SendQueue
from ygg_sync.replica import ReplicaError

log = logging.getLogger(__name__)

# Short, so that a session which died unseen is replaced soon after the read that finds it.
SMALL_DEADLINE_S = 6.0
# A compressed batch must get through a slow, lossy path and be committed.
BULK_DEADLINE_S = 60.0
_SMALL_FRAME_BYTES = 4096
_STEP_BYTES = 16384
_FAREWELL_S = 1.0
# A peer that keeps to the window never has more than this under way in one space.
_INBOX_FRAMES = 2 * WINDOW + 3

WebSocket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


@dataclass(frozen=True)
class Standing:
    """The state of all lanes between two steps, safe to read on the event loop."""

    spaces: tuple[str, ...] = ()
    root: Fingerprint = digest.EMPTY
    peer_root: Fingerprint | None = None
    is_awaiting: bool = False
    in_sync: bool = False
    stuck: bool = False
    received: int = 0
    sent: int = 0
    told_of_twin: bool = False
    last_rejected: Rejected | None = None


class Connection:
    def __init__(
        self,
        socket: WebSocket,
        transport: asyncio.BaseTransport,
        lanes: Lanes,
        executor: Executor,
    ) -> None:
        self.lanes = lanes
        self.session = lanes.first
        self.remote_host: str = (transport.get_extra_info("peername") or ("",))[0]
        self.local_host: str = (transport.get_extra_info("sockname") or ("",))[0]
        self.standing = Standing()
        self.heard_at = 0.0
        self.closed = False
        self.error: str | None = None
        self.twin = False
        self._socket = socket
        self._transport = transport
        self._executor = executor
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue(
            _INBOX_FRAMES * (1 + 2 * len(lanes.offers))
        )
        self._offered = SendQueue()
        self._calls: list[Callable[[], None]] = []
        self._work = asyncio.Event()
        self._stepped = asyncio.Event()
        self._deadline: float | None = None
        self._last_frame_bytes = 0

    @property
    def is_busy(self) -> bool:
        settled = self.standing.in_sync or self.standing.stuck
        return bool(self._calls or self._work.is_set() or self.standing.is_awaiting or not settled)

    def offer(self, changes: Sequence[Change], origin: object = None) -> None:
        self._offered.extend([each for each in changes if self.lanes.is_news(each, origin)])
        self._work.set()

    def check(self) -> None:
        self._call(partial(self.session.check, twin=self.twin))

    async def confirm(self) -> bool:
        """Get the peer's present root. False if the session ends first."""
        self.check()
        # Replies come in order, so this one follows the check's.
        await self._answer_to(self.lanes.confirm)
        return not self.closed

    async def ask(self, topic: str, question: bytes, space: str = NO_SPACE) -> bytes | None:
        """None if the peer lacks the topic or the space, or the session ends first."""
        return await self._answer_to(partial(self.lanes.ask, space, topic, question))

    def tell(self, topic: str, news: bytes, space: str) -> None:
        """A question whose answer nobody waits for."""
        self._call(partial(self.lanes.ask, space, topic, news, lambda _: None))

    async def _answer_to(self, ask: Callable[[OnAnswer], None]) -> bytes | None:
        answers: list[bytes | None] = []
        self._call(partial(ask, answers.append))
        while not self.closed:
            await self.next_step()
            if answers:
                return answers[0]
        return None

    async def next_step(self) -> None:
        if not self.closed:
            await self._stepped.wait()

    def close(self, error: str | None = None) -> None:
        if not self.closed:
            self.closed, self.error = True, error
            abort(self._transport)
            self._work.set()
            self._stepped.set()

    async def run(self, after_step: Callable[[], None]) -> None:
        """Until the session ends; `error` then says why."""
        reader = asyncio.create_task(self._read())
        try:
            while not self.closed:
                await self._step()
                after_step()
                self._stepped.set()
                self._stepped = asyncio.Event()
                async with asyncio.timeout_at(self._deadline):
                    await self._work.wait()
        except TimeoutError:
            self.close("it stopped answering")
        except MembersChanged:
            self.close()
        except PeerProblem as problem:
            self.close(f"it reported: {problem}")
        except (ProtocolError, ReplicaError) as error:
            await self._say_farewell(str(error))
            blame = (
                "it broke the protocol" if isinstance(error, LinkError) else "this machine failed"
            )
            self.close(f"{blame}: {error}")
        except (OSError, aiohttp.ClientError):
            self.close("the connection broke")
        except Exception as error:
            log.exception("a session failed")
            self.close(f"this machine failed with {type(error).__name__}; see `ygg logs`")
        finally:
            self.close()
            reader.cancel()
            if isinstance(self._socket, aiohttp.ClientWebSocketResponse):
                await self._socket.close()  # At once, after the abort. Else aiohttp logs a leak.

    def _call(self, call: Callable[[], None]) -> None:
        self._calls.append(call)
        self._work.set()

    async def _read(self) -> None:
        with suppress(OSError, aiohttp.ClientError):
            async for message in self._socket:
                if message.type is not aiohttp.WSMsgType.BINARY:
                    break
                await self._inbox.put(message.data)
                self._work.set()
        await self._inbox.put(b"")  # In line, so that a farewell before it is still read.
        self._work.set()

    async def _step(self) -> None:
        self._work.clear()
        incoming: list[bytes] = []
        # A batch ends the step, so that its reply leaves before the next one is stored.
        while not self._inbox.empty() and sum(map(len, incoming)) < _STEP_BYTES:
            incoming.append(self._inbox.get_nowait())
        if has_ended := b"" in incoming:
            incoming.pop()
        if not self._inbox.empty():
            self._work.set()
        calls, self._calls = self._calls, []
        calls.append(partial(self.lanes.offer, self._offered.take()))
        loop = asyncio.get_running_loop()
        outgoing = await loop.run_in_executor(self._executor, self._advance, calls, incoming)
        async with asyncio.timeout(BULK_DEADLINE_S):
            for data in () if has_ended else outgoing:
                await self._socket.send_bytes(data)
        self._take_stock(incoming, outgoing, loop.time())
        if has_ended:
            raise ConnectionResetError

    def _advance(self, calls: list[Callable[[], None]], incoming: list[bytes]) -> list[bytes]:
        for call in calls:
            call()
        self.lanes.receive(*incoming)
        return self.lanes.frames_to_send()

    def _take_stock(self, incoming: list[bytes], outgoing: list[bytes], now: float) -> None:
        lanes, sessions = self.lanes, self.lanes.sessions.values()
        root, peer_root = lanes.total_roots()
        self.standing = Standing(
            spaces=tuple(lanes.common),
            root=root,
            peer_root=peer_root,
            is_awaiting=bool(lanes.awaiting),
            in_sync=lanes.in_sync,
            stuck=lanes.stuck,
            received=sum(session.received for session in sessions),
            sent=sum(session.sent for session in sessions),
            told_of_twin=self.session.told_of_twin,
            last_rejected=next(filter(None, (each.last_rejected for each in sessions)), None),
        )
        if incoming:
            self.heard_at = time.time()
        if self.standing.in_sync:
            self._last_frame_bytes = 0
        self._last_frame_bytes = max([self._last_frame_bytes, *map(len, incoming + outgoing)])
        if self.session.peer_hello and not self.standing.is_awaiting:
            self._deadline = None
        elif incoming or self._deadline is None:
            self._deadline = now + (BULK_DEADLINE_S if self._in_bulk() else SMALL_DEADLINE_S)

    def _in_bulk(self) -> bool:
        """Whether a large frame may be on its way, in either direction."""
        fetching = (frames.Trade, frames.Fetch)
        return self._last_frame_bytes > _SMALL_FRAME_BYTES or any(
            isinstance(request, fetching) for request in self.lanes.awaiting
        )

    async def _say_farewell(self, message: str) -> None:
        farewell = frames.encode(frames.Frame(frames.Problem(message[:500]), digest.EMPTY))
        with suppress(OSError, aiohttp.ClientError):
            async with asyncio.timeout(_FAREWELL_S):
                await self._socket.send_bytes(farewell)
                while await self._inbox.get():  # An abort now could discard the farewell.
                    pass
