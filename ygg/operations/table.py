"""The one table of operations. Each line is a method of `ygg.Client`; see `declaration.py`."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from ygg.errors import Refusal
from ygg.operations.declaration import OPERATIONS, Job, Operation, StoreJob, Unloaded, Write
from ygg.system.home import Home
from ygg.system.places.projects import Place
from ygg.system.settings import Settings

if TYPE_CHECKING:
    import ygg.mirrors.instructions.blocks
    import ygg.mirrors.vault.copies
    import ygg.mirrors.vault.vault
    import ygg.operations.chats.activity
    import ygg.operations.chats.continuing
    import ygg.operations.chats.finding
    import ygg.operations.chats.recording
    import ygg.operations.follow
    import ygg.operations.hooks.brief
    import ygg.operations.hooks.handovers
    import ygg.operations.hooks.identity
    import ygg.operations.hooks.prompt_hook
    import ygg.operations.hooks.tool_hook
    import ygg.operations.hooks.unsent
    import ygg.operations.hooks.week
    import ygg.operations.link_summary
    import ygg.operations.linking
    import ygg.operations.machines
    import ygg.operations.maintenance.backups
    import ygg.operations.maintenance.overview
    import ygg.operations.maintenance.repair
    import ygg.operations.maintenance.repositories
    import ygg.operations.memories.bulk
    import ygg.operations.memories.delete
    import ygg.operations.memories.edit
    import ygg.operations.memories.history_erasure
    import ygg.operations.memories.keyed
    import ygg.operations.memories.listing
    import ygg.operations.memories.recall
    import ygg.operations.memories.relate
    import ygg.operations.memories.remember
    import ygg.operations.memories.shortcuts
    import ygg.operations.placing.moving
    import ygg.operations.placing.projects
    import ygg.operations.placing.space_jobs
    import ygg.operations.placing.spaces
    import ygg.operations.restore.restore
    import ygg.operations.review.actions
    import ygg.operations.review.journal
    import ygg.operations.review.quality
    import ygg.operations.review.queue
    import ygg.operations.syncing
    import ygg.operations.tokens
    import ygg.operations.tools.calls
    from ygg.store.context import Context
else:
    ygg = Unloaded(package="ygg")

_PROJECT, _CURRENT = ("project",), ("current_project",)


class Operations(ABC):
    home: Home
    settings: Settings
    engine_url: str
    """The address of another home's daemon, if that is the one to use."""

    @abstractmethod
    def place(self) -> Place:
        """Where the caller stands."""

    @abstractmethod
    def call(self, name: str, /, **arguments: Any) -> Any:
        """Run an operation by its name."""

    @abstractmethod
    def call_here(self, name: str, arguments: dict[str, Any]) -> Any:
        """The same, in this process."""

    @abstractmethod
    def post(
        self, path: str, body: object = None, *, timeout_s: float | None = None, start: bool = True
    ) -> Any:
        """For what only the daemon can do, such as linking."""

    @abstractmethod
    def in_process(self) -> AbstractContextManager["Context"]:
        """The store, opened here: for long jobs that need this process's files or terminal."""

    @abstractmethod
    def may_start_daemon(self) -> bool: ...

    @abstractmethod
    def start_daemon(self) -> None: ...

    @abstractmethod
    def stop_daemon(self) -> None: ...

    @abstractmethod
    def wake_link(self, *, wait: bool) -> None:
        """Start the daemon of a home that has peers, or repositories that it syncs by itself."""

    # Memories
    remember = Write(
        lambda: ygg.operations.memories.remember.remember,
        project="to_save_in",
        defaults=_PROJECT,
        is_short=True,
    )
    recall = Operation(
        lambda: ygg.operations.memories.recall.search, project="meant", defaults=_CURRENT
    )
    search = Operation(
        lambda: ygg.operations.memories.recall.search, project="meant", defaults=_PROJECT + _CURRENT
    )
    browse = Operation(lambda: ygg.operations.memories.recall.browse)
    relevant = Operation(lambda: ygg.operations.memories.recall.relevant)
    bootstrap = Operation(
        lambda: ygg.operations.memories.recall.bootstrap, project="meant", defaults=_PROJECT
    )
    list = Operation(lambda: ygg.operations.memories.listing.list_memories)
    get = Operation(lambda: ygg.operations.memories.listing.get)
    show = Operation(lambda: ygg.operations.memories.listing.show)
    find_hash = Operation(lambda: ygg.operations.memories.listing.find_hash)
    history = Operation(lambda: ygg.operations.memories.edit.history)
    edit = Write(lambda: ygg.operations.memories.edit.edit, project="located", is_short=True)
    revert = Write(lambda: ygg.operations.memories.edit.revert)
    erase_history = Write(lambda: ygg.operations.memories.history_erasure.erase_history)
    pin = Job(lambda: ygg.operations.memories.shortcuts.pin)
    unpin = Job(lambda: ygg.operations.memories.shortcuts.unpin)
    archive = Job(lambda: ygg.operations.memories.shortcuts.archive)
    unarchive = Job(lambda: ygg.operations.memories.shortcuts.unarchive)
    relations = Operation(lambda: ygg.operations.memories.relate.relations)
    relate = Write(lambda: ygg.operations.memories.relate.relate)
    unrelate = Write(lambda: ygg.operations.memories.relate.unrelate)
    supersede = Write(lambda: ygg.operations.memories.relate.supersede)
    delete = Write(lambda: ygg.operations.memories.delete.delete)
    change_many = Write(lambda: ygg.operations.memories.bulk.change_many)
    undo = Write(lambda: ygg.operations.review.journal.undo)
    plan_reset = Operation(lambda: ygg.operations.memories.delete.plan_reset)
    reset = Write(lambda: ygg.operations.memories.delete.reset)

    # Projects and spaces
    projects = Operation(lambda: ygg.operations.placing.projects.list_projects)
    near_projects = Operation(
        lambda: ygg.operations.placing.projects.near_projects, project="meant"
    )
    project_here = Operation(lambda: ygg.operations.placing.projects.current_project)
    current_project = Job(lambda: ygg.operations.placing.space_jobs.current_project)
    off = Job(lambda: ygg.operations.placing.space_jobs.off)
    on = Job(lambda: ygg.operations.placing.space_jobs.on)
    part_project = Write(lambda: ygg.operations.placing.projects.part_project)
    set_project = Write(lambda: ygg.operations.placing.projects.set_project, project="located")
    merge_projects = Write(lambda: ygg.operations.placing.projects.merge_projects)
    spaces = Operation(lambda: ygg.operations.placing.spaces.list_spaces)
    contested_projects = Operation(lambda: ygg.operations.placing.spaces.contested_projects)
    new_space = Write(lambda: ygg.operations.placing.spaces.new_space)
    set_space = Write(lambda: ygg.operations.placing.spaces.set_space)
    accept_space = Write(lambda: ygg.operations.placing.spaces.accept_space)
    set_leaving = Write(lambda: ygg.operations.placing.spaces.set_leaving)
    leave_space = Job(lambda: ygg.operations.placing.space_jobs.leave_space)
    erase_space = Write(lambda: ygg.operations.placing.spaces.leave_space)
    plan_move = Job(lambda: ygg.operations.placing.space_jobs.plan_move)
    move_project = Job(lambda: ygg.operations.placing.space_jobs.move_project)
    preview_move = Operation(lambda: ygg.operations.placing.moving.plan_move, project="located")
    move_some = Write(lambda: ygg.operations.placing.moving.move_some, project="located")

    # The store as a whole
    export = StoreJob(lambda: ygg.operations.maintenance.backups.export_file)
    backup = StoreJob(lambda: ygg.operations.maintenance.backups.back_up)
    backups = Job(lambda: ygg.operations.maintenance.backups.paths)
    backup_health = Job(lambda: ygg.operations.maintenance.backups.health)
    restore = Job(lambda: ygg.operations.restore.restore.restore)
    repair = Job(lambda: ygg.operations.maintenance.repair.repair)
    remove_damaged = Job(lambda: ygg.operations.maintenance.repair.remove_damaged)
    stats = Operation(lambda: ygg.operations.maintenance.overview.stats)
    summary = Operation(lambda: ygg.operations.maintenance.overview.summary)
    health = Operation(lambda: ygg.operations.maintenance.overview.health)
    model_status = Operation(lambda: ygg.operations.maintenance.overview.model_status)
    reindex = Write(lambda: ygg.operations.maintenance.overview.reindex)
    embed_missing = Write(lambda: ygg.operations.maintenance.overview.embed_missing)
    facets = Operation(lambda: ygg.operations.memories.listing.facets)
    count_memories = Operation(lambda: ygg.operations.memories.listing.count_memories)
    list_ids = Operation(lambda: ygg.operations.memories.listing.list_ids)

    # Agents
    brief = Operation(lambda: ygg.operations.hooks.brief.brief, project="meant", defaults=_PROJECT)
    sync_identity = Write(lambda: ygg.operations.hooks.identity.sync_identity)
    injection = Operation(lambda: ygg.operations.hooks.prompt_hook.injection, project="meant")
    answer_hook = Operation(lambda: ygg.operations.hooks.prompt_hook.answer_hook, project="meant")
    answer_tool_hook = Operation(lambda: ygg.operations.hooks.tool_hook.answer_tool_hook)
    unsent = Operation(lambda: ygg.operations.hooks.unsent.unsent)
    this_week = Operation(lambda: ygg.operations.hooks.week.this_week)
    saved_this_week = Operation(lambda: ygg.operations.hooks.week.saved_this_week)
    save_handover = Write(lambda: ygg.operations.hooks.handovers.save_handover)
    handovers = Operation(lambda: ygg.operations.hooks.handovers.list_handovers, defaults=_CURRENT)
    erase_handovers = Write(
        lambda: ygg.operations.hooks.handovers.erase_handovers, defaults=_CURRENT
    )
    read_tool = Operation(lambda: ygg.operations.tools.calls.read_tool, project="meant")
    write_tool = Write(
        lambda: ygg.operations.tools.calls.write_tool, project="meant", is_short=True
    )
    read_keys = Operation(
        lambda: ygg.operations.memories.keyed.read_keys, project="meant", defaults=_PROJECT
    )
    write_keys = Write(
        lambda: ygg.operations.memories.keyed.write_keys, project="to_save_in", defaults=_PROJECT
    )

    # The hosts' own notes
    follow_status = Operation(lambda: ygg.operations.follow.follow_status)
    follow_on = StoreJob(lambda: ygg.operations.follow.follow_on)
    follow_off = StoreJob(lambda: ygg.operations.follow.follow_off)

    # Tokens
    tokens = Operation(lambda: ygg.operations.tokens.list_tokens)
    new_token = Write(lambda: ygg.operations.tokens.new_token, project="meant")
    revoke_token = Write(lambda: ygg.operations.tokens.revoke_token)
    waiting_client = Operation(lambda: ygg.operations.tokens.waiting_client)
    approve_client = Write(lambda: ygg.operations.tokens.approve_client, project="meant")
    read_with_token = Operation(lambda: ygg.operations.tools.calls.read_with_token)
    write_with_token = Write(lambda: ygg.operations.tools.calls.write_with_token, is_short=True)

    # Chats
    chats = Operation(lambda: ygg.operations.chats.finding.list_chats, project="located")
    search_chats = Operation(lambda: ygg.operations.chats.finding.search_chats, project="located")
    activity = Operation(lambda: ygg.operations.chats.activity.activity)
    show_chat = Operation(lambda: ygg.operations.chats.finding.show_chat)
    chats_status = Operation(lambda: ygg.operations.chats.recording.chats_status)
    chats_on = StoreJob(lambda: ygg.operations.chats.recording.chats_on)
    read_chats = StoreJob(lambda: ygg.operations.chats.recording.read_chats)
    chats_off = Write(lambda: ygg.operations.chats.recording.chats_off, in_caller=True)
    forget_chats = Write(
        lambda: ygg.operations.chats.recording.forget_chats, project="located", in_caller=True
    )
    plan_resume = StoreJob(lambda: ygg.operations.chats.continuing.plan_resume)
    settle_chats = Write(lambda: ygg.operations.chats.recording.settle_chats)

    # Review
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

    # Other machines
    link = Job(lambda: ygg.operations.linking.link)
    link_via = Job(lambda: ygg.operations.linking.link_via)
    left_behind = Operation(lambda: ygg.operations.link_summary.left_behind)
    link_summary = Operation(lambda: ygg.operations.link_summary.link_summary)
    link_outcome = Operation(lambda: ygg.operations.link_summary.link_outcome)
    sync_peers = Job(lambda: ygg.operations.linking.sync_peers)
    sync_all = Job(lambda: ygg.operations.syncing.sync_all)
    invite = Job(lambda: ygg.operations.machines.invite)
    wait_for_link = Job(lambda: ygg.operations.machines.wait_for_link)
    cancel_code = Job(lambda: ygg.operations.machines.cancel_code)
    unlink = Job(lambda: ygg.operations.machines.unlink)
    peers = Job(lambda: ygg.operations.machines.peers)
    machines = Job(lambda: ygg.operations.machines.machines)
    machine = Job(lambda: ygg.operations.machines.machine)
    rename_machine = Job(lambda: ygg.operations.machines.rename_machine)
    revoke = Job(lambda: ygg.operations.machines.revoke)
    share_space = Job(lambda: ygg.operations.machines.share_space)
    unshare_space = Job(lambda: ygg.operations.machines.unshare_space)
    repositories = Operation(lambda: ygg.operations.maintenance.repositories.repositories)
    sync_repositories = Write(
        lambda: ygg.operations.maintenance.repositories.sync_repositories, in_caller=True
    )
    forget_repository = Write(
        lambda: ygg.operations.maintenance.repositories.forget_repository, in_caller=True
    )
    space_names = Operation(lambda: ygg.operations.maintenance.repositories.space_names)
    space_standing = Operation(lambda: ygg.operations.maintenance.repositories.space_standing)

    # Notes
    materialize = Job(lambda: ygg.operations.memories.shortcuts.materialize)
    write_note = Write(lambda: ygg.mirrors.vault.copies.materialize)
    exposing_blocks = Operation(lambda: ygg.mirrors.instructions.blocks.exposing_blocks)
    vault_status = Operation(lambda: ygg.mirrors.vault.vault.vault_status)
    set_vault = Write(lambda: ygg.mirrors.vault.vault.set_vault)
    sync_vault = Write(lambda: ygg.mirrors.vault.vault.sync_vault)


def lookup(name: str) -> "Operation[..., Any]":
    if name not in OPERATIONS:
        raise Refusal(f"there is no operation {name!r}. After an update, run `ygg restart`")
    return OPERATIONS[name]
