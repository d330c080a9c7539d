"""Reading a tool's arguments as a model writes them, by the tool's own schema."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ygg.domain.jsontype import Json
from ygg.errors import Refusal
from ygg.operations.tools.catalog import OTHER_NAMES, TOOLS

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read(tool: str, given: Json) -> Json:
    """Unknown arguments are passed over, and so are null and a blank that is not required."""
    schema = TOOLS[tool]["inputSchema"]
    arguments = {}
    for name, field in schema["properties"].items():
        value = given.get(name, given.get(OTHER_NAMES.get(name, name)))
        is_required = name in schema.get("required", ())
        if value is None and is_required:
            raise Refusal(f"{tool} needs `{name}`")
        if value is None or (isinstance(value, str) and not value.strip() and not is_required):
            continue
        wants, convert = _KINDS[field["type"]]
        try:
            arguments[name] = convert(value)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise Refusal(f"`{name}` must be {wants}") from None
    return arguments


def _text(value: object) -> str:
    if isinstance(value, list) and value:
        return " ".join(map(_word, value))
    return _word(value)


def _word(value: object) -> str:
    if type(value) not in (str, int, float):
        raise TypeError
    return str(value)


def _integer(value: object) -> int:
    number = float(_word(value))
    if not number.is_integer():
        raise ValueError
    return int(number)


def _words(value: object) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list):
        return [_word(each) for each in value]
    return _word(value).split(",")


_KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "string": ("text", _text),
    "integer": ("a whole number", _integer),
    "number": ("a number", lambda value: float(_word(value))),
    "boolean": ("true or false", lambda value: _FLAGS[str(value).strip().lower()]),
    "array": ("a list of words", _words),
}
