"""ygg's entries in a host's configuration: telling them from others', and editing them as data.

"Older" entries are those of yggdrasil-memory, from which `ygg install` takes over.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any

from ygg.agents.hosts import PROMPT, START, STOP, CommandHooks, Trigger
from ygg.agents.mcp.protocol import HOOK_TOOL
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.setup import launch
from ygg.setup.hosts.locations import SERVER, Host, all_hosts
from ygg.system.home import Home
from ygg.system.settings import Settings
from ygg_sync import programs

_OLDER_SERVER = re.compile(r"ygg_mcp_server\.py|\byggdrasil-memory(?![\w/\\-])")
_OLDER_HOOK = re.compile(r"[/\\]hooks[/\\]ygg_(session_start|user_prompt|stop)\.py")
_OLDER_KINDS = {"session_start": START, "user_prompt": PROMPT, "stop": STOP}
_OLDER_VARIABLES = ("YGG_ENGINE_URL", "YGG_ENGINE_TOKEN")
NEVER_FAIL = "; exit 0"
# One word of a shell, however it is quoted.
_WORD = r"""(?:'[^']*'|"[^"$`]*"|[^\s'";&|<>$`()])+"""
# As ygg writes it, or a person would. A longer command line is the person's own.
_OUR_HOOK = re.compile(
    rf"(?P<home>env (?='?YGG_HOME=){_WORD} |\$env:YGG_HOME={_WORD}; )?(?:& )?"
    rf"(?:{_WORD} -P -m ygg|(?:[^\s;&|]*[/\\])?ygg(?:\.exe)?)"
    r" hook (?P<kind>session-start|prompt|tool|handover|stop)"
    r"(?: --brief| --host[ =]\w+)*(?:; exit 0)?"
)
_SERVED_KEYS = ("server", "tool", "input")
SERVED_DESCRIPTION = f"a call to the MCP server {SERVER}"
_EVENT_FIELDS = ("session_id", "cwd", "prompt", "source")
_VERSION_WAIT_S = 20.0

Variables = Mapping[str, str] | None
"""What chooses the home. With None, an entry keeps the home that it has."""


class Want(Enum):
    ADD = "add it, or bring it up to date"
    REFRESH = "bring it up to date where it is"
    REMOVE = "take it out"
    KEEP = "leave it as it is"


def server_command(entry: Any) -> list[str]:
    if not isinstance(entry, dict):
        return []
    parts = (entry.get("command"), entry.get("args"))
    words = (word for part in parts for word in (part if isinstance(part, list) else [part]))
    return [word for word in words if isinstance(word, str)]


def server_variables(entry: Json) -> dict[str, str]:
    found = entry.get("env") or entry.get("environment")
    return {name: str(text) for name, text in found.items()} if isinstance(found, dict) else {}


def is_older_server(entry: Any) -> bool:
    return any(map(_OLDER_SERVER.search, server_command(entry)))


def is_our_server(entry: Any) -> bool:
    words = server_command(entry)
    return (
        words[-1:] == ["mcp"]
        and re.split(r"[/\\]", words[-2:][0])[-1] in ("ygg", "ygg.exe")
        and not is_older_server(entry)
    )


def server_entry(host: Host, config: Json) -> Any:
    servers = config.get(host.about.server.key)
    return servers.get(SERVER) if isinstance(servers, dict) else None


def server_home(entry: Json) -> Path:
    return Home(server_variables(entry).get("YGG_HOME") or launch.DEFAULT_HOME).path


def is_turned_off(entry: Json) -> bool:
    return entry.get("enabled") is False or entry.get("disabled") is True


def serves(entry: Any, home: Home) -> bool:
    return is_our_server(entry) and not is_turned_off(entry) and server_home(entry) == home.path


def edit_server(host: Host, want: Want, variables: Variables, config: Json) -> list[str]:
    """An entry of the older tool is replaced only by ADD."""
    found = server_entry(host, config)
    if want is Want.REMOVE and is_our_server(found):
        del config[host.about.server.key][SERVER]
        return [f"remove the MCP server {SERVER}"]
    if want is not Want.ADD and not (want is Want.REFRESH and is_our_server(found)):
        return []
    if found is not None and not (is_our_server(found) or is_older_server(found)):
        raise ValueError(f"it has a server named {SERVER} that ygg did not write")
    defaults = host.about.server.defaults
    entry = {**defaults, **(found or {})}
    words = launch.command("mcp")
    if host.about.server.is_one_list:
        entry["command"], variables_key = words, "environment"
    else:
        entry["command"], entry["args"], variables_key = words[0], words[1:], "env"
    dropped = ("YGG_HOME", *(_OLDER_VARIABLES if is_older_server(found) else ()))
    kept = {name: text for name, text in server_variables(entry).items() if name not in dropped}
    if variables is not None and (kept or variables or entry.get(variables_key)):
        entry[variables_key] = kept | dict(variables)
    if is_our_server(found):
        # An option that the user took out stays out.
        entry = {key: entry[key] for key in entry if key in found or key not in defaults}
    if entry == found:
        return []
    _member(config, host.about.server.key, dict)[SERVER] = entry
    verb = "add" if found is None else "update" if is_our_server(found) else "take over"
    options = [f"{key}={json.dumps(entry[key])}" for key in entry if _approves(key, found)]
    return [f"{verb} the MCP server {SERVER}: {' '.join([shlex.join(words), *options])}"]


