"""Settings: the environment (`YGG_` + key), then `config.json`, then the default."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ygg.errors import Refusal, YggError, explain
from ygg.system import api_keys, caller
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg_sync import atomic


class Rule(NamedTuple):
    wants: str
    accepts: Callable[[str], bool]


def _whole_number(low: int, high: int) -> Rule:
    return Rule(
        f"a whole number from {low} to {high}",
        lambda text: (
            text.isascii() and text.isdigit() and len(text) < 12 and low <= int(text) <= high
        ),
    )


def _one_of(*choices: str) -> Rule:
    return Rule("one of " + ", ".join(choices), lambda text: text in choices)


_TEXT = Rule("printable text", str.isprintable)
_PORT = _whole_number(0, 65535)
_COUNT = _whole_number(0, 10**7)
_URL = Rule("an http:// or https:// URL", lambda text: text.startswith(("http://", "https://")))
_HOST_MODEL = r"(claude|codex|gemini)=\w[\w.:/@\[\]-]*"
_HOST_MODELS = Rule(
    "pairs such as claude=haiku, with spaces between them",
    lambda text: all(re.fullmatch(_HOST_MODEL, pair) for pair in text.split()),
)
DISTILLERS = ("server", "host", "claude", "codex", "gemini")
_OLLAMA = "http://127.0.0.1:11434"


class Setting(NamedTuple):
    default: str
    help: str
    rule: Rule = _TEXT
    secret: bool = False
    """Kept in a file of its own, and masked in lists."""


SETTINGS: Mapping[str, Setting] = {
    "user_id": Setting("local", "Whose memories are read and written"),
    "namespace": Setting("personal", "Which set of that user's memories"),
    "machine_name": Setting("", "What history and peers call this machine; the host name if empty"),
    "port": Setting("42069", "The local API's port; a free one is taken if it is busy", _PORT),
    "autostart": Setting(
        "on", "Off: only `start` and verbs that need the daemon start it", _one_of("on", "off")
    ),
    "sync_host": Setting("", "The address in pairing codes; a loopback one keeps the link local"),
    "sync_port": Setting("42070", "The link's port; a free one is taken if it is busy", _PORT),
    "sync_repo": Setting("", "A git repository for plain `ygg sync`"),
    "sync_timeout": Setting(
        "45", "Seconds that a git remote may stay silent", _whole_number(1, 86400)
    ),
    "embed_model": Setting("", "The embedding model; empty for keyword search alone"),
    "embed_backend": Setting("ollama", "What runs it", _one_of("builtin", "ollama", "openai")),
    "embed_url": Setting(_OLLAMA, "The embedding server", _URL),
    "embed_ttl": Setting(
        "0", "Seconds that the server keeps the model loaded; 0 for its default", _COUNT
    ),
    "embed_api_key": Setting("", "The embedding server's key", secret=True),
    "bg_model": Setting("qwen2.5:1.5b", "The model that distils transcripts"),
    "distill_url": Setting(_OLLAMA, "Its server", _URL),
    "distill_timeout": Setting("120", "Seconds to wait for one answer", _whole_number(1, 86400)),
    "distill_num_ctx": Setting("8192", "Its context size in tokens", _whole_number(512, 10**7)),
    "distill_ttl": Setting(
        "0", "Seconds that the server keeps it loaded; 0 for its default", _COUNT
    ),
    "distill_reasoning": Setting(
        "auto", "Whether it may think first", _one_of("auto", "off", "on")
    ),
    "distill_api_key": Setting("", "That server's key", secret=True),
    "distill_with": Setting(
        "server",
        "What distils: that server, each transcript's own host, or one host for all",
        _one_of(*DISTILLERS),
    ),
    "distill_daily_calls": Setting("20", "Most calls to hosts in a day", _COUNT),
    "distill_host_models": Setting("", "Models in place of the hosts' defaults", _HOST_MODELS),
    "brief_tokens": Setting(
        "1400", "About how long a conversation's brief is; 0 for none", _whole_number(0, 2000)
    ),
    "bootstrap_limit": Setting(
        "50", "Most memories in it beside rules, status and follow-ups", _COUNT
    ),
    "recall_limit": Setting(
        "3", "Most memories that are added to a prompt; 0 for none", _whole_number(0, 10)
    ),
    "served_hook": Setting(
        "on",
        "Whether `install` has Claude Code's prompt hook call the MCP server",
        _one_of("on", "off"),
    ),
    "handover": Setting(
        "off", "Whether each conversation leaves a hand-over for the next", _one_of("on", "off")
    ),
    "follow": Setting(
        "off",
        "Whether the hosts' own notes are imported; set it with `ygg follow on`",
        _one_of("on", "off"),
    ),
    "chats": Setting(
        "off", "Whether conversations are read; set it with `ygg chats on`", _one_of("on", "off")
    ),
    "backup_dir": Setting("", "The folder of dated backups; set it with `ygg backup --to DIR`"),
    "backup_keep": Setting("14", "How many of them are kept", _whole_number(1, 10_000)),
    "nudges": Setting(
        "on", "Whether hooks ask an agent to save a rule or a fix", _one_of("on", "off")
    ),
    "vault": Setting("", "The folder of Markdown notes; set it with `ygg vault DIR`"),
}
_OTHER_VARIABLES = {"distill_url": "YGG_EMBED_URL", "distill_api_key": api_keys.OPENROUTER_VARIABLE}


class Settings:
    """Follows the file, so that a running daemon needs no restart."""

    def __init__(self, home: Home, overrides: Mapping[str, str] | None = None) -> None:
        self._home = home
        self._overrides = dict(overrides or {})
        self._environment = dict(caller.environ())
        self._cached: tuple[object, dict[str, object]] = (None, {})

    def __getitem__(self, key: str) -> str:
        return self.lookup(key)[0]

    def number(self, key: str) -> int:
        return int(self[key])

    def machine_name(self) -> str:
        import socket

        return self["machine_name"] or socket.gethostname().split(".")[0] or "machine"

    def lookup(self, key: str) -> tuple[str, str]:
        """The value, and where it comes from."""
        setting = _known(key)
        variable, other = f"YGG_{key.upper()}", _OTHER_VARIABLES.get(key, "")
        for origin, value in (
            ("option", self._overrides.get(key)),
            (variable, self._environment.get(variable)),
            ("config", self._saved(key)),
            (other, self._environment.get(other)),
        ):
            if value:
                _check(key, value, f"{key} (from {origin})")
                return value, origin
        return setting.default, "default"

    def api_key(self, key: str, url: str, *, may_be_new: bool = False) -> str:
        """The key to send to `url`. Empty if it belongs to another server: see `api_keys`."""
        value, origin = self.lookup(key)
        url_key = api_keys.URL_OF[key]
        if origin == "config":
            saved = api_keys.SavedKey(self._home.path, key)
            is_free = may_be_new and saved.is_new()
            own = url if is_free else saved.server() or self._saved(url_key)
        elif origin == api_keys.OPENROUTER_VARIABLE:
            return value if api_keys.is_openrouter(url) else ""
        else:
            own = "" if origin == "option" else self._environment.get(f"YGG_{url_key.upper()}", "")
        return value if not own or api_keys.server_of(own) == api_keys.server_of(url) else ""

    def set(self, key: str, value: str | None) -> None:
        """None removes the key. Keys that this version does not know are kept."""
        setting = _known(key)
        if value:
            _check(key, value, key)
        self._home.create()
        try:
            with self._home.lock("config", "changing the settings"):
                saved = {name: kept for name, kept in self._file().items() if name != key}
                if key in api_keys.KEY_OF:
                    self._tie_key(api_keys.KEY_OF[key], self._saved(key) or value)
                if setting.secret and value:
                    atomic.replace(self._home.path / key, value.encode())
                    api_keys.SavedKey(self._home.path, key).mark_new()
                elif setting.secret:
                    atomic.remove(self._home.path / key)
                    api_keys.SavedKey(self._home.path, key).forget()
                elif value:
                    saved[key] = value
                atomic.replace(self._home.config, json.dumps(saved, indent=2).encode() + b"\n")
        except OSError as error:
            raise YggError(f"the setting was not saved: {explain(error)}") from None
        self._home.wake_daemon()

    def _tie_key(self, key: str, url: str | None) -> None:
        """Before a URL changes, record which server its saved key is for."""
        saved = api_keys.SavedKey(self._home.path, key)
        if url and self._saved(key) and not saved.server():
            saved.tie_to(url)

    def _saved(self, key: str) -> str:
        if SETTINGS[key].secret and (self._home.path / key).exists():
            return textfiles.read_text(self._home.path / key).strip()
        value = self._file().get(key)
        return "" if value is None else str(value)

    def _file(self) -> dict[str, object]:
        try:
            stat = os.stat(self._home.config)
        except OSError:
            return {}
        version = (stat.st_mtime_ns, stat.st_size, stat.st_ino)
        if version != self._cached[0]:
            text = textfiles.read_text(self._home.config)
            self._cached = (version, parse_config(text, str(self._home.config)))
        return self._cached[1]


def parse_config(text: str, name: str) -> dict[str, object]:
    try:
        parsed = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise Refusal(
            f"{name} is not valid JSON ({error}). Fix it with `ygg config edit`"
        ) from None
    if not isinstance(parsed, dict):
        raise Refusal(f"{name} must hold one JSON object. Fix it with `ygg config edit`")
    return parsed


def _known(key: str) -> Setting:
    if key not in SETTINGS:
        raise Refusal(f"there is no setting {key!r}. `ygg config list` shows them all")
    return SETTINGS[key]


def _check(key: str, value: str, called: str) -> None:
    rule = SETTINGS[key].rule
    if not rule.accepts(value):
        raise Refusal(f"{called} must be {rule.wants}. Change it with `ygg config set {key} VALUE`")
