import pytest

from tests.promises import world

pytestmark = pytest.mark.needs("git")


@pytest.mark.parametrize("seed", range(8))
def test_the_promises_hold_among_many_machines(seed):
    with world.prepared() as template:
        failure = world.failure_of(seed, template)
    assert not failure, failure[1]
