"""Passwords that only their place in a command or a call shows to be one."""

import re
from collections.abc import Iterator

from ygg.domain.secrets import labels, values
from ygg.domain.secrets.values import Secret

# A program, and what stands just before the password. Long flags such as --token are labels.
_FLAGS = {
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
_PLACES = [
    *(
        rf"\b(?:{program})\b(?:[^\n|;]|(?<=\\)\n){{0,400}}?\s(?:{flag})"
        for program, flag in _FLAGS.items()
    ),
    r"(?i:identified (?:with \w+ )?by) ",
    r"\becho (?:-n )?(?=\S{1,200} ?\|[^\n|]{0,200}(?:--password-stdin|--with-token|sudo -S))",
    r"(?:\bauth=|Auth|Credentials?|\.login)\([\"'][^\"'\n]{1,64}[\"'], ?(?=[\"'])",
]
_PLACE = re.compile("|".join(_PLACES))
# Far quicker to look for, and most texts have none.
_SIGN = re.compile(
    r" -[uUapPwb]|\t-|--user|--proxy-user|--auth| -\wb|stdin|with-token|sudo -S|\([\"']"
)


def find(text: str, lower: str) -> Iterator[Secret]:
    if _SIGN.search(text) or "identified " in lower:
        for place in _PLACE.finditer(text):
            value = labels.value_at(text, place.end())
            if value and values.is_password(value.text):
                yield value.called("a password in a command")
