"""Whether Codex trusts a hook. It keeps a hash of each one that the user approved."""

import json
import re

from ygg.domain.jsontype import Json
from ygg.setup.install.hosts import PLUGIN
from ygg.system.digests import digest_of

_DEFAULT_TIMEOUT_S = 600


def hash_of(event: str, handler: Json, matcher: str = "") -> str:
    """Of a handler as ygg writes it. The form is Codex's own, checked against the real client."""
    normal = {"async": False, "timeout": _DEFAULT_TIMEOUT_S, **handler}
    identity = {"event_name": re.sub("(?<=.)(?=[A-Z])", "_", event).lower(), "hooks": [normal]}
    identity |= {"matcher": matcher} if matcher else {}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + digest_of(text)


def trusts(config: Json, event: str, handler: Json, matcher: str = "") -> bool:
    wanted = hash_of(event, handler, matcher)
    try:
        return any(
            state.get("trusted_hash") == wanted and state.get("enabled", True)
            for state in config["hooks"]["state"].values()
        )
    except (LookupError, TypeError, AttributeError):
        return False


def trusted_plugin(config: Json) -> bool:
    """Whether its hooks were ever approved. That hash also covers its files, and is not checked."""
    try:
        return any(key.startswith(f"{PLUGIN}@") for key in config["hooks"]["state"])
    except (LookupError, TypeError, AttributeError):
        return False
