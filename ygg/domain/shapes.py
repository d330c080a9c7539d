"""What operations return: typed dictionaries, which each edge prints or sends as JSON.

Times are Unix seconds.
"""

from typing import Any, Literal, NotRequired, TypedDict

# The types that help and tools suggest. A memory may have any other.
TYPES = ("decision", "lesson", "convention", "fix", "project_status", "follow_up", "reference")


class Record(TypedDict):
    id: str
    content: str
    memory: str
    project: str
    scope: str
    type: str
    memory_type: str
    source: str
    tags: list[str]
    user_id: str
    namespace: str
    confidence: float | None
    importance: float
    created_at: float
    updated_at: float
    access_count: int
    last_accessed_at: float | None
    pinned: bool
    archived: bool
    conflict: bool
    local: bool
    space: str
    author: str | None
    teammate: str | None
    """The author, unless that is one of the person's own machines."""
    by: str
    host: str | None
    stated_at: float
    """These three: who wrote the present text (person, agent or import), where and when."""
    subject: str | None
    outdated_by: str | None
    """The id of the newest memory of its subject, if that is another."""
    waits: bool
    """It stays archived until a person approves it in `review`."""
    when: str | None
    files: list[str]
    file_marks: dict[str, str]
    """The files that are `changed` or `gone` in the caller's checkout."""
    package: str | None
    branch: str | None
    change: str
    metadata: dict[str, Any]
    note: NotRequired[str]
    """After a write that did not simply go where its project's memories do: what happened."""


class Keyed(TypedDict):
    """What a framework's key holds."""

    key: str
    text: str
    size: int
    """Of the text in bytes, also where that is left out."""
    change: str
    created_at: float
    updated_at: float
    score: float | None


class KeyWrite(TypedDict):
    """With neither `text` nor `to`, it deletes the key."""

    key: str
    text: NotRequired[str]
    to: NotRequired[str]
    """A new name, which has to be free."""
    base: NotRequired[str]
    """The `change` that the key must still have. Empty if it must not exist."""


class Hit(Record):
    score: float
    lexical_score: float
    vector_score: NotRequired[float]
    nearest: NotRequired[bool]
    explain: NotRequired[dict[str, Any]]
    earlier_than: NotRequired[str]
    """The id of a newer memory that likely replaces it."""
    newer: NotRequired[Record]
    """That memory, or else a newer one on the same subject, if it is not among the hits."""


class Saved(Record):
    event: str
    content_hash: NotRequired[str]
    similar: NotRequired[list[dict[str, Any]]]
    """One that it seems to replace comes first, and has the reason as `replaced`."""
    replaces: NotRequired[list[str]]
    """The ids of the older memories of its subject, which are no longer current."""
    error: NotRequired[str]
    """Of a fix: the failure that ygg had just seen, and has added to its cue."""
    missing_files: NotRequired[list[str]]
    """Those of its files that are not in the checkout."""
    near_project: NotRequired[str]
    """Of a project's first memory: an older project whose name is much the same."""
    relations: NotRequired[list[dict[str, str]]]


class HistoryEntry(TypedDict):
    change: str
    at: float
    node: str
    by: NotRequired[str]
    host: NotRequired[str]
    """These two are there if an agent made the change."""
    set: dict[str, Any]
    replaces: NotRequired[list[str]]


class Related(TypedDict):
    rel_type: str
    other_id: str
    other_content: str
    other_archived: bool
    created_at: float


class Relations(TypedDict):
    outgoing: list[Related]
    incoming: list[Related]


class Shown(Record):
    earlier_than: NotRequired[str]
    newer: NotRequired[Record]
    relations: Relations
    versions: NotRequired[list[HistoryEntry]]


class Peer(TypedDict):
    name: str
    fingerprint: str
    address: str
    connected: bool
    in_sync: bool
    pending: int
    last_contact: float | None
    error: str | None
    warnings: list[str]
    received: int
    sent: int
    spaces: list[str]
    space_ids: list[str]
    conflict_ids: list[str]
    needs_terminal: bool
    has_unlinked: bool


class LeftBehind(TypedDict):
    """Memories that a link does not carry."""

    space: str
    """Empty for the named spaces of a machine that does not tell which."""
    memories: int | None
    """None if it does not tell how many."""


Need = Literal["consent", "passphrase", "address"] | None


