"""Whether edits are committed, and whether this checkout is ahead of or behind another's work."""

import io
import os
import re
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.system.home import Home
from ygg.system.places import anchors, checkouts
from ygg.system.places.checkouts import Checkout, _git, _git_bytes
from ygg.system.places.projects import Place

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_VIEWPOINT = re.compile(rf"({_COMMIT.pattern}|) (\w+) (\w+) (\d{{1,12}})")
_MAX_VERSIONS = 50
# A brief asks about many files, one at a time. Together they get this long in each period.
_ALLOWANCE_S, _PERIOD_S = 0.6, 3.0
_spent: deque[tuple[float, str, float]] = deque(maxlen=256)
"""When git was asked, in which checkout, and for how long."""


class Version(NamedTuple):
    time: int
    content: bytes | None
    """None where a commit deleted it."""


def is_by_others(file: Path) -> bool:
    """Whether it came with a clone or a fetch, and this person has never committed to it."""
    if not (checkout := checkouts.find(file.parent)):
        return False
    git, wait_s, email = ["--literal-pathspecs", "-C", str(checkout.top)], checkouts.GIT_WAIT_S, ""
    with suppress(OSError):
        email = _git([*git, "config", "user.email"], wait_s).strip()
    latest, path = [*git, "rev-list", "-1"], ["--", str(file)]
    own = ["--all", "-F", "-i", f"--author=<{email}>"]
    try:
        has_come = _git([*latest, "--remotes", *path], wait_s)
        return bool(has_come) and not _git([*latest, *own, *path], wait_s)
    except OSError:
        return True


def is_ignored(file: Path) -> bool:
    with suppress(OSError):
        if checkout := checkouts.find(file.parent):
            _git(["-C", str(checkout.top), "check-ignore", "-q", str(file)], checkouts.GIT_WAIT_S)
            return True
    return False


def is_on_side_branch(folder: Path) -> bool:
    """Whether the repository has a main line, and this checkout is on another branch or none."""
    checkout = checkouts.find(folder)
    if not checkout or os.path.exists(checkout.top / ".jj"):
        return False
    git = ["-C", str(checkout.top), "for-each-ref", "--format=%(symref:lstrip=3) %(refname)"]
    usual = ("refs/heads/main", "refs/heads/master", "refs/heads/trunk")
    try:
        found = _git([*git, "refs/remotes/origin/HEAD", *usual], checkouts.GIT_WAIT_S).split()
    except OSError:
        return True
    mains = {each.removeprefix("refs/heads/") for each in found}
    return bool(mains) and checkout.branch() not in mains


def viewpoint(place: Place) -> str:
    """The commit, checkout, branch and time from which files are seen. It starts no git."""
    checkout = checkouts.find(Path(place.top)) if place.is_checkout else None
    if not checkout:
        return ""
    return " ".join([checkout.head(), *_names(checkout, place), str(int(time.time()))])


def mark(
    home: Home, place: Place, path: str, digest: str, seen: str, saved_at: float, *, waits: bool
) -> str:
    """As `anchors.mark`, but NOT_YET unless this checkout has moved past the file as it was seen.

    `seen` is a `viewpoint`, which earlier releases did not note. `waits` gives git all its time.
    """
    plain = anchors.mark(place.top, path, digest)
    if not (plain and place.is_checkout and (checkout := checkouts.find(Path(place.top)))):
        return plain
    noted, (own, own_branch) = _VIEWPOINT.fullmatch(seen), _names(checkout, place)
    commit, where, branch, at = noted.groups() if noted else ("", own, "", int(saved_at))
    is_same_branch = (where, branch) == (own, own_branch)
    if is_same_branch and commit == checkout.head():
        return plain
    start = time.monotonic()
    spent = sum(
        took for when, top, took in list(_spent) if top == place.top and start - when < _PERIOD_S
    )
    wait_s = checkouts.GIT_WAIT_S if waits else max(0, _ALLOWANCE_S - spent)

    def ask() -> list[object]:
        try:
            return list(_compare(place.top, path, digest, commit, int(at), wait_s))
        finally:
            _spent.append((start, place.top, time.monotonic() - start))

    topic = f"{place.top} {path} {digest} {commit} {at}"
    answer = checkout.until_head_moves(home, topic, wait_s, ask)
    if not answer:
        return plain if is_same_branch else anchors.DIFFERS
    is_past, has_commit, committed = answer
    is_edited = anchors.digest_at(place.top, path) != committed
    # Git will never bring a file that is here and untracked, such as `.env`.
    is_own_work = is_edited and (where == own or committed is None)
    return plain if is_past or is_own_work or (is_same_branch and has_commit) else anchors.NOT_YET


def versions(top: str, path: str, wait_s: float) -> list[Version]:
    """The last that HEAD's history has of a file, newest first. Raises OSError."""
    deadline = time.monotonic() + wait_s
    words = ["-C", top, "--literal-pathspecs", "rev-list", "--timestamp", "--date-order"]
    found = _git([*words, f"-{_MAX_VERSIONS}", "HEAD", "--", path], wait_s).split()
    if not found or not path.isprintable():
        return []
    asked = "".join(f"{commit}:./{path}\n" for commit in found[1::2]).encode()
    printed = _git_bytes(["-C", top, "cat-file", "--batch"], deadline - time.monotonic(), asked)
    answers = io.BytesIO(printed)

    def content() -> bytes | None:
        size = answers.readline().split()[-1]
        return answers.read(int(size) + 1)[:-1] if size.isdigit() else None

    return [Version(int(at), content()) for at in found[::2]]


def _compare(
    top: str, path: str, digest: str, commit: str, at: int, wait_s: float
) -> tuple[bool, bool, str | None]:
    """Whether HEAD has passed that state of the file, whether it has the commit, and its digest."""
    if not wait_s:
        raise TimeoutError
    deadline = time.monotonic() + wait_s
    history = versions(top, path, wait_s)
    digests = [
        anchors.FOLDER if digest == anchors.FOLDER else anchors.digest_of(content, len(content))
        for _, content in history
        if content is not None
    ]
    committed = digests[0] if history and history[0].content is not None else None
    # The time counts too, since a squash or a rebase leaves neither the commit nor the draft.
    if digest in digests or (history and history[0].time > at):
        return True, True, committed
    try:
        words = ["-C", top, "--literal-pathspecs"]
        _git([*words, "merge-base", "--is-ancestor", commit, "HEAD"], deadline - time.monotonic())
        since = _git(
            [*words, "rev-list", "-1", f"{commit}..", "--", path], deadline - time.monotonic()
        )
    except TimeoutError:
        raise
    except OSError:
        return False, False, committed
    return bool(since), True, committed


def _names(checkout: Checkout, place: Place) -> tuple[str, str]:
    """Digests of the checkout and its branch. Two machines may have one at the same path."""
    inode = 0
    with suppress(OSError):
        inode = os.stat(checkout.own).st_ino
    return checkouts.digest(f"{checkout.own} {inode}")[:8], checkouts.digest(place.branch)[:8]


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
