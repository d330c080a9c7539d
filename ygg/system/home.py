"""The one folder that holds a machine's data."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ygg.errors import Busy, YggError, explain
from ygg.system import caller, thin_client
from ygg_sync import atomic
from ygg_sync.locks import Lock, is_held

_TOKEN_BYTES = 24
DATABASE_NAME = "ygg.sqlite"
DAMAGED_SUFFIX = ".damaged-"


def damaged_files(database: Path) -> list[Path]:
    """What was set aside for `ygg repair`, newest first. No delete reaches into these."""
    start = database.name + DAMAGED_SUFFIX
    with suppress(OSError):
        found = (path for path in database.parent.iterdir() if path.name.startswith(start))
        return sorted(found, reverse=True)
    return []


def new_damaged_path(database: Path) -> Path:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return database.with_name(f"{database.name}{DAMAGED_SUFFIX}{stamp}")


class Home:
    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, scratch_database: Path | None = None
    ) -> None:
        self.path = Path(thin_client.home_folder(path or caller.environ().get("YGG_HOME")))
        self.database = scratch_database or self.path / DATABASE_NAME
        self.is_scratch = bool(scratch_database)
        """Made by `serve --db`, for tests. It is never linked or synced."""
        self.config = self.path / "config.json"
        self.identity = self.path / "identity.json"
        self.token_file = self.path / "token"
        self.named_tokens = self.path / "tokens.json"
        self.registration_key = self.path / "registration_key"
        self.link = self.path / "link"
        self.drafts = self.path / "drafts"
        self.log = self.path / "logs" / "daemon.log"
        self.run = self.path / "run"
        self.roots = self.run / "roots"
        self.sign_ins = self.run / "sign-ins"
        self.address_file = self.run / "daemon.json"
        # It exists while some repository is synced automatically.
        self.auto_sync_flag = self.path / "git" / "auto"
        # A folder of its own, so that watching it shows no other file's events.
        self.wake_file = self.run / "wake" / "wake"
        self.daemon_lock = self.run / "daemon.lock"

    def create(self) -> None:
        try:
            for folder in (self.path, self.run, self.wake_file.parent, self.log.parent):
                folder.mkdir(atomic.PRIVATE_FOLDER, parents=True, exist_ok=True)
        except OSError as error:
            raise YggError(
                f"ygg's home cannot be written ({explain(error)}). Fix that, or set YGG_HOME"
            ) from None

    def is_writable(self) -> bool:
        """By trying, since a sandbox can forbid what the file modes allow."""
        try:
            self.create()
            os.close(os.open(self.run / "probe", os.O_WRONLY | os.O_CREAT, atomic.PRIVATE_FILE))
        except (OSError, YggError):
            return False
        return True

    def token(self) -> str:
        return thin_client.token(str(self.path))

    def ensure_token(self) -> str:
        self.create()
        with self.lock("token", "writing the token"):
            if not self.token():
                atomic.replace(self.token_file, os.urandom(_TOKEN_BYTES).hex().encode())
        return self.token()

    def lock(self, name: str, job: str, wait_s: float = 5.0) -> Lock:
        """One process at a time does `job` in this home. Entering raises Busy after `wait_s`."""
        busy = Busy(f"another ygg is {job}. Try again when it has finished")
        return Lock(self.run / f"{name}.lock", wait_s, busy)

    def has_peer_list(self) -> bool:
        return (self.link / "peers.json").exists()

    def has_daemon(self) -> bool:
        """Also while it is starting or stopping."""
        return is_held(self.daemon_lock)

    def daemon_address(self) -> tuple[str, int] | None:
        return thin_client.daemon_address(str(self.path))

    def daemon_is_on_this_system(self) -> bool:
        """Not in a virtual machine or on another computer that shares the home."""
        try:
            return bool(json.loads(self.address_file.read_bytes())["system"] == _system())
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def record_daemon(self, url: str) -> None:
        """`thin_client.daemon_address` relies on the order of these fields."""
        record = {"url": url, "pid": os.getpid(), "home": str(self.path), "system": _system()}
        atomic.replace(self.address_file, json.dumps(record).encode())

    def wake_daemon(self) -> None:
        """Tell a running daemon that another process wrote to the store."""
        with suppress(OSError):
            descriptor = os.open(self.wake_file, os.O_WRONLY | os.O_CREAT, atomic.PRIVATE_FILE)
            try:
                os.write(descriptor, b"\n")
            finally:
                os.close(descriptor)


def _system() -> str:
    import socket

    return f"{sys.platform} {socket.gethostname()}"
