"""The kinds of line in `table.py`. Each becomes a typed method of `ygg.Client`.

A line names its function through a lambda, so the function is imported only when it is run. A
client thus reads the table at no cost, while mypy checks each call against the real signature.
"""

import importlib
import os
from collections.abc import Callable
from functools import partial, wraps
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

if TYPE_CHECKING:
    from ygg.operations.table import Operations
    from ygg.store.context import Context

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

OPERATIONS: dict[str, "Operation[..., Any]"] = {}
LEADING = "*"
"""Among an operation's arguments, the list of those that were given without a name."""


class Unloaded(SimpleNamespace):
    """Stands for a package, and imports each of its modules when that is first named."""

    def __getattr__(self, name: str) -> Any:
        module = importlib.import_module(f"{self.package}.{name}")
        return Unloaded(package=module.__name__) if hasattr(module, "__path__") else module


class Operation(Generic[Arguments, Result]):
    """A function of a `Context` and JSON values. It runs in the daemon, or else in the caller."""

    writes = False

    def __init__(
        self,
        load: "Callable[[], Callable[Concatenate[Context, Arguments], Result]]",
        *,
        project: Literal["meant", "located", "to_save_in"] | None = None,
        defaults: tuple[str, ...] = (),
        is_short: bool = False,
        in_caller: bool = False,
    ) -> None:
        self.load = load
        self.project = project
        """The function of `project_lookup` that reads its `project`. None takes it literally.

        Only an operation that defaults to the caller's project reads a folder's name as that:
        `reset --project api` must mean the same in any folder.
        """
        self.defaults = defaults
        """The arguments that, if left out, are the project in which the caller stands."""
        self.has_one_snapshot = is_short or not self.writes
        """A long write must see what other processes store meanwhile."""
        self.in_caller = in_caller
        """It needs the caller's folder or credentials."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name
        OPERATIONS[name] = self

    def __get__(self, client: "Operations", _: type) -> Callable[Arguments, Result]:
        def call(*leading: Any, **named: Any) -> Any:
            given = {name: _plain(value) for name, value in named.items()}
            given |= {LEADING: list(map(_plain, leading))} if leading else {}
            return client.call(self.name, **given)

        # Asked of the class, as `help` does, it shows the function's own arguments.
        return call if client else wraps(self.load())(call)


class Write(Operation[Arguments, Result]):
    writes = True


class Job(Generic[Arguments, Result]):
    """A function of the client: several steps, or some that need the caller's terminal or files."""

    def __init__(
        self, load: "Callable[[], Callable[Concatenate[Operations, Arguments], Result]]"
    ) -> None:
        self._load = load

    def __get__(self, client: "Operations", _: type) -> Callable[Arguments, Result]:
        return partial(self._load(), client)


class StoreJob(Generic[Arguments, Result]):
    """A function of a `Context` that takes files or callbacks, and so runs in the caller."""

    def __init__(
        self, load: "Callable[[], Callable[Concatenate[Context, Arguments], Result]]"
    ) -> None:
        self._load = load

    def __get__(self, client: "Operations", _: type) -> Callable[Arguments, Result]:
        def run(*leading: Arguments.args, **named: Arguments.kwargs) -> Result:
            with client.in_process() as context:
                return self._load()(context, *leading, **named)

        return run


def _plain(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value
