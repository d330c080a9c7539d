"""All that the page may ask for. Each call runs operations, or asks the link, as a verb would.

No call takes a command, a repository or a backup's path: those stay with the command line.
"""

import asyncio
import re
import shlex
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

import msgspec

from ygg.daemon.access import parsed
from ygg.daemon.runtime import Runtime
from ygg.daemon.web import present
from ygg.daemon.web.caller import Caller, conversation
from ygg.daemon.web.sessions import Visitor
from ygg.domain.jsontype import Json
from ygg.domain.memory import DEFAULTS
from ygg.errors import NotFound, Refusal
from ygg.operations.machines import aftermath
from ygg.operations.maintenance import backups
from ygg_sync.git.location import option_of

# The most results of a search. Beyond that, refining it is quicker than scrolling.
_MATCHES = 50
_ISSUES = 30
_HANDOVERS = 5
_MAX_ROWS = 500
_PASTED_ID = re.compile(r"(?:ygg|loc|spm)_[0-9a-f]{4,32}")
_UNCHANGED = frozenset(
    "remember edit revert delete spaces change_many review_move "
    "review_merge review_archive review_dismiss review_accept review_apply review_undo".split()
)
# Each with its route, and the only arguments that are passed on.
_OF_THE_LINK = {
    "peers": ("/sync/peers",),
    "sync_peers": ("/sync/reconcile",),
    "machines": ("/sync/machines",),
    "offer": ("/sync/link/offer", "code", "host"),
    "join": ("/sync/link/redeem", "code", "host", "ask"),
    "verdict": ("/sync/link/verdict", "name", "is_approved"),
    "unlink": ("/sync/peers/remove", "name"),
    "share": ("/sync/peers/share", "name", "space"),
    "unshare": ("/sync/peers/unshare", "name", "space"),
}


class _Listing(msgspec.Struct):
    query: str = ""
    project: str | None = None
    type: str | None = None
    tag: str | None = None
    space: str | None = None
    archived: bool = False
    only: str | None = None
    offset: int = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=_MAX_ROWS)] = _MATCHES
    with_total: bool = True


class _Trial(msgspec.Struct):
    project: str
    prompt: str = ""


class _Move(msgspec.Struct):
    project: str
    space: str


class _Named(msgspec.Struct):
    name: str


class _Chosen(msgspec.Struct):
    ids: Annotated[list[str], msgspec.Meta(min_length=1)]


async def answer(runtime: Runtime, visitor: Visitor, name: str, given: Json) -> object:
    caller = Caller(runtime, visitor)
    if name in _UNCHANGED:
        return await caller.run(name, **given)
    if name in _OF_THE_LINK:
        path, *allowed = _OF_THE_LINK[name]
        return await caller.ask_link(path, **{key: given[key] for key in allowed if key in given})
    if name not in _COMPOSED:
        raise NotFound("the page has no such call. After an update, reload it")
    return await _COMPOSED[name](caller, given)


async def _visitor(caller: Caller, _: Json) -> Json:
    namespace = caller.visitor.namespace
    return {
        "machine": caller.runtime.engine.context.settings.machine_name(),
        "project": caller.visitor.project,
        "namespace": None if namespace == DEFAULTS["namespace"] else namespace,
    }


async def _facets(caller: Caller, given: Json) -> Json:
    facets: Json = await caller.run("facets", **given)
    names = await caller.run("space_names")
    return facets | {"space": [[name] for name in names.values()]}


async def _memories(caller: Caller, given: Json) -> Json:
    wanted = parsed(given, _Listing)
    names = ("project", "type", "tag", "space", "archived", "only")
    filters = {name: getattr(wanted, name) for name in names}
    if wanted.query.strip():
        found = await _matches(caller, wanted.query, filters)
        extent = {"offset": 0, "total": len(found), "is_cut": len(found) == _MATCHES}
    else:
        found, total = await asyncio.gather(
            caller.run("list", offset=wanted.offset, limit=wanted.limit, **filters),
            caller.run("count_memories", **filters) if wanted.with_total else asyncio.sleep(0),
        )
        extent = {"offset": wanted.offset, "total": total}
    return extent | {"rows": await asyncio.to_thread(present.rows, found)}


