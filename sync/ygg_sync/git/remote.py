"""A repository behind a URL, reached with the user's own git and credentials."""

import re
from contextlib import suppress
from subprocess import CompletedProcess

from ygg_sync import logins
from ygg_sync.git.commits import Commit, recommit, top_level
from ygg_sync.git.errors import Damaged, LoginRefused, SyncError, Unreachable
from ygg_sync.git.layout import BRANCH
from ygg_sync.git.limits import TooLarge
from ygg_sync.git.location import Location
from ygg_sync.git.medium import Access, Known, Medium, Remains
from ygg_sync.git.workspace import Workspace, hash_of, last_words

_CHECKED_BRANCHES = 4
_DAMAGE = re.compile(
    rb"corrupt|bad (tree )?object|not our ref|inflate|unresolved delta|did not send all necessary"
)
# Git's words differ between a push, and a fetch in each version of its protocol.
_OTHER_HASH = re.compile(rb"mismatched algorithms|repository's (hash algorithm|object format)")
_LOCAL_FAULT = re.compile(rb"not a git repository|bad config|cannot lock ref|shallow")


class Remote(Medium):
    """The workspace may be a cache from the last sync. It holds the tip alone, never a history."""

    def __init__(
        self, location: Location, workspace: Workspace, known: Known, access: Access
    ) -> None:
        super().__init__(location, workspace, known, access)
        self._tip: str | None = None
        self._rewrite_refused = False
        self._is_cached = workspace.path.exists()

    def fetch(self) -> str | None:
        if not self.workspace.path.exists():
            self.workspace.reset(self.hash_name)
        done = self._fetch(f"+{BRANCH}:{BRANCH}")
        if not done.returncode:
            self._tip = self.workspace.run("rev-parse", BRANCH).stdout.decode().strip()
            self.hash_name = hash_of(self._tip)
            return self._tip
        is_damaged = _DAMAGE.search(done.stderr)
        is_other_hash = _OTHER_HASH.search(done.stderr)
        if not (is_damaged or is_other_hash or b"couldn't find remote ref" in done.stderr):
            if _LOCAL_FAULT.search(done.stderr) and self.drop_cache():
                return self.fetch()
            raise _unreachable(done)
        heads = self._heads()
        self._tip = heads.get(BRANCH)
        if is_damaged:
            raise Damaged(last_words(done.stderr))
        if is_other_hash and self.hash_name == "sha1":
            self.hash_name = "sha256"
            self.workspace.discard()
            return self.fetch()
        self._check_other_branches(heads)
        self._tip = None  # If the branch has just appeared, our push fails and a new round runs.
        return None

    def publish(self, commit: Commit) -> Commit | None:
        done = self._push(commit)
        if not done.returncode:
            self._tip = commit.id
            return commit
        if b"stale info" in done.stdout:
            return None
        if _OTHER_HASH.search(done.stderr) and self.hash_name == "sha1":
            # An empty repository shows which hash it uses only when it is pushed to.
            self.hash_name = "sha256"
            self.workspace.discard()
            return None
        if b"rejected]" not in done.stdout:
            raise _unreachable(done, "it did not take the push")
        if self._heads().get(BRANCH) != self._tip or b"cannot lock ref" in done.stderr:
            return None
        if self._tip and not commit.has_parent and self.workspace.read(self._tip):
            self._rewrite_refused = True
            return self.publish(recommit(self.workspace, commit, self._tip))
        reason = re.search(rb"rejected\] \((.*)\)", done.stdout)
        said = [line for line in done.stderr.splitlines() if line.startswith(b"remote:")]
        words = last_words(b"\n".join([*said, reason[1] if reason else b""]))
        raise SyncError(
            f"it rejected the push ({words}). Allow pushes to the branch ygg, and sync again"
        )

    def settle(self, commit: Commit) -> tuple[Commit, Remains]:
        return commit, Remains.HISTORY if self._rewrite_refused else Remains.REMOTE

    def check_unattended(self) -> None:
        """With a workspace that may not ask, as the daemon's."""
        done = self.workspace.run_remote("ls-remote", "--", self.location.address, BRANCH)
        if done.returncode:
            raise LoginRefused(
                f"it was synced, but the daemon cannot log in without asking you "
                f"({last_words(done.stderr)}). Add the key to an ssh agent, or the password to "
                "git's credential helper, and sync again"
            )

    def drop_cache(self) -> bool:
        had_one, self._is_cached = self._is_cached, False
        if had_one:
            self.workspace.discard()
        return had_one

    def _fetch(self, *refspecs: str) -> CompletedProcess[bytes]:
        self.workspace.close()
        options = "--progress --depth=1 --no-tags --no-recurse-submodules".split()
        return self.workspace.run_remote("fetch", *options, "--", self.location.address, *refspecs)

    def _push(self, commit: Commit) -> CompletedProcess[bytes]:
        lease = f"--force-with-lease={BRANCH}:{self._tip or ''}"
        target = self.location.address, f"{commit.id}:{BRANCH}"
        return self.workspace.run_remote(
            "push", "--porcelain", "--progress", "--no-verify", lease, "--", *target
        )

    def _heads(self) -> dict[str, str]:
        done = self.workspace.run_remote("ls-remote", "--heads", "--", self.location.address)
        if done.returncode:
            raise _unreachable(done)
        pairs = (line.split("\t") for line in done.stdout.decode(errors="replace").splitlines())
        return {name: target for target, name in pairs}

    def _check_other_branches(self, heads: dict[str, str]) -> None:
        usual_first = sorted(heads, key=lambda name: not name.endswith(("/main", "/master")))
        if names := usual_first[:_CHECKED_BRANCHES]:
            self.hash_name = hash_of(heads[names[0]])
            self.workspace.reset(self.hash_name)
            with suppress(TooLarge):  # Other branches may hold files of any size.
                self._fetch(*names)
                for name in names:
                    self.refuse_older_layout(top_level(self.workspace, heads[name]))
        self.workspace.reset(self.hash_name)


def _unreachable(done: CompletedProcess[bytes], what: str = "it cannot be reached") -> Unreachable:
    is_refused = logins.was_refused(done.stderr.decode(errors="replace"))
    return (LoginRefused if is_refused else Unreachable)(
        f"{what} ({last_words(done.stderr)}). Check the URL, the network and your git "
        "credentials; the repository must already exist on its host"
    )
