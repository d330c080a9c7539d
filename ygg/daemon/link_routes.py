"""The local API's routes for linking. The link's own port serves none of them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from aiohttp import web

from ygg.daemon.access import parsed, read_body, success
from ygg.daemon.runtime import RUNTIME, Runtime
from ygg.domain.jsontype import Json
from ygg.domain.keys import stem_of
from ygg.domain.losses import MOST_UNASKED, Loss, losses_of
from ygg.errors import Refusal
from ygg_certs.code import bracketed
from ygg_sync.link.errors import NeedsTerminal
from ygg_sync.link.hub import Link
from ygg_sync.link.joining.joiner import Meeting, Terms
from ygg_sync.link.joining.survey import Findings
from ygg_sync.link.tunnels.stdio import Knock
from ygg_sync.space_keys import SHARED


class _Request(msgspec.Struct):
    code: str = ""
    name: str = ""
    host: str = ""
    tailscale: bool = False
    spaces: list[str] = []
    all: bool = False
    space: str = ""
    new_name: str = ""
    ask: bool = False
    """Stop before a first sync that would delete many memories, and list them."""
    is_approved: bool = False
    command: str = ""
    """Names a file that `ygg link` has left in the home."""
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0
    """Of a tunnel that a terminal has opened."""
    knock: Knock | None = None

    @property
    def terms(self) -> Terms:
        return Terms(self.name, self.spaces, surveys=self.ask, all=self.all)


async def _issue(link: Link, request: _Request) -> object:
    invitation = await link.reception.invite(
        request.host,
        tailscale=request.tailscale,
        spaces=request.spaces,
        name=request.name,
        all=request.all,
    )
    code = invitation.code
    return {
        "code": str(code),
        "words": str(invitation.words),
        "address": f"{bracketed(code.hosts[0])}:{code.port}",
        "expires_at": invitation.expires_at,
        "spaces": list(invitation.spaces.values()),
        "space_ids": list(invitation.spaces),
    }


async def _offer(link: Link, request: _Request) -> object:
    offer = await link.joiner.offer_of(request.code, request.host)
    return [{"id": id, "name": name} for id, name in offer.items()]


async def _wait(link: Link, _: _Request) -> object:
    ending = await link.reception.wait_for_ending()
    joiner = {"name": e.name, "space_ids": e.spaces} if (e := ending.joiner) else {}
    return {"linked": ending.is_linked, "message": ending.text, **joiner}


async def _cancel(link: Link, request: _Request) -> object:
    return {"cancelled": link.reception.cancel(request.code)}


async def _redeem(link: Link, request: _Request) -> object:
    return await _go_on(link, await link.joiner.meet(request.code, request.terms, request.host))


async def _run(link: Link, request: _Request) -> object:
    lent = (request.port, request.code) if request.port else None
    try:
        meeting = await link.joiner.meet_by_command(request.command, request.terms, lent)
    except NeedsTerminal as error:
        return {"error": str(error), "knock": await link.joiner.knock_for(request.terms)}
    return await _go_on(link, meeting)


async def _answer(link: Link, request: _Request) -> object:
    if request.knock is None:
        raise Refusal("bad arguments: `knock` is missing")
    return await link.reception.answer(request.knock)


async def _door(link: Link, _: _Request) -> object:
    return link.presence.door()


async def _go_on(link: Link, meeting: Meeting) -> object:
    """The peer after its first sync, or else the `losses` that /sync/link/verdict must settle."""
    losses = await asyncio.to_thread(losses_in, meeting.findings)
    if len(losses) <= MOST_UNASKED:
        return await _accept(link, meeting)
    await link.joiner.hold(meeting)
    return {"name": meeting.peer.name, "fingerprint": meeting.peer.fingerprint, "losses": losses}


async def _accept(link: Link, meeting: Meeting) -> object:
    return msgspec.structs.asdict(await link.accept(meeting)) | {"summary": meeting.summary}


def losses_in(findings: Findings) -> list[Loss]:
    """A memory that has only moved to another space of this link is not lost."""
    kept = findings.seen - findings.deleted
    stems = set(map(stem_of, kept))
    return losses_of(
        (changes, is_here)
        for (key, is_here), changes in findings.doomed.items()
        if not (key in findings.moved and stem_of(key) in stems)
    )


async def _verdict(link: Link, request: _Request) -> object:
    meeting = link.joiner.resume(request.name)
    if request.is_approved:
        return await _accept(link, meeting)
    await link.joiner.decline(meeting)
    return {}


async def _standing(link: Link, _: _Request) -> object:
    ending = link.reception.ending
    notices = [f"The last pairing code: {ending.text}."] if ending and ending.is_alarming else []
    if link.is_revoked:
        notices.append("This machine's key was revoked. `ygg link --new-identity` makes a new one.")
    else:
        notices += [
            f"{lost} is revoked, but not yet known to be refused by: {', '.join(others)}."
            for lost, others in link.registry.unaware().items()
        ]
    return {"peers": await link.snapshot(), "notices": notices}


async def _rename(link: Link, request: _Request) -> object:
    machine = await link.registry.find(request.name)
    await link.registry.rename(machine, request.new_name)
    return msgspec.structs.replace(machine, name=request.new_name.strip())


async def _revoke(link: Link, request: _Request) -> object:
    lost, others, introduced = await link.revoke(request.name)
    unaware = [each for each in others if lost.fingerprint in each.unheard]
    return {
        "name": lost.name,
        "fingerprint": lost.fingerprint,
        "spaces": lost.spaces,
        "space_ids": lost.space_ids,
        "heard": [each.name for each in others if each not in unaware],
        "not_heard": list(dict.fromkeys([*(each.name for each in unaware), *introduced.parted])),
        **introduced._asdict(),
    }


async def _remove(link: Link, request: _Request) -> object:
    peer, introduced = await link.unlink(request.name)
    return {
        "name": peer.name,
        "fingerprint": peer.fingerprint,
        "reachable_through": link.registry.ways_to(peer.fingerprint),
        "not_heard": link.out_of_reach() if SHARED in peer.spaces else [],
        **introduced._asdict(),
    }


async def _renew(link: Link, _: _Request) -> object:
    return {"unlinked": await link.renew_identity()}


async def _progress(link: Link, _: _Request) -> object:
    return link.progress()


_Action = Callable[[Link, _Request], Awaitable[object]]
_ACTIONS: dict[str, _Action] = {
    "/sync/peers": lambda link, _: link.statuses(),
    "/sync/peers/lend": lambda link, given: link.sync_through(given.name, given.port),
    "/sync/machines": lambda link, _: link.machines(),
    "/sync/machines/find": lambda link, given: link.registry.find(given.name),
    "/sync/machines/rename": _rename,
    "/sync/machines/revoke": _revoke,
    "/sync/peers/remove": _remove,
    "/sync/link/offer": _offer,
    "/sync/identity/renew": _renew,
    "/sync/link/issue": _issue,
    "/sync/link/redeem": _redeem,
    "/sync/link/run": _run,
    "/sync/link/answer": _answer,
    "/sync/link/door": _door,
    "/sync/link/verdict": _verdict,
    "/sync/link/wait": _wait,
    "/sync/link/cancel": _cancel,
    "/sync/standing": _standing,
    "/sync/reconcile": lambda link, _: link.sync(),
    "/sync/progress": _progress,
}
_SHARING = {"/sync/peers/share": True, "/sync/peers/unshare": False}


async def act(runtime: Runtime, path: str, body: Json) -> object:
    arguments = parsed(body, _Request)
    if path == "/sync/reconcile":  # "In sync" must cover an edit of identity.json.
        await runtime.call("sync_identity", {})
    if path in _SHARING:
        link = runtime.require_link()
        id, peer = await link.share(arguments.space, arguments.name, is_member=_SHARING[path])
        [space] = [each for each in await runtime.call("spaces", {}) if each["id"] == id]
        return msgspec.structs.asdict(peer) | {"space": space}
    return await _ACTIONS[path](runtime.require_link(), arguments)


async def _handle(request: web.Request) -> web.Response:
    return success(await act(request.app[RUNTIME], request.path, await read_body(request)))


def install(app: web.Application) -> None:
    for path in (*_ACTIONS, *_SHARING):
        app.router.add_post(path, _handle)
    app.router.add_get("/sync/peers", _handle)
