import pytest

from ygg.operations.review import duplicates


@pytest.fixture
def compared(monkeypatch):
    """The projects whose memories have been compared."""
    find, projects = duplicates.find, []
    monkeypatch.setattr(
        duplicates, "find", lambda own, *rest: projects.append(own[0].project) or find(own, *rest)
    )
    return projects


def test_a_second_review_compares_only_the_project_that_changed(local, put, compared):
    for project in ("kiln", "mill"):
        put(local, "Glaze twice", project=project, at=1)
        copy = put(local, "Glaze twice", project=project, at=2)
        put(local, "Use npm", project=project, type="convention", at=3)
        put(local, "Use pnpm", project=project, type="convention", at=4)
    first = local.review()
    assert first["counts"] == {"exact_duplicate": 2, "replaced": 2}
    assert local.review() == first
    assert compared == ["kiln", "mill"]
    local.edit(id=copy, content="Oil the wheel")
    assert local.review()["counts"] == {"exact_duplicate": 1, "replaced": 2}
    assert compared == ["kiln", "mill", "mill"]


def test_the_kept_results_name_nothing_and_may_be_damaged(local, put):
    ids = [put(local, "Glaze twice", project="kiln", at=at) for at in (1, 2)]
    first, file = local.review(), local.home.run / "comparisons.json"
    assert not any(each in file.read_text() for each in ("Glaze", "kiln", *ids))
    file.write_bytes(file.read_bytes()[:20])
    assert local.review() == first
