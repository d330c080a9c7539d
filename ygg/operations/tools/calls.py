"""The tools as operations, so that each transport only passes a call on.

An agent stands in one project. Other private projects are closed to it, by name and by id. What is
in another space does not exist for it, and neither does what its token does not open.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import structs

from ygg.domain import framing, times
from ygg.domain.chat import ID_PREFIX as CHAT_PREFIX
from ygg.domain.jsontype import Json
from ygg.domain.memory import project_key
from ygg.domain.origin import MCP_SOURCE
from ygg.domain.shapes import Related
from ygg.errors import Refusal
from ygg.mirrors.vault.copies import materialize
from ygg.operations.chats import offering
from ygg.operations.chats.finding import Selection
from ygg.operations.hooks import handovers
from ygg.operations.maintenance import overview
from ygg.operations.memories import edit, listing, recall, relate, remember
from ygg.operations.placing import project_lookup
from ygg.operations.review import actions
from ygg.operations.tools import arguments as tool_arguments
from ygg.operations.tools import results
from ygg.operations.tools.catalog import MAX_LIMIT, operation_for
from ygg.store import tokens
from ygg.store.context import Context
from ygg.store.placing import off_projects
from ygg.store.projections import memories
from ygg.store.writes.editing import fits
from ygg.store.writes.relating import check_edge
from ygg.system.caller import Agent
from ygg.system.places.projects import GLOBAL, Place
from ygg.system.text import one_line

_FOUND, _LISTED = 5, 30
_RELATIONS = ("solves", "supersedes", "contradicts")
_UPDATED_RELATIONS = ("solves", "supersedes", "coexists")


class _Agent:
    def __init__(
        self, context: Context, project: str | None, root: str | None, session: str
    ) -> None:
        off_projects.check(context, project)
        self.project = project or GLOBAL
        self.root, self.session = root, session
        # Over HTTP an agent has a project but no folder.
        if not context.grant:
            context = replace(context, place=context.place or Place(self.project))
        with context.store.read() as db:
            self._projects = context.projects(db)
        host, started_in, _ = context.agent or Agent()
        caller = Agent(host, session, started_in)
        self.context = replace(context, agent_in=self.project, agent=caller)
        self._closed = set(self._projects.hidden_from(project))

    def enter(self, project: str | None) -> str:
        name = self.project
        # With a token for a space, the project that it stands in by default may be closed too.
        if project or self.context.grant:
            with self.context.store.read() as db:
                given = project.strip() if project else name
                name = project_lookup.guessed(self.context, db, self._projects, given)
        if project_key(name) in self._closed and self._is_near(name):
            raise Refusal(f"{one_line(name)} is a private project, open only from its own folder")
        return name

    def enter_to_save(self, project: str | None) -> str:
        """Only in its own space or in `global`: it knows things that must not leave that space."""
        name = self.enter(project)
        with self.context.store.read() as db:
            # A path or a remote that is closed to the agent must not become a new project.
            meant = name
            if project and not self._projects.exists(name):
                meant = project_lookup.to_save_in(self.context, db, self._projects, project.strip())
        if not (self._is_near(name) and self._is_near(meant)):
            raise Refusal(
                f"nothing was saved: {one_line(project or name)} is not in this project's space. "
                "Leave the project out, or use global"
            )
        return name

    def _is_near(self, name: str) -> bool:
        """Whether the project is in the agent's own space, or is `global`."""
        if self.context.grant and self.context.grant.spaces:
            return True  # All that it opens is in one space.
        own, other = (set(self._projects.named_spaces(each)) for each in (self.project, name))
        return own == other or bool(own & other) or self._projects.same(name, GLOBAL)

    def or_near(self, found: str, project: str) -> str:
        """To an empty result in a project that does not exist, adds the one that may be meant."""
        with self.context.store.read() as db:
            if found != results.NO_MATCHES or self._projects.exists(project):
                return found
            near = project_lookup.near(self.context, db, self._projects, project)
        return "\n".join([found, *(f"There is a project {one_line(name)!r}." for name in near[:1])])

    def reach(self, reference: str) -> str:
        """The whole id."""
        with self.context.store.read() as db:
            memory = self.context.find(db, reference)
        if memory.project_key in self._closed:
            raise Refusal("that memory is in a private project, open only from its own folder")
        return memory.key

    def may_move(self, key: str, project: str) -> bool:
        """Whether the memory can join the project and stay in its space."""
        if not (project in (GLOBAL, self.project) or self._projects.exists(project)):
            raise Refusal(f"nothing was changed: there is no project {one_line(project)!r}")
        with self.context.store.read() as db:
            return fits(self.context.find(db, key), self._projects, project)

    def open_edges(self, edges: list[Related]) -> list[Related]:
        with self.context.store.read() as db:
            ends = memories.get_many(db, [edge["other_id"] for edge in edges])
            scope = self.context.scope(db)
        allowed = {
            key
            for key, memory in ends.items()
            if memory.project_key not in self._closed and scope.sees(memory)
        }
        return [edge for edge in edges if edge["other_id"] in allowed]