async def _matches(caller: Caller, query: str, filters: Json) -> list[Json]:
    """A person looking around is not an agent recalling: nothing is hidden, and no use counts."""
    if _PASTED_ID.fullmatch(query.strip()):
        with suppress(Refusal):
            return [await caller.run("get", id=query)]
    browsing = {"as_you_type": True, "include_private": True, "count_use": False, "explain": True}
    browsing["with_newer"] = False
    return list(
        await caller.run(
            "recall", query=query, current_project="", limit=_MATCHES, **browsing, **filters
        )
    )


async def _memory(caller: Caller, given: Json) -> Json:
    shown = await caller.run("show", id=given.get("id"))
    return await asyncio.to_thread(
        present.memory, shown, await caller.run("history", id=shown["id"])
    )


async def _review(caller: Caller, _: Json) -> Json:
    queue, steps = await caller.run("review", limit=_ISSUES), await caller.run("review_steps")
    return await asyncio.to_thread(present.review, queue, steps)


async def _conversation(caller: Caller, given: Json) -> object:
    asked = parsed(given, _Trial)
    seen = await caller.with_client(
        lambda client: conversation(caller, client, asked.project, asked.prompt)
    )
    handovers = await caller.run("handovers", project=asked.project, limit=_HANDOVERS)
    return present.as_text(seen | {"handovers": handovers})


async def _week(caller: Caller, _: Json) -> object:
    return await caller.run("this_week") | {"saved": await caller.run("saved_this_week")}


async def _repositories(caller: Caller, _: Json) -> list[Json]:
    def command(each: Json) -> str:
        option = f"--{option_of(each['kind'])}"
        switch = "off" if each["auto"] else "on"
        return shlex.join(["ygg", "sync", option, each["location"], "--auto", switch])

    return [each | {"auto_command": command(each)} for each in await caller.run("repositories")]


async def _invite(caller: Caller, given: Json) -> object:
    """Gives the seconds left, since a tunnelled browser's clock may differ from ours."""
    issued = await caller.ask_link("/sync/link/issue", spaces=given.get("spaces", []))
    return issued | {"seconds_left": issued["expires_at"] - time.time()}


async def _code_ending(caller: Caller, _: Json) -> object:
    """Waits until the last code is spent, but never holds up a daemon that is stopping."""
    ending = asyncio.create_task(caller.ask_link("/sync/link/wait"))
    stopping = asyncio.create_task(caller.runtime.stopping.wait())
    try:
        await asyncio.wait((ending, stopping), return_when=asyncio.FIRST_COMPLETED)
        stopped = {"linked": False, "message": "the code ended when the daemon stopped"}
        return ending.result() if ending.done() else stopped
    finally:
        ending.cancel()
        stopping.cancel()


async def _revoke(caller: Caller, given: Json) -> list[str]:
    name = parsed(given, _Named).name
    return aftermath(await caller.with_client(lambda client: client.revoke(name)))


async def _plan_move(caller: Caller, given: Json) -> object:
    move = parsed(given, _Move)
    return await caller.with_client(lambda client: client.plan_move(move.project, move.space))


async def _move(caller: Caller, given: Json) -> object:
    move = parsed(given, _Move)
    return await caller.with_client(lambda client: client.move_project(move.project, move.space))


async def _backups(caller: Caller, _: Json) -> Json:
    context = caller.runtime.engine.context
    folder = backups.folder_of(context.settings)
    kept = await asyncio.to_thread(backups.kept_backups, context.home, context.settings)
    return {"folder": folder and str(folder), "times": [each.at for each in kept]}


async def _restorable(caller: Caller, _: Json) -> Json:
    return await caller.with_client(lambda client: present.restorable(dict(client.restore())))


async def _restore(caller: Caller, given: Json) -> Json:
    ids = parsed(given, _Chosen).ids
    return {**await caller.with_client(lambda client: client.restore(*ids)), "memories": []}


_COMPOSED: dict[str, Callable[[Caller, Json], Awaitable[object]]] = {
    "visitor": _visitor,
    "facets": _facets,
    "memories": _memories,
    "memory": _memory,
    "review": _review,
    "conversation": _conversation,
    "week": _week,
    "repositories": _repositories,
    # Only those that are remembered: the page cannot name a new place to send the store to.
    "sync_repositories": lambda caller, _: caller.run("sync_repositories"),
    "invite": _invite,
    "code_ending": _code_ending,
    "revoke": _revoke,
    # With no rules, which would decide where later saves go.
    "new_space": lambda caller, given: caller.run("new_space", name=given.get("name")),
    "plan_move": _plan_move,
    "move": _move,
    "backups": _backups,
    "restorable": _restorable,
    "restore": _restore,
}
