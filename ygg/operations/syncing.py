"""Syncing with every linked machine and every remembered place, until none lacks anything."""

from ygg.domain.jsontype import Json
from ygg.domain.shapes import SyncedAll
from ygg.operations.table import Operations

# What one brings goes on to the others. Machines that keep writing could go on for ever.
_MAX_PASSES = 3
_BUSY = "more changes came meanwhile"


def sync_all(client: Operations) -> SyncedAll:
    """A bundle is written only when it is named, so one that is out of date counts as behind."""
    has_places = any(each["kind"] != "bundle" for each in client.repositories())
    has_peers = client.engine_url or client.home.has_peer_list()
    results: list[Json] = []
    for _ in range(_MAX_PASSES):
        visited = client.sync_repositories()["repositories"] if has_places else []
        peers = client.sync_peers() if has_peers else []
        results += [*visited, *map(dict, peers)]
        errors = {each["location"]: each["error"] for each in visited}
        behind = [each for each in client.repositories() if not each["in_sync"]]
        if all(each["kind"] == "bundle" or errors.get(each["location"]) for each in behind):
            break
    causes = [(each["location"], errors.get(each["location"]) or _why(each)) for each in behind]
    causes += [(each["name"], each["error"] or _BUSY) for each in peers if not each["in_sync"]]
    said = ((each.get("name") or each["location"], w) for each in results for w in each["warnings"])
    return {
        "in_sync": not causes,
        "received": sum(each["received"] for each in results),
        "sent": sum(each["sent"] for each in results),
        "behind": causes,
        "warnings": list(dict.fromkeys(said)),
    }


def _why(place: Json) -> str:
    if place["kind"] != "bundle":
        return place["error"] or _BUSY
    return "a bundle is synced only by itself" if place["reachable"] else "it cannot be found"