class SetupStep(TypedDict):
    """A command that makes one machine more like another."""

    what: str
    arguments: list[str]
    """Those after `ygg`."""
    needs: Need
    """What a person has to give or check."""


class LinkOutcome(TypedDict):
    stayed_here: list[LeftBehind]
    stayed_there: list[LeftBehind]
    setup_here: list[SetupStep]
    setup_there: list[SetupStep]
    """These two are empty, unless the other machine gave all of its spaces."""


class Linked(Peer, LinkOutcome):
    pass


class SyncedAll(TypedDict):
    in_sync: bool
    received: int
    sent: int
    behind: list[tuple[str, str]]
    warnings: list[tuple[str, str]]
    """Both hold the name of a machine or place, and what is to be said of it."""


class Machine(TypedDict):
    name: str
    fingerprint: str
    revoked: bool
    is_this: bool
    direct: bool
    through: list[str]
    meets: bool
    spaces: list[str]
    space_ids: list[str]
    version: str | None
    by_git: bool
    last_contact: float | None
    unheard: list[str]


class Exposed(TypedDict):
    """A repository or bundle that carries a space of a revoked machine."""

    location: str
    kind: str
    encrypted: bool
    paused: bool


class Revoked(TypedDict):
    name: str
    fingerprint: str
    spaces: list[str]
    space_ids: list[str]
    heard: list[str]
    not_heard: list[str]
    kept: list[str]
    parted: list[str]
    """These two: the members that only it had introduced, and that stay linked or do not."""
    repositories: list[Exposed]


class Passage(TypedDict):
    """Text for an agent's context, and the memories that it holds."""

    text: str
    tokens: int
    ids: list[str]


class Week(TypedDict):
    """What the hooks gave agents on this machine in the last seven days."""

    briefs: int
    recalled: int
    """Memories beside prompts."""
    fixes: int
    file_notes: int
    nudges: int
    saves_after_nudges: int
    """The nudges that a new memory followed within ten minutes."""


BriefReason = Literal["pinned", "global", "convention", "status", "follow_up", "ranked"]
"""The first three are standing rules. `ranked` ones compete for the room that is left."""


class BriefEntry(TypedDict):
    id: str
    why: BriefReason
    project: str
    type: str
    content: str
    """On one line, and cut if it is long."""
    tokens: int
    file_marks: dict[str, str]


class LeftOutEntry(BriefEntry):
    cause: Literal["no_room", "follow_up_cap", "bootstrap_limit"]


class Brief(Passage):
    budget: int
    entries: list[BriefEntry]
    """One for each of `ids`."""
    left_out: list[LeftOutEntry]
    """The first of those that were passed over, in the order that they would come."""
    left_out_count: str
    """Of all, such as "14" or "1000+". Empty for none."""
    rules_left_out: int


class Project(TypedDict):
    name: str
    private: bool
    local: bool
    memories: int
    space: NotRequired[str]
    """Only of a project in a named space."""


class CurrentProject(TypedDict):
    name: str
    why: str
    folder: str
    package: str | None
    branch: str | None
    remotes: list[str]
    """Of every repository that counts as this project."""
    inside: list[str]
    """For a submodule, the projects around it."""
    off: NotRequired[bool]
    """Whether `ygg off` holds here."""


class Holder(TypedDict):
    name: str
    fingerprint: str
    state: Literal["holds", "pending", "left", "removed", "unreached"]
    """The last two keep an old copy: it was taken out, or no link or repository leads to it."""


class SpaceSummary(TypedDict):
    id: str
    name: str
    memories: int
    projects: list[str]
    rules: list[str]
    local_models: bool
    waiting: dict[str, str]
    """What `accept_space` would take: each rule or claim, and how to show it."""
    state: Literal["holds", "leaving", "removed"]
    """This machine's own."""
    machines: list[str]
    """Its other members."""
    pending: list[str]
    """Those of them that are not known to have it yet."""
    cut_off: list[str]
    """Machines that keep an old copy: they were taken out, or no link leads to them."""
    roster: list[Holder]
    """Every other machine that is or was a member."""
    repositories: list[str]
    chats: int
    local_chats: int
    """Those of its projects that only this machine has. They are not among `chats`."""
    sends_chats: bool
    """Whether this machine's chats are sent within it."""


