"""Values that a label calls a secret: in settings, code, Markdown, tables, prose and commands.

The looser the tie between label and value, the more the value itself must look like a secret.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ygg.domain.secrets import values
from ygg.domain.secrets.values import Secret

PASSWORD, TOKEN, KEY = "a password", "a token or key", "a key"
_LABELS = {
    PASSWORD: """password passwd passphrase passcode passwort pass pwd pw psk kennwort wachtwoord
        contraseña passe senha hasło lösenord salasana şifre пароль 密码 密碼 口令 パスワード
        비밀번호""",
    TOKEN: """secret token credentials credential creds authorization auth bearer cookie sessionid
        seed login jeton schlüssel clave clé токен ключ секрет 密钥 令牌 トークン キー 토큰 code""",
    KEY: "key",
}
_KIND_OF = {word: kind for kind, words in _LABELS.items() for word in words.split()}
_LABEL = re.compile("|".join(sorted(_KIND_OF, key=len, reverse=True)))
# These are also parts of other words, so they count only as words of their own or of a name.
_SHORT = frozenset(["pass", "passe", "pw", "auth", "seed", "login", "code", "clé", "clave"])
# And these count only after certain words: "first pass" and "exit code" are no labels.
_BEFORE_SHORT = {
    "pass": re.compile(r"(?:^|[^a-z ]|db|store|key|require|[,;/] |^ +)$"),  # dbpass, user, pass
    "passe": re.compile(r"de $"),  # mot de passe
    "code": re.compile(r"(?:recovery|backup|access|unlock)[ _-]?$"),  # recovery code
    "seed": re.compile(r"(?:otp|[2m]fa)[ _-]?$"),  # TOTP_SEED
}
# What makes "key" a token: api_key, "signing key".
_SECRET_KEY = re.compile(
    r"(?:api|secret|access|private|auth|signing|encryption|master|licen[cs]e|account|app|client"
    r"|admin|subscription|shared|service)[_ -]?$"
)
# What makes a word no label: public_key, nextToken, monkey, an ARN's "123456789012:secret".
_NOT_SECRET = re.compile(
    r"(?:pub|public|publishable|host|cache|primary|foreign|sort|partition|idempotency|object|row|s3"
    r"|recv|gpg|pgp|ssh|site|topic|project|lookup|dedup|page|next|continuation|sync|cancel|design"
    r"|mon|hot|tur|\d{12}:)[_ -]?$"
)
# The rest of a name, as in API_KEY_PROD. Some endings say that it is about a secret, and is none.
_NAME_END = re.compile(r"[A-Za-z0-9_-]{0,24}")
# Endings that still name the secret: SECRET_KEY_BASE and TOKEN_2, but not TOKEN_URL.
_SAME_THING = re.compile(r"(?:[_-]?(?:base|value|prod|production|staging|live|dev|old|new|\d))*")
# What ends the label in **password**, <b>token</b> or ["secret"].
_CLOSERS = r"""(?:</?\w{1,8}>|\\?["'`*_\]”’»」]){0,6}+"""
_SIGN = r"(?::=|\?=|=>|->|[:=：＝→—–]|-(?= )|\|)"  # token := X, token - X, | token | X |
# "password is now X", "Passwort lautet X", "密码是X"
_VERB = r"(?:(?:is|was|are|be|to|as|now|ist|lautet|est|es|é|è|это)(?![a-z])|[是为為は는은])"
_GAP = r"[ \t\u00a0\u202f]{0,32}+"
# What joins a label to its value: a sign, a verb, or only space.
_TIE = re.compile(
    rf"""{_CLOSERS}{_GAP}(?:
        (?P<sign>: \ ?[&\w]{{1,12}} \ ?= (?=\ ?["'])    # password: str = "X"
          | {_SIGN}                                     # password = X
          | \( (?=["'])                                 # setPassword("X")
          | > (?=[^\s<]+</)                             # <password>X</password>
          | ,(?=\ ?["'])                                # define("PASSWORD", "X")
          | value=                                      # <add key="password" value="X">
          | \r?\n[ \t]*value: )                         # name: PASSWORD, and below it value: X
        (?:(?:\*\*|__|\*|</\w{{1,8}}>)(?=\s))?          # **Password:** X
      | (?:{_VERB}{_GAP}){{1,2}}:? )?                   # password is now X
      {_GAP}(?P<below>\r?\n\s{{0,16}}(?:```\w*\r?\n)?)? # a heading, and X below it
      (?:(?:bearer|basic|token)\ +)?                    # Authorization: Bearer X
    """,
    re.X,
)
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "„": "“", "‘": "’", "«\\s?": "»", "「": "」"}
# "X Y", **`X`**, or \"X\" in JSON that is itself quoted.
_QUOTED = re.compile(
    r"(?:\*\*)?\\?(?:"
    + "|".join(rf"{start}(?! )([^{end}\n\\]{{1,512}}+)" for start, end in _QUOTES.items())
    + ")"
)
# The X of **X**, X</td> and X&next=1. Chinese punctuation ends it too.
_BARE = re.compile(
    r"(?:\*\*(?=\S+\*\*))?"
    r"((?:(?!</|&\w+=)[^\s\"'`,;|\\\u2018-\u201f\u3000-\uffef]){1,512}+)"
)
_END_OF_SENTENCE = re.compile(r"(?:\*\*|[.:?)\]}»])+$")  # What follows X in "(it is X)."
# Up to eight words may stand between a label and its value: "the password of the old router is".
_ASIDE = re.compile(
    rf"(?:{_CLOSERS},? (?P<first>[^\s:=|]{{1,30}}+)(?: [^\s:=|]{{1,30}}+){{0,7}}?)"
    rf"(?:(?: {_VERB})+ | ?{_SIGN}{_CLOSERS} ?| --body )"
)
# The first of those words in "token for staging: X" or "token (staging): X".
_NAMES_A_PLACE = re.compile(r"for|of|on|to|at|in|\(.*|für|de|du|para|от|для")
# Words among them that make the value an id: "token fixed in commit: X", "key of the run_id: X".
_IS_AN_ID = re.compile(
    r"(?:\b(?:commit|sha|hash|id|fingerprint|checksum|digest|revision|request)|(?:_|uu|session)id)s?\b"
)
# An agent's conversation: a UUID, OpenCode's ses_X or Cline's 1767225600123_k3x9q. A cookie of that
# name is written sessionid or JSESSIONID.
_CONVERSATION = re.compile(
    rf"[sS]essionI[dD]\W+(?:(?i:{values.UUID.pattern})|ses_[A-Za-z0-9]{{26}}|\d{{13}}_\w+)(?![\w-])"
)
# A commit, a SHA-256, or a name that ends in a hash, as a cache's key does: deps-9f86d081884c.
_HASH = re.compile(r"^(?:[0-9a-f]{40}|[0-9a-f]{64})$|[-:/][0-9a-f]{12}", re.I)
_IS_THE_LABEL = re.compile(r"(\S{12,128}) is (?:the|my|our) (?:\w+ ){0,2}$")  # X is our CI token
# Labels of a user and a password together, as in "login: admin / ...".
_OF_A_PAIR = ("login", "creds", "credentials", "auth")
_USER = re.compile(r"[\w.@-]{1,64}(?: / |[:/])(?=\S)")  # What precedes X in admin / X or admin:X
# "Sign in as ops@example.org / X"
_SIGNING_IN = re.compile(r"\b(?:log|sign)[ -]?[io]n (?:with|using|as) [\w.@-]{1,64} / ")
# Quoted words that are a message, and no passphrase: "password": "Enter your password".
_SENTENCE = re.compile(r"\b(?:pass\w*|must|should|is|the|your|see|ask|in|enter)\b|[.?:]$", re.I)
# A Markdown table: | User | Password |, then |---|---|, then its rows.
_TABLE = re.compile(r"^(\|.*)\n[ \t]*\|[ :|-]+\r?\n((?:\|.*\n?)+)", re.M)
_CELL = re.compile(r"\|[ \t]*+([^|\n]*)")
_LOOK_BACK = 24
_MAX_NESTED = 3
# A program, and what stands just before the password. Long flags such as --token are labels.
_COMMAND_FLAGS = {
    r"curl|https?(?= )": r"(?:-u|-U|--user|--proxy-user|-a|--auth)[ =]?[\"']?[^\s:\"']*:",
    r"mysql\w{0,8}|mariadb": r"-p",
    r"sshpass|mongo\w{0,8}|login(?= )": r"-p ?",
    r"redis-cli": r"-a ",
    r"sqlcmd|bcp|mosquitto_[ps]ub|ipmitool|zip": r"-P ?",
    r"ldap\w{3,8}": r"-w ?",
    r"openssl": r"-pass\w{0,4} pass:",
    r"smbclient": r"-U ?[^\s%]+%",
    r"htpasswd": r"-\w*b\w* \S+ \S+ ",
}
_COMMAND_PLACES = [
    *(
        rf"\b(?:{program})\b(?:[^\n|;]|(?<=\\)\n){{0,400}}?\s(?:{flag})"
        for program, flag in _COMMAND_FLAGS.items()
    ),
    r"(?i:identified (?:with \w+ )?by) ",
    r"\becho (?:-n )?(?=\S{1,200} ?\|[^\n|]{0,200}(?:--password-stdin|--with-token|sudo -S))",
    r"(?:\bauth=|Auth|Credentials?|\.login)\([\"'][^\"'\n]{1,64}[\"'], ?(?=[\"'])",
]
_COMMAND_PLACE = re.compile("|".join(_COMMAND_PLACES))
# Far quicker to look for, and most texts have none.
_COMMAND_SIGN = re.compile(
    r" -[uUapPwb]|\t-|--user|--proxy-user|--auth| -\wb|stdin|with-token|sudo -S"
    r"|\([\"'][^\"'\n]{1,64}[\"'], ?[\"']"
)


class Candidate(NamedTuple):
    text: str
    start: int
    is_quoted: bool

    def called(self, kind: str) -> Secret:
        return Secret(kind, self.start, self.start + len(self.text))


def find(text: str, lower: str) -> Iterator[Secret]:
    reach = nested = 0
    for label in _LABEL.finditer(lower):
        # A label may stand in another's value, but judging each of thousands would take minutes.
        if label.start() >= reach:
            run = _BARE.match(text, label.end())
            reach, nested = run.end() if run else 0, 0
        elif (nested := nested + 1) > _MAX_NESTED:
            continue
        if (kind := _kind_of(label, text, lower)) and (
            value := _beside(label, kind, text, lower) or _further_off(label, kind, text, lower)
        ):
            yield value.called(kind)
    for user in _SIGNING_IN.finditer(lower):
        if (value := value_at(text, user.end())) and _is_made_up(value.text):
            yield value.called(PASSWORD)
    if "\n|" in text:
        yield from _in_columns(text, lower)


def _kind_of(label: re.Match[str], text: str, lower: str) -> str | None:
    word, start = label[0], label.start()
    before = lower[max(0, start - _LOOK_BACK) : start].rpartition("\n")[2]
    if word in _SHORT:
        is_word = not before[-1:].isalpha() or (text[start].isupper() and text[start - 1].islower())
        fits = _BEFORE_SHORT[word].search(before) if word in _BEFORE_SHORT else is_word
        if not (fits or (word == "pass" and is_word and text[start].isupper())):
            return None
    if _CONVERSATION.match(text, start):
        return None
    if _NOT_SECRET.search(before) and _KIND_OF[word] != PASSWORD:
        return None
    return TOKEN if word == "key" and _SECRET_KEY.search(before) else _KIND_OF[word]


def value_at(text: str, at: int) -> Candidate | None:
    if found := _QUOTED.match(text, at):
        group = found.lastindex or 1
        inner = found[group].rstrip()
        return Candidate(inner, found.start(group), True) if inner else None
    if (found := _BARE.match(text, at)) and (bare := _END_OF_SENTENCE.sub("", found[1])):
        is_closed = bare[0] in "<{[$" or "(" in bare
        return Candidate(found[1] if is_closed else bare, found.start(1), False)
    return None


def _beside(label: re.Match[str], kind: str, text: str, lower: str) -> Candidate | None:
    ending = _NAME_END.match(lower, label.end())
    assert ending
    if not _SAME_THING.fullmatch(ending[0].rstrip("_")):
        return None
    tie = _TIE.match(lower, ending.end())
    assert tie
    if tie.end() == ending.end() and label[0].isascii():
        return None
    value = value_at(text, tie.end())
    if not value:
        return None
    if label[0] in _OF_A_PAIR and (user := _USER.match(text, value.start)):
        after = value_at(text, user.end())
        is_pair = after and not values.is_harmless(value.text) and not values.is_code(value.text)
        if after and is_pair and values.is_password(after.text):
            return after
    if kind == PASSWORD:
        is_setting = text[label.start() : label.end()].isupper() and tie[0] == "="
        # By itself, `pwd` is more often the working directory.
        is_doubtful = label[0] == "pwd" and not (is_setting or values.is_password(value.text))
        return value if not is_doubtful and _is_password(value, tie, is_setting) else None
    return value if _is_token(value.text, kind, label, text, bool(tie["sign"])) else None


def _is_password(value: Candidate, tie: re.Match[str], is_setting: bool) -> bool:
    text = value.text
    if tie["below"] or tie["sign"] == "," or not (tie["sign"] or tie[0].strip() or value.is_quoted):
        return values.is_random(text) or (_is_made_up(text) and not tie["below"])
    if values.is_harmless(text) or text.lower() in values.DEFAULTS:
        return False
    # Backticks also mark names, and prose quotes the labels of buttons.
    is_literal = value.is_quoted and tie.string[value.start - 1] != "`" and tie["sign"] != "("
    if is_literal and " " in text:
        return bool(tie[0].strip("\"' ") and text.isascii() and not _SENTENCE.search(text))
    if is_literal and tie["sign"]:
        return len(text) >= 4 and (text.isascii() or values.is_password(text))
    # In a `.env` file, even a plain word is the password itself.
    if is_setting and not text.isupper() and not values.is_code(text):
        return len(text) >= values.SHORTEST_PASSWORD
    return values.is_password(text) and (bool(tie["sign"]) or not text.isdigit())


def _is_made_up(value: str) -> bool:
    """For loose ties: a capital, small letters and digits, with nothing that joins words."""
    is_mixed = value.lower() != value != value.upper() and not re.search(r"[-_./:=]", value)
    return is_mixed and len(value) >= 8 and values.is_password(value)


def _is_token(value: str, kind: str, label: re.Match[str], text: str, has_sign: bool) -> bool:
    if kind == KEY:  # Any key may be a secret, but most are names and ids.
        is_setting = text[label.start() : label.end()].isupper()
        is_id = bool(values.UUID.search(value) or _HASH.search(value))
        return values.is_random(value, 20) and (is_setting or not is_id)
    if values.is_random(value, values.SHORTEST_TOKEN if has_sign else 16):
        return True
    ends_in_number = bool(re.search(r"\d\d\W?$", value))  # Type names hold digits, but not there.
    return has_sign and ends_in_number and _is_made_up(value)


def _further_off(label: re.Match[str], kind: str, text: str, lower: str) -> Candidate | None:
    start = max(0, label.start() - 160)
    if lower.find(" is ", start, label.start()) >= 0:
        before = _IS_THE_LABEL.search(lower, start, label.start())
        value = before and value_at(text, before.start())
        if value and kind != KEY and values.is_random(value.text, 16):
            return value
    aside = _ASIDE.match(lower, label.end()) if label[0] not in _SHORT - {"code"} else None
    if not aside or _IS_AN_ID.search(aside[0]) or not (value := value_at(text, aside.end())):
        return None
    if not _NAMES_A_PLACE.fullmatch(aside["first"]):
        is_id = values.UUID.search(value.text) or re.fullmatch("[0-9a-f]{7,40}", value.text)
        return value if kind != KEY and not is_id and values.is_random(value.text, 16) else None
    if kind == PASSWORD and _is_made_up(value.text):
        return value
    return value if _is_token(value.text, kind, label, text, False) else None


def _in_columns(text: str, lower: str) -> Iterator[Secret]:
    for table in _TABLE.finditer(lower):
        kinds = [
            _kind_of_column(cell, text, lower) for cell in _CELL.finditer(lower, *table.span(1))
        ]
        start = table.start(2)
        for row in table[2].split("\n") if any(kinds) else ():
            for kind, cell in zip(
                kinds, _CELL.finditer(text, start, start + len(row)), strict=False
            ):
                value = value_at(text, cell.start(1)) if kind else None
                if kind and value and _fits_column(value.text, kind):
                    yield value.called(kind)
            start += len(row) + 1


def _kind_of_column(cell: re.Match[str], text: str, lower: str) -> str | None:
    for label in _LABEL.finditer(lower, *cell.span(1)):
        if not lower[label.end() : cell.end()].strip(" *_`s"):
            return kind if (kind := _kind_of(label, text, lower)) != KEY else None
    return None


def _fits_column(value: str, kind: str) -> bool:
    return values.is_random(value, 16) or (kind == PASSWORD and _is_made_up(value))


def find_in_commands(text: str, lower: str) -> Iterator[Secret]:
    """Passwords that only their place in a command or a call shows to be one."""
    if _COMMAND_SIGN.search(text) or "identified " in lower:
        for place in _COMMAND_PLACE.finditer(text):
            value = value_at(text, place.end())
            if value and values.is_password(value.text):
                yield value.called("a password in a command")
