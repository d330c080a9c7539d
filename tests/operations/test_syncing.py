import pytest

from tests.support.households import held, save
from ygg.errors import YggError


@pytest.mark.needs("git")
def test_what_a_machine_brings_goes_on_to_the_stick_and_a_bundle_is_named(house, tmp_path):
    laptop, desk = house.chain("laptop", "desk")
    stick, bundle = tmp_path / "stick.git", tmp_path / "carried.bundle"
    laptop.client.sync_repositories(repo=stick, init=True)
    save(desk, "Use cents")  # No link runs before the laptop asks, as with one that is dialled.
    assert held(laptop) == []
    assert laptop.client.sync_all()["in_sync"]
    other = house.new("other")
    other.client.sync_repositories(repo=stick)
    assert held(other) == [("Use cents", "shared")]

    laptop.client.sync_repositories(bundle=bundle)
    save(laptop, "Round half up")
    done = laptop.client.sync_all()
    assert (done["in_sync"], [name for name, _ in done["behind"]]) == (False, [str(bundle)])


def test_a_cancelled_code_links_nothing(house):
    laptop, desk = house.new("laptop"), house.new("desk")
    code = laptop.client.invite()["code"]
    assert laptop.client.cancel_code() == {"cancelled": True}
    assert laptop.client.wait_for_link() == {"linked": False, "message": "the code was cancelled"}
    with pytest.raises(YggError):
        desk.client.link(code)
    assert (laptop.client.peers(), laptop.client.cancel_code()) == ([], {"cancelled": False})
