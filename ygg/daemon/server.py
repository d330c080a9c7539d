"""Putting the daemon together, and taking it down in order."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from contextlib import suppress

from aiohttp import web

from ygg.agents.hooks import chats
from ygg.daemon import (
    auto_sync,
    embedding,
    event_loop,
    folder_watch,
    footprint,
    link_routes,
    logs,
    rest,
    restart,
    thin_client_routes,
    vault_watch,
    wake,
)
from ygg.daemon.access import guarded_application
from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.daemon.web import routes as web_routes
from ygg.errors import Refusal, YggError
from ygg.operations.engine import Engine
from ygg.system import heap
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import atomic
from ygg_sync.link.errors import LinkError
from ygg_sync.link.network.addresses import is_loopback
from ygg_sync.link.network.listener import bind

log = logging.getLogger(__name__)

# Each adds its routes to the application, and its background work to `cleanup_ctx`.
PARTS = (
    rest.install,
    link_routes.install,
    wake.install,
    footprint.install,
    thin_client_routes.install,
    web_routes.install,
    embedding.install,
    vault_watch.install,
    folder_watch.install,
    auto_sync.install,
    restart.install,
)
_LAST_REQUESTS_S = 2.0
# A thread waits this long for the interpreter after each SQLite call while another one is busy.
_THREAD_TURN_S = 0.0005


def run(home: Home, settings: Settings, host: str, token: str) -> None:
    if not is_loopback(host):
        raise Refusal("the local API listens on loopback only. Other machines join with `ygg link`")
    logs.configure()
    heap.share_between_threads()
    sys.setswitchinterval(_THREAD_TURN_S)
    try:
        listening = _listen(home, host, settings.number("port"))
    except LinkError as error:
        raise YggError(str(error)) from None
    with listening:
        engine = Engine(home, settings, in_daemon=True)
        try:
            # The home's own clients always find the token in its file.
            tokens = [home.ensure_token(), *filter(None, [token])]
            with asyncio.Runner(loop_factory=event_loop.new) as runner:
                runner.run(_serve(engine, listening, tokens))
        finally:
            engine.close()


def _listen(home: Home, host: str, port: int) -> socket.socket:
    """The port that was taken instead of a busy one is tried again next time."""
    record, ports = home.run / "port", [port]
    with suppress(OSError, ValueError):
        ports.append(int(record.read_text()) % 65536)
    listening = bind(host, ports)
    if port and (taken := listening.getsockname()[1]) != port:
        atomic.replace(record, str(taken).encode())
    return listening


async def _serve(engine: Engine, listening: socket.socket, tokens: list[str]) -> None:
    host, port = listening.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    runtime = Runtime(engine, url)
    app = guarded_application(tokens)
    app[RUNTIME] = runtime
    app.cleanup_ctx.append(runtime.lifetime)
    for install in PARTS:
        install(app)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_LAST_REQUESTS_S)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(runtime.stopping.set))
    await runner.setup()
    home = engine.context.home
    try:
        await web.SockSite(runner, listening).start()
        home.record_daemon(url)
        log.info("listening on %s", url)
        chats.catch_up_later(home, is_due=True)
        gc.freeze()  # What start-up made lives for ever, and need not be scanned again.
        await runtime.stopping.wait()
    finally:
        restart.exit_if_replaced(runtime)
        atomic.remove(home.address_file)
        await runner.cleanup()
        log.info("stopped")
    if runtime.failure:
        raise runtime.failure
