"""The review queue. It is worked out from the memories each time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ygg.domain import framing
from ygg.domain.applicability import is_rule
from ygg.domain.dismissals import LARGEST_GROUP, is_dismissed, issue_id, seniority
from ygg.domain.memory import BY_EDIT, BY_MOVE, META, WAITS, Memory, fold
from ygg.domain.origin import REMOTE_HOST, Origin
from ygg.domain.shapes import Issue, Queue
from ygg.errors import Refusal
from ygg.operations.hooks import brief
from ygg.operations.memories.edit import history_entry
from ygg.operations.memories.listing import check_count
from ygg.operations.memories.records import file_marks, records
from ygg.operations.review import journal, proposals, stale
from ygg.operations.review.comparisons import Comparisons
from ygg.operations.review.issues import ACTIONS, MERGED_AT, OF_PLACE, ReviewIssue
from ygg.search import semantic
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories, queries
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import batches
from ygg.system.places.projects import GLOBAL, Place
from ygg.system.text import one_line
from ygg_sync.space_keys import LOCAL, SHARED, is_named

THRESHOLD = 0.95
_KEPT_BY = {
    BY_MOVE: "It moved to a space that this machine does not sync. This local copy was restored, "
    "or kept for an edit that the move did not know of.",
    BY_EDIT: "This local copy has an edit that was kept from shared, since the project belongs to "
    "a space that this machine does not sync.",
}
# More than the label of a line in a brief takes.
_LABEL_TOKENS = 25


def review(
    context: Context,
    project: str | None = None,
    kind: str | None = None,
    threshold: float = THRESHOLD,
    limit: int = 0,
) -> Queue:
    """The open issues, most urgent first. `limit` cuts the list but not the counts; 0 is all."""
    check_count("limit", limit, 0)
    check_kind(kind)
    with context.store.read() as db:
        crowding = _Crowding(context, db)
        found = open_issues(context, db, project, threshold, crowding.check)
        issues = [issue for issue in found if kind in (None, issue.kind)]
        return {
            "total": len(issues),
            "safe": sum(issue.safe for issue in issues),
            "counts": dict(Counter(issue.kind for issue in issues)),
            "warnings": crowding.warnings,
            "undo": journal.latest(db),
            "issues": describe(context, db, issues[: limit or None]),
        }


def check_kind(kind: str | None) -> None:
    if kind is not None and kind not in ACTIONS:
        raise Refusal(f"kind must be one of {', '.join(ACTIONS)}")


def open_issues(
    context: Context,
    db: Db,
    project: str | None,
    threshold: float | None,
    on_project: Callable[[list[Memory]], None] = lambda _: None,
) -> list[ReviewIssue]:
    """Without a threshold, only copies of one text count as duplicates."""
    if threshold is not None and not 0 < threshold <= 1:
        raise Refusal("threshold must be above 0 and at most 1")
    edges, ends = queries.edges_touching(db, queries.starts_of(db, "SOLVES", "CONTRADICTS"))
    live = [
        edge for edge in edges if not (ends[edge.from_key].archived or ends[edge.to_key].archived)
    ]
    solved = {edge.to_key: ends[edge.from_key] for edge in live if edge.type == "SOLVES"}
    issues = [*_waiting(context, db, project), *_edited_after_merge(context, db, project)]
    seen: set[str] = set()
    projects = Projects(db)
    comparisons = Comparisons(context.home.run / "comparisons.json", db, threshold, live)
    for own in _each_project(context, db, project):
        seen.update(memory.key for memory in own)
        issues += [_conflict(db, memory) for memory in own if memory.conflict]
        issues += outside_space(projects, own)
        # A framework's keys may well hold the same, and a merge would delete all but one of them.
        notes = [memory for memory in own if not memory.exact_subject]
        by_meaning = [] if threshold is None else semantic.near_pairs(context, notes, threshold)
        on_project(own)
        # What two packages or two branches both say is no copy: each needs its own.
        for beside in _by_place(notes):
            issues += comparisons.issues(beside, by_meaning)
            issues += stale.find(beside, solved, context.clock())
        issues += stale.by_files(own, file_marks(context, db, own, waits=True))
    comparisons.save(is_whole_store=project is None)
    declared = [
        ReviewIssue(
            "contradiction", "They were marked as contradicting.", sorted(pair, key=seniority)
        )
        for edge in live
        if edge.type == "CONTRADICTS" and not seen.isdisjoint((edge.from_key, edge.to_key))
        for pair in [(ends[edge.from_key], ends[edge.to_key])]
    ]
    proposed = [
        issue for issue in proposals.issues(context.home, db) if issue.memories[0].key in seen
    ]
    return _once_each(declared, proposed + issues)


def _each_project(context: Context, db: Db, project: str | None) -> Iterator[list[Memory]]:
    """Live memories, a project at a time, so that a large store is never in memory whole.

    A project that has some in several spaces comes once for each: nothing pairs across spaces.
    """
    projects = Projects(db)
    names = (
        memories.count_by(db, context.scope(db).all(), "project") if project is None else [project]
    )
    for family in sorted({tuple(projects.family(name)) for name in names}):
        apart = defaultdict(list)
        for memory in memories.by_age(
            db, context.scope(db).current(projects=family), None, oldest_first=True
        ):
            apart[side_of(memory)].append(memory)
        yield from apart.values()


def side_of(memory: Memory) -> str:
    """Its space, where `shared` and `local` count as one."""
    return memory.space if is_named(memory.space) else SHARED


def describe(context: Context, db: Db, issues: list[ReviewIssue]) -> list[Issue]:
    shown = {memory.key: memory for issue in issues for memory in issue.memories}
    by_key = dict(zip(shown, records(context, db, list(shown.values())), strict=True))
    return [
        {
            "id": issue_id(issue.memories),
            "kind": issue.kind,
            "reason": issue.reason,
            "safe": issue.safe,
            "action": ACTIONS[issue.kind],
            "keep": issue.keep,
            "ids": [memory.key for memory in issue.memories],
            "records": [by_key[memory.key] for memory in issue.memories],
            **issue.details,
        }
        for issue in issues
    ]


def _by_place(own: list[Memory]) -> Iterable[list[Memory]]:
    groups: dict[tuple[str, str], list[Memory]] = defaultdict(list)
    for memory in own:
        groups[memory.package, memory.branch].append(memory)
    return groups.values()


def _waiting(context: Context, db: Db, project: str | None) -> Iterator[ReviewIssue]:
    family = None if project is None else Projects(db).family(project)
    for memory in queries.noting(db, context.scope(db).all(projects=family, archived=True), WAITS):
        edges, ends = queries.edges_touching(db, [memory.key])
        replaced = [ends[each.to_key] for each in edges if each.type == "SUPERSEDES"]
        what = "pin" if memory.pinned else "global rule"
        reason = f"An agent saved this {what} after reading the web."
        if Origin.parse(memory.origin).host == REMOTE_HOST:
            reason = f"A remote client, which may have read the web, saved this {what}."
        reason += " Approve it only if you want it."
        reason += "".join(
            f" It would replace: {one_line(m.content, 200)}" for m in replaced if m != memory
        )
        yield ReviewIssue("approval", reason, [memory])


def _once_each(declared: list[ReviewIssue], found: list[ReviewIssue]) -> list[ReviewIssue]:
    """No merge is offered for memories that someone marked as contradicting."""
    opposed = {frozenset(memory.key for memory in issue.memories) for issue in declared}
    unique: dict[frozenset[str], ReviewIssue] = {}
    for issue in declared + found:
        keys = frozenset(memory.key for memory in issue.memories)
        merges = ACTIONS[issue.kind] in ("merge", "accept")
        is_decided = is_dismissed(issue.memories, of_place=issue.kind in OF_PLACE)
        is_open = issue.kind == "conflict" or not is_decided
        if is_open and not (merges and any(pair <= keys for pair in opposed)):
            unique.setdefault(keys, issue)
    urgency = list(ACTIONS)
    return sorted(unique.values(), key=lambda issue: (urgency.index(issue.kind), not issue.safe))


def outside_space(projects: Projects, own: list[Memory]) -> Iterator[ReviewIssue]:
    claiming = projects.named_spaces(own[0].project)
    if len(claiming) == 1:
        name = projects.spaces[claiming[0]].name
        reasons = {
            SHARED: f"The project is in the space {name}, but this was saved in shared. "
            "Moving it there erases it on machines outside that space.",
            LOCAL: f"The project is in the space {name}. This was kept on this machine, which did "
            "not sync that space then.",
        }
        for space, reason in reasons.items():
            strays = [m for m in own if m.space == space and is_stray(m) and not m.conflict]
            for some in batches(strays, LARGEST_GROUP):
                yield ReviewIssue("outside_space", reason, list(some))
    else:
        yield from (
            ReviewIssue("kept_here", _KEPT_BY[each.kept_here], [each])
            for each in own
            if each.kept_here in _KEPT_BY
        )


def is_stray(memory: Memory) -> bool:
    """In a project of a named space: whether its owner did not choose to keep it outside."""
    return memory.space == SHARED or bool(memory.kept_here)


def _conflict(db: Db, memory: Memory) -> ReviewIssue:
    folded = fold(changes.of_key(db, memory.key))
    versions = [history_entry(head) for head in (folded.heads if folded else ())]
    return ReviewIssue(
        "conflict", "It was edited in two places.", [memory], details={"versions": versions}
    )


def _edited_after_merge(context: Context, db: Db, project: str | None) -> Iterator[ReviewIssue]:
    family = None if project is None else Projects(db).family(project)
    archived = context.scope(db).all(projects=family, archived=True)
    for memory in queries.text_moved_on(db, archived, MERGED_AT):
        folded = fold(changes.of_key(db, memory.key))
        # Not if a person has restored it and archived it again.
        if folded and folded.stamps["archived"] == folded.stamps[META + MERGED_AT]:
            yield ReviewIssue(
                "edited_after_merge", "Review archived it, but it was edited too.", [memory]
            )


class _Crowding:
    """Gathers a warning for each project whose standing rules do not fit into its brief."""

    def __init__(self, context: Context, db: Db) -> None:
        self._context, self._db = context, db
        self._budget = framing.amount(context.settings, "brief_tokens", None, brief.MAX_TOKENS)
        self._global = memories.by_age(db, context.scope(db).of_project(GLOBAL), self._budget)
        self._missed_everywhere = self._missed(GLOBAL, "", [])
        self.warnings: list[str] = []
        if self._missed_everywhere:
            self._warn("every project", self._missed_everywhere)

    def check(self, own: list[Memory]) -> None:
        if not own or self._missed_everywhere or own[0].project_key == GLOBAL:
            return
        project = own[-1].project
        for package in sorted({"", *(memory.package for memory in own)}):
            if missed := self._missed(project, package, own):
                self._warn(one_line(f"{project} {package}"), missed)
                return

    def _missed(self, project: str, package: str, own: list[Memory]) -> int:
        rules = [memory for memory in own + self._global if is_rule(memory, package)]
        size = sum(framing.estimate_tokens(rule.content) + _LABEL_TOKENS for rule in rules)
        # Most projects are far from the limit, and need no trial.
        if not self._budget or 2 * size < self._budget:
            return 0
        context = replace(self._context, place=Place(project, package=package))
        return brief.compose(context, self._db, project, self._budget, 0)["rules_left_out"]

    def _warn(self, where: str, missed: int) -> None:
        self.warnings.append(
            f"The standing rules do not fit into the brief of {where}: it leaves out at least "
            f"{missed}. Shorten, unpin or archive some, or raise the setting brief_tokens "
            f"from {self._budget}."
        )
