"""MCP's messages, with no I/O and no state: a request in, a reply or a tool call out.

Up to 2025-11-25 a client opens with `initialize`. From 2026-07-28 it may ask `server/discover`,
and names its version in the `_meta` of every request.
"""

import json
from typing import Any, NamedTuple

from ygg import __version__
from ygg.domain.jsontype import Json
from ygg.operations.tools.catalog import INSTRUCTIONS, TOOLS, unknown_arguments

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"

HOOK_TOOL = "ygg_prompt_hook"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

_SERVER = {"name": "yggdrasil", "version": __version__}
_OFFER = {"capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}
# The tools change only with ygg's version.
_CACHING = {"cacheScope": "private", "ttlMs": 3_600_000}
_RESULTS: dict[str, Json] = {"tools/list": {"tools": list(TOOLS.values())}, "ping": {}}
_STATELESS_RESULTS: dict[str, Json] = {
    "server/discover": {"supportedVersions": list(STATELESS_VERSIONS), **_OFFER, **_CACHING},
    "tools/list": _RESULTS["tools/list"] | _CACHING,
}
_PARSED_TOOLS = ("ygg_get", "ygg_health", "ygg_materialize")


class ToolCall(NamedTuple):
    id: str | int
    tool: str
    arguments: Json
    is_stateless: bool
    session: str = ""
    """The conversation that calls. Only Codex says."""

    def reply(self, text: str, *, failed: bool = False) -> Json:
        # Text alone: given structured content too, some hosts show the model only that.
        result: Json = {"content": [{"type": "text", "text": text}], "isError": failed}
        if text.startswith("[") and not failed:
            # Gemini CLI would parse the text as the structured content, and refuse an array.
            result["structuredContent"] = {"hits": json.loads(text)}
        if unknown := self.tool in TOOLS and unknown_arguments(self.tool, self.arguments):
            note = f"Ignored, since {self.tool} has no such argument: {str(unknown)[1:-1][:200]}."
            # A program may parse the first text whole.
            if self.tool in _PARSED_TOOLS or "structuredContent" in result:
                result["content"].append({"type": "text", "text": note})
            else:
                result["content"][0]["text"] += f"\n{note}"
        return _success(self.id, result, self.is_stateless)


def error(id: object, code: int, message: str, data: object = None) -> Json:
    details = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": id if type(id) in (str, int) else None, "error": details}


def unsupported(id: object, version: str) -> Json:
    versions = {"supported": list(STATELESS_VERSIONS), "requested": version}
    return error(id, UNSUPPORTED_VERSION, "this protocol version is not supported", versions)


def decode(raw: bytes) -> Any:
    """Raises ValueError."""
    try:
        return json.loads(raw)
    except RecursionError:
        raise ValueError from None


def params_of(message: Json) -> Json:
    params = message.get("params")
    return params if isinstance(params, dict) else {}


def meta_of(message: Json) -> Json:
    meta = params_of(message).get("_meta")
    return meta if isinstance(meta, dict) else {}


def handle(
    message: Any, *, is_stateless: bool = False, takes_hooks: bool = False
) -> Json | ToolCall | None:
    """None for a notification or a response. A transport may know that a request is stateless."""
    if not isinstance(message, dict):
        return error(None, INVALID_REQUEST, "a message must be a JSON object")
    id, method = message.get("id"), message.get("method")
    if method is None and ("result" in message or "error" in message):
        return None
    if isinstance(method, str) and "id" not in message:
        return None
    if not isinstance(method, str) or not isinstance(id, str | int) or isinstance(id, bool):
        return error(id, INVALID_REQUEST, "a request needs a method, and a text or number as id")
    meta = meta_of(message)
    is_stateless = is_stateless or method == "server/discover" or VERSION_KEY in meta
    if is_stateless:
        if not isinstance(meta.get(VERSION_KEY), str) or _CAPABILITIES_KEY not in meta:
            return error(id, INVALID_PARAMS, f"_meta needs {VERSION_KEY} and {_CAPABILITIES_KEY}")
        if meta[VERSION_KEY] not in STATELESS_VERSIONS:
            return unsupported(id, meta[VERSION_KEY])
    if method == "tools/call":
        return _tool_call(id, params_of(message), is_stateless, takes_hooks)
    result = _STATELESS_RESULTS.get(method) if is_stateless else _result(method, params_of(message))
    if result is None:
        return error(id, METHOD_NOT_FOUND, f"there is no method {method[:60]!r}")
    return _success(id, result, is_stateless)


def _result(method: str, params: Json) -> Json | None:
    if method == "initialize":
        asked = params.get("protocolVersion")
        version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
        return {"protocolVersion": version, "serverInfo": _SERVER, **_OFFER}
    return _RESULTS.get(method)


def _tool_call(
    id: str | int, params: Json, is_stateless: bool, takes_hooks: bool
) -> Json | ToolCall:
    name, arguments = params.get("name"), params.get("arguments") or {}
    if not isinstance(name, str):
        return error(id, INVALID_PARAMS, "tools/call needs the tool's name")
    if name not in TOOLS and not (takes_hooks and name == HOOK_TOOL):
        return error(id, INVALID_PARAMS, f"there is no tool {name[:40]!r}, only {', '.join(TOOLS)}")
    if not isinstance(arguments, dict):
        return error(id, INVALID_PARAMS, "the arguments must be a JSON object")
    thread = meta.get("threadId") if isinstance(meta := params.get("_meta"), dict) else None
    return ToolCall(id, name, arguments, is_stateless, thread if isinstance(thread, str) else "")


def _success(id: str | int, result: Json, is_stateless: bool) -> Json:
    if is_stateless:
        result = result | {"resultType": "complete", "_meta": {_SERVER_KEY: _SERVER}}
    return {"jsonrpc": "2.0", "id": id, "result": result}
