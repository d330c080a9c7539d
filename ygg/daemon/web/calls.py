"""All that the page may ask for. Each call runs operations, or asks the link, as a verb would.

No call takes a command, a repository or a backup's path: those stay with the command line.
"""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Annotated, Literal

import msgspec

from ygg.daemon.access import parsed
from ygg.daemon.runtime import Runtime
from ygg.daemon.web import present
from ygg.daemon.web.caller import Caller, conversation
from ygg.daemon.web.sessions import Session
from ygg.domain.jsontype import Json
from ygg.domain.memory import DEFAULTS
from ygg.errors import NotFound, Refusal
from ygg.operations.machines import aftermath
from ygg.operations.placing.space_jobs import why_not_kept
from ygg_sync.git.location import option_of
from ygg_sync.merge import TEXT_FIELD

# The most results of a search. Beyond that, refining it is quicker than scrolling.
_MATCHES = 50
_ISSUES = 30
_HANDOVERS = 5
_MAX_ROWS = 500
_MAX_EVENTS = 2000
_Kept = Annotated[str, msgspec.Meta(max_length=8192)]
_UNCHANGED = frozenset(
    "remember edit revert relate unrelate erase_history list_ids undo spaces accept_space "
    "review_move review_merge review_archive review_dismiss review_accept review_apply".split()
)
# Each with its route, and the only arguments that are passed on.
_OF_THE_LINK = {
    "peers": ("/sync/peers",),
    "machines": ("/sync/machines",),
    "offer": ("/sync/link/offer", "code", "host"),
    "join": ("/sync/link/redeem", "code", "host", "ask"),
    "cancel_code": ("/sync/link/cancel", "code"),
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


class _Filter(msgspec.Struct):
    """As the page holds it."""

    tab: Annotated[str, msgspec.Meta(max_length=64)]
    filter: dict[Literal["query", "project", "type", "tag", "space", "state"], _Kept | None] = {}


class _Changing(msgspec.Struct):
    """Ids and no filters, so that a step takes only what the person was shown the count of."""

    action: str
    ids: list[str]
    name: str = ""
    to: str = ""
    to_space: str | None = None
    dry_run: bool = False


class _Attempt(msgspec.Struct):
    content: str
    project: str
    type: str
    id: str | None = None


class _Timeline(msgspec.Struct):
    query: str = ""
    project: str | None = None
    only: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=_MAX_EVENTS)] = _MATCHES


class _Leaving(msgspec.Struct):
    space: str
    force: bool = False
    dry_run: bool = False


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


async def answer(runtime: Runtime, session: Session, name: str, given: Json) -> object:
    caller = Caller(runtime, session)
    if name in _UNCHANGED:
        return await caller.run(name, **given)
    if name in _OF_THE_LINK:
        path, *allowed = _OF_THE_LINK[name]
        return await caller.ask_link(path, **{key: given[key] for key in allowed if key in given})
    if name not in _COMPOSED:
        raise NotFound("the page has no such call. After an update, reload it")
    return await _COMPOSED[name](caller, given)


async def _visitor(caller: Caller, given: Json) -> Json:
    namespace = caller.visitor.namespace
    return {
        "machine": caller.runtime.engine.context.settings.machine_name(),
        "project": caller.visitor.project,
        "namespace": None if namespace == DEFAULTS["namespace"] else namespace,
        "filter": caller.session.filters.get(str(given.get("tab")), {}),
    }


async def _keep_filter(caller: Caller, given: Json) -> None:
    kept = parsed(given, _Filter)
    caller.session.note_filter(kept.tab, dict(kept.filter.items()))


async def _facets(caller: Caller, given: Json) -> Json:
    facets: Json = await caller.run("facets", **given)
    names = await caller.run("space_names")
    return facets | {"space": [[id, total, names.get(id, "")] for id, total in facets["space"]]}


async def _memories(caller: Caller, given: Json) -> Json:
    wanted = parsed(given, _Listing)
    names = ("project", "type", "tag", "space", "archived", "only")
    filters = {name: getattr(wanted, name) for name in names}
    if wanted.query.strip():
        found = await caller.run("browse", query=wanted.query, limit=_MATCHES, **filters)
        extent = {"offset": 0, "total": len(found), "is_cut": len(found) == _MATCHES}
    else:
        found, total = await asyncio.gather(
            caller.run("list", offset=wanted.offset, limit=wanted.limit, **filters),
            caller.run("count_memories", **filters) if wanted.with_total else asyncio.sleep(0),
        )
        extent = {"offset": wanted.offset, "total": total}
    return extent | {"rows": await asyncio.to_thread(present.rows, found)}


async def _memory(caller: Caller, given: Json) -> Json:
    shown = await caller.run("show", id=given.get("id"))
    rival = not shown["archived"] and (shown["outdated_by"] or shown.get("earlier_than"))
    newer = await caller.run("get", id=rival) if rival else None
    history = await caller.run("history", id=shown["id"])
    return await asyncio.to_thread(present.memory, shown, history, newer)


