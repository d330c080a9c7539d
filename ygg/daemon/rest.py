"""The REST routes. Each only renames its arguments and calls an operation."""

import os
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from ygg import __version__
from ygg.daemon.access import json_response, read_body, success, tokenless
from ygg.daemon.runtime import RUNTIME
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError
from ygg.system import environment

_FIELDS_IN_METADATA = (
    "project",
    "scope",
    "type",
    "source",
    "confidence",
    "importance",
    "tags",
    "pinned",
)


def _object(body: Json, name: str) -> Json:
    value = body.get(name) or {}
    if not isinstance(value, dict):
        raise Refusal(f"{name} must be a JSON object")
    return value


def _pick(body: Json, *names: str, **renamed: str) -> Json:
    return {name: body.get(name) for name in names} | {
        new: body.get(old) for new, old in renamed.items()
    }


def _from_metadata(metadata: Json) -> Json:
    fields = _pick(metadata, *_FIELDS_IN_METADATA)
    if isinstance(fields["tags"], str):
        fields["tags"] = fields["tags"].split(",")
    return fields | {
        "metadata": {name: value for name, value in metadata.items() if name not in fields}
    }


def _add(body: Json) -> Json:
    beside = {name: body[name] for name in _FIELDS_IN_METADATA if body.get(name) is not None}
    fields = _from_metadata(_object(body, "metadata") | beside) | _pick(body, "content")
    return fields | {"source": fields["source"] or "", "hint_similar": False}


def _search(body: Json) -> Json:
    filters = _pick(_object(body, "filters"), "project", "scope", "type", "tag")
    options = _pick(body, "limit", "namespaces", "explain")
    return {"query": body.get("query") or "", "with_newer": False} | options | filters


def _get_all(body: Json) -> Json:
    return {
        "limit": body.get("limit", 1000),
        "subject": body.get("subject"),
        "archived": True,
        "oldest_first": True,
        "every_namespace": not body.get("namespace"),
    }


def _update(body: Json) -> Json:
    patch = _object(body, "metadata_patch")
    archived = {"archived": True, "active": False}.get(str(patch.get("status")))
    return (
        _from_metadata(patch)
        | _pick(body, "base", id="memory_id", content="data")
        | {"archived": archived if body.get("archived") is None else body["archived"]}
    )


def _purge(body: Json) -> Json:
    arguments = _pick(body, "project", "source", "type", "all", "dry_run")
    return arguments | ({"all": True} if body.get("namespace") else {"every_namespace": True})


def _passing(*names: str, **renamed: str) -> Callable[[Json], Json]:
    return lambda body: _pick(body, *names, **renamed)


_ROUTES: list[tuple[str, str, str, Callable[[Json], Json]]] = [
    ("POST", "/add", "remember", _add),
    ("POST", "/search", "recall", _search),
    ("GET", "/get_all", "list", _get_all),
    ("PUT", "/update", "edit", _update),
    ("GET", "/get", "get", _passing("id")),
    ("GET", "/find_hash", "find_hash", _passing("hash", "project", "type")),
    ("POST", "/delete", "delete", _passing(id="memory_id")),
    ("POST", "/purge", "reset", _purge),
    ("POST", "/relate", "relate", _passing("from_id", "to_id", "rel_type")),
    ("POST", "/unrelate", "unrelate", _passing("from_id", "to_id", "rel_type")),
    ("POST", "/relations", "relations", _passing(id="memory_id")),
    ("POST", "/reindex", "reindex", _passing()),
    ("GET", "/quality", "quality", _passing("threshold")),
    (
        "POST",
        "/near_duplicates",
        "near_duplicates",
        _passing("project", "threshold", "across_types"),
    ),
]


def _route_to(operation: str, arguments_of: Callable[[Json], Json]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        body = await read_body(request)
        owner = map(body.get, ("user_id", "namespace", "place", "agent"))
        return success(await request.app[RUNTIME].call(operation, arguments_of(body), *owner))

    return handle


async def _operation(request: web.Request) -> web.StreamResponse:
    """What ygg's own clients call."""
    handle = _route_to(request.match_info["name"], lambda body: _object(body, "arguments"))
    return await handle(request)


@tokenless
async def _health(request: web.Request) -> web.Response:
    return json_response(await request.app[RUNTIME].call("health", {}))


async def _status(request: web.Request) -> web.Response:
    runtime = request.app[RUNTIME]
    process = {"url": runtime.url, "pid": os.getpid(), "version": __version__}
    process["environment"] = environment.shown()
    return success(process | await runtime.call("summary", {}))


async def _shutdown(request: web.Request) -> web.Response:
    await request.read()
    request.app[RUNTIME].stopping.set()
    return success({"stopping": True})


@tokenless
async def _mcp(request: web.Request) -> web.Response:
    """Its modules load when it is first used."""
    from ygg.agents.mcp.protocol import ToolCall
    from ygg.agents.mcp.relay import Holder, failed, request_for
    from ygg.daemon import mcp_http

    runtime = request.app[RUNTIME]

    async def run_tool(call: ToolCall, project: str, holder: Holder | None) -> Json:
        try:
            if holder:
                return call.reply(await runtime.call(*holder.request_for(call, project)))
            return call.reply(await runtime.call(*request_for(call, project or None, None)))
        except YggError as error:
            return failed(call, error, holder)

    return await mcp_http.answer_on_loopback(request, runtime.engine.context.home, run_tool)


def install(app: web.Application) -> None:
    for method, path, operation, arguments_of in _ROUTES:
        app.router.add_route(method, path, _route_to(operation, arguments_of))
    app.router.add_get("/health", _health)
    app.router.add_post("/op/{name}", _operation)
    app.router.add_get("/status", _status)
    app.router.add_post("/status", _status)
    app.router.add_post("/shutdown", _shutdown)
    app.router.add_route("*", "/mcp", _mcp)
