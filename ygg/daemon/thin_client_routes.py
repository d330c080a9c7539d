"""The routes that run whole commands and hooks for the thin client."""

import asyncio
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.handover import transcript_of
from ygg.agents.hooks.respond import respond
from ygg.agents.hosts import HANDOVER, STOP
from ygg.daemon.runtime import RUNTIME
from ygg.domain.jsontype import Json
from ygg.errors import DaemonUnreachable, Refusal, YggError
from ygg.system import caller, thin_client
from ygg.system.places import checkouts
from ygg.system.places.projects import Place
from ygg.system.thin_client import Invocation
from ygg_sync import programs

log = logging.getLogger(__name__)

# Libraries read these from the process, so the caller's must equal the daemon's.
_PROCESS_VARIABLES = ("TZ", "USERPROFILE" if os.name == "nt" else "HOME")
# Not the loop's own threads: commands that wait for the write lock would keep hooks waiting.
_THREADS = ThreadPoolExecutor(16, "command")


async def _command(request: web.Request) -> web.Response:
    runtime, loop, body = request.app[RUNTIME], asyncio.get_running_loop(), await request.read()

    def run_operation(*given: Any) -> Any:
        try:  # In an empty context, where the environment is the daemon's own.
            return Context().run(runtime.run, *given)
        except DaemonUnreachable:
            raise caller.Declined from None
        except Exception as error:
            if isinstance(error, YggError):
                raise
            log.exception("a command failed")
            raise YggError(f"ygg failed with {type(error).__name__}. See `ygg logs`") from None

    def run_command() -> bytes:
        invocation = _accept_command(body, request.query.get("folder"))
        from ygg.cli.main import execute

        own = {key: value for key, value in os.environ.items() if not thin_client.is_sent(key)}
        environ = own | invocation.environ | {"YGG_HOME": str(runtime.engine.context.home.path)}
        terminals = request.query.get("terminals", "")
        call = caller.Call(invocation.cwd, environ, terminals, [], run_operation)
        caller.CALL.set(call)
        caller.INPUT.set(invocation.stdin if "input" in request.query else None)
        return thin_client.encode_result(execute(invocation.arguments), call.printed)

    try:
        return web.Response(body=await loop.run_in_executor(_THREADS, Context().run, run_command))
    except caller.NeedsInput:
        return web.Response(status=thin_client.NEEDS_INPUT)
    except caller.Declined:
        return web.Response(status=thin_client.DECLINED)


def _accept_command(body: bytes, folder_id: str | None) -> Invocation:
    """Declines unless the command would do here exactly what it does in the caller."""
    try:
        invocation = Invocation.decode(body)
        # A login service may be kept out of folders that the user's terminal can read.
        os.scandir(invocation.cwd).close()
        is_possible = (
            thin_client.can_be_served(invocation.arguments)
            # In a container, the same path may name another folder.
            and thin_client.folder_id(invocation.cwd) == folder_id
            and all(invocation.environ.get(key) == os.getenv(key) for key in _PROCESS_VARIABLES)
            # A checkout's remotes decide its space, and only git knows them all.
            and (programs.find("git") or not checkouts.find(Path(invocation.cwd)))
        )
    except (ValueError, OSError):
        is_possible = False
    if not is_possible:
        raise caller.Declined
    return invocation


# What is left of a hook's time for the brief itself, after waiting for news.
_BRIEF_S = 0.7


async def _hook(request: web.Request) -> web.Response:
    """After a refusal, the hook does the work in its own process."""
    runtime, loop, body = request.app[RUNTIME], asyncio.get_running_loop(), await request.read()

    def ask(event: Event, name: str, arguments: Json, place: Place) -> Any:
        if arguments.get("with_brief"):
            wait_s = max(event.deadline - time.time() - _BRIEF_S, 0)
            asyncio.run_coroutine_threadsafe(runtime.freshen(wait_s), loop).result()
        owner = event.setting("user_id"), event.setting("namespace")
        return runtime.run(name, arguments, *owner, place)

    def work() -> str:
        event = _accept_event(body)
        return respond(event, runtime.engine.context.home, partial(ask, event))

    return web.Response(body=(await asyncio.to_thread(work)).encode())


def _accept_event(body: bytes) -> Event:
    try:
        event = Event(Invocation.decode(body))
        # A login service may be kept out of folders that the user's terminal can read.
        os.scandir(event.folder).close()
        # Without a file, as for OpenCode, only the hook's environment says where to look.
        path, database = transcript_of(event), event.dialect.database
        if event.kind == HANDOVER and (path or database) and not os.access(path, os.R_OK):
            raise ValueError
    except (ValueError, OSError):
        raise Refusal("the daemon cannot read this event or its folder") from None
    # Complaints and the loadout's explanations go to stderr, which only the hook has.
    explains = event.environ.get("AI_LOADOUT_HOOK", "").strip().lower() == "debug"
    if explains or event.is_garbled or event.kind in ("", STOP):
        raise Refusal("this event needs the hook's own process")
    return event


def install(app: web.Application) -> None:
    app.router.add_post(thin_client.HOOK_PATH, _hook)
    app.router.add_post(thin_client.COMMAND_PATH, _command)
