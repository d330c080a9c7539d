"""Whether git would commit a file."""

import os
import subprocess
from pathlib import Path

from ygg_sync import programs

_ANSWER_S = 10.0


def would_be_committed(path: Path) -> bool:
    """It is in a working tree and not ignored. If git cannot say, it counts as not ignored."""
    top = next((each for each in path.parents if os.path.exists(each / ".git")), None)
    if top is None:
        return False
    try:
        asked = programs.run(
            ["git", "-c", "core.fsmonitor=", "check-ignore", "-q", "--", path.relative_to(top)],
            None,
            _ANSWER_S,
            cwd=top,
            creationflags=programs.NO_WINDOW,
        )
    except (OSError, subprocess.TimeoutExpired):
        return True
    return asked.returncode != 0
