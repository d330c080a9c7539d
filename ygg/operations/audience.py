"""Who else holds each space, as far as this machine knows."""

from collections import defaultdict

from ygg.errors import YggError
from ygg.git_sync.records import Records
from ygg.store.context import Context
from ygg_sync.link import grants
from ygg_sync.link.errors import LinkError
from ygg_sync.link.peers import PeerBook


def machines(context: Context) -> dict[str, list[str]]:
    """By space, the names of the linked machines that it is synced with."""
    try:
        peers = PeerBook(context.home.link / "peers.json").peers.values()
    except LinkError as error:
        raise YggError(str(error)) from None
    found = defaultdict(list)
    for peer in peers:
        for space in grants.in_common(peer):
            found[space].append(peer.name)
    return dict(found)


def repositories(context: Context) -> dict[str, list[str]]:
    """By space, the addresses of the remembered repositories and bundles."""
    found = defaultdict(list)
    for record in Records(context.home, context.settings).listed():
        found[record.space].append(str(record.location))
    return dict(found)


def holders(context: Context) -> defaultdict[str, set[str]]:
    """By space, both its machines and its repositories."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for space, names in (*machines(context).items(), *repositories(context).items()):
        found[space].update(names)
    return found