def _limit(asked: int) -> int:
    return max(1, min(asked, MAX_LIMIT))


def _health(agent: _Agent) -> str:
    return results.as_json({**overview.health(agent.context), "project": agent.project})


def _recall(
    agent: _Agent, query: str = "", limit: int | None = None, json: bool = False, **given: Any
) -> str:
    if not (query or given.keys() & {"type", "tag", "since", "until"}):
        raise Refusal("a search needs `query`, or else `type`, `tag`, `since` or `until` to list")
    for name, end in (("since", 0), ("until", 1)):
        if name in given:
            given[name] = times.span(given[name], agent.context.clock())[end]
    if limit is None:
        limit = _FOUND if query else _LISTED
    hits = recall.search(
        agent.context, query, current_project=agent.project, limit=_limit(limit), **given
    )
    found = results.of_hits(hits, json)
    # A program takes each record of the JSON for a memory, and a chat has no type or tag.
    if json or not query or given.keys() & {"type", "tag"}:
        return found
    room = results.BUDGET_CHARACTERS - len(found)
    wanted = Selection(*map(given.get, ("project", "since", "until")))
    chats = offering.matches(agent.context, query, wanted, _limit(limit), room, agent.session)
    return f"{found if hits else results.NO_MEMORIES}\n{chats}" if chats else found


def _search(agent: _Agent, project: str | None = None, **given: Any) -> str:
    name = agent.enter(project)
    return agent.or_near(_recall(agent, project=name, **given), name)


def _bootstrap(agent: _Agent, project: str | None = None, query: str = "", limit: int = 5) -> str:
    name = agent.enter(project)
    hits = recall.bootstrap(agent.context, name, query, _limit(limit))
    with agent.context.store.read() as db:
        handed = handovers.for_brief(agent.context, db, name)
    found = [agent.or_near(results.of_hits(hits, False), name)] if hits or not handed else []
    return "\n".join([*found, *framing.notes(handed)])


def _get(agent: _Agent, id: str, offset: int = 0) -> str:
    if id.strip().lower().startswith(CHAT_PREFIX):
        return offering.page(agent.context, id, max(offset, 0), results.BUDGET_CHARACTERS)
    key = agent.reach(id)
    shown = listing.show(agent.context, key)
    for way in ("outgoing", "incoming"):
        shown["relations"][way] = agent.open_edges(shown["relations"][way])
    return results.of_memory(shown, edit.history(agent.context, key), max(offset, 0))


def _remember(agent: _Agent, project: str | None = None, **given: Any) -> str:
    targets = {name: agent.reach(given[name]) for name in _RELATIONS if name in given}
    fields = {"source": MCP_SOURCE, **given, **targets}
    saved = remember.remember(agent.context, project=agent.enter_to_save(project), **fields)
    return results.of_save(saved)


