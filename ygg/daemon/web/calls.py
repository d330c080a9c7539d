"""All that the page may ask for. Each call runs operations, or asks the link, as a verb would."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from ygg.daemon.access import parsed
from ygg.daemon.runtime import Runtime
from ygg.daemon.web import markdown, present
from ygg.daemon.web.sessions import Visitor
from ygg.domain.jsontype import Json
from ygg.domain.memory import DEFAULTS
from ygg.errors import NotFound, Refusal

# The most results of a search. Beyond that, refining it is quicker than scrolling.
_MATCHES = 50
_ISSUES = 30
_MAX_ROWS = 500
_PASTED_ID = re.compile(r"(?:ygg|loc|spm)_[0-9a-f]{4,32}")
_UNCHANGED = frozenset(
    "facets remember edit revert delete repositories review_move "
    "review_merge review_archive review_dismiss review_accept review_apply review_undo".split()
)


@dataclass(frozen=True)
class _Caller:
    runtime: Runtime
    visitor: Visitor

    async def run(self, operation: str, /, **arguments: Any) -> Any:
        visitor = self.visitor
        return await self.runtime.call(operation, arguments, visitor.user_id, visitor.namespace)


class _Listing(msgspec.Struct):
    query: str = ""
    project: str | None = None
    type: str | None = None
    tag: str | None = None
    archived: bool = False
    offset: int = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=_MAX_ROWS)] = _MATCHES
    with_total: bool = True


class _Pairing(msgspec.Struct):
    code: str = ""
    name: str = ""


async def answer(runtime: Runtime, visitor: Visitor, name: str, given: Json) -> object:
    caller = _Caller(runtime, visitor)
    if name in _UNCHANGED:
        return await caller.run(name, **given)
    if name not in _COMPOSED:
        raise NotFound("the page has no such call. After an update, reload it")
    return await _COMPOSED[name](caller, given)


async def _visitor(caller: _Caller, _: Json) -> Json:
    namespace = caller.visitor.namespace
    return {
        "machine": caller.runtime.engine.context.settings.machine_name(),
        "project": caller.visitor.project,
        "namespace": None if namespace == DEFAULTS["namespace"] else namespace,
    }


async def _memories(caller: _Caller, given: Json) -> Json:
    wanted = parsed(given, _Listing)
    filters = {name: getattr(wanted, name) for name in ("project", "type", "tag", "archived")}
    if wanted.query.strip():
        found = await _matches(caller, wanted.query, filters)
        extent = {"offset": 0, "total": len(found), "is_cut": len(found) == _MATCHES}
    else:
        found, total = await asyncio.gather(
            caller.run("list_memories", offset=wanted.offset, limit=wanted.limit, **filters),
            caller.run("count_memories", **filters) if wanted.with_total else asyncio.sleep(0),
        )
        extent = {"offset": wanted.offset, "total": total}
    return extent | {"rows": await asyncio.to_thread(present.rows, found)}


async def _matches(caller: _Caller, query: str, filters: Json) -> list[Json]:
    """A person looking around is not an agent recalling: nothing is hidden, and no use counts."""
    if _PASTED_ID.fullmatch(query.strip()):
        with suppress(Refusal):
            return [await caller.run("get", id=query)]
    browsing = {"as_you_type": True, "include_private": True, "count_use": False}
    return list(await caller.run("search", query=query, limit=_MATCHES, **browsing, **filters))


async def _memory(caller: _Caller, given: Json) -> Json:
    shown = await caller.run("show", id=given.get("id"))
    return await asyncio.to_thread(
        present.memory, shown, await caller.run("history", id=shown["id"])
    )


async def _review(caller: _Caller, _: Json) -> Json:
    return await asyncio.to_thread(present.review, await caller.run("review", limit=_ISSUES))


async def _brief(caller: _Caller, given: Json) -> Json:
    return _for_agent(await caller.run("brief", project=given.get("project")))


async def _injection(caller: _Caller, given: Json) -> Json:
    """What the hook would add to a first prompt: nothing that the brief has shown."""
    project, prompt = given.get("project"), given.get("prompt")
    shown = (await caller.run("brief", project=project))["ids"]
    return _for_agent(await caller.run("injection", project=project, prompt=prompt, exclude=shown))


def _for_agent(context: Json) -> Json:
    return context | {"text": markdown.visible(context["text"])}


async def _invite(caller: _Caller, _: Json) -> Json:
    """Gives the seconds left, since a tunnelled browser's clock may differ from ours."""
    invitation = await caller.runtime.require_link().reception.invite()
    return {"code": str(invitation.code), "seconds_left": invitation.expires_at - time.time()}


async def _join(caller: _Caller, given: Json) -> object:
    return await caller.runtime.require_link().join(parsed(given, _Pairing).code)


async def _unlink(caller: _Caller, given: Json) -> Json:
    _, through = await caller.runtime.require_link().unlink(parsed(given, _Pairing).name)
    return {"reachable_through": through}


_COMPOSED: dict[str, Callable[[_Caller, Json], Awaitable[object]]] = {
    "visitor": _visitor,
    "memories": _memories,
    "memory": _memory,
    "review": _review,
    "brief": _brief,
    "injection": _injection,
    "peers": lambda caller, _: caller.runtime.require_link().statuses(),
    "sync_peers": lambda caller, _: caller.runtime.require_link().sync(),
    # Only those that are remembered: the page cannot name a new place to send the store to.
    "sync_repositories": lambda caller, _: caller.run("sync_repositories"),
    "invite": _invite,
    "join": _join,
    "unlink": _unlink,
}
