"""The queue in figures: `ygg quality`, and the routes /quality and /near_duplicates."""

import re
from collections import Counter, defaultdict

from ygg.domain.jsontype import Json
from ygg.domain.memory import Memory
from ygg.operations.review import queue
from ygg.operations.review.issues import ReviewIssue
from ygg.search import semantic
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories, queries
from ygg.store.sqlite.sql import Db

# The counts are whole; the lists beside them are examples.
_LISTED = 100
_CUT_OFF = re.compile(r"(?:…|\w\.\.\.|[,(\[]|\s(?:and|or|but|because|the|of))\Z")
_TAIL_CHARACTERS = 16


def quality(context: Context, threshold: float = queue.THRESHOLD) -> Json:
    with context.store.read() as db:
        cut: list[str] = []

        def note_cut(own: list[Memory]) -> None:
            cut.extend(memory.key for memory in own if _looks_cut(memory.content))

        issues = queue.open_issues(context, db, None, threshold, note_cut)
        exact, near = _pairs(issues, "exact_duplicate"), _pairs(issues, "near_duplicate")
        leaked = _across_projects(context, db)
        live = context.scope(db).all()
        return {
            "total": memories.count(db, live),
            "archived": memories.count(db, context.scope(db).all(archived=True)),
            "embedded": semantic.status(context)["embedded"],
            "by_type": memories.count_by(db, live, "type"),
            "by_project": memories.count_by(db, live, "project"),
            "exact_duplicate_pairs": len(exact),
            "exact_duplicates": exact[:_LISTED],
            "near_duplicate_pairs": len(near),
            "near_duplicates": near[:_LISTED],
            "cross_project_leakage_pairs": len(leaked),
            "cross_project_leakage": leaked[:_LISTED],
            "truncated_count": len(cut),
            "truncated_ids": cut[:_LISTED],
            "near_dup_threshold": threshold,
            "issues": dict(Counter(issue.kind for issue in issues)),
        }


def near_duplicates(
    context: Context,
    project: str | None = None,
    threshold: float = queue.THRESHOLD,
    across_types: bool = False,
) -> Json:
    """`dense` says whether an embedding model took part. Each group is an issue of `review`."""
    with context.store.read() as db:
        groups = []
        for issue in queue.open_issues(context, db, project, threshold):
            own_type = issue.memories[0].type
            issue.memories = [
                each for each in issue.memories if across_types or each.type == own_type
            ]
            if issue.kind in ("exact_duplicate", "near_duplicate") and len(issue.memories) > 1:
                groups.append(issue)
        is_dense = semantic.status(context)["embedded"] > 0
        return {"dense": is_dense, "groups": queue.describe(context, db, groups)}


def _pairs(issues: list[ReviewIssue], kind: str) -> list[Json]:
    return [
        {"a": issue.keep, "b": other.key, "similarity": issue.details["similarity"]}
        for issue in issues
        if issue.kind == kind
        for other in issue.memories[1:]
    ]


def _across_projects(context: Context, db: Db) -> list[Json]:
    projects, pairs = Projects(db), []
    for text_hash in queries.same_text_across_projects(db, context.scope(db).all()):
        apart = defaultdict(list)
        for memory in memories.with_text_hash(db, text_hash):
            if context.owns(memory) and not memory.archived:
                apart[queue.side_of(memory)].append(memory)
        pairs += [
            {"a": first.key, "b": other.key, "projects": [first.project, other.project]}
            for first, *others in apart.values()
            for other in others
            if other.content == first.content and not projects.same(first.project, other.project)
        ]
    return pairs


def _looks_cut(text: str) -> bool:
    return text.count("```") % 2 == 1 or bool(_CUT_OFF.search(text.rstrip()[-_TAIL_CHARACTERS:]))
