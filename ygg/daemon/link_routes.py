"""The local API's routes for linking. The link's own port serves none of them."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ygg.daemon.access import parsed, read_body, success
from ygg.daemon.runtime import RUNTIME
from ygg_sync.link.hub import Link


class _Request(msgspec.Struct):
    code: str = ""
    name: str = ""
    host: str = ""
    tailscale: bool = False
    spaces: list[str] = []
    space: str = ""


async def _issue(link: Link, request: _Request) -> object:
    invitation = await link.reception.invite(
        request.host, tailscale=request.tailscale, spaces=request.spaces
    )
    return {
        "code": str(invitation.code),
        "expires_at": invitation.expires_at,
        "spaces": list(invitation.spaces.values()),
    }


async def _offer(link: Link, request: _Request) -> object:
    offer = await link.reception.offer_of(request.code)
    return [{"id": id, "name": name} for id, name in offer.items()]


async def _share(link: Link, request: _Request) -> object:
    return await link.grant(request.space, request.name, is_granted=True)


async def _unshare(link: Link, request: _Request) -> object:
    return await link.grant(request.space, request.name, is_granted=False)


async def _remove(link: Link, request: _Request) -> object:
    peer, through = await link.unlink(request.name)
    return {"name": peer.name, "fingerprint": peer.fingerprint, "reachable_through": through}


async def _renew(link: Link, _: _Request) -> object:
    return {"unlinked": await link.renew_identity()}


async def _progress(link: Link, _: _Request) -> object:
    return link.progress()


_Action = Callable[[Link, _Request], Awaitable[object]]
_ACTIONS: dict[str, _Action] = {
    "/sync/peers": lambda link, _: link.statuses(),
    "/sync/peers/remove": _remove,
    "/sync/peers/share": _share,
    "/sync/peers/unshare": _unshare,
    "/sync/link/offer": _offer,
    "/sync/identity/renew": _renew,
    "/sync/link/issue": _issue,
    "/sync/link/redeem": lambda link, given: link.join(given.code, given.name, given.spaces),
    "/sync/reconcile": lambda link, _: link.sync(),
    "/sync/progress": _progress,
}


def _handler(action: _Action) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        arguments = parsed(await read_body(request), _Request)
        return success(await action(request.app[RUNTIME].require_link(), arguments))

    return handle


def install(app: web.Application) -> None:
    for path, action in _ACTIONS.items():
        app.router.add_post(path, _handler(action))
    app.router.add_get("/sync/peers", _handler(_ACTIONS["/sync/peers"]))
