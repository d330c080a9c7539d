"""Review never pairs memories across spaces, and offers to move those outside theirs."""

import pytest

from tests.support.spaces import lines_of, move
from tests.support.stores import exchange
from ygg import Refusal

TEXT = "Invoices are kept in cents, never in floats"


@pytest.fixture
def pair(local, new_local):
    """One text in a space, and in `shared` under the same project, as an outsider saved it."""
    local.new_space(name="work")
    move(local, "billing", "work")
    inside = local.save(TEXT, project="billing")
    outside = (outsider := new_local("desktop")).save(TEXT, project="billing")
    exchange(local, outsider)
    return inside, outside


def test_nothing_pairs_across_spaces(local, pair):
    blog = local.save(TEXT, project="blog")
    report = local.quality()
    assert (report["exact_duplicate_pairs"], report["near_duplicate_pairs"]) == (0, 0)
    assert [{each["a"], each["b"]} for each in report["cross_project_leakage"]] == [{pair[1], blog}]
    for decide in (local.review_merge, local.review_archive):
        with pytest.raises(Refusal, match="different spaces"):
            decide(keep=pair[0], ids=[pair[1]])


def test_it_offers_to_move_what_an_outsider_saved(ygg, local, pair, monkeypatch):
    monkeypatch.setenv("YGG_HOME", str(local.home.path))
    [issue] = local.review()["issues"]
    assert (issue["kind"], issue["ids"], issue["safe"]) == ("outside_space", [pair[1]], False)
    ygg("review", "--resolve", issue["id"])
    assert local.get(id=pair[1])["space"] == "work"
    assert local.review()["counts"] == {"exact_duplicate": 1}
    assert TEXT.encode() not in b"".join(lines_of(local, "shared"))
