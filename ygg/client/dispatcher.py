"""Running an operation: in the daemon where there can be one, else in this process."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ygg.client import http, lifecycle
from ygg.errors import YggError
from ygg.operations import table
from ygg.system.home import Home
from ygg.system.settings import Settings

if TYPE_CHECKING:
    from ygg.operations.engine import Engine
    from ygg.store.context import Context
    from ygg_sync.change import Change

_READ_TIMEOUT_S = 60.0


class Dispatcher:
    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        user_id: str | None = None,
        namespace: str | None = None,
    ) -> None:
        self.home = Home(home)
        self.settings = Settings(self.home)
        self._user_id = user_id
        self._namespace = namespace
        # An explicit home means that home's own daemon.
        self.engine_url = "" if home else os.environ.get("YGG_ENGINE_URL", "").strip()

    def call(self, name: str, /, **arguments: Any) -> Any:
        """Run an operation of `ygg.operations`."""
        writes = table.lookup(name).writes
        try:
            return self.call_daemon(name, arguments, timeout_s=None if writes else _READ_TIMEOUT_S)
        except http.DaemonUnreachable:
            if self.engine_url:
                raise
        except http.Interrupted as error:
            if writes or self.engine_url:
                raise YggError(f"{error}. Whether it was done is unknown; try again") from None
        return self.call_here(name, arguments)

    def call_daemon(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        timeout_s: float | None,
        start: bool = True,
    ) -> Any:
        """Raises Unreachable if the daemon did not get the request."""
        body = {"arguments": arguments, **self._owner()}
        start = start and self.settings["autostart"] == "on"
        return self.post(f"/op/{name}", body, timeout_s=timeout_s, start=start)

    def call_here(self, name: str, arguments: Mapping[str, Any]) -> Any:
        with self._engine() as engine:
            return engine.run(name, arguments, **self._owner())

    def post(
        self,
        path: str,
        body: object = None,
        *,
        timeout_s: float | None = None,
        handshake_s: float = http.HANDSHAKE_S,
        start: bool = True,
    ) -> Any:
        """For what only the daemon can do, such as linking."""
        url = self.engine_url or self._daemon_url(start=start)
        token = self.home.token()
        if self.engine_url:
            token = os.environ.get("YGG_ENGINE_TOKEN") or os.environ.get("YGG_TOKEN") or token
        return http.post(url, token, path, body or {}, timeout_s, handshake_s)

    @contextmanager
    def in_process(self) -> Iterator["Context"]:
        """The store, opened here: for long jobs that need this process's files or terminal."""
        with self._engine() as engine:
            yield engine.as_owner(**self._owner())

    @contextmanager
    def _engine(self) -> Iterator["Engine"]:
        from ygg.operations.engine import Engine

        engine = Engine(self.home, self.settings)
        deleted = False

        def on_commit(added: list["Change"], _origin: object) -> None:
            nonlocal deleted
            deleted = deleted or any(change.deleted for change in added)
            self.home.wake_daemon()

        engine.store.listeners.append(on_commit)
        try:
            yield engine
            try:
                engine.upkeep(patient=deleted)
            except YggError as error:
                if deleted:  # Anything else is done, whatever an earlier delete still owes.
                    raise YggError(f"the delete was saved, but {error}") from None
        finally:
            engine.close()

    def _owner(self) -> dict[str, str]:
        return {
            "user_id": self._user_id or self.settings["user_id"],
            "namespace": self._namespace or self.settings["namespace"],
        }

    def _daemon_url(self, *, start: bool) -> str:
        if address := self.home.daemon_address():
            return address[0]
        if not start:
            raise http.DaemonUnreachable("the daemon is not running. Start it with `ygg start`")
        try:
            return lifecycle.start(self.home)
        except YggError as error:
            raise http.DaemonUnreachable(str(error)) from None
