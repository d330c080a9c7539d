"""Judging a value: is it random, a password that a person made up, or something harmless?"""

import re
from itertools import pairwise
from typing import NamedTuple

SHORTEST_PASSWORD = 6
SHORTEST_TOKEN = 12
# What images and installers set up, and people keep on their own machines.
DEFAULTS = frozenset(
    """admin changeit dev development elastic grafana guest keycloak local mariadb minio minio123
    minioadmin mongo mysql neo4j oracle postgres postgresql rabbitmq redis root test testing
    user""".split()
)

# Each letter, then those that often follow it in English. They cover 98% of pairs in real words.
_FOLLOWERS = """
abcdfgiklmnprstuvwxy baeijlorsuy cacehiklortuy dabdegilorsuy eabcdefghiklmnopqrstvwxy
faefilorstuy gaeghilnorsu haeiortu iabcdefglmnoprstvxz jaeosu kaeis ladeilostuvy mabeimopsuy
nacdefgiklmnopstuvy oabcdefgiklmnoprstuvwx paehiloprstuy qlu rabcdefgiklmnoprstuvwy
sacehiklmopqstuwy tacdehiloprstuwy uabcdefgilmnoprst vaeio waehinors xceiptx yemnpst zaeo"""
_USUAL_PAIRS = frozenset(row[0] + letter for row in _FOLLOWERS.split() for letter in row[1:])
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_RUN = re.compile(r"[A-Za-z0-9]+")
# Odd joints for each character. Names have about 0.15, and random text 0.45 to 0.7.
_RANDOM_FROM = 0.33
_JUDGED_CHARACTERS = 96
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{12,}|(?=.*\d)(?=.*[A-F])[0-9A-F]{12,}")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
# Names and measures whose digits do not make a password.
_TERM = re.compile(
    r"""(?:sha3?|aes|rsa?|hs|es|ps|md|crc|base|utf|u?int|float|ed|x|curve|secp|poly|x?chacha|argon
        |pbkdf|blake|oauth|auth|aws|fido|tls|ssl|https?|ipv|wpa|rfc|iso|nist|fips|pkcs|postgresql)
        -?\d{1,5}(?:id|url|[bdirs]1?)?(?!(?-i:[a-z])|\d)
      | (?<![a-z0-9])(?:1password|[2m]fa|k8s|s3|ec2|v\d{1,2}(?:\.\d+)*
        |[uif](?:8|16|32|64))(?![a-z0-9])
      | (?<![a-z0-9])\d{1,4}(?:-\d{1,4})?[-+]?
        (?:char|digit|bit|byte|letter|word|sec|min|hour|day|week|month|year)[a-z]*
      | (?<!\d)(?:19|20)\d\d-\d\d-\d\d(?:T[\d:.]+Z?)?""",
    re.I | re.X,
)
_FILLER = re.compile(r"x{5}|X{5}|0{10}|^[xX]+$|\*\*\*|•••|\.\.\.|…|EXAMPLE|REDACTED")
_STAND_IN = re.compile(
    r"""redacted|example|placeholder|change.?(?:me|this)|replace|dummy|fake|sample|xxxx
      | not.?(?:a.)?(?:real|secret)|(?:^|[-_])your|^my[-_]|[-_]here$
      | ^(?:my|the|some|new|old|db)?.?(?:pass(?:word|wd)?|pwd?|secret)$
      | ^(?:token|string|str|none|null|true|false|required|optional|hidden|unset|empty|todo)$""",
    re.I | re.X,
)
# These hold whatever follows, since the name of a stored secret may end in random characters.
_POINTER = re.compile(
    r"""[a-z][a-z0-9+.-]{1,20}://
      | (?:arn|vault|ssm|keychain|keyring|env|file|secretsmanager|ref\+\w+):
      | \$[({]|\{\{|[#%]\{|\$env:|@Microsoft\.|ENC[\[(]|[A-Za-z]:\\|(?:~|\.{1,2})/|<.*>$|\{.*\}$
      | (?:ygg|loc|prj|hnd|sp[a-z])_[0-9a-f]{8}|pk_(?:live|test)_|ssh-(?:rsa|ed25519)
      | (?i:sha\d+)[:-]\S{40}""",
    re.X,
)
_VARIABLE = re.compile(r"[$%][A-Z_][A-Z0-9_]*%?|\$[a-z_][a-z0-9_]*|%\(?\w*\)?s|[:@!*&][a-z_]+")
_CODE = re.compile(
    r"[&*!]?(?P<name>[A-Za-z_][\w.:]*)[(\[<]|[&*]?\[\]"
    r"|\$?(?P<dotted>[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)+)!?$"
    r"|/?(?P<path>[\w.-]{2,}(?:/[\w.-]+)+)/?(?:#[\w-]+)?$"
)
_INNER_SYMBOL = re.compile(r"[A-Za-z][@$!*%^&]+[A-Za-z]|^[A-Za-z]+[@$#%^&]+$")


