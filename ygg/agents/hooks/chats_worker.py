"""The detached process that reads conversations, so that the daemon stays small."""

import os
from contextlib import suppress
from typing import Any

from ygg.agents.hooks.chats import ERRAND
from ygg.client import Client
from ygg.errors import YggError
from ygg.importers.transcripts import files
from ygg.operations.chats import recording
from ygg.store.sqlite import state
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
            errands.log(f"{request['host'] or 'every host'}: {failure(error)}")


def _read(home: Home, request: dict[str, Any]) -> None:
    client = Client(home.path, user_id=request.get("user_id"), namespace=request.get("namespace"))
    if client.settings["chats"] != "on":  # It was turned off while the request waited.
        return
    with client.in_process() as context:
        with context.store.chats_to_write().read() as db:
            os.environ.update(state.get(db, recording.TOPIC, recording.VARIABLES) or {})
        path = request.get("path")
        try:
            if request["host"]:
                transcript = files.of_hook(request["host"], request["session"], path)
                recording.read_chat(context, transcript)
            else:
                found = recording.read_chats(context)
                if not (found["added"] or found["updated"]):
                    return  # With nothing to send, it must not undo a `ygg stop`.
        except Exception as error:
            # A conversation that ends before its first prompt leaves no file.
            if not path or os.path.exists(path):
                name = path or request["host"] or "every host"
                problem = {"file": name, "reason": failure(error), "unreadable": True}
                with suppress(YggError):  # The log still gets the first error.
                    recording.note_reading(context, [problem], only=[name], has_failed=True)
            raise
    client.wake_link(wait=False)


if __name__ == "__main__":
    main()
