"""One visitor's way to the operations and to the link, from inside the daemon."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from ygg.client import Client
from ygg.daemon import link_routes
from ygg.daemon.runtime import Runtime
from ygg.daemon.web.sessions import Visitor
from ygg.store.context import Context
from ygg.system.places.projects import Place

Result = TypeVar("Result")


@dataclass(frozen=True)
class Caller:
    runtime: Runtime
    visitor: Visitor

    async def run(self, operation: str, /, **arguments: Any) -> Any:
        return await self.run_at(self.visitor.place, operation, arguments)

    async def run_at(
        self, place: Place | None, operation: str, arguments: Mapping[str, Any]
    ) -> Any:
        owner = self.visitor.user_id, self.visitor.namespace
        return await self.runtime.call(operation, arguments, *owner, place)

    async def ask_link(self, path: str, /, **body: Any) -> Any:
        return msgspec.to_builtins(await link_routes.act(self.runtime, path, body))

    async def with_client(self, work: "Callable[[InnerClient], Result]") -> Result:
        """For a job of several steps, which `ygg.Client` already has. It runs in a thread."""
        return await asyncio.to_thread(work, InnerClient(self, asyncio.get_running_loop()))


class InnerClient(Client):
    """It calls its own daemon directly, and never opens the store a second time."""

    def __init__(self, caller: Caller, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(caller.runtime.engine.context.home.path)
        self._caller, self._loop = caller, loop

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def call(self, name: str, /, **arguments: Any) -> Any:
        return self.wait_for(self._caller.run(name, **arguments))

    def call_here(self, name: str, arguments: Mapping[str, Any]) -> Any:
        return self.call(name, **arguments)

    def post(self, path: str, body: Any = None, **_: Any) -> Any:
        return self.wait_for(self._caller.ask_link(path, **(body or {})))

    @contextmanager
    def in_process(self) -> Iterator[Context]:
        visitor = self._caller.visitor
        yield self._caller.runtime.engine.as_owner(
            visitor.user_id, visitor.namespace, visitor.place
        )