async def _saved_as(caller: Caller, given: Json) -> Json | None:
    """After a save whose answer was lost: the memory, with the change that wrote that text."""
    tried = parsed(given, _Attempt)
    if tried.id is None:
        digest = sha256(tried.content.encode(errors="replace")).hexdigest()
        found = await caller.run("find_hash", hash=digest, project=tried.project, type=tried.type)
        return found and present.editable(found)
    history = await caller.run("history", id=tried.id)
    writes = [each["change"] for each in history if each["set"].get(TEXT_FIELD) == tried.content]
    if not writes:
        return None
    return present.editable(await caller.run("get", id=tried.id)) | {"change": writes[-1]}


async def _change_many(caller: Caller, given: Json) -> object:
    done = await caller.run("change_many", **msgspec.structs.asdict(parsed(given, _Changing)))
    return done | {"examples": present.rows(done["examples"])}


async def _activity(caller: Caller, given: Json) -> Json:
    found = await caller.run("activity", **msgspec.structs.asdict(parsed(given, _Timeline)))
    is_on = caller.runtime.engine.context.settings["chats"] == "on"
    return await asyncio.to_thread(present.activity, found) | {"reads_chats": is_on}


async def _chat(caller: Caller, given: Json) -> Json:
    shown = await caller.run("show_chat", id=given.get("id"))
    saved = await caller.run("list", chat=shown["id"], archived=True, limit=0)
    return await asyncio.to_thread(present.chat, shown, saved)


async def _review(caller: Caller, _: Json) -> Json:
    queue, steps = await caller.run("review", limit=_ISSUES), await caller.run("review_steps")
    for issue in (each for each in queue["issues"] if each["kind"] == "approval"):
        edges = (await caller.run("relations", id=issue["ids"][0]))["outgoing"]
        replaced = (each["other_id"] for each in edges if each["rel_type"] == "SUPERSEDES")
        issue["records"] += [await caller.run("get", id=id) for id in replaced]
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


async def _sync_bundle(caller: Caller, given: Json) -> object:
    known = (each for each in await caller.run("repositories") if each["kind"] == "bundle")
    if not any(each["reachable"] and each["location"] == given.get("location") for each in known):
        raise Refusal("that bundle is not known here, or cannot be found")
    return await caller.run("sync_repositories", bundle=given["location"])


async def _invite(caller: Caller, given: Json) -> object:
    caller.session.code = await caller.ask_link("/sync/link/issue", spaces=given.get("spaces", []))
    return await _open_code(caller, given)


async def _open_code(caller: Caller, _: Json) -> Json | None:
    """Gives the seconds left, since a tunnelled browser's clock may differ from ours."""
    issued = caller.session.code
    if not (issued and caller.runtime.require_link().reception.unspent(issued["code"])):
        return None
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


async def _tokens(caller: Caller, _: Json) -> object:
    return present.as_text(await caller.run("tokens"))


async def _plan_move(caller: Caller, given: Json) -> object:
    move = parsed(given, _Move)
    return await caller.with_client(lambda client: client.plan_move(move.project, move.space))


async def _move(caller: Caller, given: Json) -> object:
    move, session = parsed(given, _Move), caller.session

    def note(done: int, total: int) -> None:
        session.moved = done, total

    session.moved = None
    return await caller.with_client(
        lambda client: client.move_project(move.project, move.space, progress=note)
    )


async def _moved(caller: Caller, _: Json) -> object:
    return caller.session.moved


async def _leave(caller: Caller, given: Json) -> Json:
    asked = msgspec.structs.asdict(parsed(given, _Leaving))
    was = await caller.with_client(lambda client: client.leave_space(**asked))
    return {**was, "why_not_kept": why_not_kept(was)}


async def _restorable(caller: Caller, _: Json) -> Json:
    return await caller.with_client(lambda client: present.restorable(dict(client.restore())))


async def _restore(caller: Caller, given: Json) -> Json:
    ids = parsed(given, _Chosen).ids
    return {**await caller.with_client(lambda client: client.restore(*ids)), "memories": []}


_COMPOSED: dict[str, Callable[[Caller, Json], Awaitable[object]]] = {
    "visitor": _visitor,
    "facets": _facets,
    "keep_filter": _keep_filter,
    "memories": _memories,
    "saved_as": _saved_as,
    "change_many": _change_many,
    "activity": _activity,
    "chat": _chat,
    "forget_chats": lambda caller, given: caller.run(
        "forget_chats", ids=parsed(given, _Chosen).ids
    ),
    "memory": _memory,
    "review": _review,
    "conversation": _conversation,
    "week": _week,
    "repositories": _repositories,
    # Only those that are remembered: the page cannot name a new place to send the store to.
    "sync_all": lambda caller, _: caller.with_client(lambda client: client.sync_all()),
    "sync_bundle": _sync_bundle,
    "invite": _invite,
    "open_code": _open_code,
    "code_ending": _code_ending,
    "revoke": _revoke,
    "tokens": _tokens,
    "revoke_token": lambda caller, given: caller.run("revoke_token", name=given.get("name")),
    # With no rules, which would decide where later saves go.
    "new_space": lambda caller, given: caller.run("new_space", name=given.get("name")),
    "plan_move": _plan_move,
    "move": _move,
    "moved": _moved,
    "leave": _leave,
    "backups": lambda caller, _: caller.with_client(lambda client: client.backup_health()),
    "restorable": _restorable,
    "restore": _restore,
}
