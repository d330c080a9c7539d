"""Environment variables: the folders that they name, and a form that is safe to show."""

import os
import re
from pathlib import Path

from ygg.system import api_keys
from ygg.system.settings import SETTINGS
from ygg.system.text import one_line

HIDDEN = "********"
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
# ygg sets these itself for the processes that it starts.
_OWN = ("YGG_HOME", "YGG_NONINTERACTIVE")
_PLAIN = {*_PROXIES, *(f"YGG_{key.upper()}" for key, each in SETTINGS.items() if not each.secret)}
_USER_AND_PASSWORD = re.compile(r"\A(\w[\w+.-]*://)?.*@", re.DOTALL)


def folder(variable: str, default: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def config_folder() -> Path:
    return folder("XDG_CONFIG_HOME", Path.home() / ".config")


def shown() -> dict[str, str]:
    """Each `YGG_*` and proxy variable. Only values that are known to be no secret are given."""
    return {
        one_line(name): _without_credentials(value) if name.upper() in _PLAIN else HIDDEN
        for name, value in sorted(os.environ.items())
        if value and name not in _OWN and _matters(name)
    }


def as_line(variables: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in variables.items())


def _matters(name: str) -> bool:
    is_key = name == api_keys.OPENROUTER_VARIABLE
    return is_key or name.startswith("YGG_") or name.upper() in _PROXIES


def _without_credentials(value: str) -> str:
    """A URL may hold one before its host, or in its query."""
    bare = _USER_AND_PASSWORD.sub(rf"\1{HIDDEN}@", value.partition("?")[0])
    is_ambiguous = "@" in value.partition("?")[2]  # The `?` may be part of a password.
    return HIDDEN if is_ambiguous else one_line(bare.encode(errors="replace").decode())