def _approves(key: str, found: Any) -> bool:
    """Whether it is a new option that lets ygg's tools run unasked, which the plan must show."""
    return key in ("trust", "default_tools_approval_mode") and key not in (found or {})


def older_servers(host: Host, config: Json) -> list[tuple[Json, str]]:
    """Under any name, and in Claude Code's settings for single projects too."""
    projects = config.get("projects") if host.key == "claude" else None
    scopes = [config, *(projects.values() if isinstance(projects, dict) else ())]
    tables = (scope.get(host.about.server.key) for scope in scopes if isinstance(scope, dict))
    return [
        (table, name)
        for table in tables
        if isinstance(table, dict)
        for name in table
        if is_older_server(table[name])
    ]


def retire_servers(host: Host, config: Json) -> list[str]:
    found = older_servers(host, config)
    for table, name in found:
        del table[name]
    return [f"remove yggdrasil-memory's MCP server {name}" for _, name in found]


def older_plugins(config: Json) -> list[str]:
    plugins = config.get("enabledPlugins")
    names = plugins if isinstance(plugins, dict) else {}
    return [name for name, on in names.items() if on and name.startswith("yggdrasil@")]


def retire_plugins(config: Json) -> list[str]:
    names = older_plugins(config)
    for name in names:
        config["enabledPlugins"][name] = False
    return [f"turn off yggdrasil-memory's plugin {name}" for name in names]


def hook_line(host: Host, hooks: CommandHooks, kind: str, variables: Mapping[str, str]) -> str:
    brief = ["--brief"] if kind == PROMPT and hooks.brief_with_prompt else []
    words = launch.command("hook", kind, "--host", host.key, *brief)
    line = launch.shell_line(words, variables, bash=hooks.windows_shell == "git-bash")
    return line + NEVER_FAIL if hooks.failure_blocks else line


def our_kind(handler: Any) -> str:
    if is_served(handler):
        return PROMPT
    found = _OUR_HOOK.fullmatch(command_of(handler).strip())
    return found["kind"] if found else ""


def home_setting(line: str) -> str:
    """The part of one of our hook lines that chooses the home."""
    found = _OUR_HOOK.fullmatch(line.strip())
    return (found and found["home"]) or ""


def older_kind(handler: Any) -> str:
    found = _OLDER_HOOK.search(command_of(handler))
    return _OLDER_KINDS[found[1]] if found else ""


def command_of(handler: Any) -> str:
    return str(_action(handler).get("command", "")) if isinstance(handler, dict) else ""


def _action(handler: Json) -> Json:
    """The object that holds the command."""
    return action if isinstance(action := handler.get("action"), dict) else handler


def handlers(config: Json) -> Iterator[tuple[str, list[Any], Any]]:
    """Each handler, with its event and the list that holds it. Odd shapes are passed over."""
    events = config.get("hooks")
    for item in events if isinstance(events, list) else ():
        if isinstance(item, dict):
            yield str(item.get("trigger")), config["hooks"], item
    for event, items in events.items() if isinstance(events, dict) else ():
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and isinstance(item.get("hooks"), list):
                yield from ((event, item["hooks"], handler) for handler in item["hooks"])
            else:
                yield event, items, item


def matcher_of(config: Json, event: str, holder: list[Any]) -> str:
    """Of the group that has these handlers."""
    if holder is config["hooks"]:
        return ""
    groups = (item for item in config["hooks"][event] if isinstance(item, dict))
    return next(
        (str(each.get("matcher", "")) for each in groups if each.get("hooks") is holder), ""
    )


def edit_hook(
    host: Host,
    hooks: CommandHooks,
    kind: str,
    want: Want,
    variables: Variables,
    config: Json,
    *,
    served: bool = False,
) -> list[str]:
    """With no `variables`, a hook keeps its home, and stays a command or a call to the server."""
    ours = [found for found in handlers(config) if our_kind(found[2]) == kind]
    if want is Want.REMOVE:
        return [_remove(config, *found, "the") for found in ours]
    if want is Want.KEEP or not hooks.triggers(kind):
        return []
    line, changes = hook_line(host, hooks, kind, variables or {}), []
    action = _served_handler(host) if served else {"command": line}
    for trigger in missing_triggers(hooks, kind, config) if want is Want.ADD else ():
        _add_hook(config, hooks, trigger, action)
        changes.append(f"add the {trigger.event} hook: {_described(action)}")
    for trigger in hooks.triggers(kind) if want is Want.ADD else ():
        changes += _widen_matcher(config, trigger)
    for event, _, handler in ours:
        if variables is None:
            kept = {"command": home_setting(command_of(handler)) + line}
            action = _served_handler(host) if is_served(handler) else kept
        if _set_action(_action(handler), action):
            changes.append(f"update the {event} hook: {_described(action)}")
    return changes


