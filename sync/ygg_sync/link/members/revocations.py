"""The keys that this machine refuses for good. No change of the store can reach this file."""

from pathlib import Path

import msgspec

from ygg_sync import atomic
from ygg_sync.link.errors import LinkError


class Revocations:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_saved = True
        self.names: dict[str, str] = {}
        """By fingerprint."""
        try:
            self.names = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            pass
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise LinkError(
                f"{path} cannot be read ({error}). Move it away; the store has a copy"
            ) from None

    def __contains__(self, fingerprint: object) -> bool:
        return fingerprint in self.names

    def add(self, names: dict[str, str]) -> None:
        """They apply at once, whether or not `save` then works."""
        if names.keys() - self.names.keys():
            self.names, self._is_saved = names | self.names, False

    def save(self) -> None:
        if self._is_saved:
            return
        try:
            self._path.parent.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
            atomic.replace(self._path, msgspec.json.format(msgspec.json.encode(self.names)))
        except OSError as error:
            raise LinkError(f"{self._path} cannot be written: {error.strerror}") from None
        self._is_saved = True
