"""Asking the small model for JSON, on an Ollama or an OpenAI-compatible server."""

import json
import re
from collections.abc import Iterator
from typing import Any, Protocol
from urllib.parse import urlsplit

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.models import servers
from ygg.models.catalog import ModelError, runs_elsewhere
from ygg.system.settings import Settings
from ygg.system.text import one_line

Schema = dict[str, Any]

TRY_LARGER = "Try a larger model as bg_model"
_PROBE_S = 10.0
_SHOWN_CHARACTERS = 200
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>", re.S)
_UNKNOWN_OPTION = (400, 422)


class Unavailable(ModelError):
    """The server cannot be used, so there is no point in asking it anything else."""


class BadAnswer(ModelError):
    """This question failed. Another may not."""


class Model(Protocol):
    name: str

    def ask_json(self, system: str, user: str, schema: Schema | None = None) -> Any: ...


def is_elsewhere(settings: Settings) -> bool:
    return runs_elsewhere(settings["distill_url"], settings["bg_model"])


class ChatModel:
    """Keep one for many questions: it detects the server's dialect only once."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings["bg_model"]
        self.context_tokens = settings.number("distill_num_ctx")
        self._settings = settings
        self._dialect = ""
        self._url = settings["distill_url"]
        try:
            parts = urlsplit(self._url)
            is_valid = parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise Refusal("distill_url is no URL. Change it with `ygg config set distill_url URL`")
        self._key = settings.api_key("distill_api_key", self._url)
        self.address = servers.without_route(servers.address_of(self._url))

    def dialect(self) -> str:
        """`ollama` or `openai`."""
        if not self._dialect and servers.is_versioned(self._url):
            self._dialect = "openai"
        if not self._dialect:
            # Other servers imitate Ollama's chat and tags routes, but not this one.
            status, reply = self._request("/api/version", None, _PROBE_S)
            self._dialect = "ollama" if status == 200 and _dig(reply, "version") else "openai"
        return self._dialect

    def ask_json(self, system: str, user: str, schema: Schema | None = None) -> Any:
        """The parsed answer. A server may ignore `schema`, so check the shape."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        question = {"model": self.name, "messages": messages, "stream": False}
        if self.dialect() == "ollama":
            route, attempts = "/api/chat", self._ollama_options(schema)
        else:
            route, attempts = "/chat/completions", self._openai_options(schema)
        wait_s = self._settings.number("distill_timeout")
        for options in attempts:
            status, reply = self._request(route, question | options, wait_s)
            if status not in _UNKNOWN_OPTION:
                break
        if status != 200 or _dig(reply, "error"):
            raise self._failure(status, reply)
        return self._parsed(_dig(reply, "choices", 0) or reply)

    def _ollama_options(self, schema: Schema | None) -> Iterator[dict[str, Any]]:
        """The best request first, then what an older server or a plainer model takes."""
        limits = {"num_ctx": self.context_tokens, "num_predict": self.context_tokens // 2}
        plain: dict[str, Any] = {"options": {"temperature": 0, **limits}}
        if keep_s := self._settings.number("distill_ttl"):
            plain["keep_alive"] = keep_s
        reasoning = self._settings["distill_reasoning"]
        if reasoning != "auto":
            yield plain | {"format": schema or "json", "think": reasoning == "on"}
        if schema:
            yield plain | {"format": schema}
        yield plain | {"format": "json"}

    def _openai_options(self, schema: Schema | None) -> Iterator[dict[str, Any]]:
        limits = {"temperature": 0, "max_tokens": self.context_tokens // 2}
        any_json = {"response_format": {"type": "json_object"}}
        shape = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        best = limits | ({"response_format": shape} if schema else any_json)
        reasoning = self._settings["distill_reasoning"]
        if reasoning != "auto":
            yield best | {
                "reasoning_effort": "medium" if reasoning == "on" else "none",
                "chat_template_kwargs": {"enable_thinking": reasoning == "on"},
            }
        yield best
        if schema:
            yield limits | any_json
        yield {}

    def _parsed(self, answer: Any) -> Any:
        content = _dig(answer, "message", "content")
        if not isinstance(_dig(answer, "message"), dict):
            cause = f"{self.address} does not answer as a model server"
            raise Unavailable(cause, "Check distill_url")
        text = _THOUGHTS.sub("", content) if isinstance(content, str) else ""
        was_cut = "length" in (_dig(answer, "done_reason"), _dig(answer, "finish_reason"))
        if (parsed := json_in(text, was_cut=was_cut)) is not None:
            return parsed
        if was_cut:
            fix = "Raise distill_num_ctx, or set distill_reasoning to off"
            raise BadAnswer(f"the answer of {self.name} ran out of room", fix)
        raise BadAnswer(f"{self.name} did not answer in JSON", TRY_LARGER)

    def _failure(self, status: int, reply: Any) -> ModelError:
        said = _dig(reply, "error", "message") or _dig(reply, "error") or _dig(reply, "message")
        said = said if isinstance(said, str) else ""
        if self._key:
            said = said.replace(self._key, "...")
        said = one_line(said, _SHOWN_CHARACTERS)
        if status in (401, 403):
            advice = "Set its key with `ygg config set distill_api_key -`"
            if self._settings["distill_api_key"] and not self._key:
                advice = f"The key that is set is another server's, and was not sent. {advice}"
            return Unavailable(f"{self.address} refused the request", advice, said)
        if status == 404 and self._dialect == "ollama":
            advice = f"Run `ollama pull {self.name}`, or choose another as bg_model"
            return Unavailable(f"{self.address} has no model {self.name}", advice, said)
        if status in (200, 400, 413, 422, 500):
            advice = "Check bg_model, and that distill_num_ctx fits the server's context"
            return BadAnswer(f"{self.address} failed with HTTP {status}", advice, said)
        advice = "Check distill_url and bg_model, or try again later"
        return Unavailable(f"{self.address} answered HTTP {status}", advice, said)

    def _request(self, route: str, body: object, wait_s: float) -> tuple[int, Any]:
        try:
            return servers.request(self._url, route, self._key, body, wait_s)
        except servers.ToldToWait as error:
            raise Unavailable(f"{self.address} {error}", "Try again then") from None
        except servers.NoReply as error:
            if body and isinstance(error, servers.SlowReply):
                raise BadAnswer(
                    f"{self.name} gave no answer in {wait_s} s",
                    "Raise distill_timeout, lower distill_num_ctx, or choose a smaller model as "
                    "bg_model",
                ) from None
            raise Unavailable(
                f"no model server answers at {self.address} ({error})",
                "Start one, such as `ollama serve`, or name another with "
                "`ygg config set distill_url URL`",
            ) from None


def json_in(text: str, *, was_cut: bool = False) -> Any:
    """Without constrained output, models put prose or a code fence around it. None if absent."""
    for start in sorted({text.find("{"), text.find("[")} - {-1})[: 1 if was_cut else 2]:
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
    return None


def _dig(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def object_schema(**properties: Json) -> Json:
    """Strict servers want every property required, and no other allowed."""
    fixed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **fixed}
