"""A peer that asks for, and pushes into, a space that it was not granted."""

import typing

import pytest

from tests.support.spaces import lanes_of, lines_of, move, sync
from ygg.domain.keys import new_key
from ygg_sync import change, digest, roster
from ygg_sync.link.errors import LinkError
from ygg_sync.link.protocol import frames

TEXTS = {
    "shared": "The blog uses bun",
    "work": "Cents, never floats",
    "team": "Rebase, never merge",
}


@pytest.fixture
def ids(local):
    found = {"shared": "shared"}
    for name, text in TEXTS.items():
        found[name] = found.get(name) or local.new_space(name=name)["id"]
        move(local, f"{name}-project", name)
        local.save(text, project=f"{name}-project")
    return found


def every_body(local, space):
    held = [change.parse(line) for line in lines_of(local, space)]
    lines = [
        change.write(new_key(space), 1, "intruder", {"content": "Planted"}).line,
        *(change.tombstone(each.key).line for each in held),
    ]
    wanted = b"".join(each.id for each in held)
    joining = {f"member:{'a' * 64}": {"turn": 9, "state": "in"}}
    return [
        frames.Hello("intruder", spaces={space: frames.Offer()}),
        frames.Notices([frames.Notice(space, "a" * 64, roster.Entry(9, "removed"))]),
        frames.Members([change.write(roster.key_of(space), 1, "intruder", joining).line]),
        frames.Problem("give it"),
        frames.Check(),
        frames.Push(lines),
        frames.Compare([digest.ROOT]),
        frames.Trade([digest.ROOT], b""),
        frames.Fetch([digest.ROOT], wanted),
        frames.Ask("roots", space.encode()),
        frames.Ask("which", space.encode()),
        frames.Ack(1),
        frames.Children([digest.EMPTY] * digest.FANOUT),
        frames.Batch(lines, wanted, wanted),
        frames.Answer(space.encode()),
    ]


@pytest.mark.parametrize("leads", [True, False])
@pytest.mark.parametrize(
    ("granted", "lacked"), [("shared", "work"), ("team", "work"), ("team", "shared")]
)
def test_no_frame_gets_or_changes_a_space_that_the_peer_lacks(local, ids, granted, lacked, leads):
    granted, text, lacked = ids[granted], TEXTS[lacked], ids[lacked]
    before, bodies = lines_of(local), every_body(local, lacked)
    assert {type(body) for body in bodies} == set(typing.get_args(frames.Body))
    held = [change.id_of(line) for line in lines_of(local, lacked)]
    telling = [text.encode(), *held, digest.fingerprint_of(held).total, lacked.encode()]
    topics = {"which": lambda _question, space: space.encode()}
    for address in {frames.NO_SPACE, granted, lacked}:
        for body in bodies:
            victim = lanes_of(local, [granted], leads=leads, topics=topics)
            said = victim.frames_to_send()
            hello = frames.Hello("intruder", spaces=dict.fromkeys(ids.values(), frames.Offer()))
            try:
                for space, each in ((frames.NO_SPACE, hello), (address, body)):
                    victim.receive(
                        frames.addressed(space, frames.encode(frames.Frame(each, digest.EMPTY)))
                    )
                    victim.offer([change.parse(line) for line in before])
                    said += victim.frames_to_send()
            except LinkError:
                pass
            for space, data in map(frames.address_of, said):
                assert space in (frames.NO_SPACE, granted)
                plain = repr(frames.decode(data))
                assert [each for each in telling if repr(each)[2:-1] in plain] == []
    assert lines_of(local) == before


def test_a_peer_that_names_no_spaces_is_sent_no_text(local, ids):
    ours = lanes_of(local, ids.values(), leads=True)
    ours.receive(frames.encode(frames.Frame(frames.Hello("old"), digest.EMPTY)))
    ours.offer([change.parse(line) for line in lines_of(local)])
    said = [frames.address_of(data) for data in ours.frames_to_send()]
    assert [(space, type(frames.decode(data).body)) for space, data in said] == [
        (frames.NO_SPACE, frames.Hello)
    ]


def test_one_question_confirms_every_space(local, ids, new_local):
    other = new_local("server")
    sync(local, other, *ids.values())
    ours, theirs = (lanes_of(each, ids.values(), leads=each is local) for each in (local, other))

    def trade():
        for sender, receiver in ((ours, theirs), (theirs, ours)):
            for data in (sent := sender.frames_to_send()):
                receiver.receive(data)
            yield len(sent)

    while any(list(trade())):
        pass
    ours.confirm(lambda _: None)
    assert (list(trade()), ours.in_sync) == ([1, 1], True)
    other.save("Written and not yet pushed", project="work-project")
    ours.confirm(lambda _: None)
    list(trade())
    assert not ours.in_sync
