"""This machine's key. Its fingerprint names the machine on a link and in every roster."""

from pathlib import Path

from ygg_certs import identity
from ygg_certs.identity import Identity
from ygg_sync import atomic
from ygg_sync.locks import Lock

FILE = "identity.pem"
_TURN_S = 10.0


def load(folder: Path, *, is_new: bool = False) -> Identity:
    """It is made if there is none. Raises OSError or ValueError."""
    path = folder / FILE
    if is_new or not path.exists():
        folder.mkdir(mode=atomic.PRIVATE_FOLDER, exist_ok=True)
        # The daemon and a git sync may both want the first one.
        with Lock(folder / "identity.lock", _TURN_S, OSError("another ygg is making it")):
            if is_new or not path.exists():
                atomic.replace(path, identity.generate())
    return Identity.load(path)


def fingerprint(folder: Path) -> str:
    """Empty if this machine has never needed a key, or cannot read it."""
    try:
        return Identity.load(folder / FILE).fingerprint
    except (OSError, ValueError):
        return ""
