"""Answering a hook in its own process, when there is no daemon or the daemon hands it back."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.respond import respond
from ygg.agents.hosts import STOP
from ygg.client.client import HOOK, Client
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError
from ygg.system.home import Home
from ygg.system.places.projects import Place
from ygg.system.thin_client import Invocation


def respond_here(
    invocation: Invocation, complain: Callable[[str], None], *, ask_daemon: bool
) -> str:
    event = Event(invocation)
    if not event.kind:
        raise Refusal("name the event: session-start, prompt, tool, handover or stop")
    if event.is_garbled:
        complain("the input is not a JSON object, and was ignored")
    home = Home()
    if event.kind == STOP and not event.is_off(home):
        from ygg.agents.hooks.stop import distil_in_background

        distil_in_background(event.payload, event.host)
        return event.reply("")
    with suppress(YggError):
        home.create()

    def ask(name: str, arguments: Json, place: Place) -> Any:
        return Client(place=place).call_as(HOOK, name, arguments, ask_daemon=ask_daemon)

    return respond(event, home, ask)
