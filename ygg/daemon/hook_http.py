"""Doing a hook's work for it. The body is an `Invocation`; the reply is what the hook prints."""

import asyncio
import os
from functools import partial
from typing import Any

from aiohttp import web

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.handover import transcript_of
from ygg.agents.hooks.respond import respond
from ygg.agents.hosts import HANDOVER, STOP
from ygg.daemon.runtime import RUNTIME
from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.system.places.projects import Place
from ygg.system.thin_client import Invocation

# A brief is often the first read after waking, and it lasts for hours.
_PEERS_S = 0.3


async def answer(request: web.Request) -> web.Response:
    """After a refusal, the hook does the work in its own process."""
    runtime, loop, body = request.app[RUNTIME], asyncio.get_running_loop(), await request.read()

    def ask(event: Event, name: str, arguments: Json, place: Place) -> Any:
        if arguments.get("with_brief") and runtime.link:
            asyncio.run_coroutine_threadsafe(runtime.link.freshen(_PEERS_S), loop).result()
        owner = event.setting("user_id"), event.setting("namespace")
        return runtime.run(name, arguments, *owner, place)

    def work() -> str:
        event = _accept(body)
        return respond(event, runtime.engine.context.home, partial(ask, event))

    return web.Response(body=(await asyncio.to_thread(work)).encode())


def _accept(body: bytes) -> Event:
    try:
        event = Event(Invocation.decode(body))
        # A login service may be kept out of folders that the user's terminal can read.
        os.scandir(event.folder).close()
        # Without a file, as for OpenCode, only the hook's environment says where to look.
        if event.kind == HANDOVER and not os.access(transcript_of(event), os.R_OK):
            raise ValueError
    except (ValueError, OSError):
        raise Refusal("the daemon cannot read this event or its folder") from None
    # Complaints and the loadout's explanations go to stderr, which only the hook has.
    explains = event.environ.get("AI_LOADOUT_HOOK", "").strip().lower() == "debug"
    if explains or event.is_garbled or event.kind in ("", STOP):
        raise Refusal("this event needs the hook's own process")
    return event
