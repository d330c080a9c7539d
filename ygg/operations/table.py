"""The one table of operations. The daemon and a process without one both run them through it.

An operation is a function of a Context and named arguments. Its line here says where it lives and
how it is run. The function is imported only when it is run, so a client reads this table at no
cost, while mypy still checks each call, and each method of `Client`, against its signature.
"""

import importlib
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Self,
    TypeVar,
    overload,
)

from ygg.errors import Refusal

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Unloaded(SimpleNamespace):
    """Stands for a package, and imports each of its modules when that is first named."""

    def __getattr__(self, name: str) -> Any:
        module = importlib.import_module(f"{self.package}.{name}")
        return Unloaded(package=module.__name__) if hasattr(module, "__path__") else module


if TYPE_CHECKING:
    import ygg.mirrors.instructions.blocks
    import ygg.mirrors.vault.copies
    import ygg.mirrors.vault.vault
    import ygg.operations.hooks.brief
    import ygg.operations.hooks.handovers
    import ygg.operations.hooks.identity
    import ygg.operations.hooks.injection
    import ygg.operations.hooks.prompt_hook
    import ygg.operations.hooks.tool_hook
    import ygg.operations.hooks.week
    import ygg.operations.maintenance.overview
    import ygg.operations.maintenance.repositories
    import ygg.operations.memories.delete
    import ygg.operations.memories.edit
    import ygg.operations.memories.listing
    import ygg.operations.memories.recall
    import ygg.operations.memories.relate
    import ygg.operations.memories.remember
    import ygg.operations.placing.moving
    import ygg.operations.placing.projects
    import ygg.operations.placing.spaces
    import ygg.operations.review.actions
    import ygg.operations.review.journal
    import ygg.operations.review.quality
    import ygg.operations.review.queue
    import ygg.operations.tools.calls
    from ygg.store.context import Context
else:
    ygg = Unloaded(package="ygg")

OPERATIONS: dict[str, "Operation[..., Any]"] = {}


class Operation(Generic[Arguments, Result]):
    writes = False

    def __init__(
        self,
        load: "Callable[[], Callable[Concatenate[Context, Arguments], Result]]",
        *,
        project: Literal["meant", "located", "to_save_in"] | None = None,
        is_short: bool = False,
    ) -> None:
        self.load = load
        self.project = project
        """The function of `naming` that reads its `project`; without one, it is taken literally.

        Only an operation that defaults to the caller's project reads a folder's name as that:
        `reset --project api` must mean the same in any folder.
        """
        self.has_one_snapshot = is_short or not self.writes
        """A long write must see what other processes store meanwhile."""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name
        OPERATIONS[name] = self

    @overload
    def __get__(self, table: None, _: type) -> Self: ...
    @overload
    def __get__(self, table: "Operations", _: type) -> Callable[Arguments, Result]: ...
    def __get__(self, table: "Operations | None", _: type) -> object:
        return partial(table.call, self.name) if table else self


class Write(Operation[Arguments, Result]):
    writes = True


