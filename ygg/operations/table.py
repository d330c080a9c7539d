"""The operations by name. The daemon and the in-process fallback both run them through here.

An operation is a function of a Context and JSON arguments that returns JSON.
"""

from typing import NamedTuple

from ygg.errors import Refusal


class Operation(NamedTuple):
    module: str
    function: str
    writes: bool


def _in(module: str, *, reads: str = "", writes: str = "") -> dict[str, Operation]:
    return {
        name: Operation(f"ygg.{module}", name, name in writes.split())
        for name in f"{reads} {writes}".split()
    }


# Modules are named, not imported: a client reads this table without loading any of them.
OPERATIONS = {
    **_in("operations.remember", writes="remember"),
    **_in("operations.recall", reads="search relevant bootstrap"),
    **_in("operations.browse", reads="list_memories get show find_hash"),
    **_in("operations.edit", reads="history", writes="edit revert"),
    **_in("operations.relate", reads="relations", writes="relate unrelate supersede"),
    **_in("operations.delete", writes="delete reset"),
    **_in(
        "operations.projects",
        reads="list_projects near_projects",
        writes="set_project merge_projects",
    ),
    **_in(
        "operations.overview",
        reads="stats summary health model_status",
        writes="reindex embed_missing",
    ),
    **_in("operations.facets", reads="facets count_memories"),
    **_in("operations.brief", reads="brief"),
    **_in("operations.injection", reads="injection"),
    **_in("operations.review.queue", reads="review"),
    **_in("operations.review.quality", reads="quality near_duplicates"),
    **_in(
        "operations.review.actions",
        writes="review_merge review_archive review_dismiss review_accept review_apply",
    ),
    **_in("operations.review.journal", writes="review_undo"),
    **_in("mirrors.vault.materialize", writes="materialize"),
    **_in("mirrors.vault.vault", reads="vault_status", writes="set_vault sync_vault"),
    **_in("operations.repositories", reads="repositories fingerprints", writes="sync_repositories"),
    **_in("operations.hook", reads="answer_hook"),
    **_in("agents.mcp.tools", reads="read_tool", writes="write_tool"),
}


def lookup(name: str) -> Operation:
    if name not in OPERATIONS:
        raise Refusal(f"there is no operation {name!r}. After an update, run `ygg restart`")
    return OPERATIONS[name]
