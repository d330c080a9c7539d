"""The event loop of ygg's servers.

Windows' own closes a listening socket for good when one caller hangs up while it is being accepted
(CPython issue 93821), and logs callers that hang up as errors.
"""

import asyncio
import sys

if sys.platform == "win32":
    import socket
    from typing import Any

    # The network name was deleted, the connection was aborted, and the socket is not connected.
    _HUNG_UP = (64, 1236, 10057)
    _RETRY_S = 0.1

    def _has_hung_up(error: object) -> bool:
        return isinstance(error, ConnectionError) or getattr(error, "winerror", None) in _HUNG_UP

    class _Proactor(asyncio.IocpProactor):
        def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
            return asyncio.ensure_future(self._next_caller(listener))

        async def _next_caller(self, listener: socket.socket) -> Any:
            while True:
                try:
                    return await super().accept(listener)
                except OSError as error:
                    if listener.fileno() < 0:
                        raise
                    await asyncio.sleep(0 if _has_hung_up(error) else _RETRY_S)

    class _Loop(asyncio.ProactorEventLoop):
        def default_exception_handler(self, context: dict[str, Any]) -> None:
            source = repr(context.get("future") or context.get("handle"))
            is_asyncios = "accept_coro" in source or "_call_connection_lost" in source
            if not (is_asyncios and isinstance(context.get("exception"), OSError)):
                super().default_exception_handler(context)

    def new() -> asyncio.AbstractEventLoop:
        return _Loop(_Proactor())

else:
    new = asyncio.new_event_loop
