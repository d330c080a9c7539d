"""A peer hangs up when its grants change. A sync dials again, but not for ever."""

from tests.support.links import soon, started
from ygg_sync.link import contact


async def sync_after_hang_ups(new_local, monkeypatch, count):
    monkeypatch.setattr(contact, "REDIAL_WAITS_S", ())  # Only the sync may dial.
    serve, hang_ups = contact.Contact.serve, iter(range(count))

    async def hang_up_before_hello(self, connection):
        if next(hang_ups, None) is not None:
            connection.close()
        await serve(self, connection)

    async with started(new_local, "laptop", "desktop") as (laptop, desktop):
        await desktop.join(laptop)
        contacts = [*laptop.link._contacts.values(), *desktop.link._contacts.values()]
        monkeypatch.setattr(contact.Contact, "serve", hang_up_before_hello)
        for connection in contacts[0].live:
            connection.close()
        await soon(lambda: not any(each.connections for each in contacts))
        [peer] = await laptop.link.sync()
    return peer


async def test_a_sync_dials_again_after_a_hang_up_before_the_hello(new_local, monkeypatch):
    peer = await sync_after_hang_ups(new_local, monkeypatch, 1)
    assert (peer.in_sync, peer.error) == (True, None)


async def test_a_peer_that_always_hangs_up_is_not_in_sync(new_local, monkeypatch):
    peer = await sync_after_hang_ups(new_local, monkeypatch, 1000)
    assert (peer.in_sync, peer.connected) == (False, False)
    assert peer.error
