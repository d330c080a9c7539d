"""The write guard: the limits of what any local entry point may save, and no likely secret."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ygg.domain.memory import FILE, META, TAG, usable
from ygg.domain.secrets import find_secrets
from ygg.errors import Refusal

MAX_TEXT_BYTES = 256 * 1024
MAX_TAGS = 64
MAX_NAME_CHARACTERS = 256
MAX_SOURCE_CHARACTERS = 4096
MAX_EXACT_SUBJECT_CHARACTERS = 4096
MAX_METADATA_BYTES = 64 * 1024
HOLDS_SECRET = "seems to hold a secret"
_SCOPES = ("project", "global")


def clean_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (tag.strip() for tag in tags))))


def check_tag_count(count: int) -> None:
    if count > MAX_TAGS:
        raise Refusal(f"a memory takes at most {MAX_TAGS} tags, and this one would have {count}")


def check_fields(
    fields: Mapping[str, Any], *, allow_secret: bool = False, name_line: bool = True
) -> None:
    """Refuse a change's fields unless all of them may be saved. No message repeats a value."""
    texts: dict[str, str] = {}
    metadata = {}
    for name, value in fields.items():
        if name.startswith(TAG):
            _check_name("a tag", name[len(TAG) :], MAX_NAME_CHARACTERS)
            if value:
                texts["tags"] = f"{texts.get('tags', '')}\n{name[len(TAG) :]}"
        elif name.startswith(META):
            metadata[name[len(META) :]] = value
        else:
            _check_value(name, value)
            if isinstance(value, str):
                texts["text" if name == "content" else name] = value
    if metadata:
        texts["metadata"] = _encoded_metadata(metadata)
    if files := {name: metadata.pop(name) for name in list(metadata) if name.startswith(FILE)}:
        # Kept apart, or the digest of a file named `token` would read as that token.
        texts["metadata"] = _encoded_metadata(metadata)
        texts["files"] = ";\n".join(f"{digest} {name}" for name, digest in files.items())
    if not allow_secret:
        for place, text in texts.items():
            _refuse_secret(place, text, name_line=name_line and place == "text")


def _check_value(name: str, value: Any) -> None:
    if name == "content":
        _check_text(value)
    elif name in ("confidence", "importance"):
        if not usable(name, value):
            raise Refusal(f"{name} must be a number from 0 to 1")
    elif name == "scope" and value not in _SCOPES:
        raise Refusal("scope must be project or global")
    elif not usable(name, value):
        raise Refusal(f"{name} is empty or of the wrong kind")
    elif isinstance(value, str):
        _check_name(name, value, MAX_SOURCE_CHARACTERS if name == "source" else MAX_NAME_CHARACTERS)


def is_blank(text: str) -> bool:
    return not text.strip("\ufeff\u200b\x00").strip()


def check_exact_subject(subject: str) -> None:
    _check_name("the key or path", subject, MAX_EXACT_SUBJECT_CHARACTERS)
    if not subject:
        raise Refusal("the key or path is empty")
    _refuse_secret("key or path", subject, name_line=False)


def _check_text(content: object) -> None:
    if not isinstance(content, str) or is_blank(content):
        raise Refusal("the text is blank, so nothing was saved")
    if len(_utf8("the text", content)) > MAX_TEXT_BYTES:
        raise Refusal("the text is longer than a memory's limit of 256 KiB. Save it in parts")


def _check_name(called: str, value: str, limit: int) -> None:
    _utf8(called, value)
    if len(value) > limit:
        raise Refusal(f"{called} is longer than {limit} characters")


def _utf8(called: str, text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise Refusal(f"{called} is not valid Unicode at character {error.start + 1}") from None


def _encoded_metadata(metadata: dict[str, Any]) -> str:
    try:
        encoded = json.dumps(metadata, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise Refusal("the metadata holds a value that JSON cannot") from None
    if len(_utf8("the metadata", encoded)) > MAX_METADATA_BYTES:
        raise Refusal("the metadata is larger than 64 KiB")
    return encoded


def secret_in(text: str) -> tuple[str, int] | None:
    """The kind of the first one found, and its line."""
    secret = next(find_secrets(text), None)
    return (secret.kind, text.count("\n", 0, secret.start) + 1) if secret else None


def _refuse_secret(place: str, text: str, *, name_line: bool) -> None:
    if found := secret_in(text):
        kind, line = found
        where = {"tags": "a tag", "files": "a file's name"}.get(place, f"the {place}")
        where = f"line {line} of {where}" if name_line else where
        raise Refusal(
            f"{where} {HOLDS_SECRET} ({kind}), so nothing was saved. Save where the "
            "secret is kept instead; a person can override this with --allow-secret"
        )