class Leaving(SpaceSummary):
    kept_by: list[str]
    """The members and repositories that have just confirmed that they have all of it."""
    away: list[str]
    """Those that may lack its last changes."""


class Audience(TypedDict):
    """The machines, repositories and named tokens that a move concerns."""

    gain: list[str]
    erase: list[str]
    keep: list[str]
    """They no longer sync, and keep an old copy."""


class MovePlan(Audience):
    project: str
    space: str
    memories: int
    sources: list[str]
    space_ids: list[str]
    """Of the sources and the target."""
    stay_local: int
    cut_relations: int
    handovers: int
    """Those that go along, since they reach nobody new."""
    local_handovers: int
    """Those that are kept on this machine, and erased on the others."""
    local_chats: int
    """Those that leave their space, and become local."""
    lapsing_tokens: list[str]


class Move(MovePlan):
    away: list[str]
    """The linked machines and repositories that could not be brought into sync."""


class Joining(Audience):
    """What follows when some memories join a project."""

    space: str
    space_id: str
    memories: int
    """How many of them change their space."""
    stay_local: int
    cut_relations: int


class Skipped(TypedDict):
    id: str
    reason: str


class Changed(TypedDict):
    action: str
    dry_run: bool
    changed: list[str]
    """After a move to another space, these are the new ids."""
    unchanged: list[str]
    """Those that were so already."""
    skipped: list[Skipped]
    examples: list[Record]
    """The first few of `changed`, as they were before."""
    spaces: list[str]
    """Those that they were in."""
    can_undo: bool
    undo: str | None
    """What `undo` takes."""
    move: NotRequired[Joining]
    copies: NotRequired[list[str]]
    handovers: NotRequired[list[str]]
    archived: NotRequired[list[str]]
    chats: NotRequired[list[str] | None]
    """These four are of a delete, as in `Deleted`. None means that chats were not searched."""


class Undone(TypedDict):
    batch: str
    restored: list[str]
    skipped: list[Skipped]
    """Those that keep something that the step did, or that are gone."""


class Sharing(Peer):
    """A machine, after it was made a member of a space or taken out of it."""

    space: SpaceSummary


class MoveStep(TypedDict):
    moved: int
    left: int


class Deleted(TypedDict):
    deleted: int
    id: str
    copies: list[str]
    handovers: list[str]
    """Those that quoted it, and were erased with it."""
    chats: NotRequired[list[str]]
    archived: NotRequired[list[str]]
    """Older memories of the same key of a framework."""


class HistoryErased(TypedDict):
    id: str
    """The memory's new id."""
    texts: int
    """How many earlier ones it had."""
    copies: list[str]
    handovers: list[str]
    chats: list[str] | None
    """These three are as in `Deleted`."""


class ResetPlan(TypedDict):
    ids: list[str]
    projects: dict[str, int]
    spaces: list[str]
    """The named ones, whose other members lose the memories too."""
    newest: list[Record]
    handovers: list[str]
    chats: int
    """Those of the same projects, which stay."""


class ListedHandover(TypedDict):
    id: str
    space: str
    project: str
    host: str
    machine: str
    branch: str
    commit: str
    is_uncommitted: bool
    at: float
    task: str
    latest: str
    answer: str
    todos: list[str]
    files: list[str]
    more_files: int
    failed_command: str
    error: str
    passed_later: bool


class HandoverSaved(TypedDict):
    id: str | None
    """None if nothing has been said since hand-overs were erased."""
    retry_in_s: float
    """Above 0, it was too soon after the last write, and nothing was written."""


class LostChange(TypedDict):
    change: str
    key: str
    """Empty if the memory or chat is not known."""
    is_shown: bool
    """Whether it is there all the same, with a gap in its history."""


class Repaired(TypedDict):
    found: list[str]
    """What was wrong. Empty for a sound store."""
    memories: int
    chats: int
    recovered: dict[str, int]
    """How many changes came from each file, repository or machine."""
    lost: list[LostChange]
    unnamed_loss: bool
    """More may be gone than `lost` can name."""
    warnings: list[str]
    damaged_files: list[str]
    """Kept until `remove_damaged`, or the next delete."""


class Exported(TypedDict):
    path: str
    changes: int


class BackedUp(Exported):
    kept: int
    removed: list[str]
    held_back: list[str]
    """Old enough to go, but they hold what the store lacks and nobody deleted."""
    of_other_homes: int
    """Backups in the same folder that this home never removes."""


