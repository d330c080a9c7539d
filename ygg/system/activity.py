"""What the hooks did lately: a file for each day, of times and kinds. It holds no text.

It is outside the store so that a hook never waits for a write.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from ygg.system.home import Home
from ygg_sync import atomic

BRIEF, RECALLED, FIX, FILE_NOTE, NUDGE = "briefs", "recalled", "fixes", "file_notes", "nudges"
KINDS = (BRIEF, RECALLED, FIX, FILE_NOTE, NUDGE)
_DAY_S = 86400
_WEEK_DAYS = 7


def note(home: Home, kinds: Iterable[str], now: float) -> None:
    lines = "".join(f"{now:f} {kind}\n" for kind in kinds)
    folder, today = home.run / "activity", int(now // _DAY_S)
    if not lines:
        return
    with suppress(OSError, ValueError):
        is_new_day = not (folder / str(today)).exists()
        folder.mkdir(atomic.PRIVATE_FOLDER, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with open(os.open(folder / str(today), flags, atomic.PRIVATE_FILE), "w") as file:
            file.write(lines)
        for day in folder.iterdir() if is_new_day else ():
            if int(day.name) < today - _WEEK_DAYS:
                day.unlink()


def this_week(home: Home, now: float) -> dict[str, list[float]]:
    """The times of each kind in the last seven days, oldest first."""
    times: dict[str, list[float]] = {kind: [] for kind in KINDS}
    today = int(now // _DAY_S)
    for day in range(today - _WEEK_DAYS, today + 1):
        with suppress(OSError):
            for line in (home.run / "activity" / str(day)).read_bytes().splitlines():
                with suppress(ValueError, KeyError):  # Cut by a crash.
                    at, kind = line.decode().split()
                    if float(at) > now - _WEEK_DAYS * _DAY_S:
                        times[kind].append(float(at))
    return times