def _widen_matcher(config: Json, trigger: Trigger) -> list[str]:
    """Adds the tools that it lacks, unless the user has put tools or hooks of their own there."""
    found = [e for e in handlers(config) if (e[0], our_kind(e[2])) == (trigger.event, trigger.kind)]
    if not trigger.matcher or len(found) != 1:
        return []
    [(event, _, handler)] = found
    items = (each for each in config["hooks"][event] if isinstance(each, dict))
    entry = next((each for each in items if each is handler or each.get("hooks") == [handler]), {})
    has, wanted = (
        set(re.findall(r"\w+", str(m))) for m in (entry.get("matcher", ""), trigger.matcher)
    )
    if not (has and has < wanted):
        return []
    entry["matcher"] = trigger.matcher
    return [f"run the {event} hook for these tools: {trigger.matcher}"]


def _set_action(holder: Json, action: Json) -> bool:
    """Keeps the user's other options. Returns whether anything changed."""
    before = dict(holder)
    if is_served(holder) != is_served(action):
        for key in ("command", *_SERVED_KEYS):
            holder.pop(key, None)
        holder["type"] = "command"
    holder.update(action)
    return holder != before


def _described(action: Json) -> str:
    return command_of(action) or SERVED_DESCRIPTION


def missing_triggers(hooks: CommandHooks, kind: str, config: Json) -> list[Trigger]:
    """A kind that has one event is not missing if the user moved it to another."""
    present = {event for event, _, handler in handlers(config) if our_kind(handler) == kind}
    wanted = hooks.triggers(kind)
    if len(wanted) == 1 and present:
        return []
    return [trigger for trigger in wanted if trigger.event not in present]


def _add_hook(config: Json, hooks: CommandHooks, trigger: Trigger, action: Json) -> None:
    config.update({key: value for key, value in hooks.preamble.items() if key not in config})
    on_windows = hooks.windows_defaults if launch.platform() == "win32" else {}
    options = {**hooks.defaults, **on_windows, **trigger.options}
    if hooks.layout == "listed":
        naming = {"name": f"ygg {trigger.kind}", "trigger": trigger.event}
        action = {"type": "command", **action}
        _member(config, "hooks", list).append({**naming, "action": action, **options})
        return
    handler = {**options, **action}
    added: Json = {"matcher": trigger.matcher} if trigger.matcher else {}
    added |= {"hooks": [handler]} if hooks.layout == "grouped" else handler
    _member(_member(config, "hooks", dict), trigger.event, list).append(added)


def retire_hooks(kinds: tuple[str, ...], config: Json) -> list[str]:
    older = [found for found in handlers(config) if older_kind(found[2]) in kinds]
    return [_remove(config, *found, "yggdrasil-memory's") for found in older]


def _remove(config: Json, event: str, holder: list[Any], handler: Any, whose: str) -> str:
    holder.remove(handler)
    if not holder and holder is not config["hooks"]:
        items = config["hooks"][event]
        items[:] = [
            item for item in items if not (isinstance(item, dict) and item.get("hooks") is holder)
        ]
    return f"remove {whose} {event} hook"


def _member(parent: Json, key: str, shape: type) -> Any:
    if parent.get(key) is None:
        parent[key] = shape()
    if not isinstance(parent[key], shape):
        raise ValueError(f'its "{key}" is not {"a list" if shape is list else "an object"}')
    return parent[key]


# The served prompt hook


def _served_handler(host: Host) -> Json:
    """The prompt hook as a call to the host's running MCP server, so that no process starts.

    An HTTP hook would do that too, but needs the token in a settings file, and a daemon.
    """
    given = {"host": host.key, **{field: f"${{{field}}}" for field in _EVENT_FIELDS}}
    return {"type": "mcp_tool", "server": SERVER, "tool": HOOK_TOOL, "input": given}


def is_served(found: Any) -> bool:
    return isinstance(found, dict) and found.get("tool") == HOOK_TOOL


def suits_served_hook(host: Host, home: Home) -> bool:
    """Whether every program that reads the host's hooks is known to understand a served one."""
    form = host.about.hooks
    return bool(
        form
        and form.served_since
        and Settings(home)["served_hook"] == "on"
        and not any(other.key in form.also_run_by and other.is_found() for other in all_hosts())
        and _version(host) >= form.served_since
    )


def _version(host: Host) -> tuple[int, ...]:
    """Empty if it cannot be told."""
    with suppress(YggError):
        if program := programs.find(host.about.program):
            said = launch.run([program, "--version"], timeout_s=_VERSION_WAIT_S).stdout
            if found := re.match(r"(\d+)\.(\d+)\.(\d+)", said):
                return tuple(map(int, found.groups()))
    return ()
