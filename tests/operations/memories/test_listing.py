def test_counts_agree_with_the_list(local):
    local.save("one", tags=["ops", "db"], type="fix")
    local.save("two", tags=["ops"])
    local.save("three", project="blog")
    local.edit(id=local.save("four", tags=["old"]), archived=True)

    assert local.facets() == {
        "project": [("shop", 2), ("blog", 1)],
        "type": [("memory", 2), ("fix", 1)],
        "tag": [("ops", 2), ("db", 1)],
        "conflicts": 0,
    }
    assert ("old", 1) in local.facets(archived=True)["tag"]
    for filters in ({}, {"project": "SHOP"}, {"tag": "ops", "type": "fix"}, {"archived": True}):
        assert local.count_memories(**filters) == len(local.texts(**filters)) > 0
