"""The logic of syncing one space, with no socket and no clock: frames in, frames out.

Both sides run this class. The side that dialed "leads". Every frame carries its sender's root,
which is the fingerprint of all that it holds.

States, worked out from the fields and never stored:
    greeting     the peer's hello has not come, and only ours is sent
    busy         a request is queued or unanswered, or a round of reconciliation is open
    in sync      idle, and the roots are equal
    differing    idle, and the roots differ: the leader begins a round once the peer has no pushes
    stuck        a whole round stored nothing: no other begins until one of the roots changes

Events. After any of them, and after a change of the store, call `frames_to_send`:
    receive      a hello ends the greeting; a request is answered; a reply settles the oldest one
    offer        changes that are new here are queued, to be pushed
    check, ask   a request is queued, ahead of the pushes, which go ahead of the round

Invariants:
    - Each side's first frame is its only hello. A frame out of place raises ProtocolError.
    - Replies come in the order of their requests, and at most WINDOW of ours are unanswered.
    - Only the leader runs rounds, one at a time, so two never cross.
    - Changes are stored before they are acknowledged, so a session may end at any moment.
    - An idle side tells the peer of a new root once, and is then silent.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from ygg_sync import digest, reconcile
from ygg_sync.change import Change, Rejected, rank, tombstone
from ygg_sync.digest import Fingerprint
from ygg_sync.link.errors import PeerProblem, ProtocolError
from ygg_sync.link.protocol import frames
from ygg_sync.replica import Held, Replica, take_in
from ygg_sync.space_keys import is_bookkeeping

# Beyond this the queue is dropped: the roots then differ, and a round carries the changes.
MAX_QUEUE_BYTES = 2 * 1024 * 1024


class SendQueue:
    def __init__(self) -> None:
        self._changes: deque[Change] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._changes)

    def extend(self, changes: Sequence[Change]) -> None:
        if deleted := {change.key for change in changes if change.deleted}:
            # Text that was deleted while it waited must not travel.
            waiting = [*self.take(), *changes]
            changes = [change for change in waiting if change.deleted]
            changes += [
                change for change in waiting if not change.deleted and change.key not in deleted
            ]
        self._changes.extend(changes)
        self._bytes += sum(len(change.line) for change in changes)
        if self._bytes > MAX_QUEUE_BYTES:
            self.take()

    def take(self, limit_bytes: float = float("inf")) -> list[Change]:
        """The oldest changes, until the limit is passed."""
        taken, size = [], 0
        while self._changes and size < limit_bytes:
            taken.append(self._changes.popleft())
            size += len(taken[-1].line)
        self._bytes -= size
        return taken


# With two requests under way, one side reads the next batch while the other stores the last.
WINDOW = 2
BATCH_BYTES = 1024 * 1024

Answerer = Callable[[str, bytes], bytes | None]
"""Gets a topic and a question. None for a topic that is not known."""
OnAnswer = Callable[[bytes | None], None]


@dataclass(frozen=True)
class Awaited:
    request: frames.Request
    on_answer: OnAnswer | None = None
    counted_keys: int = 0
    """In a push."""


class Session:
    def __init__(
        self,
        replica: Replica,
        hello: frames.Hello,
        *,
        leads: bool,
        answer: Answerer = lambda *_: None,
    ) -> None:
        self.hello = hello
        self.leads = leads
        self.peer_hello: frames.Hello | None = None
        self.root = digest.EMPTY
        self.peer_root: Fingerprint | None = None
        self.awaiting: deque[Awaited] = deque()
        self.received = 0
        self.sent = 0
        self.last_rejected: Rejected | None = None
        self.told_of_twin = False
        self._replica = replica
        self._answer_topic = answer
        self._queue = SendQueue()
        self._unsent: deque[Awaited] = deque()
        self._outgoing: list[frames.Body] = [hello]
        self._round: reconcile.Round | None = None
        self._fruitless: tuple[Fingerprint, Fingerprint | None] | None = None
        self._peer_busy = False
        self._peer_stuck = False
        self._told: tuple[Fingerprint, bool, bool] | None = None

    @property
    def idle(self) -> bool:
        return not (self.awaiting or self._queue or self._unsent or self._round)

    @property
    def in_sync(self) -> bool:
        return self.idle and self.root == self.peer_root

    @property
    def stuck(self) -> bool:
        """The roots differ and a round changed nothing, so one side holds an invalid line."""
        if self.root == self.peer_root:
            return False
        return self._fruitless == (self.root, self.peer_root) if self.leads else self._peer_stuck

    def skip_greeting(self, peer_hello: frames.Hello) -> None:
        """For a session that shares a connection on which the hellos were already traded."""
        self.peer_hello, self._outgoing = peer_hello, []

    def offer(self, changes: Sequence[Change]) -> None:
        """Queue changes that are new on this machine."""
        self._queue.extend(changes)

    def check(self, *, twin: bool | None = None) -> None:
        """Ask for the peer's root, which also shows whether it is still there."""
        self._unsent.append(Awaited(frames.Check(twin)))

    def ask(self, topic: str, question: bytes, on_answer: OnAnswer) -> None:
        self._unsent.append(Awaited(frames.Ask(topic, question), on_answer))

    def receive(self, data: bytes) -> frames.Body:
        frame = frames.decode(data)
        body = frame.body
        if isinstance(body, frames.Problem):
            raise PeerProblem(body.message)
        if isinstance(body, frames.Hello) != (self.peer_hello is None):
            raise ProtocolError("a session must open with exactly one hello")
        self.peer_root, self._peer_busy, self._peer_stuck = frame.root, frame.busy, frame.stuck
        if isinstance(body, frames.Hello):
            self.peer_hello = body
        elif isinstance(body, frames.Members):
            self._store(body.lines)
        elif isinstance(body, frames.Notices):
            pass
        elif isinstance(body, frames.Request):
            self._outgoing.append(self._answer(body))
        elif self.awaiting:
            self._accept(self.awaiting.popleft(), body)
        else:
            raise ProtocolError("a reply came with no request")
        return body

    def encode(self, body: frames.Body) -> bytes:
        return frames.encode(frames.Frame(body, *self._state()))

    def frames_to_send(self, root: Fingerprint | None = None) -> list[bytes]:
        """Call after anything that happened. Pass the store's `root` if it was just read."""
        self.root = root or self._replica.fingerprints([digest.ROOT])[0]
        while self.peer_hello and len(self.awaiting) < WINDOW and (awaited := self._next_request()):
            self.awaiting.append(awaited)
            self._outgoing.append(awaited.request)
        bodies, self._outgoing = self._outgoing, []
        if bodies:
            self._told = self._state()
        return list(map(self.encode, bodies))

    def _state(self) -> tuple[Fingerprint, bool, bool]:
        return self.root, bool(self._queue), self.leads and self.stuck

    def _next_request(self) -> Awaited | None:
        if self._unsent:
            return self._unsent.popleft()
        if self._queue:
            taken = self._queue.take(BATCH_BYTES)
            return Awaited(frames.Push([each.line for each in taken]), None, _counted(taken))
        if awaited := self._advance_round() or self._begin_round():
            return awaited
        if self.idle and not self._outgoing and self._told != self._state():
            return Awaited(frames.Check())
        return None

    def _begin_round(self) -> Awaited | None:
        if not (self.leads and self.idle and self.peer_root) or self._peer_busy:
            return None
        if self.root == self.peer_root or self.stuck:
            return None
        self._round = reconcile.Round((self.root, self.peer_root))
        return self._advance_round()

    def _advance_round(self) -> Awaited | None:
        if self._round is None:
            return None
        while step := self._round.next_step():
            if request := self._request_for(step, self._round):
                return request
        if not self.awaiting:
            self._fruitless = None if self._round.progressed else self._round.roots
            self._round = None
        return None

    def _request_for(self, step: reconcile.Step, plan: reconcile.Round) -> Awaited | None:
        buckets = digest.bucket_ranges(step.nodes)
        match step:
            case reconcile.Compare():
                return Awaited(frames.Compare(step.nodes))
            case reconcile.Trade():
                return Awaited(frames.Trade(step.nodes, b"".join(self._replica.ids(buckets))))
            case reconcile.Fetch():
                return Awaited(frames.Fetch(step.nodes, b"".join(step.ids)))
            case reconcile.Send():
                ids = self._replica.ids(buckets) if step.ids is None else step.ids
                held, rest = self._replica.read(buckets, set(ids), BATCH_BYTES)
                if rest:
                    plan.transfers.append(reconcile.Send(step.nodes, rest))
                push = frames.Push(_tombstones_first(held))
                return Awaited(push, None, _counted(held)) if held else None

    def _answer(self, request: frames.Request) -> frames.Reply:
        match request:
            case frames.Check():
                if request.twin is not None:
                    self.told_of_twin = request.twin
                return frames.Ack()
            case frames.Push():
                keys = self._store(request.lines)
                return frames.Ack(len(keys), sum(map(is_bookkeeping, keys)))
            case frames.Compare():
                return frames.Children(self._replica.fingerprints(_below(request.nodes)))
            case frames.Trade():
                theirs = set(frames.split_ids(request.have))
                ours = set(self._replica.ids(digest.bucket_ranges(request.nodes)))
                return self._batch(request.nodes, ours - theirs, theirs - ours)
            case frames.Fetch():
                return self._batch(request.nodes, set(frames.split_ids(request.ids)), ())
            case frames.Ask():
                return frames.Answer(self._answer_topic(request.topic, request.question))

    def _batch(
        self, nodes: list[int], ids: Collection[bytes], want: Collection[bytes]
    ) -> frames.Batch:
        held, rest = self._replica.read(digest.bucket_ranges(nodes), ids, BATCH_BYTES)
        if want:
            # Do not send text that the peer has deleted: its tombstone is among the ids we lack.
            held = [change for change in held if tombstone(change.key).id not in want]
        self.sent += _counted(held)
        return frames.Batch(_tombstones_first(held), b"".join(rest), b"".join(sorted(want)))

    def _accept(self, awaited: Awaited, reply: frames.Reply) -> None:
        plan = self._round
        match awaited.request, reply:
            case frames.Check(), frames.Ack():
                pass
            case frames.Push(), frames.Ack(stored, rosters):
                self.sent += min(stored - rosters, awaited.counted_keys)
                if plan and stored:
                    plan.progressed = True
            case frames.Ask(), frames.Answer(answer) if awaited.on_answer:
                awaited.on_answer(answer)
            case frames.Compare(nodes), frames.Children(theirs) if plan:
                below = _below(nodes)
                if len(theirs) != len(below):
                    raise ProtocolError("a reply has the wrong number of fingerprints")
                plan.compared(below, self._replica.fingerprints(below), theirs)
            case ((frames.Trade(nodes) | frames.Fetch(nodes)), frames.Batch() as batch) if plan:
                if self._store(batch.lines):
                    plan.progressed = True
                if batch.want:
                    plan.transfers.append(reconcile.Send(nodes, frames.split_ids(batch.want)))
                if batch.rest:
                    plan.transfers.append(reconcile.Fetch(nodes, frames.split_ids(batch.rest)))
            case _:
                raise ProtocolError("a reply does not fit its request")

    def _store(self, lines: list[bytes]) -> set[str]:
        source = self.peer_hello.name if self.peer_hello else ""
        new, rejected = take_in(self._replica, lines, self, source)
        if rejected:
            self.last_rejected = rejected[-1]
        self.received += _counted(new)
        return {change.key for change in new}


def _counted(changes: Iterable[Change | Held]) -> int:
    return len({change.key for change in changes if not is_bookkeeping(change.key)})


def _below(nodes: list[int]) -> list[int]:
    return [child for node in nodes for child in digest.children(node)]


def _tombstones_first(held: list[Held]) -> list[bytes]:
    lines = [change.line for change in held]
    return sorted(lines, key=rank, reverse=True)