class Secret(NamedTuple):
    kind: str
    start: int
    end: int


def is_filler(value: str) -> bool:
    """In the place of a token, as documentation writes it."""
    return bool(_FILLER.search(value) or (_STAND_IN.search(value) and not _is_rough(value)))


def is_harmless(value: str) -> bool:
    """A placeholder, a variable, or the place where the secret is kept."""
    if is_filler(value) or _POINTER.match(value):
        return True
    if _VARIABLE.fullmatch(value):
        return not (len(value) > SHORTEST_TOKEN and _is_rough(value))
    return value[0] in "<{[" and not _is_rough(value)


def is_code(value: str) -> bool:
    """A call, a type, an attribute or a path. Random text can have the same punctuation."""
    found = _CODE.match(value)
    return bool(found and not _is_rough(found["name"] or found["dotted"] or found["path"] or ""))


def is_random(value: str, shortest: int = SHORTEST_TOKEN) -> bool:
    if len(value) < shortest or not value.isascii() or " " in value:
        return False
    if is_harmless(value) or is_code(value):
        return False
    runs = _RUN.findall(value)
    return bool(
        UUID.search(value)
        or _is_rough(value)
        or any(len(run) >= 16 and (_HEX.fullmatch(run) or _is_rough(run)) for run in runs)
    )


def is_password(value: str) -> bool:
    """Without quotes, only a digit or a symbol tells a made-up password from a word."""
    if len(value) < SHORTEST_PASSWORD or " " in value or is_harmless(value) or is_code(value):
        return False
    if is_random(value) or (value.isdigit() and value.isascii()):
        return True
    if value.lower() in DEFAULTS or re.fullmatch(r"[a-z][a-z\d]*(?:_[a-z\d]*[a-z]\d?)+", value):
        return False
    rest = _TERM.sub("", value)
    # Scripts without spaces put a whole sentence here, and it may hold a number.
    has_digit = re.search(r"\d", rest) and re.search(r"[^\W\d]", rest) and max(rest) < "\u0e00"
    return bool(has_digit or _INNER_SYMBOL.search(rest))


def _is_rough(value: str) -> bool:
    """Random text keeps changing between cases and digits, and pairs letters as no word does."""
    runs = _RUN.findall(_TERM.sub("-", value[:_JUDGED_CHARACTERS]))
    joints = 0
    for run in runs:
        if _HEX.fullmatch(run):
            joints += len(run)
            continue
        pieces = _PIECE.findall(run)
        # The start of a word, as in camelCase, is no odd joint.
        joints += sum(not (len(piece) > 3 and piece.istitle()) for piece in pieces[1:])
        pairs = (a + b for piece in pieces if piece.isalpha() for a, b in pairwise(piece.lower()))
        joints += sum(pair not in _USUAL_PAIRS for pair in pairs)
    return joints >= max(3, _RANDOM_FROM * sum(map(len, runs)))
