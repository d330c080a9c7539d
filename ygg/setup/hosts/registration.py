"""Planning the changes to the hosts' files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ygg.agents.hosts import KINDS, PROMPT, STOP, Script
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.mirrors.instructions.file import BEGIN, END, InstructionFile
from ygg.setup import launch
from ygg.setup.hosts import config_file, entries, scripts
from ygg.setup.hosts.config_file import ConfigFile, Editor, InstallRecord
from ygg.setup.hosts.entries import Variables, Want
from ygg.setup.hosts.locations import SERVER, Host, all_hosts
from ygg.setup.plan import InstallPlan, Step
from ygg.system.home import Home

_HEADING = f"{BEGIN} (written by `ygg install`; edits up to the end mark are replaced) -->"
# For a host's user-level instruction file. It holds no memory, so it never needs erasing.
TEACHING = f"""\
{_HEADING}
## Memory

The MCP server `yggdrasil` is the user's memory across agents.

- Start each conversation with `ygg_bootstrap`, unless you were given ygg's brief already.
- Call `ygg_recall` before you decide what may have come up before, and when a command fails.
- Save lasting decisions, conventions and fixes with `ygg_remember`. Never save a secret.
- Where a tool takes `project`, give it the repository's name.
{END}"""


@dataclass(frozen=True)
class Wish:
    """What a verb wants done with each part of ygg in a host."""

    server: Want = Want.KEEP
    hooks: Want = Want.KEEP
    stop_hook: Want = Want.KEEP
    retire: bool = False
    """Take out every entry of the older tool."""
    older_kinds: tuple[str, ...] = ()
    """Take out its hooks of these kinds."""
    keep_homes: bool = False
    """Change only which program is run."""
    only_kind: str = ""
    """Of the command hooks, leave all others as they are."""

    def of(self, kind: str) -> Want:
        if self.only_kind not in ("", kind):
            return Want.KEEP
        return self.stop_hook if kind == STOP else self.hooks

    def instead_of_adding(self, want: Want) -> "Wish":
        server, hooks, stop_hook = (
            want if each is Want.ADD else each for each in (self.server, self.hooks, self.stop_hook)
        )
        return replace(self, server=server, hooks=hooks, stop_hook=stop_hook)


def chosen_hosts(keys: Sequence[str]) -> list[Host]:
    """Those that are named, found or not. With no names, all that are found."""
    return [host for host in all_hosts() if (host.key in keys if keys else host.is_found())]


def read(path: Path) -> Json:
    """For a look only: a file that cannot be parsed is reported by whoever would edit it."""
    with suppress(YggError):
        return ConfigFile(path).value
    return {}


def older_parts(host: Host) -> set[str]:
    """Which of the older tool's server, plugin and kinds of hook the host still runs."""
    settings = read(host.hooks.path) if host.hooks else {}
    parts = {entries.older_kind(handler) for *_, handler in entries.handlers(settings)} - {""}
    if any(entries.older_servers(host, read(path)) for path in host.server_files):
        parts.add("server")
    return parts | ({"plugin"} if entries.older_plugins(settings) else set())


def plan_host(plan: InstallPlan, host: Host, wish: Wish, home: Home, record: InstallRecord) -> None:
    older = older_parts(host)
    adds = Want.ADD in (wish.server, wish.hooks, wish.stop_hook)
    if adds and older and not wish.retire:
        plan.problems.append(
            f"{host.name} still runs yggdrasil-memory, and was left as it is. "
            "`ygg install --yes` imports that store and takes over"
        )
        return
    if wish.retire and STOP in older:
        wish = replace(wish, stop_hook=Want.ADD)
    if adds and host.has_plugin():
        plan.notes.append(f"{host.name} has ygg's plugin, which brings the server and the hooks.")
        wish = replace(wish.instead_of_adding(Want.REFRESH), stop_hook=wish.stop_hook)
    before, variables = len(plan.steps), None if wish.keep_homes else launch.environment(home)
    if wish.server in (Want.ADD, Want.REFRESH) and (misread := _misread(host, variables or {})):
        problem = f"{host.name} would take part of {misread} for a variable. Use a path without $"
        if adds or _may_hold_ours(host.server_files[0]):
            plan.problems.append(problem)
        return
    for path, editors in _editors(host, wish, variables, home).items():
        with _reporting(plan, host, path, is_needed=adds):
            if changes := ConfigFile(path).edited(editors)[1]:
                act = partial(config_file.edit, path, editors, record)
                plan.steps.append(Step(host.name, path, changes, act))
    if host.script and (script := host.about.script):
        wants = {host.script: wish.hooks, scripts.stop_script_beside(host.script): wish.stop_hook}
        for path, want in wants.items():
            with _reporting(plan, host, path, is_needed=True):
                plan.steps += _script_steps(host, script, path, want, variables, record)
    if host.instructions and wish.hooks is not Want.KEEP and not wish.only_kind:
        with _reporting(plan, host, host.instructions, is_needed=wish.hooks is Want.ADD):
            plan.steps += _teaching_steps(host, host.instructions, wish.hooks, record)
    changes = [change for step in plan.steps[before:] for change in step.changes]
    needs_trust = " hook: " if host.key in ("claude", "codex") else "add "
    if host.about.trust and any(needs_trust in change for change in changes):
        plan.notes.append(f"{host.name} {host.about.trust}.")


