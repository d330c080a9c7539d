"""Each host that is found: its MCP server and its hooks, run as the host would run them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ygg.agents.hosts import PROMPT, START, STOP
from ygg.client import Client
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.mirrors.instructions.file import InstructionFile
from ygg.setup import launch
from ygg.setup.doctor import Diagnosis, failed, from_error, ok, warning
from ygg.setup.hosts import entries, registration, scripts
from ygg.setup.hosts.config_file import ConfigFile, InstallRecord, read_bytes
from ygg.setup.hosts.locations import PLUGIN, Hooks, Host
from ygg.setup.hosts.survey import survey
from ygg.system.home import Home
from ygg.system.text import digest_of
from ygg_sync import programs

_REDEPLOY = "Run `ygg redeploy`"
TRUST = "Start `codex`, and trust ygg's hooks when it asks you to review them"
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor"}}
_MESSAGES = (
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)
_COMPLAINT = "ygg hook: "
_CODEX_TIMEOUT_S = 600


def hosts(client: Client) -> Iterator[Diagnosis]:
    home, found = client.home, registration.chosen_hosts(())
    left_out = InstallRecord(home).left_out
    # Most hosts have the same command, and one start of it answers for all of them.
    count_tools = cache(lambda command, variables: _count_tools(command, dict(variables)))
    if not found:
        yield warning("hosts", "no agent host was found", "Install one, then run `ygg install`")
    for host in found:
        try:
            if registration.older_parts(host):
                fix = "Run `ygg install`, which imports its store and takes over"
                yield failed(host.name, "it still runs yggdrasil-memory", fix)
            elif entry := _entry(host):
                yield _server(host, entry, home, count_tools)
                is_wanted = f"{host.key} hooks" not in left_out
                if host.hooks or host.script:
                    yield _hooks(host, home, is_wanted=is_wanted)
                if host.instructions:
                    yield _instructions(host, host.instructions, is_wanted=is_wanted)
            elif host.has_plugin():
                yield _plugin(host)
            elif host.key in left_out:
                yield ok(host.name, "left out")
            else:
                fix = f"Run `{survey(home).install_command}`"
                yield failed(host.name, "ygg is not registered", fix)
        except YggError as error:
            yield from_error(host.name, error, "Mend that file")


def awaits_trust(host: Host) -> bool:
    """Whether this is Codex, and it skips ygg's hooks until the user has reviewed them."""
    if host.key != "codex" or not host.hooks:
        return False
    settings, config = map(registration.read, (host.server_files[0], host.hooks.path))
    if registered := _registered(config):
        return not all(codex_trusts(settings, *each) for each in registered)
    return host.has_plugin() and not _codex_trusts_plugin(settings)


def _registered(config: Json) -> list[tuple[str, Json, str]]:
    """The event, handler and matcher of each of ygg's hooks."""
    return [
        (event, handler, entries.matcher_of(config, event, holder))
        for event, holder, handler in entries.handlers(config)
        if entries.our_kind(handler)
    ]


def _add_hooks(host: Host) -> str:
    return f"Run `ygg hooks --host {host.key}`"


def _other_home(host: Host) -> str:
    return f"Set YGG_HOME to that home, or run `ygg install --host {host.key}` to use this one"


def _plugin(host: Host) -> Diagnosis:
    needed = "ygg" if host.key == "gemini" else "uv"
    if not programs.find(needed):
        return failed(host.name, f"ygg's plugin needs {needed} on PATH", f"Install {needed}")
    if awaits_trust(host):
        return warning(host.name, "it skips the plugin's hooks until you trust them", TRUST)
    return ok(host.name, "uses ygg's plugin")


def _entry(host: Host) -> Json | None:
    entry = entries.server_entry(host, ConfigFile(host.server_files[0]).value)
    return entry if isinstance(entry, dict) else None


def _server(host: Host, entry: Json, home: Home, count_tools: Callable[..., int]) -> Diagnosis:
    name, where = host.name, host.server_files[0]
    if not entries.is_our_server(entry):
        fix = f"Rename it in {where}, then run `ygg register`"
        return warning(name, "its server named yggdrasil was not written by ygg", fix)
    if entries.is_turned_off(entry):
        return warning(name, "the MCP server is turned off", f"Turn it on in {where}")
    variables, served = entries.server_variables(entry), entries.server_home(entry)
    if served != home.path:
        return failed(name, f"its MCP server uses another home, {served}", _other_home(host))
    try:
        tools = count_tools(tuple(entries.server_command(entry)), tuple(variables.items()))
    except YggError as error:
        return failed(name, str(error), _REDEPLOY)
    return ok(name, f"the MCP server answers with {tools} tools")


def _hooks(host: Host, home: Home, *, is_wanted: bool) -> Diagnosis:
    name = f"{host.name} hooks"
    try:
        if host.hooks:
            found = _hook_commands(name, host, host.hooks, home)
        else:
            found = _hook_script(name, host, home)
    except YggError as error:
        return from_error(name, error, _REDEPLOY)
    if found:
        return found
    if is_wanted:
        return failed(name, "they are not all registered", _add_hooks(host))
    return ok(name, "turned off")


def _instructions(host: Host, path: Path, *, is_wanted: bool) -> Diagnosis:
    name = f"{host.name} instructions"
    if InstructionFile(path).has_block():
        return ok(name, f"{path} teaches the agent to ask")
    if is_wanted:
        return failed(name, f"{path} lacks ygg's block", _add_hooks(host))
    return ok(name, "turned off")


