"""Whether a conversation's edits are committed, and whether this checkout has its commit."""

import re
from collections.abc import Sequence

from ygg.system.places.checkouts import _git

_COMMIT = re.compile(r"[0-9a-f]{40,64}")


def state_of(top: str, files: Sequence[str], wait_s: float) -> tuple[str, bool]:
    """The commit, and whether any of these files differs from it. Nothing if git cannot say.

    Raises TimeoutError if one of its questions takes longer than `wait_s`.
    """
    try:
        commit = _git(["-C", top, "rev-parse", "--verify", "HEAD"], wait_s).strip()
        if not files:
            return commit, False
        # `git status` would run the programs that the checkout's configuration names.
        names = _git(["-C", top, "config", "--list", "--name-only", "-z"], wait_s).split("\0")
        unset = ["core.fsmonitor", *(name for name in names if name.startswith("filter."))]
        if any("=" in name for name in unset):  # `-c` cannot name such a setting.
            return commit, False
        words = ["-C", top, "--no-optional-locks", "--literal-pathspecs"]
        words += [word for name in unset for word in ("-c", f"{name}=")]
        words += ["status", "--porcelain", "-uall", "--ignore-submodules", "--", *files]
        return commit, bool(_git(words, wait_s))
    except TimeoutError:
        raise
    except OSError:
        return "", False


def lacks(top: str, commit: str, wait_s: float) -> bool:
    """True only if git says in time that the commit is not among HEAD's ancestors."""
    if not _COMMIT.fullmatch(commit):
        return False
    try:
        if _git(["-C", top, "rev-parse", "--verify", "HEAD"], wait_s).strip() == commit:
            return False
    except OSError:
        return False
    try:
        _git(["-C", top, "merge-base", "--is-ancestor", commit, "HEAD"], wait_s)
    except OSError as error:
        return not isinstance(error, TimeoutError)
    return False
