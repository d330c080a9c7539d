"""Where a chat can go on, and what a new conversation is told of it."""

import os
from contextlib import closing, suppress

import msgspec

from ygg.domain import chat as chats
from ygg.domain import chat_text
from ygg.domain.chat import Chat
from ygg.domain.shapes import Resumption
from ygg.errors import NotFound, Refusal
from ygg.importers.transcripts import files
from ygg.operations.chats import finding
from ygg.store.chats import index, sources
from ygg.store.chats.index import Row
from ygg.store.context import Context
from ygg.store.placing.model_rules import ModelRules, why_skipped
from ygg.store.placing.projects import Projects
from ygg.system.places.projects import Place


def plan_resume(context: Context, id: str, host: str | None = None) -> Resumption:
    """The chat's own host opens its transcript, if that is here. Any other way takes `notes`."""
    with finding.view(context) as seen:
        row = finding.one(seen, id)
        assert seen
        if not (chat := index.chat(seen.db, row.key)):
            raise NotFound(f"the chat {chats.id_of(row.key)} is damaged. Run `ygg repair`")
        about = chat.heading
        plan = Resumption(
            id=chats.id_of(row.key), host=host or about.host, session_id="", folder="", notes=[]
        )
        if plan["host"] == about.host and (folder := _folder_of_transcript(chat)):
            return {**plan, "session_id": about.session, "folder": folder}
        if space := _forbidding(context, seen, row, chat):
            raise Refusal(
                f"{why_skipped(space)}, and ygg cannot tell which one an agent uses. "
                f"`ygg chats show {plan['id']}` prints the chat"
            )
        folder = _folder_of_project(context, seen, row, chat)
    return {**plan, "folder": folder, "notes": chat_text.digest(chat)}


def _folder_of_transcript(chat: Chat) -> str:
    """Most hosts look for a conversation only from the folder in which it began."""
    about = chat.heading
    found = files.of_session(about.host, about.session) if about.host in files.HOSTS else []
    return next(filter(_is_folder, (each.directory for each in found)), "")


def _forbidding(context: Context, seen: finding.View, row: Row, chat: Chat) -> str | None:
    """As in distilling, each place where it worked counts, and an unknown one may be any."""
    rules, (places, is_placed) = ModelRules(seen.projects), _places(seen, row)
    found = [rules.forbidding(chat.heading.project, space=row.home)]
    with context.store.read() as db:
        found += [rules.forbidding(Projects(db, each).here, place=each) for each in places]
    found += [] if is_placed else [rules.forbidding(space=id) for id in rules.strict]
    return next(filter(None, found), None)


def _folder_of_project(context: Context, seen: finding.View, row: Row, chat: Chat) -> str:
    """The current folder if it is in the project, else one in which a chat of the project began.

    Failing that, the current folder will do if an agent there may see the chat anyway.
    """
    project, here = seen.projects.resolve(chat.heading.project), seen.projects.here
    folder = context.place.folder if context.place else ""
    if folder and seen.projects.same(project, here):
        return folder
    family = seen.projects.family(project)
    with closing(index.newest_first(seen.db)) as every:
        for each in (row, *(each for each in every if each.project_key in family)):
            for start in _places(seen, each)[0][:1]:
                if _is_folder(start.top):
                    return start.top
    with suppress(NotFound), finding.view(context, seen_from=here) as from_here:
        if finding.one(from_here, chats.id_of(row.key)) and folder:
            return folder
    raise Refusal(f"an agent in this folder may not see that chat. Run this in {project!r}")


def _places(seen: finding.View, row: Row) -> tuple[list[Place], bool]:
    """With whether they are all. Another machine's chat was sent only if it had just the one."""
    for _, source in sources.own(seen.db, [chats.stem_of(row.key)]).values():
        return msgspec.convert(source.places, list[Place]), source.is_placed
    return [], True


def _is_folder(path: str) -> bool:
    return os.path.isabs(path) and os.path.isdir(path)
