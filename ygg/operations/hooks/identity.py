"""`identity.json`: the agent's name and persona, and facts about the user, on every machine.

One shared record has a field for the name, the persona and each fact, so that edits on two machines
merge. Each machine keeps digests of the fields as its file and the record last agreed. Where the
file differs from those, a person edited it; every other field follows the record.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.domain.framing import inert
from ygg.domain.jsontype import Json
from ygg.domain.secrets import find_secrets
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.log import changes, lineage
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db
from ygg.system.files import textfiles
from ygg.system.text import digest_of
from ygg_sync import atomic, merge

FILE = "identity.json"
_FIRST_KEY = "idn_" + "0" * 32
_TOPIC, _AGREED = "identity", "agreed"
_MAX_BYTES = 256 * 1024
_SINGLE = {"name": "Your name", "persona": "Your persona"}
_FACTS, _FACT = "user_facts", "fact:"

Fields = dict[str, str]


class _Standing(NamedTuple):
    key: str
    recorded: Fields
    document: Json | None
    """None without a file."""
    merged: Fields
    agreed: Fields | None


class _Unreadable(Exception):
    pass


def lines(context: Context, db: Db) -> list[str]:
    """For the brief. An edit shows at once, before it is recorded."""
    try:
        fields = _standing(context, db).merged
    except _Unreadable as cause:
        return [f"Tell the user that ygg's {FILE} was skipped: {cause}."]
    stated = [(what, fields.get(name)) for name, what in _SINGLE.items()]
    stated += [("About the user", fact) for fact in _facts(fields)]
    return [f"{what}: {inert(value)}" for what, value in stated if value]


def is_due(context: Context, changed_kinds: set[str]) -> bool:
    """A person edits the file by hand, and only its time tells."""
    edited = None
    with suppress(OSError):
        edited = context.home.identity.stat().st_mtime_ns
    before, context.resident[_TOPIC] = context.resident.get(_TOPIC), edited
    return edited != before or _FIRST_KEY.startswith(tuple(changed_kinds))


def follow(context: Context, _deleted: list[str]) -> None:
    sync_identity(context)


def sync_identity(context: Context) -> None:
    """Record what was edited here, and write what was edited elsewhere into the file."""
    if context.store.read_only:
        return
    with suppress(_Unreadable, OSError):
        with context.store.read() as db:
            if _is_settled(_standing(context, db)):
                return
        with context.store.write() as transaction:
            now = _standing(context, transaction.db)
            if _is_settled(now):
                return
            if not now.merged and now.recorded:
                transaction.delete([now.key])
            else:
                edits = {
                    name: now.merged.get(name)
                    for name in now.recorded | now.merged
                    if now.merged.get(name) != now.recorded.get(name)
                }
                context.set_fields(transaction, now.key, edits)
            if now.merged != _fields_of(now.document or {}):
                _write(context.home.identity, now)
            state.put(transaction.db, _TOPIC, _AGREED, _digests(now.merged))


def _is_settled(now: _Standing) -> bool:
    """A file that was removed stays removed, and one with a likely secret stays on this machine."""
    if now.document is None:
        return not now.merged
    if now.merged == now.recorded == _fields_of(now.document):
        return (now.agreed or {}) == _digests(now.merged)
    return any(any(find_secrets(text)) for text in now.merged.values())


def _standing(context: Context, db: Db) -> _Standing:
    key = lineage.current(db, _FIRST_KEY)
    held = changes.of_key(db, key)
    folded = merge.fold(held, lambda _, value: value is None or isinstance(value, str))
    recorded = {
        name: text
        for name, text in (folded.fields if folded else {}).items()
        if text and (name in _SINGLE or name.startswith(_FACT))
    }
    document, agreed = _read(context.home.identity), state.get(db, _TOPIC, _AGREED)
    if document is None:
        return _Standing(key, recorded, None, {} if agreed else recorded, agreed)
    own, before = _fields_of(document), agreed or {}
    if key == _FIRST_KEY:  # A field that the record never had was lost, not removed.
        before = {name: was for name, was in before.items() if folded and name in folded.fields}
    digests = _digests(own)
    merged = {
        name: text
        for name in own | recorded
        if (text := (recorded if digests.get(name) == before.get(name) else own).get(name))
    }
    return _Standing(key, recorded, document, merged, agreed)


def _read(path: Path) -> Json | None:
    try:
        if not path.is_file():
            return None
        # An editor leaves a file empty for a moment as it saves, which must erase nothing.
        text = textfiles.decode(textfiles.read_bytes(path, _MAX_BYTES))
        text = textfiles.checked(text).rstrip()
        document = json.loads(text, strict=False) if text else None
    except json.JSONDecodeError as error:
        raise _Unreadable(f"line {error.lineno} is not valid JSON") from None
    except Refusal as error:
        raise _Unreadable(inert(str(error))) from None
    except (OSError, ValueError, RecursionError):
        raise _Unreadable("it holds no JSON object") from None
    if text and not isinstance(document, dict):
        raise _Unreadable("it holds no JSON object")
    return document


def _write(path: Path, now: _Standing) -> None:
    """Whatever else the file holds is kept."""
    document = dict(now.document or {})
    for name in _SINGLE:
        if name in now.merged:
            document[name] = now.merged[name]
        elif _is_text(document.get(name)):
            del document[name]
    facts = [*_facts(now.merged), *(each for each in _listed(document) if not _is_text(each))]
    if facts or _FACTS in document:
        document[_FACTS] = facts
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    atomic.replace(path, text.encode(errors="backslashreplace"))


def _fields_of(document: Json) -> Fields:
    texts = {name: document.get(name) for name in _SINGLE}
    texts |= {_FACT + _digest(each): each for each in _listed(document) if _is_text(each)}
    return {name: _clean(text) for name, text in texts.items() if _is_text(text)}


def _clean(text: object) -> str:
    """JSON can spell half of a surrogate pair, which cannot be stored."""
    return str(text).encode(errors="replace").decode()


def _listed(document: Json) -> list[object]:
    facts = document.get(_FACTS)
    return facts if isinstance(facts, list) else [] if facts is None else [facts]


def _facts(fields: Fields) -> list[str]:
    return [text for name, text in fields.items() if name.startswith(_FACT)]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _digests(fields: Fields) -> Fields:
    return {name: _digest(text) for name, text in fields.items()}


def _digest(text: object) -> str:
    return digest_of(_clean(text))[:16]