@contextmanager
def _reporting(plan: InstallPlan, host: Host, path: Path, *, is_needed: bool) -> Iterator[None]:
    """A file that cannot be edited is no problem if ygg has nothing in it and adds nothing."""
    try:
        yield
    except YggError as error:
        if is_needed or _may_hold_ours(path):
            plan.problems.append(f"{host.name}: {error}")


def _misread(host: Host, variables: Mapping[str, str]) -> str:
    """A path in which the host would expand something."""
    paths = [*launch.command(), *variables.values()]
    return next((path for path in paths if re.search(host.about.server.expands, path)), "")


def _editors(host: Host, wish: Wish, variables: Variables, home: Home) -> dict[Path, list[Editor]]:
    editors: dict[Path, list[Editor]] = defaultdict(list)
    for path in host.server_files if wish.server is not Want.KEEP or wish.retire else ():
        is_first = path == host.server_files[0]
        if is_first or _may_hold_ours(path):
            want = (wish if is_first else wish.instead_of_adding(Want.REFRESH)).server
            editors[path].append(partial(entries.edit_server, host, want, variables))
            if wish.retire:
                editors[path].append(partial(entries.retire_servers, host))
    if hooks := host.hooks:
        if kinds := KINDS if wish.retire else wish.older_kinds:
            editors[hooks.path].append(partial(entries.retire_hooks, kinds))
        if wish.retire:
            editors[hooks.path].append(entries.retire_plugins)
        for kind in KINDS:
            if (want := wish.of(kind)) is not Want.KEEP:
                edit = partial(entries.edit_hook, host, hooks.form, kind, want, variables)
                is_served = kind == PROMPT and _can_be_served(host, wish, home)
                editors[hooks.path].append(partial(edit, served=is_served))
    return editors


def _can_be_served(host: Host, wish: Wish, home: Home) -> bool:
    """Whether the host will have a server of this home for its prompt hook to call."""
    if wish.hooks is not Want.ADD:
        return False
    config = read(host.server_files[0])
    with suppress(ValueError):  # The plan of that file reports it.
        entries.edit_server(host, wish.server, launch.environment(home), config)
    return entries.serves(entries.server_entry(host, config), home) and entries.suits_served_hook(
        host, home
    )


def _may_hold_ours(path: Path) -> bool:
    try:
        content = (config_file.read_bytes(path) or b"").replace(b"\0", b"")
    except YggError:
        return True
    return SERVER.encode() in content or b"ygg hook" in content


def _script_steps(
    host: Host, script: Script, path: Path, want: Want, variables: Variables, record: InstallRecord
) -> list[Step]:
    if want is Want.KEEP:
        return []
    found = config_file.read_bytes(path)
    if found is not None and not scripts.is_ours(found):
        if want is Want.ADD:
            raise YggError(f"{path} was not written by ygg, so it was left alone. Rename it")
        return []
    if want is Want.REMOVE:
        remove = Step(host.name, path, ["remove the hook plugin"], partial(record.delete, path))
        return [remove] if found else []
    if variables is None:
        with suppress(ValueError):
            variables = scripts.launch_of(found or b"")[1]
    wanted = scripts.content(host.key, script, variables or {}, stop=path != host.script)
    if found == wanted or (want is Want.REFRESH and found is None):
        return []
    config_file.check_writable(path)
    change = f"{'update' if found else 'add'} the plugin that runs the hooks"
    return [
        Step(host.name, path, [change], partial(config_file.write, path, found, wanted, record))
    ]


def _teaching_steps(host: Host, path: Path, want: Want, record: InstallRecord) -> list[Step]:
    found = InstructionFile(path)
    # A block of `ygg export-native` has the same marks. It teaches too, and is left alone.
    if not (_HEADING in found.text if found.has_block() else want is Want.ADD):
        return []
    block = None if want is Want.REMOVE else TEACHING
    if found.with_block(block) == found.text:
        return []
    config_file.check_writable(path)
    verb = "remove" if block is None else "update" if found.has_block() else "add"
    change = f"{verb} the block that teaches the agent to ask ygg"
    return [Step(host.name, path, [change], partial(_put_teaching, path, block, record))]


def _put_teaching(path: Path, block: str | None, record: InstallRecord) -> None:
    """None takes the block out, and with it a file that was made for it alone."""
    found = InstructionFile(path)
    content = found.encoded(found.with_block(block))
    config_file.write(path, found.raw, content, record)
    if not content and record.made(path):
        record.delete(path)
