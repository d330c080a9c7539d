"""Jobs: use cases of several steps, which need the caller's files, terminal or credentials.

Unlike an operation, a job never runs in the daemon. It is a method of `Client`, and its function
is imported only when it is called.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Protocol

from ygg.operations.table import Arguments, Operations, Result
from ygg.system.home import Home
from ygg.system.settings import Settings

if TYPE_CHECKING:
    from ygg.store.context import Context


class Runner(Protocol):
    """What a job may ask of the client."""

    home: Home
    settings: Settings
    engine_url: str

    @property
    def run(self) -> Operations: ...
    def post(
        self, path: str, body: object = ..., *, timeout_s: float | None = ..., start: bool = ...
    ) -> Any: ...
    def in_process(self) -> AbstractContextManager["Context"]: ...
    def wake_link(self, *, wait: bool) -> None: ...
    def may_start_daemon(self) -> bool: ...
    def start_daemon(self) -> None: ...
    def stop_daemon(self) -> None: ...


class Job(Generic[Arguments, Result]):
    """Its function gets the client."""

    def __init__(
        self, load: Callable[[], Callable[Concatenate[Runner, Arguments], Result]]
    ) -> None:
        self._load = load

    def __get__(self, client: Runner, _: type) -> Callable[Arguments, Result]:
        return partial(self._load(), client)


class StoreJob(Generic[Arguments, Result]):
    """Its function gets the store, opened in this process."""

    def __init__(
        self, load: "Callable[[], Callable[Concatenate[Context, Arguments], Result]]"
    ) -> None:
        self._load = load

    def __get__(self, client: Runner, _: type) -> Callable[Arguments, Result]:
        def run(*leading: Arguments.args, **named: Arguments.kwargs) -> Result:
            with client.in_process() as context:
                return self._load()(context, *leading, **named)

        return run
