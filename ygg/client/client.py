"""`from ygg import Client`, and the one place that decides what to do when there is no daemon."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ygg.client import lifecycle
from ygg.errors import DaemonRetired, DaemonUnreachable, Interrupted, YggError
from ygg.operations import table
from ygg.system import thin_client
from ygg.system.caller import CALL, agent, environ
from ygg.system.home import Home
from ygg.system.places import off_list, projects
from ygg.system.settings import Settings

if TYPE_CHECKING:
    from ygg.operations.engine import Engine
    from ygg.store.context import Context
    from ygg_sync.change import Change


class Caller(NamedTuple):
    """How long a kind of caller can wait, which decides what it does without a daemon.

    With `YGG_ENGINE_URL` set, each of them fails instead. With `autostart` off, none starts one.
    """

    starts: Literal["and waits", "for next time", "never"]
    read_s: float
    write_s: float | None = None
    is_idempotent: bool = False
    """Its writes may be run again when it is unknown whether the daemon did them."""
    does_upkeep: bool = True


COMMAND = Caller("and waits", read_s=thin_client.READ_S)
# Most hosts give up on a tool after a minute.
TOOL = Caller("and waits", read_s=25, write_s=25, is_idempotent=True)
# A hook's process has a deadline of its own, which could cut upkeep short.
HOOK = Caller("for next time", read_s=60, does_upkeep=False)
# A check must not change what it checks.
PROBE = Caller("never", read_s=30)
GLANCE = PROBE._replace(does_upkeep=False)
_NOT_WHEN_OFF = ("remember", "edit", "read_tool", "write_tool", "read_keys", "write_keys")
_DELETING = ("delete", "reset", "erase_history", "erase_handovers", "forget_chats", "chats_off")


class Client(table.Operations):
    """Reaches the home's daemon, starts it if need be, and works without it where it cannot.

    Its methods are the lines of `ygg/operations/table.py`. Every id may be a unique prefix.
    Failures raise `YggError`, such as `Refusal` or `NotFound`.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        user_id: str | None = None,
        namespace: str | None = None,
        place: projects.Place | None = None,
    ) -> None:
        """`place` is where the caller stands: by default, the current folder at each call."""
        self._place = place
        self.home = Home(home)
        self.settings = Settings(self.home)
        self._user_id = user_id
        self._namespace = namespace
        # An explicit home means that home's own daemon.
        self.engine_url = "" if home else environ().get("YGG_ENGINE_URL", "").strip()

    def place(self) -> projects.Place:
        return self._place or projects.locate(home=self.home)

    def call(self, name: str, /, **arguments: Any) -> Any:
        if not table.lookup(name).in_caller:
            return self.call_as(COMMAND, name, arguments)
        result = self.call_here(name, arguments)
        if not arguments.get("dry_run"):  # What it changed has to reach the other machines.
            self.wake_link(wait=bool(arguments.get("auto")))
        return result

    def call_as(
        self, caller: Caller, name: str, arguments: Mapping[str, Any], *, ask_daemon: bool = True
    ) -> Any:
        """In the daemon if it answers, else here. A home that cannot be written is only read."""
        if call := CALL.get():  # This is the daemon, running a command for the thin client.
            return call.run_operation(name, arguments, *self._owner().values())
        writes = table.lookup(name).writes
        if self.engine_url and name in _NOT_WHEN_OFF:
            off_list.check(self.home, self.place())  # That daemon has another home.
        try:
            if ask_daemon:
                timeout_s = caller.write_s if writes else caller.read_s
                waits = caller.starts == "and waits"
                return self.call_daemon(name, arguments, timeout_s=timeout_s, start=waits)
        except DaemonUnreachable:
            if self.engine_url:
                raise
        except Interrupted as error:
            if self.engine_url or (writes and not caller.is_idempotent):
                raise YggError(f"{error}. {thin_client.UNKNOWN_OUTCOME}") from None
        if caller.starts == "for next time":
            self._start_in_background()
        with self._engine(caller, name) as engine:
            return engine.run(name, arguments, **self._owner())

    def may_start_daemon(self) -> bool:
        return self.settings["autostart"] == "on" and not self.engine_url

    def start_daemon(self) -> None:
        lifecycle.start(self.home)

    def stop_daemon(self) -> None:
        lifecycle.stop(self.home)

    def wake_link(self, *, wait: bool) -> None:
        has_others = self.home.has_peer_list() or self.home.auto_sync_flag.exists()
        if not (self.may_start_daemon() and has_others):
            return
        if wait:
            lifecycle.start(self.home)
        else:
            self._start_in_background()

    def _start_in_background(self) -> None:
        if self.may_start_daemon() and not self.home.has_daemon():
            with suppress(OSError, YggError):
                lifecycle.spawn(self.home)

    def call_daemon(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        timeout_s: float | None,
        start: bool = True,
    ) -> Any:
        """Raises DaemonUnreachable if the daemon did not get the request."""
        body = {"arguments": arguments, **self._owner()}
        start = start and self.may_start_daemon()
        return self.post(f"/op/{name}", body, timeout_s=timeout_s, start=start)

    def call_here(self, name: str, arguments: Mapping[str, Any]) -> Any:
        with self._engine(COMMAND, name) as engine:
            return engine.run(name, arguments, **self._owner())

    def post(
        self,
        path: str,
        body: object = None,
        *,
        timeout_s: float | None = None,
        handshake_s: float = thin_client.HANDSHAKE_S,
        start: bool = True,
    ) -> Any:
        url = self.engine_url or self._daemon_url(start=start)
        token = self.home.token()
        if self.engine_url:
            token = os.environ.get("YGG_ENGINE_TOKEN") or os.environ.get("YGG_TOKEN") or token
        try:
            return thin_client.post_json(url, token, path, body or {}, timeout_s, handshake_s)
        except DaemonRetired:
            if self.engine_url:
                raise
        # A daemon was running, so it is replaced whatever `start` says.
        url = self._daemon_url(start=True)
        return thin_client.post_json(url, token, path, body or {}, timeout_s, handshake_s)

    @contextmanager
    def in_process(self) -> Iterator["Context"]:
        with self._engine() as engine:
            yield engine.as_owner(**self._owner())

    @contextmanager
    def _engine(self, caller: Caller = COMMAND, name: str = "") -> Iterator["Engine"]:
        from ygg.operations.engine import Engine
        from ygg.operations.hooks.unsent import is_save

        engine = Engine(self.home, self.settings)
        deleted = saved = False

        def on_commit(added: list["Change"], origin: object) -> None:
            nonlocal deleted, saved
            saved = saved or is_save(added, origin)
            deleted = deleted or not added or any(change.deleted for change in added)
            self.home.wake_daemon()

        engine.store.listeners.append(on_commit)
        try:
            yield engine
            asked_to_delete = deleted  # Upkeep may delete too, as when a hand-over expires.
            try:
                if caller.does_upkeep:
                    engine.upkeep(patient=deleted)
            except YggError as error:
                if asked_to_delete:  # Anything else is done, whatever an earlier delete still owes.
                    done = "the delete was saved" if name in _DELETING else "that step was saved"
                    raise YggError(f"{done}, but {error}") from None
        finally:
            engine.close()
            if saved and self.home.auto_sync_flag.exists() and not self.home.has_daemon():
                self._send_in_background()

    def _send_in_background(self) -> None:
        from ygg.system import background_jobs, save_marks

        with suppress(OSError, YggError):
            background_jobs.Errands(self.home, save_marks.ERRAND).leave(save_marks.SOON, {})

    def _owner(self) -> dict[str, Any]:
        return {
            "user_id": self._user_id or self.settings["user_id"],
            "namespace": self._namespace or self.settings["namespace"],
            "place": self.place(),
            "agent": agent(),
        }

    def _daemon_url(self, *, start: bool) -> str:
        if address := self.home.daemon_address():
            return address[0]
        if not start:
            raise DaemonUnreachable("the daemon is not running. Start it with `ygg start`")
        try:
            return lifecycle.start(self.home)
        except YggError as error:
            raise DaemonUnreachable(str(error)) from None
