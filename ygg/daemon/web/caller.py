"""One visitor's way to the operations, the link and the hooks, from inside the daemon."""

import asyncio
import json
import math
import os
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.respond import respond
from ygg.agents.hosts import PROMPT, START
from ygg.client import Client
from ygg.daemon import link_routes
from ygg.daemon.runtime import Runtime
from ygg.daemon.web.sessions import Session, Visitor
from ygg.domain.framing import estimate_tokens
from ygg.domain.jsontype import Json
from ygg.store.context import Context
from ygg.system.places.projects import Place
from ygg.system.thin_client import Invocation

Result = TypeVar("Result")
_LOADOUT_SWITCH = "AI_LOADOUT_HOOK"


@dataclass(frozen=True)
class Caller:
    runtime: Runtime
    session: Session

    @property
    def visitor(self) -> Visitor:
        return self.session.visitor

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


def conversation(caller: Caller, client: InnerClient, project: str, prompt: str) -> Json:
    """What an agent would be given: the hooks' own answers to a made-up start and first prompt.

    With no session id, a hook records nothing. Only the visitor's project has a known folder.
    """
    visitor = caller.visitor
    own = visitor.place if project == visitor.project else None
    folder = own.folder if own else os.path.abspath(os.sep)
    is_off = visitor.environ.get(_LOADOUT_SWITCH, "").strip().lower() == "off"
    environ = visitor.environ | {_LOADOUT_SWITCH: "off" if is_off else "test"}
    answers: list[Json] = []

    def ask(operation: str, arguments: Json, place: Place) -> Json:
        place = place if own else Place(project)
        shown = [id for answer in answers for id in answer["ids"]]
        trial = arguments | {"project": place.project, "shown": shown, "is_trial": True}
        answers.append(client.wait_for(caller.run_at(place, operation, trial)))
        return answers[-1]

    def hook(kind: str) -> Json:
        asked, payload = len(answers), json.dumps({"prompt": prompt}).encode()
        event = Event(Invocation(math.inf, folder, [kind], environ, payload))
        reply = respond(event, client.home, ask)
        text = json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""
        ids = [id for answer in answers[asked:] for id in answer["ids"]]
        return {"text": text, "tokens": estimate_tokens(text), "ids": ids}

    opening, added = hook(START), hook(PROMPT)
    return {"brief": answers[0]["brief"] | opening, "added": added, "has_folder": bool(own)}
