"""Real clients run the hooks that send a conversation's saves, with no daemon."""

import pytest

from tests.agents.real.world import HOSTS, call
from tests.support.repositories import bare, every_object

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]


@pytest.mark.parametrize("host", HOSTS)
def test_a_save_is_sent_or_the_client_is_told(user, host):
    memory = bare(user.home / "memory.git")
    user.ygg("config", "set", "autostart", "off")
    user.ygg("sync", "--repo", memory, "--runner", "--auto", "on")
    for verb in ("register", "hooks"):
        user.ygg(verb, "--host", host)
    if host == "codex":
        user.trust_codex_hooks()
    user.ask(host, "Note it", call(host, "ygg_remember", content="Glaze twice"))
    assert "Glaze twice" in every_object(memory)

    memory.rename(user.home / "away")
    (log := user.home / ".yggdrasil" / "logs" / "send.log").unlink(missing_ok=True)
    user.ask(host, "Note it", call(host, "ygg_remember", content="Wear gloves"))
    # On a busy machine, the hook's time may end before it knows the cause.
    assert "Run `ygg sync`" in log.read_text()
