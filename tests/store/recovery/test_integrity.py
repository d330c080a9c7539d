from ygg.store.recovery import check


def test_a_write_by_another_connection_is_not_taken_for_damage(local):
    """SQLite checks the search index from 3.44 on."""
    for number in range(3):
        local.delete(id=local.save(f"gone {number}"))
        local.save(f"kiln {number}")
        local.engine.upkeep()
        with local.store.read() as db:
            assert check.damaged_pages(db) == []