class Operations:
    """Each attribute runs one operation through `call`. Arguments are given by name."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call

    remember = Write(
        lambda: ygg.operations.memories.remember.remember, project="to_save_in", is_short=True
    )
    search = Operation(lambda: ygg.operations.memories.recall.search, project="meant")
    relevant = Operation(lambda: ygg.operations.memories.recall.relevant)
    bootstrap = Operation(lambda: ygg.operations.memories.recall.bootstrap, project="meant")
    list_memories = Operation(lambda: ygg.operations.memories.listing.list_memories)
    get = Operation(lambda: ygg.operations.memories.listing.get)
    show = Operation(lambda: ygg.operations.memories.listing.show)
    find_hash = Operation(lambda: ygg.operations.memories.listing.find_hash)
    history = Operation(lambda: ygg.operations.memories.edit.history)
    edit = Write(lambda: ygg.operations.memories.edit.edit, project="located", is_short=True)
    revert = Write(lambda: ygg.operations.memories.edit.revert)
    relations = Operation(lambda: ygg.operations.memories.relate.relations)
    relate = Write(lambda: ygg.operations.memories.relate.relate)
    unrelate = Write(lambda: ygg.operations.memories.relate.unrelate)
    supersede = Write(lambda: ygg.operations.memories.relate.supersede)
    delete = Write(lambda: ygg.operations.memories.delete.delete)
    plan_reset = Operation(lambda: ygg.operations.memories.delete.plan_reset)
    reset = Write(lambda: ygg.operations.memories.delete.reset)
    list_projects = Operation(lambda: ygg.operations.placing.projects.list_projects)
    near_projects = Operation(
        lambda: ygg.operations.placing.projects.near_projects, project="meant"
    )
    current_project = Operation(lambda: ygg.operations.placing.projects.current_project)
    part_project = Write(lambda: ygg.operations.placing.projects.part_project)
    set_project = Write(lambda: ygg.operations.placing.projects.set_project, project="located")
    merge_projects = Write(lambda: ygg.operations.placing.projects.merge_projects)
    list_spaces = Operation(lambda: ygg.operations.placing.spaces.list_spaces)
    contested_projects = Operation(lambda: ygg.operations.placing.spaces.contested_projects)
    new_space = Write(lambda: ygg.operations.placing.spaces.new_space)
    set_space = Write(lambda: ygg.operations.placing.spaces.set_space)
    accept_space = Write(lambda: ygg.operations.placing.spaces.accept_space)
    set_leaving = Write(lambda: ygg.operations.placing.spaces.set_leaving)
    leave_space = Write(lambda: ygg.operations.placing.spaces.leave_space)
    plan_move = Operation(lambda: ygg.operations.placing.moving.plan_move, project="located")
    plan_joining = Operation(lambda: ygg.operations.placing.moving.plan_joining)
    move_some = Write(lambda: ygg.operations.placing.moving.move_some, project="located")
    stats = Operation(lambda: ygg.operations.maintenance.overview.stats)
    summary = Operation(lambda: ygg.operations.maintenance.overview.summary)
    health = Operation(lambda: ygg.operations.maintenance.overview.health)
    model_status = Operation(lambda: ygg.operations.maintenance.overview.model_status)
    reindex = Write(lambda: ygg.operations.maintenance.overview.reindex)
    embed_missing = Write(lambda: ygg.operations.maintenance.overview.embed_missing)
    facets = Operation(lambda: ygg.operations.memories.listing.facets)
    count_memories = Operation(lambda: ygg.operations.memories.listing.count_memories)
    brief = Operation(lambda: ygg.operations.hooks.brief.brief, project="meant")
    sync_identity = Write(lambda: ygg.operations.hooks.identity.sync_identity)
    injection = Operation(lambda: ygg.operations.hooks.injection.injection, project="meant")
    answer_hook = Operation(lambda: ygg.operations.hooks.prompt_hook.answer_hook, project="meant")
    answer_tool_hook = Operation(lambda: ygg.operations.hooks.tool_hook.answer_tool_hook)
    this_week = Operation(lambda: ygg.operations.hooks.week.this_week)
    saved_this_week = Operation(lambda: ygg.operations.hooks.week.saved_this_week)
    save_handover = Write(lambda: ygg.operations.hooks.handovers.save_handover)
    list_handovers = Operation(lambda: ygg.operations.hooks.handovers.list_handovers)
    erase_handovers = Write(lambda: ygg.operations.hooks.handovers.erase_handovers)
    read_tool = Operation(lambda: ygg.operations.tools.calls.read_tool, project="meant")
    write_tool = Write(
        lambda: ygg.operations.tools.calls.write_tool, project="meant", is_short=True
    )
    review = Operation(lambda: ygg.operations.review.queue.review)
    quality = Operation(lambda: ygg.operations.review.quality.quality)
    near_duplicates = Operation(lambda: ygg.operations.review.quality.near_duplicates)
    review_merge = Write(lambda: ygg.operations.review.actions.review_merge)
    review_archive = Write(lambda: ygg.operations.review.actions.review_archive)
    review_dismiss = Write(lambda: ygg.operations.review.actions.review_dismiss)
    review_accept = Write(lambda: ygg.operations.review.actions.review_accept)
    review_move = Write(lambda: ygg.operations.review.actions.review_move)
    review_apply = Write(lambda: ygg.operations.review.actions.review_apply)
    review_steps = Operation(lambda: ygg.operations.review.journal.review_steps)
    review_undo = Write(lambda: ygg.operations.review.journal.review_undo)
    repositories = Operation(lambda: ygg.operations.maintenance.repositories.repositories)
    sync_repositories = Write(lambda: ygg.operations.maintenance.repositories.sync_repositories)
    forget_repository = Write(lambda: ygg.operations.maintenance.repositories.forget_repository)
    space_names = Operation(lambda: ygg.operations.maintenance.repositories.space_names)
    space_standing = Operation(lambda: ygg.operations.maintenance.repositories.space_standing)
    materialize = Write(lambda: ygg.mirrors.vault.copies.materialize)
    exposing_blocks = Operation(lambda: ygg.mirrors.instructions.blocks.exposing_blocks)
    vault_status = Operation(lambda: ygg.mirrors.vault.vault.vault_status)
    set_vault = Write(lambda: ygg.mirrors.vault.vault.set_vault)
    sync_vault = Write(lambda: ygg.mirrors.vault.vault.sync_vault)


def lookup(name: str) -> "Operation[..., Any]":
    if name not in OPERATIONS:
        raise Refusal(f"there is no operation {name!r}. After an update, run `ygg restart`")
    return OPERATIONS[name]
