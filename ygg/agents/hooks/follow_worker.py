"""The detached process that imports the hosts' own notes, so that the daemon stays small."""

import os
from typing import Any

from ygg.agents.hooks.follow import ERRAND, VARIABLES
from ygg.client import Client
from ygg.operations import follow
from ygg.system import processes
from ygg.system.background_jobs import Errands, failure
from ygg.system.home import Home


def main() -> None:
    home = Home()
    errands = Errands(home, ERRAND)
    processes.give_way()
    for request in errands.requests():
        try:
            _read(home, request)
        except Exception as error:
            errands.log(failure(error))


def _read(home: Home, request: dict[str, Any]) -> None:
    client = Client(home.path, user_id=request.get("user_id"), namespace=request.get("namespace"))
    if client.settings["follow"] != "on":  # It was turned off while the request waited.
        return
    for name in VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(request["variables"])
    with client.in_process() as context:
        follow.read_changed(context, request["folder"])


if __name__ == "__main__":
    main()
