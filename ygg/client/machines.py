"""The part of `ygg.Client` that links, lists and revokes machines."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, cast

from ygg.client.dispatcher import Dispatcher
from ygg.domain.jsontype import Json
from ygg.domain.shapes import Peer
from ygg.errors import Refusal

if TYPE_CHECKING:
    from ygg.domain.losses import Loss

Approve = Callable[[str, list["Loss"]], bool]
"""Gets the other machine's name, and the more than ten memories that a first sync would delete."""
Waiting = Callable[[], AbstractContextManager[object]]
"""Entered around each long step, and never around a question: for a progress bar."""


class MachinesClient(Dispatcher):
    def invite(
        self, *, host: str = "", tailscale: bool = False, spaces: Sequence[str] = (), name: str = ""
    ) -> Json:
        """A `code`, and `words`, for another machine's `link`. It grants `spaces`, or `shared`."""
        asked = {"host": host, "tailscale": tailscale, "spaces": spaces, "name": name}
        return cast(Json, self.post("/sync/link/issue", asked))

    def wait_for_link(self) -> Json:
        """Until the last code is used or expires, or its words are spent. Check `linked`."""
        return cast(Json, self.post("/sync/link/wait"))

    def link(
        self,
        code: str,
        *,
        name: str = "",
        spaces: Sequence[str] = (),
        host: str = "",
        approve: Approve | None = None,
        waiting: Waiting = nullcontext,
    ) -> Peer:
        """Pair, in all that the code grants or only in `spaces`, and wait for the first sync.

        `code` may be the words. `host` is then HOST:PORT, where mDNS cannot find the inviter.
        """
        asked = {"code": code, "name": name, "spaces": spaces, "host": host}
        return self._meet("/sync/link/redeem", asked, approve, waiting)

    def unlink(self, name: str) -> Json:
        return cast(Json, self.post("/sync/peers/remove", {"name": name}))

    def peers(self) -> list[Peer]:
        return cast(list[Peer], self.post("/sync/peers"))

    def sync_peers(self) -> list[Peer]:
        """Reconcile with every linked machine. Check `in_sync` on each."""
        return cast(list[Peer], self.post("/sync/reconcile"))

    def _meet(self, path: str, asked: Json, approve: Approve | None, waiting: Waiting) -> Peer:
        with waiting():
            met = self.post(path, asked | {"ask": approve is not None})
        if approve is None or "losses" not in met:
            return cast(Peer, met)
        from ygg.domain.losses import Loss

        is_approved = False
        try:
            is_approved = approve(met["name"], [Loss(*each) for each in met["losses"]])
        finally:
            verdict = {"name": met["fingerprint"], "is_approved": is_approved}
            with waiting():
                settled = self.post("/sync/link/verdict", verdict)
        if is_approved:
            return cast(Peer, settled)
        leftover = f". {met['name']} runs an older ygg, and lists this machine until `ygg unlink`"
        raise Refusal(
            "nothing was linked or deleted" + (leftover if settled["is_listed_there"] else "")
        )
