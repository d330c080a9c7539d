"""The detached process that the stop hook starts. Its log has the latest results."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ygg.agents.hooks import stop
from ygg.client import Client
from ygg.errors import YggError
from ygg.system.home import Home
from ygg.system.terminal import one_line
from ygg_sync import atomic

# A host may write the turn's last rows after it runs the hook.
_SETTLE_S = 1.0
_LOG_LINES = 100
# "Thanks" is not worth a question. It is read with the next turn.
_SHORTEST_CHARACTERS = 200


def main() -> None:
    home = Home()
    with suppress(AttributeError, OSError):
        os.nice(10)
    for request in stop.requests(home):
        time.sleep(_SETTLE_S)
        try:
            result = _distil(home, request)
        except YggError as error:
            result = f"failed: {error}"
        except Exception as error:  # Its message may quote the transcript.
            result = f"failed with {type(error).__name__}. `ygg distill` on the file shows more"
        when, what = time.strftime("%Y-%m-%d %H:%M:%S"), request["path"] or request["session"]
        _log(home, one_line(f"{when} {what}: {result}"))


def _log(home: Home, line: str) -> None:
    path = home.log.with_name("distill.log")
    earlier = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    atomic.replace(path, b"".join(earlier[-_LOG_LINES:]) + f"{line}\n".encode())


def _distil(home: Home, request: dict[str, Any]) -> str:
    from ygg.importers import discover, seed
    from ygg.importers.transcripts import files

    outcome = seed.SeedReport()
    paths = [Path(request["path"])] if request["path"] else discover.opencode_databases()
    transcripts = [
        transcript
        for path in paths
        for transcript in files.sessions_in(path, outcome)
        if request["session"] in (None, transcript.session)
    ]
    if not transcripts:
        return "failed: there is no transcript that ygg can read"
    choices = seed.Choices(source="stop-hook", project=request["YGG_PROJECT"])
    client = Client(home.path, user_id=request["YGG_USER_ID"], namespace=request["YGG_NAMESPACE"])
    with client.in_process() as context:
        seeding = seed.Seeding(context, discover.Found([], transcripts), choices, outcome)
        seeding.distil(lambda: None, shortest=_SHORTEST_CHARACTERS)
    if outcome.withheld:
        return "skipped: its space allows only models on this machine"
    return (
        f"failed: {seeding.loggable_error}" if seeding.loggable_error else f"added {outcome.added}"
    )


if __name__ == "__main__":
    main()
