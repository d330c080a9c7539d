"""The operation behind the hooks: the memories that one event adds to a conversation."""

from collections.abc import Sequence

from ygg.domain.jsontype import Json
from ygg.operations.brief import brief
from ygg.operations.injection import injection
from ygg.store.context import Context


def answer_hook(
    context: Context,
    project: str,
    with_brief: bool = False,
    prompt: str = "",
    shown: Sequence[str] = (),
    settings: dict[str, str] | None = None,
) -> Json:
    """`settings` are those in the hook's environment, which is not the daemon's."""
    own = settings or {}
    texts, ids = [], []
    if with_brief:
        tokens, limit = own.get("brief_tokens"), own.get("bootstrap_limit")
        opening = brief(context, project, tokens, limit, list_left_out=False)
        texts.append(opening["text"])
        ids += opening["ids"]
    added = injection(
        context, prompt, project, [*shown, *ids], own.get("recall_limit"), count_use=True
    )
    texts.append(added["text"])
    return {"text": "\n".join(filter(None, texts)), "ids": ids + added["ids"]}
