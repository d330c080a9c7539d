"""What an index costs, and what the usage log says of it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.loadout import model, usage
from ygg.loadout.model import DOMAIN, TIERS, Entry, LoadoutError

_SCORE_BANDS = 10


def usage_of(events: Sequence[Json]) -> list[Json]:
    by_entry = defaultdict(list)
    for event in events:
        by_entry[event["entryId"]].append(event)

    def distinct(own: list[Json], field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (model.text_or_blank(e.get(field)) for e in own))))

    rows: list[Json] = [
        {
            "entryId": entry_id,
            "loadCount": len(own),
            "totalTokens": sum(model.amount(event.get("tokensEst")) for event in own),
            "lastLoaded": max(distinct(own, "timestamp"), default=""),
            "triggers": distinct(own, "trigger"),
            "modes": distinct(own, "mode"),
        }
        for entry_id, own in by_entry.items()
    ]
    return sorted(rows, key=lambda row: -row["loadCount"])


def dead(entries: Sequence[Entry], events: Sequence[Json]) -> list[Json]:
    """A manual entry waits to be asked for, so silence does not make it dead."""
    used = {event["entryId"] for event in events}
    unused = [entry for entry in entries if entry.priority == DOMAIN and entry.id not in used]
    return [
        {"id": entry.id, "tokens": entry.tokens, "reason": "no prompt has called for it"}
        for entry in sorted(unused, key=lambda entry: -entry.tokens)
    ]


def overlaps(entries: Sequence[Entry]) -> list[Json]:
    holders = defaultdict(list)
    for entry in entries:
        for keyword in dict.fromkeys(map(str.lower, entry.keywords)):
            holders[keyword].append(entry.id)
    shared = sorted(holders.items(), key=lambda pair: -len(pair[1]))
    return [{"keyword": keyword, "entries": ids} for keyword, ids in shared if len(ids) > 1]


def budget(entries: Sequence[Entry], events: Sequence[Json]) -> Json:
    sizes = {tier: [each.tokens for each in entries if each.priority == tier] for tier in TIERS}
    by_size = [{"id": e.id, "tokens": e.tokens} for e in sorted(entries, key=lambda e: -e.tokens)]
    return {
        "totalTokens": sum(entry.tokens for entry in entries),
        **{f"{tier}Tokens": sum(sizes[tier]) for tier in TIERS},
        **{f"{tier}Entries": len(sizes[tier]) for tier in TIERS},
        "avgDomainSize": model.rounded(sum(sizes[DOMAIN]), len(sizes[DOMAIN])),
        "largestEntry": by_size[0] if by_size else None,
        "smallestEntry": by_size[-1] if by_size else None,
        "observedAvg": usage.average(events),
    }


def score_distribution(events: Sequence[Json]) -> list[Json] | None:
    scores = [event["score"] for event in events if model.is_number(event.get("score"))]
    bands = [min(_SCORE_BANDS - 1, max(0, int(score * _SCORE_BANDS))) for score in scores]
    rows = [
        {"label": f"{band / 10:.1f}–{(band + 1) / 10:.1f}", "count": bands.count(band)}
        for band in range(_SCORE_BANDS)
    ]
    return rows if scores else None


def report(index: Path, log: Path) -> Json:
    failure: Json = {}
    try:
        if not os.path.isfile(log):
            message = f"there is no log at {log}. The hook starts one with its first pointer"
            raise LoadoutError("USAGE_NOT_FOUND", message)
        if not os.path.isfile(index):
            message = f"there is no index at {index}. Run `ygg loadout refresh`, or give --index"
            raise LoadoutError("INDEX_NOT_FOUND", message)
        entries, (events, skipped) = model.entries_at(index), usage.read(log)
    except LoadoutError as error:
        entries, events, skipped = [], [], 0
        failure = {"error": {"code": error.code, "message": str(error)}}
    return {
        "inputs": {"index": str(index), "usage": str(log)},
        "events": len(events),
        "skipped": skipped,
        "usage": usage_of(events),
        "dead": dead(entries, events),
        "budget": budget(entries, events),
        "scoreDistribution": score_distribution(events),
        "ok": not failure,
        **failure,
    }