def _update(agent: _Agent, id: str, project: str | None = None, **given: Any) -> str:
    if not (project or given.keys() - {"base"}):
        raise Refusal("say what to change, such as content, pinned, archived or supersedes")
    context, key, notes = agent.context, agent.reach(id), []
    others = {name: agent.reach(given.pop(name)) for name in _UPDATED_RELATIONS if name in given}
    if project and not agent.may_move(key, project := agent.enter_to_save(project)):
        if others or given:
            raise Refusal("nothing was changed: move it to that project in a call of its own")
        return _copy(agent, key, project)
    for other in others.values():
        check_edge(key, other)
    if "supersedes" in others and not given.get("pinned"):
        with context.store.read() as db:
            relate.check_succession(context, db, key, others["supersedes"])
    added = given.pop("tags", ())
    edited = edit.edit(context, key, tag=added, project=project, **given)
    for name, other in others.items():
        if name == "coexists":
            actions.review_dismiss(context, [edited["id"], other])
            notes.append(f"It and {other} both hold.")
        else:
            relate.relate(context, edited["id"], name, other)
            notes.append(f"It {name} {other}{' once it is approved' * edited['waits']}.")
    if edited["conflict"] and "content" in given:
        notes.append("Another edit crossed this one. Both texts are kept; `ygg review` settles it.")
    return "\n".join([*results.of_update(edited), *notes])


def _copy(agent: _Agent, key: str, project: str) -> str:
    """A move to another space would take its history along, and erase it for those left behind."""
    old = listing.get(agent.context, key)
    if old["teammate"]:
        raise Refusal("nothing was changed: that memory is a teammate's, and stays in its space")
    same = {"type": old["type"], "tags": old["tags"], "pinned": old["pinned"]}
    # Not its cue, which may quote an error that the agent has never read.
    noted = {"subject": old["subject"] or ""}
    saved = _remember(agent, project, content=old["content"], **same, **noted)
    return f"{saved}\nThis is a copy, for all who hold that space. {key} stays in its own."


def _materialize(agent: _Agent, id: str, **given: Any) -> str:
    if agent.context.grant:
        raise Refusal("a named token cannot write files")
    if agent.root is None:
        raise Refusal("this server has no folder to write notes in. Set YGG_VAULT_DIR for it")
    return str(materialize(agent.context, agent.reach(id), root=agent.root, **given)["path"])


_TOOLS: dict[str, Callable[..., str]] = {
    "ygg_health": _health,
    "ygg_recall": _recall,
    "ygg_search": _search,
    "ygg_bootstrap": _bootstrap,
    "ygg_get": _get,
    "ygg_remember": _remember,
    "ygg_update": _update,
    "ygg_materialize": _materialize,
}


def read_tool(
    context: Context,
    tool: str,
    given: Json,
    project: str | None = None,
    root: str | None = None,
    session: str = "",
) -> str:
    """`project` is the one that the agent stands in, and `root` the folder it may write in.

    `session` is its conversation, if the host says.
    """
    return _call("read_tool", tool, given, _Agent(context, project, root, session))


def write_tool(
    context: Context,
    tool: str,
    given: Json,
    project: str | None = None,
    root: str | None = None,
    session: str = "",
) -> str:
    return _call("write_tool", tool, given, _Agent(context, project, root, session))


def read_with_token(
    context: Context, token_id: str, tool: str, given: Json, stands_in: str, is_remote: bool
) -> str:
    """`stands_in` is the project that the URL names, or empty."""
    return _call("read_tool", tool, given, _holder(context, token_id, stands_in, is_remote))


def write_with_token(
    context: Context, token_id: str, tool: str, given: Json, stands_in: str, is_remote: bool
) -> str:
    agent = _holder(context, token_id, stands_in, is_remote)
    if agent.context.grant and agent.context.grant.read_only:
        raise Refusal("nothing was changed: this token only reads")
    return _call("write_tool", tool, given, agent)


def _holder(context: Context, token_id: str, project: str, is_remote: bool) -> _Agent:
    """The token is read again here, so that no call which waited outlasts a revocation."""
    if not (token := tokens.find(context.home, lambda each: each.id == token_id)):
        raise Refusal("this token was revoked")
    grant = structs.replace(token.grant, is_remote=is_remote or token.grant.is_remote)
    context = replace(context, user_id=grant.user_id, namespace=grant.namespace)
    context = replace(context, place=None, agent=None, grant=grant)
    with context.store.read() as db:
        projects = context.scope(db).projects
        name = project_lookup.located(context, db, projects, project) if project else grant.project
    return _Agent(context, name, None, "")


def _call(operation: str, tool: str, given: Json, agent: _Agent) -> str:
    if tool not in _TOOLS or operation_for(tool) != operation:
        raise Refusal(f"the daemon has no tool {tool[:40]!r}. After an update, run `ygg restart`")
    return _TOOLS[tool](agent, **tool_arguments.read(tool, given))
