"""Stores in this process that sync spaces through the real lanes, with no socket."""

import subprocess
from collections import deque

from tests.support import platforms
from ygg.store.log import changes
from ygg.store.log.replica import StoreHoldings
from ygg.system.places import projects
from ygg_sync.link.joining.survey import Agreed
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.multiplexer import Lanes

ACME = "github.com/acme/*"


def clone(folder, url):
    """A checkout whose origin is `url`."""
    platforms.require("git")
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", url], check=True)
    return folder


def standing_in(local, folder):
    """Runs operations as a caller in that folder does."""
    place = projects.locate(folder)
    return lambda name, **given: local.engine.run(name, given, place=place)


def move(local, project, space):
    while local.move_some(project=project, space=space)["left"]:
        pass


def lanes_of(local, spaces, *, leads, topics=None):
    hello = frames.Hello(local.home.path.name)
    return Lanes(
        StoreHoldings(local.store), Agreed(spaces), hello, leads=leads, topics=topics or {}
    )


def sync(one, other, *spaces):
    """Until both are silent. Returns every frame that travelled."""
    ends = lanes_of(one, spaces, leads=True), lanes_of(other, spaces, leads=False)
    sent, waiting = [], deque()
    for _ in range(10_000):
        for number, end in enumerate(ends):
            waiting.extend((1 - number, data) for data in end.frames_to_send())
        if not waiting:
            assert all(end.in_sync for end in ends)
            return sent
        number, data = waiting.popleft()
        sent.append(data)
        ends[number].receive(data)
    raise AssertionError("the lanes never fall silent")


def lines_of(local, space=None):
    with local.store.read() as db:
        return [held.line for held in changes.stream(db, space)]