def _hook_commands(name: str, host: Host, hooks: Hooks, home: Home) -> Diagnosis | None:
    config, form = ConfigFile(hooks.path).value, hooks.form
    registered = _registered(config)
    ours = {
        entries.our_kind(each): (event, entries.command_of(each)) for event, each, _ in registered
    }
    # Without these the agent is told nothing. Any other hook that is missing is only a warning.
    basic = (START,) if host.about.dialect.may_drop_prompt_context else (START, PROMPT)
    needed = [kind for kind in basic if form.triggers(kind)]
    if not ours.keys() >= set(needed):
        return None
    if any(entries.is_served(handler) for _, handler, _ in registered):
        if not (entries.serves(_entry(host), home) and entries.suits_served_hook(host, home)):
            problem = "the prompt hook calls the MCP server, which no longer suits this set-up"
            return warning(name, problem, _add_hooks(host))
        del ours[PROMPT]
        needed.remove(PROMPT)
    variables = launch.environment(home)
    for kind, (event, line) in ours.items():
        wanted = entries.hook_line(host, form, kind, variables)
        if entries.home_setting(line) != entries.home_setting(wanted):
            return failed(name, f"the {event} hook uses another home", _other_home(host))
    # Lines that differ only in their event start the same program.
    programs = {ours[kind][1].split(" hook ")[0]: kind for kind in reversed(needed)}
    for kind in programs.values():
        line = ours[kind][1].removesuffix(entries.NEVER_FAIL)
        shell = launch.in_shell(line, bash=form.windows_shell == "git-bash")
        if complaint := run_hook(shell, {}, is_json=host.about.dialect.reply != "text"):
            return _from_complaint(name, complaint)
    if config.get("disableAllHooks") is True:
        return warning(name, "all hooks are turned off", f"Remove disableAllHooks in {hooks.path}")
    if awaits_trust(host):
        return warning(name, "Codex skips them until you trust them", TRUST)
    if missing := [
        each.event
        for each in form.events
        if each.kind != STOP and each in entries.missing_triggers(form, each.kind, config)
    ]:
        return warning(name, f"not registered for {', '.join(missing)}", _add_hooks(host))
    return ok(name, ", ".join(dict.fromkeys(event for event, *_ in registered)))


def _hook_script(name: str, host: Host, home: Home) -> Diagnosis | None:
    content = read_bytes(host.script) if host.script else None
    if not (content and scripts.is_ours(content)):
        return None
    try:
        command, variables = scripts.launch_of(content)
    except ValueError:
        return failed(name, f"{host.script} was edited", _REDEPLOY)
    if variables != launch.environment(home):
        return failed(name, "the plugin uses another home", _other_home(host))
    complaint = run_hook([*command, "hook", "session-start", "--host", host.key], variables)
    return _from_complaint(name, complaint) if complaint else ok(name, "the plugin's command runs")


def _from_complaint(name: str, complaint: str) -> Diagnosis:
    if "out of time" in complaint:
        return warning(name, "a hook ran out of time", "Run `ygg start`, and check the load")
    return from_error(name, complaint, "Mend the failures above")


def _count_tools(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Raises YggError unless the server completes a handshake and lists its tools."""
    requests = "".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in _MESSAGES)
    done = launch.run(command, stdin=requests, variables=variables)
    with suppress(ValueError, LookupError, TypeError):
        replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
        if replies[1]["result"] and (tools := replies[2]["result"]["tools"]):
            return len(tools)
    raise YggError(f"the server does not answer: {launch.last_words(done)}")


def run_hook(command: Sequence[str], variables: Mapping[str, str], *, is_json: bool = True) -> str:
    """Raises YggError if it cannot run. A hook exits 0 even so, and this returns its complaint."""
    event = json.dumps({"cwd": str(Path.home()), "prompt": ""})
    done = launch.run(command, stdin=event, variables=variables)
    if done.returncode:
        raise YggError(f"the hook does not run: {launch.last_words(done)}")
    try:
        if is_json:
            json.loads(done.stdout or "{}")
    except ValueError:
        raise YggError("the hook's reply is not JSON") from None
    return done.stderr.partition(_COMPLAINT)[2].strip()


def codex_hash(event: str, handler: Json, matcher: str = "") -> str:
    """What Codex keeps of a hook that the user approved. Checked against the real client."""
    normal = {"async": False, "timeout": _CODEX_TIMEOUT_S, **handler}
    identity = {"event_name": re.sub("(?<=.)(?=[A-Z])", "_", event).lower(), "hooks": [normal]}
    identity |= {"matcher": matcher} if matcher else {}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + digest_of(text)


def codex_trusts(config: Json, event: str, handler: Json, matcher: str = "") -> bool:
    wanted = codex_hash(event, handler, matcher)
    try:
        return any(
            state.get("trusted_hash") == wanted and state.get("enabled", True)
            for state in config["hooks"]["state"].values()
        )
    except (LookupError, TypeError, AttributeError):
        return False


def _codex_trusts_plugin(config: Json) -> bool:
    """Whether its hooks were ever approved. That hash also covers its files, and is not checked."""
    try:
        return any(key.startswith(f"{PLUGIN}@") for key in config["hooks"]["state"])
    except (LookupError, TypeError, AttributeError):
        return False
