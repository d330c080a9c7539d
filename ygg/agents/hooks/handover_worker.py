"""The detached process that writes the hand-overs which a hook could not. It logs failures."""

from functools import partial
from typing import Any

from ygg.agents.hooks.handover import ERRAND, Request, is_on, write
from ygg.client.client import HOOK, Client
from ygg.domain.jsontype import Json
from ygg.system import processes
from ygg.system.background_jobs import Errands, failure
from ygg.system.home import Home
from ygg.system.places.projects import Place


def main() -> None:
    home = Home()
    errands = Errands(home, ERRAND)
    processes.give_way()
    for fields in errands.requests():
        request = Request(**fields)
        try:
            if not is_on(request.environ, home):  # It was turned off while the request waited.
                continue
            if wait_s := write(request, home, partial(_ask, request)):
                errands.leave(request.subject, fields, wait_s)
        except Exception as error:
            errands.log(f"{request.host}: {failure(error)}")


def _ask(request: Request, name: str, arguments: Json, place: Place) -> Any:
    user_id, namespace = map(request.environ.get, ("YGG_USER_ID", "YGG_NAMESPACE"))
    dispatcher = Client(user_id=user_id, namespace=namespace, place=place)
    return dispatcher.call_as(HOOK, name, arguments)


if __name__ == "__main__":
    main()
