"""Recognising credentials in text, without mistaking code or settings for them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MASK = "[REDACTED]"

_SHAPES = {
    "a private key": (
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\w\s+/=:,\\]|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----|[\w\s+/=\\]*+)"
        r"|AGE-SECRET-KEY-1[A-Z0-9]{50,}|PuTTY-User-Key-File-\d:"
    ),
    "a JSON web token": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "a GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",
    "a Slack token": r"(?:xox[abeprs]|xapp)-\d[\w-]{9,}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/\w{16,}",
    "a Google credential": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w-]{20,}",
    "a Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "a webhook secret": r"whsec_[A-Za-z0-9+/=]{16,}",
    # One long unbroken run tells a key from a hyphenated name such as sk-learn-pipeline-helper.
    "a model provider's key": (
        r"sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[\w-]{0,40}?[A-Za-z0-9]{20}[\w-]*)"
        r"|(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}"
    ),
    "a registry token": r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}",
    "a service token": (
        r"SG\.[\w-]{16,}+\.[\w-]{16,}|(?:dop_v1|shpat|sbp|lin_api|ntn)_[A-Za-z0-9]{32,}"
        r"|hvs\.[\w-]{24,}|tskey-[a-z]+-[\w-]{20,}|\d{8,10}:AA[\w-]{33}"
    ),
}
_KINDS = list(_SHAPES)
_KNOWN_SHAPE = re.compile(
    r"(?<![A-Za-z0-9])(?:" + "|".join(f"({shape})" for shape in _SHAPES.values()) + ")", re.ASCII
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,128}+:([^\s/@]{1,256}+)@[\w\[]")
_AUTHORIZATION = re.compile(r"(?:bearer|authorization: ?basic) +([\w.~+/=-]{16,})", re.I | re.ASCII)
_ASSIGNMENT = re.compile(
    r"""(?P<name>pass(?:word|wd|phrase)|_pass|_pwd|secret|token|credentials?|key)
        (?:_base)? \\?["']? [ \t]{0,8} (?P<sign>:=|=>|[:=]) [ \t]{0,8}
        (?: \\?(?P<quote>["']) (?P<quoted>[^"'\n\\]{1,512}+) | (?P<bare>[^\s"'`,;]{1,512}+) )""",
    re.I | re.X | re.ASCII,
)
# Checking for these first makes ordinary text ten times cheaper to scan.
_SIGNS = re.compile(r"[-_:=.]|AKIA|ASIA|AIza|[Bb]earer|BEARER")
_SECRET_KEY_NAME = re.compile(
    r"(?:api|secret|access|private|auth|signing|encryption|master|license|account|app)[_ -]?$", re.I
)
_PLACEHOLDER = re.compile(
    r"^[$<{%\[(*!]|\.\.\.|…|xxxx|\*\*\*|redacted|example|placeholder|changeme|^your|^my[-_]|[-_]here$"
    r"|^(?:pass(?:word|wd)?|pw|pwd|secret|token|string|str|none|null|true|false|required)$",
    re.I,
)
_CODE = re.compile(
    r"^[\w.:]+[(\[<]|^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+[.)]?$|^(?:~|\.{0,2})/[\w.-]+/|://"
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|v?\d{1,4}(?![A-Za-z])|[_./:-])++")
_SHORTEST_PASSWORD = 6
_SHORTEST_TOKEN = 12
# A scan is skipped where it cannot match. Every shape but a PEM header has a word this long.
_SHORTEST_SHAPE = 15
_NAMES = ("pass", "_pwd", "secret", "token", "credential", "key")


class Secret(NamedTuple):
    kind: str
    start: int
    end: int


def find_secrets(text: str) -> Iterator[Secret]:
    if not _SIGNS.search(text):
        return
    lower = text.lower()
    has_long_word = max(map(len, text.split())) >= _SHORTEST_SHAPE or "-----BEGIN" in text
    for found in _KNOWN_SHAPE.finditer(text) if has_long_word else ():
        yield Secret(_KINDS[(found.lastindex or 1) - 1], *found.span())
    for found in _URL_PASSWORD.finditer(text):
        if not _PLACEHOLDER.search(found[1]):
            yield Secret("a URL with a password", *found.span(1))
    for found in _AUTHORIZATION.finditer(text) if "bearer" in lower or "basic" in lower else ():
        if not _PLACEHOLDER.search(found[1]) and not _WORDS.fullmatch(found[1]):
            yield Secret("an authorization header", *found.span(1))
    for found in _ASSIGNMENT.finditer(text) if any(map(lower.__contains__, _NAMES)) else ():
        if kind := _assigned_kind(found, text[max(0, found.start() - 16) : found.start()]):
            yield Secret(kind, *found.span("quoted" if found["quote"] else "bare"))


def _assigned_kind(found: re.Match[str], before: str) -> str | None:
    name, quoted = found["name"].lower(), bool(found["quote"])
    value = found["quoted"] or found["bare"]
    if _PLACEHOLDER.search(value) or (not quoted and _CODE.search(value)):
        return None
    if "pass" in name or name == "_pwd":
        # Unquoted words are prose or a variable, except on a line as a `.env` file has it.
        env_line = found["name"].isupper() and found["sign"] == "=" and not value.isupper()
        wordy = re.fullmatch(r"[A-Za-z_.-]+[.)]?", value) and not env_line
        long_enough = len(value) >= (_SHORTEST_PASSWORD if not quoted else 4)
        return "a password" if long_enough and (quoted or not wordy) else None
    if name == "key" and not _SECRET_KEY_NAME.search(before):
        # Any upper-case KEY may be a secret, but only a value that looks random shows it.
        is_random = found["name"].isupper() and len(value) >= 20 and not _WORDS.fullmatch(value)
        return "a key" if is_random and "PUBLIC" not in before else None
    if len(value) < _SHORTEST_TOKEN or " " in value or value.isdigit():
        return None
    named = _WORDS.fullmatch(value) and not re.search(r"[A-Za-z]\d|[a-z]{20}", value)
    return None if named else "a token or key"


def mask_secrets(text: str) -> str:
    pieces, position = [], 0
    for secret in sorted(find_secrets(text), key=lambda secret: secret.start):
        if secret.start >= position:
            pieces += [text[position : secret.start], MASK]
        position = max(position, secret.end)
    return "".join(pieces) + text[position:]
