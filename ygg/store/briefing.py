"""Reading the front of a project. Each query walks one index from its newest end, and stops."""

from dataclasses import replace

from ygg.domain.memory import FOLLOW_UP, PACKAGE, Memory
from ygg.store.memories import Filter, conditions, from_row
from ygg.store.sql import Db, Parameters
from ygg_sync.spaces import LOCAL_PREFIX

_OPEN = f"""(
    memories.type != '{FOLLOW_UP}' OR NOT EXISTS (
        SELECT * FROM relations WHERE relations.to_key = memories.key AND relations.type = 'SOLVES'
        AND EXISTS (SELECT * FROM memories AS solver WHERE solver.key = relations.from_key)
    )
)"""
_PACKAGE = f"""json_extract(memories.extra, '$."{PACKAGE}"')"""


def newest(
    db: Db, where: Filter, limit: int, *, local: bool = True, package: str = ""
) -> list[Memory]:
    """Without follow-ups that were solved, and without the packages beside `package`."""
    found: list[Memory] = []
    # Given several names at once, SQLite cannot walk the project's index in order.
    each_project = [[name] for name in dict.fromkeys(where.projects or ())]
    for one in [None] if where.projects is None else each_project:
        given = Parameters(limit=limit)
        wanted = _wanted(replace(where, projects=one), local, package, given)
        query = f"""
            SELECT * FROM memories WHERE {wanted}
            ORDER BY created_at DESC, row DESC LIMIT :limit
        """
        found += map(from_row, given.rows(db, query))
    return sorted(found, key=lambda memory: (memory.created_at, memory.row), reverse=True)[:limit]


def count_up_to(db: Db, where: Filter, limit: int, *, local: bool = True, package: str = "") -> int:
    given = Parameters(limit=limit)
    some = f"SELECT 1 FROM memories WHERE {_wanted(where, local, package, given)} LIMIT :limit"
    return int(given.rows(db, f"SELECT count(*) FROM ({some})")[0][0])


def _wanted(where: Filter, local: bool, package: str, given: Parameters) -> str:
    wanted = [conditions(where, given), _OPEN]
    if not local:
        wanted.append(f"memories.key NOT GLOB '{LOCAL_PREFIX}*'")
    if package:
        own, other = given.one(f"{package}/"), f"{_PACKAGE} || '/'"
        is_nested = f"instr({own}, {other}) = 1 OR instr({other}, {own}) = 1"
        wanted.append(f"({_PACKAGE} IS NULL OR {is_nested})")
    return " AND ".join(wanted)
