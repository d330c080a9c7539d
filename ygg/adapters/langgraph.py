"""A LangGraph store whose items are memories, with subjects such as `langgraph/users/ada/food`."""

import asyncio
import json
import operator
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from ygg.adapters.keys import Keys
from ygg.client import Client
from ygg.domain import limits
from ygg.domain.memory import STORE_ITEM
from ygg.domain.shapes import Keyed, KeyWrite
from ygg.errors import Refusal

_ROOT = "langgraph"
# The one field of an item whose memory is plain prose.
_PROSE = "content"
_ESCAPE, _SHOWN_AS = re.compile(r"\\."), {"\\n": "\n", "\\t": "\t"}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
# A filter is tried on so many items first, and on all only if too few of them pass.
_FIRST_FILTERED = 200
_MOST_ITEMS = 2**31 - 1


class StoreRefusal(Refusal, ValueError):
    """LangGraph's own stores refuse with a `ValueError`."""


class YggStore(BaseStore):
    """`project` defaults to that of the current folder. `client` chooses another home or owner."""

    def __init__(self, project: str | None = None, *, client: Client | None = None) -> None:
        self._keys = Keys(project, client, "langgraph", STORE_ITEM)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads of a batch do not see its writes."""
        ops = list(ops)
        try:
            writes = [_write(op) for op in ops if isinstance(op, PutOp)]
            results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
            self._keys.write(list({write["key"]: write for write in writes}.values()))
        except Refusal as error:
            raise StoreRefusal(str(error)) from None
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        if isinstance(op, GetOp):
            found = self._keys.get(_subject(*op.namespace, op.key))
            return Item(**_fields(found)) if found else None
        if not isinstance(op, SearchOp | ListNamespacesOp):
            raise Refusal(f"ygg's store has no operation {type(op).__name__}")
        if min(op.offset, op.limit) < 0:
            raise Refusal("limit and offset must not be negative")
        end = min(op.offset + op.limit, _MOST_ITEMS)
        if isinstance(op, SearchOp):
            return self._search(op, end)[op.offset : end] if op.limit else []
        return self._namespaces(op)[op.offset : end]

    def _search(self, op: SearchOp, wanted: int) -> list[SearchItem]:
        folder, conditions = _subject(*op.namespace_prefix), (op.filter or {}).items()
        for limit in (max(wanted, _FIRST_FILTERED), 0) if conditions else (wanted,):
            found = self._keys.under(folder, query=op.query or "", limit=limit)
            items = [SearchItem(**_fields(each), score=each["score"]) for each in found]
            items = [
                item
                for item in items
                if all(_meets(item.value.get(name), condition) for name, condition in conditions)
            ]
            if len(items) >= wanted or len(found) < limit:
                break
        return items

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        start = next((each.path for each in conditions if each.match_type == "prefix"), ())
        folder = _subject(*start[: start.index("*") if "*" in start else None])
        folders = {
            each["key"].rpartition("/")[0] for each in self._keys.under(folder, with_text=False)
        }
        held = [each for each in map(_parts, folders) if all(_fits(each, c) for c in conditions)]
        return sorted({namespace[: op.max_depth] for namespace in held})


def _subject(*parts: str) -> str:
    return "/".join([_ROOT, *(part.replace("%", "%25").replace("/", "%2F") for part in parts)])


def _parts(subject: str) -> tuple[str, ...]:
    return tuple(map(unquote, subject.split("/")[1:]))


def _write(op: PutOp) -> KeyWrite:
    if op.ttl is not None:
        raise NotImplementedError("ygg's store has no TTL: an item stays until it is deleted")
    key = _subject(*op.namespace, op.key)
    return {"key": key} if op.value is None else {"key": key, "text": _text_of(op.value)}


def _text_of(value: Mapping[str, Any]) -> str:
    """Prose if that is all there is. Else JSON, with real line breaks so that words stay apart."""
    if not isinstance(value, Mapping):
        raise Refusal(f"a value must be a dict, not {type(value).__name__}")
    value = dict(value)
    if isinstance(prose := value.get(_PROSE), str) and _value_in(prose) == value:
        return prose
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise Refusal(f"nothing was saved: the value is not JSON ({error})") from None
    text = _ESCAPE.sub(lambda found: _SHOWN_AS.get(found[0], found[0]), text)
    if _value_in(text) != value:
        raise Refusal(
            "nothing was saved: JSON would change the value. Use lists for tuples, "
            "and strings as keys"
        )
    if "\\" in text:
        _guard_strings(value)
    return text


def _guard_strings(value: object) -> None:
    """JSON's backslashes could hide a secret from the store's guard."""
    left = [value]
    while left:
        if isinstance(each := left.pop(), str) and not limits.is_blank(each):
            limits.check_fields({"content": each}, name_line=False)
        elif isinstance(each, dict | list):
            left += each.values() if isinstance(each, dict) else each


def _value_in(text: str) -> dict[str, Any]:
    """Whatever a person has made of the text, it is a value."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := _decode(text), dict):
            return value
    return {_PROSE: text}


_decode = json.JSONDecoder(strict=False).decode


def _fields(found: Keyed) -> dict[str, Any]:
    parts = _parts(found["key"])
    return {
        "namespace": parts[:-1],
        "key": parts[-1],
        "value": _value_in(found["text"]),
        "created_at": datetime.fromtimestamp(found["created_at"], UTC),
        "updated_at": datetime.fromtimestamp(found["updated_at"], UTC),
    }


def _meets(value: Any, condition: Any) -> bool:
    match condition:
        case dict() if any(str(name).startswith("$") for name in condition):
            return all(_holds(value, *each) for each in condition.items())
        case dict():
            parts = condition.items()
            return isinstance(value, dict) and all(_meets(value.get(n), c) for n, c in parts)
        case list() | tuple():
            is_as_long = isinstance(value, list) and len(value) == len(condition)
            return is_as_long and all(map(_meets, value, condition))
    return bool(value == condition)


def _holds(value: Any, name: str, operand: Any) -> bool:
    """Numbers are ordered as numbers, also in a string, and other strings, such as dates, as text.

    Anything else, a missing field too, has no order and does not pass.
    """
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, operand))
    if name not in _ORDERINGS:
        known = ", ".join([*_EQUALITIES, *_ORDERINGS])
        raise Refusal(f"a filter has no operator {name!r}. It has {known}")
    with suppress(TypeError, ValueError):
        value, operand = (float(v) if isinstance(v, str) else v + 0 for v in (value, operand))
    with suppress(TypeError):
        return bool(_ORDERINGS[name](value, operand))
    return False


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(p in ("*", own) for own, p in pairs)
