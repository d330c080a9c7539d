"""Running the ordinary click command for the thin client, and collecting what it prints."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from pathlib import Path
from typing import Any

from aiohttp import web

from ygg.daemon.runtime import RUNTIME
from ygg.errors import DaemonUnreachable, YggError
from ygg.system import caller, thin_client
from ygg.system.places import checkouts
from ygg.system.thin_client import Invocation
from ygg_sync import programs

log = logging.getLogger(__name__)

# Libraries read these from the process, so the caller's must equal the daemon's.
_PROCESS_VARIABLES = ("TZ", "USERPROFILE" if os.name == "nt" else "HOME")
# Not the loop's own threads: commands that wait for the write lock would keep hooks waiting.
_THREADS = ThreadPoolExecutor(16, "command")


async def answer(request: web.Request) -> web.Response:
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
        invocation = _accept(body, request.query.get("folder"))
        from ygg.cli.main import execute

        own = {key: value for key, value in os.environ.items() if not thin_client.is_sent(key)}
        environ = own | invocation.environ | {"YGG_HOME": str(runtime.engine.context.home.path)}
        call = caller.Call(invocation.cwd, environ, [], run_operation)
        caller.CALL.set(call)
        caller.INPUT.set(invocation.stdin if "input" in request.query else None)
        return thin_client.encode_result(execute(invocation.arguments), call.printed)

    try:
        return web.Response(body=await loop.run_in_executor(_THREADS, Context().run, run_command))
    except caller.NeedsInput:
        return web.Response(status=thin_client.NEEDS_INPUT)
    except caller.Declined:
        return web.Response(status=thin_client.DECLINED)


def _accept(body: bytes, folder_id: str | None) -> Invocation:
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
