from ygg.search import candidates, ranking


def test_counts_agree_with_the_list(local):
    local.save("one", tags=["ops", "db"], type="fix")
    local.save("two", tags=["ops"])
    local.save("three", project="blog")
    local.edit(id=local.save("four", tags=["old"]), archived=True)

    assert local.facets() == {
        "project": [("shop", 2), ("blog", 1)],
        "type": [("memory", 2), ("fix", 1)],
        "tag": [("ops", 2), ("db", 1)],
        "space": [("shared", 3), ("local", 0)],
        "conflicts": 0,
        "waiting": 0,
    }
    narrowed = local.facets(type="fix", project="blog")
    assert (narrowed["project"], narrowed["type"]) == ([("shop", 1)], [("memory", 1)])
    for number in range(9):
        local.save(f"many {number}", tags=[f"{number} {each}" for each in range(60)])
    assert len(local.facets()["tag"]) == 542
    assert ("old", 1) in local.facets(archived=True)["tag"]
    for filters in ({}, {"project": "SHOP"}, {"tag": "ops", "type": "fix"}, {"archived": True}):
        assert local.count_memories(**filters) == len(local.texts(**filters)) > 0


def test_a_time_filter_finds_an_old_match_behind_many_newer_ones(local, monkeypatch):
    monkeypatch.setattr(candidates, "_LEAST_BUDGET", 1)
    monkeypatch.setattr(candidates, "_BUDGET_PER_TERM", 1)
    monkeypatch.setattr(ranking, "_SCORED", 3)
    local.set_clock(1000)
    old = local.save("kiln of old")
    local.set_clock(5000)
    for number in range(30):
        local.save(f"kiln {number}", hint_similar=False)
    assert [hit["id"] for hit in local.recall(query="kiln", until=2000, limit=1)] == [old]


def test_browsing_finds_every_copy_and_every_form_of_an_id(local):
    first, second = local.save("Glaze twice"), local.save("Glaze")
    local.edit(id=second, content="Glaze twice")
    assert {each["id"] for each in local.browse(query="glaze tw")} == {first, second}
    assert len(local.recall(query="glaze")) == 1
    local.new_space(name="work"), local.move_some(project="shop", space="work")
    now = local.get(id=first)["id"]
    for form in (now, first, first[4:], first[4:11], first[:12].upper(), f" {now[:12]}… "):
        assert [each["id"] for each in local.browse(query=form)] == [now]
