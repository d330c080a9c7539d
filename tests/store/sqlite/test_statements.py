from importlib import import_module
from itertools import product
from pkgutil import walk_packages

import pytest
from sqlalchemy.sql.compiler import SQLCompiler

from ygg import store
from ygg.domain.applicability import holds_at
from ygg.domain.memory import META, PACKAGE
from ygg.domain.space_rules import Reach
from ygg.store.projections import memories, queries, search_index
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Prepared
from ygg.system.places.projects import Place
from ygg_sync.space_keys import LOCAL, SHARED, key_in

TEAM = "0123456789"
MANY = [f"other{number}" for number in range(20)]


def add(local, *rows):
    """Each row is a space and fields."""
    with local.store.write() as transaction:
        transaction.add(
            local.context.change(
                key_in(space, "ygg_", f"{number:02x}" * 16), {"content": "kiln", **fields}
            )
            for number, (space, fields) in enumerate(rows)
        )


def test_a_warm_save_or_search_compiles_nothing(local, monkeypatch):
    def work(project, word):
        for shelf in ("top", "low"):
            local.save(f"Fire the {word} on the {shelf} shelf", project=project, type="decision")
        assert local.search(query=f"fire {word}", project=project, type="decision")
        assert local.search(query=word, limit=len(word))

    work("shop", "bowls")
    compiled, compile = [], SQLCompiler.__init__
    monkeypatch.setattr(
        SQLCompiler, "__init__", lambda *given, **named: compiled.append(compile(*given, **named))
    )
    work("studio", "teapots")
    assert not compiled


@pytest.mark.parametrize(
    ("narrower", "index"),
    [
        ({"projects": ["shop"]}, "memories_by_project"),
        ({"projects": ["shop"], "type": "fix"}, "memories_by_type"),
        ({"projects": ["shop"], "pinned": True}, "memories_pinned"),
        ({"conflict": True}, "memories_in_conflict"),
        ({"except_projects": MANY}, "memories_by_age"),
    ],
)
def test_the_newest_are_read_from_an_index_in_order(local, narrower, index):
    reach = Reach((SHARED, LOCAL), tuple(MANY), ("shop",), (SHARED,))
    where = Filter(user_id="me", namespaces=["own"], reach=reach, **narrower)
    plan = plan_of(local, lambda db: queries.newest(db, where, 5))
    assert f"memories USING INDEX {index}" in plan
    assert "ORDER BY" not in plan


def test_candidates_are_read_by_row_however_large_their_project_is(local):
    plan = plan_of(local, lambda db: search_index.entries(db, [1], Filter(projects=["shop"])))
    assert "memories USING INTEGER PRIMARY KEY" in plan
    assert "SCAN search_index" not in plan


def plan_of(local, read):
    with local.store.read() as db:
        statements = []
        db.set_trace_callback(statements.append)
        read(db)
        db.set_trace_callback(None)
        return str(db.execute(f"EXPLAIN QUERY PLAN {statements[0]}").fetchall())


@pytest.mark.parametrize(
    "reach",
    [
        Reach((SHARED, LOCAL), (), (), ()),
        Reach((SHARED, LOCAL), ("work", *MANY), ("global",), (TEAM,)),
        Reach((SHARED, LOCAL), ("wo\0rk", *MANY), ("shop",), (SHARED,)),
        Reach((TEAM,), (), ("work", "global"), (SHARED, LOCAL)),
    ],
)
def test_sql_and_python_agree_on_what_is_in_reach(local, reach):
    places = list(product((SHARED, LOCAL, TEAM), ("shop", "work", "wo\0rk", "global")))
    add(local, *((space, {"project": project}) for space, project in places))
    with local.store.read() as db:
        assert sorted(memories.placements(db)) == sorted((name, space) for space, name in places)
        found = {(each.space, each.project) for each in queries.newest(db, Filter(reach=reach), 99)}
    assert found == {place for place in places if reach.holds(*place)}


@pytest.mark.parametrize("package", ["", "apps", "apps/web", "apps/web/ui", "apps/we", "libs"])
def test_sql_and_python_agree_on_which_packages_are_nested(local, package):
    packages = (None, "apps", "apps/web", "apps/website")
    add(local, *((SHARED, {"project": "shop", META + PACKAGE: each}) for each in packages))
    place = Place("shop", package=package)
    with local.store.read() as db:
        every = queries.newest(db, Filter(), 99)
        found = queries.newest(db, Filter(), 99, package=package)
    assert len(every) == len(packages)
    assert found == [memory for memory in every if holds_at(memory, place)]


def test_sqlite_accepts_every_prepared_statement(local):
    """They are compiled on first use, which for some is a rare event."""
    names = (module.name for module in walk_packages(store.__path__, "ygg.store."))
    values = [value for name in names for value in vars(import_module(name)).values()]
    texts = [value._by_position for value in values if isinstance(value, Prepared)]
    assert texts
    with local.store.read() as db:
        for text in texts:
            assert db.execute(f"EXPLAIN {text}", [None] * text.count("?")).fetchall()