class BackupHealth(TypedDict):
    folder: str | None
    times: list[float]
    """Of this home's files, newest first."""
    sound_at: float | None
    """The time of the newest that is still as it was written."""
    faults: list[str]
    """What is wrong with each that is newer than that."""


class Restored(TypedDict):
    id: str
    new_id: str
    why: Literal["deleted", "moved", "missing"]
    """Someone deleted it, it moved to a space that is not here, or neither: it was lost."""
    project: str
    space: str
    content: str


class Restoration(TypedDict):
    dry_run: bool
    restored: int
    memories: list[Restored]
    records: int
    """How many records of projects and spaces come with them."""
    already_here: int
    in_left_spaces: int
    in_other_namespaces: int
    chats: list[dict[str, str]]
    """The `id`, `project`, `space` and `title` of each that comes back, or gets missing turns."""
    chats_already_here: int
    chats_left_out: dict[str, int]
    """How many, by the reason."""
    failed: list[dict[str, str]]
    """The `id` of each that cannot come back, and the `reason`."""
    faults: list[str]
    """The damage that was found in the source."""


class Evidence(TypedDict, total=False):
    similarity: float
    versions: list[HistoryEntry]
    proposal: str


class Issue(Evidence):
    id: str
    kind: str
    reason: str
    safe: bool
    action: str
    keep: str | None
    ids: list[str]
    records: list[Record]


class Queue(TypedDict):
    total: int
    safe: int
    counts: dict[str, int]
    warnings: list[str]
    undo: str | None
    issues: list[Issue]


class Decided(TypedDict):
    batch: str
    kept: str | None
    archived: list[str]


class ReviewStep(TypedDict):
    batch: str
    at: float
    action: str
    """`archived`, `dismissed`, `accepted`, or an action of `change_many`."""
    memories: int
    """How many it did that to."""
    id: str
    """The first of those or, if it was accepted, the memory that was made."""
    content: str


class ListedChat(TypedDict):
    id: str
    host: str
    session_id: str
    machine: str
    project: str
    space: str
    """`local` unless it is sent to other machines."""
    branch: str | None
    title: str
    started_at: int
    ended_at: int
    snippet: str
    """In a search, the lines that match. In a list, how it ended."""
    turn: int
    """The number of the turn that matches, from 1."""


class ShownChat(ListedChat):
    commit: str
    turns: list[dict[str, Any]]


class FollowStatus(TypedDict):
    on: bool
    problems: list[str]
    """The first few files that the last import could not take whole, each with the reason."""


class FollowedNotes(FollowStatus):
    sources: list[str]
    added: int
    updated: int
    archived: int
    restored: int
    spaces: dict[str, int]
    """How many were added in each, by its name."""
    skipped: list[dict[str, Any]]
    kept_local: list[dict[str, Any]]


class Event(TypedDict):
    at: float
    by: str
    host: str
    machine: str
    chat: NotRequired[ListedChat]
    memory: NotRequired[Record]


class Activity(TypedDict):
    events: list[Event]
    has_more: bool
    problem: str | None
    """Why the chats could not be read."""


class ChatsStatus(TypedDict):
    on: bool
    sync: list[str]
    """The spaces within which this machine's chats are sent."""
    chats: int
    local: int
    """How many of them are on no other machine."""
    read_at: float | None
    problems: list[dict[str, str]]
    """The `file` of each of the first few that could not be read whole, and the `reason`."""
    unreadable: int
    """How many such files there are."""


class ChatsRead(ChatsStatus):
    found: int
    added: int
    updated: int
    skipped: list[dict[str, Any]]


class Resumption(TypedDict):
    id: str
    host: str
    session_id: str
    """Empty unless the host can open its own transcript."""
    folder: str
    notes: list[str]
    """Otherwise, what a new conversation starts from."""


class NewToken(TypedDict):
    name: str
    token: str


class ListedClient(TypedDict):
    calls_itself: str
    """Untrusted text."""
    returns_to: str
    """The host that got its token."""
    refreshed_at: float | None


class ListedToken(TypedDict):
    name: str
    space: str | None
    project: str | None
    read_only: bool
    chats: bool
    created_at: float
    client: ListedClient | None
    """For a remote client that was approved."""
    lapsed: str | None
    """Why it opens nothing now, although it was not revoked."""
