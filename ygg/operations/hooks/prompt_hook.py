"""The operation behind the hooks: the memories that one event adds to a conversation."""

from collections.abc import Sequence

from ygg.domain.jsontype import Json
from ygg.operations.hooks import nudges
from ygg.operations.hooks.brief import brief
from ygg.operations.hooks.injection import injection
from ygg.store.context import Context
from ygg.system import activity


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
        )
        texts.append(opening["text"])
        ids += opening["ids"]
    added = injection(
        context, prompt, project, [*shown, *ids], own.get("recall_limit"), count_use=not is_trial
    )
    texts.append(added["text"])
    nudge = nudges.Nudge()
    if nudges.are_on(context, own):
        nudge = nudges.for_prompt(context, prompt, project, marks)
    return {
        "text": "\n".join(filter(None, [*texts, nudge.text])),
        "ids": ids + added["ids"],
        "marks": nudge.marks,
        "counted": [
            *([activity.BRIEF] if with_brief and texts[0] else []),
            *(activity.RECALLED for _ in added["ids"]),
            *([activity.NUDGE] if nudge.text else []),
        ],
        **({"brief": opening} if is_trial else {}),
    }
