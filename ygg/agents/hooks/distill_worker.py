"""The detached process that the stop hook starts. Its log has the latest results."""

import time
from typing import Any

from ygg.agents.hooks import stop
from ygg.client import Client
from ygg.system import processes
from ygg.system.background_jobs import Errands, failure
from ygg.system.home import Home

# A host may write the turn's last rows after it runs the hook.
_SETTLE_S = 1.0
# "Thanks" is not worth a question. It is read with the next turn.
_SHORTEST_CHARACTERS = 200
# A host's calls are few, so several turns share one.
_SHORTEST_FOR_HOSTS = 4000


def main() -> None:
    home = Home()
    processes.give_way()
    errands = Errands(home, stop.ERRAND)
    for request in errands.requests():
        time.sleep(_SETTLE_S)
        try:
            result = _distil(home, request)
        except Exception as error:
            result = failure(error)
        errands.log(f"{request['path'] or request['session']}: {result}")


def _distil(home: Home, request: dict[str, Any]) -> str:
    from ygg.importers import discover, seed
    from ygg.importers.transcripts import files
    from ygg.models import headless

    outcome = seed.SeedReport()
    transcripts = [files.of_hook(request["host"], request["session"], request["path"])]
    choices = seed.Choices(source="stop-hook", project=request["YGG_PROJECT"])
    client = Client(home.path, user_id=request["YGG_USER_ID"], namespace=request["YGG_NAMESPACE"])
    with client.in_process() as context:
        seeding = seed.Seeding(context, discover.Found([], transcripts), choices, outcome)
        is_host = headless.is_chosen(context.settings)
        shortest = _SHORTEST_FOR_HOSTS if is_host else _SHORTEST_CHARACTERS
        seeding.distil(lambda: None, shortest=shortest)
    if outcome.unserved:
        return "skipped: distill_with names no command that is here for this transcript"
    if outcome.withheld:
        return "skipped: its space allows only models on this machine"
    return (
        f"failed: {seeding.loggable_error}" if seeding.loggable_error else f"added {outcome.added}"
    )


if __name__ == "__main__":
    main()
