"""The operation behind the hooks: the memories that one event adds to a conversation."""

from collections.abc import Sequence

from ygg.domain import framing
from ygg.domain.framing import label
from ygg.domain.jsontype import Json
from ygg.domain.memory import EXACT_SUBJECT
from ygg.domain.shapes import Hit, Passage, Record
from ygg.operations.chats import offering
from ygg.operations.hooks import applicability, news, nudges, recent_failures
from ygg.operations.hooks.brief import brief
from ygg.operations.hooks.loaded_files import already_loaded, is_imported
from ygg.operations.memories.recall import relevant
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
from ygg.system import activity
from ygg.system.places.projects import GLOBAL


def answer_hook(
    context: Context,
    project: str,
    with_brief: bool = False,
    prompt: str = "",
    shown: Sequence[str] = (),
    settings: dict[str, str] | None = None,
    marks: Sequence[str] = (),
    session: str = "",
    is_compacted: bool = False,
    is_trial: bool = False,
    host: str = "",
) -> Json:
    """`settings` are those in the hook's environment, which is not the daemon's.

    A trial counts no recall, and gives the whole `brief` too, with its reasons.
    """
    own = settings or {}
    texts, ids, opening = [], [], None
    if with_brief:
        tokens, limit = own.get("brief_tokens"), own.get("bootstrap_limit")
        opening = brief(
            context,
            project,
            tokens,
            limit,
            list_left_out=is_trial,
            session=session,
            is_compacted=is_compacted,
            host=host,
        )
        texts.append(opening["text"])
        ids += opening["ids"]
        arrived = news.start(context)
        recent_failures.tidy(context)
    else:
        arrived = news.since_brief(
            context, project, session, shown, marks, own.get("brief_tokens"), host
        )
        texts.append(arrived.text)
        ids += arrived.ids
    added = injection(
        context, prompt, project, [*shown, *ids], own.get("recall_limit"), not is_trial, host
    )
    pointer = offering.Offer()
    if prompt and framing.amount(context.settings, "recall_limit", own.get("recall_limit"), 1):
        pointer = offering.pointer(context, prompt, project, session, marks)
    texts += [added["text"], framing.wrapped([*pointer.lines])]
    nudge = nudges.Nudge()
    if nudges.are_on(context, own):
        nudge = nudges.for_prompt(context, prompt, project, marks)
    return {
        "text": "\n".join(filter(None, [*texts, nudge.text])),
        "ids": ids + added["ids"],
        "marks": [*nudge.marks, *pointer.marks, *arrived.marks],
        "counted": [
            *([activity.BRIEF] if with_brief and texts[0] else []),
            *(activity.RECALLED for _ in added["ids"]),
            *([activity.NUDGE] if nudge.text else []),
        ],
        **({"brief": opening} if is_trial else {}),
    }


MAX_MEMORIES = 10
# Nobody asked for these, so a long one gives its start and says where the rest is.
_ENTRY_CHARACTERS = 600


def injection(
    context: Context,
    prompt: str,
    project: str | None = None,
    exclude: Sequence[str] = (),
    limit: int | str | None = None,
    count_use: bool = False,
    host: str = "",
) -> Passage:
    """`exclude` holds the ids that this conversation was already shown.

    What `host` loads by itself is left out.
    """
    most = framing.amount(context.settings, "recall_limit", limit, MAX_MEMORIES)
    hits = []
    if most and prompt.strip():
        hits = relevant(
            context,
            prompt,
            current_project=project,
            exclude=exclude,
            limit=most,
            count_use=count_use,
        )
    # A rule and its rival are shown together, or the agent could not tell which one holds.
    mirrors = [each["id"] for each in hits if is_imported(each["source"])]
    if host and mirrors and not any("earlier_than" in each for each in hits):
        with context.store.read() as db:
            place = context.projects(db).place_in(project or GLOBAL)
            loaded = already_loaded(db, host, place, memories.get_many(db, mirrors).values())
        hits = [each for each in hits if each["id"] not in loaded]
    if not hits:
        return {"text": "", "tokens": 0, "ids": []}
    with context.store.read() as db:
        projects = context.projects(db)
    text = framing.wrapped(notes(hits, project, projects))
    return {"text": text, "tokens": framing.estimate_tokens(text), "ids": [h["id"] for h in hits]}


def _place(hit: Record, project: str | None, projects: Projects) -> str:
    is_own = hit["scope"] == "global" or applicability.is_own(
        projects, project or GLOBAL, hit["project"]
    )
    return ("" if is_own else "other project: ") + label(hit["project"])


def notes(hits: Sequence[Hit], project: str | None, projects: Projects) -> list[str]:
    """Memories for an agent in this project, in their frame."""
    meaning = [framing.EARLIER_MEANS] if any("earlier_than" in hit for hit in hits) else []
    return [*framing.notes([_entry(hit, project, projects) for hit in hits]), *meaning]


def _entry(hit: Hit, project: str | None, projects: Projects) -> str:
    text = " ".join(hit["content"].split())
    if (cut := len(text) - _ENTRY_CHARACTERS) > 0:
        text = f"{text[:_ENTRY_CHARACTERS]}… [cut: {cut} more characters; ygg_get has them]"
    origin = [
        _place(hit, project, projects),
        label(hit["package"] or ""),
        label(hit["type"]),
        label(hit["source"]),
        framing.day(hit["stated_at"]),
        framing.EARLIER if "earlier_than" in hit else "",
        framing.by(hit["teammate"]),
        label(hit["subject"] or "") if EXACT_SUBJECT in hit["metadata"] else "",
        applicability.limited_to(hit["type"], hit["files"]),
        *applicability.warnings(hit["file_marks"], is_in_conflict=hit["conflict"]),
    ]
    return framing.entry(origin, hit["id"], text)
