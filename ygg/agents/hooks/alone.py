"""Answering a hook in its own process, when there is no daemon or the daemon hands it back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ygg.agents.hooks.events import STOP, Event
from ygg.agents.hooks.pipe import Invocation
from ygg.agents.hooks.respond import OPERATION, respond
from ygg.client import lifecycle
from ygg.client.dispatcher import Dispatcher
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError

_ANSWER_S = 60.0  # The process has a deadline of its own.


def respond_here(
    invocation: Invocation, complain: Callable[[str], None], *, ask_daemon: bool
) -> str:
    event = Event(invocation)
    if not event.kind:
        raise Refusal("name the event: session-start, prompt or stop")
    if event.is_garbled:
        complain("the input is not a JSON object, and was ignored")
    if event.kind == STOP:
        from ygg.agents.hooks.stop import distil_in_background

        distil_in_background(event.payload, event.host)
        return event.reply("")
    connection = Dispatcher()
    with suppress(YggError):
        connection.home.create()
    return respond(event, connection.home, partial(_ask if ask_daemon else _read_store, connection))


def _ask(connection: Dispatcher, request: Json) -> Any:
    return connection.call_daemon(OPERATION, request, timeout_s=_ANSWER_S, start=False)


def _read_store(connection: Dispatcher, request: Json) -> Any:
    if connection.settings["autostart"] == "on" and not connection.home.daemon_lock.is_held():
        with suppress(OSError, YggError):
            lifecycle.spawn(connection.home)

    from ygg.operations.engine import Engine

    # Not `call_here`: that goes on to do upkeep, which a hook's deadline could cut short.
    engine = Engine(connection.home, connection.settings)
    try:
        return engine.run(OPERATION, request)
    finally:
        engine.close()
