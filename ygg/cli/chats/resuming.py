"""The verb that opens a chat in an agent again."""

import os
import signal

import click

from ygg.agents import resuming
from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import Refusal, YggError


@options.client_command()
@options.with_chat_id
@click.option(
    "--with", "host", type=click.Choice(resuming.HOSTS), help="Default: the agent that held it."
)
@options.flag("--dry-run", help="Print the folder and the command; start nothing. So does --json.")
def resume(client: Client, id: str, host: str | None, dry_run: bool, as_json: bool) -> None:
    """Go on with a chat.

    If its transcript is here, its agent opens it, in the folder where it began. Otherwise, or with
    another agent, a new conversation starts from a digest of the chat.
    """
    import shlex

    from ygg_sync import programs

    plan = client.plan_resume(id, host)
    host, session, folder = plan["host"], plan["session_id"], plan["folder"]
    program = programs.find(host) if host in resuming.HOSTS else None
    # Windows runs a batch file through cmd.exe, which would take parts of a text for commands.
    notes = [] if (program or "").lower().endswith((".cmd", ".bat")) else plan["notes"]
    command = resuming.resume_command(host, session) or resuming.start_command(
        host, resuming.opening(plan["id"], notes)
    )
    if command and (dry_run or as_json):
        line = f"cd {shlex.quote(folder)} && {shlex.join(command)}"
        output.report({**plan, "command": command}, as_json, line)
        return
    if not (command and program):
        raise Refusal(f"{host[:40]!r} is not on PATH here. Name another agent with --with")
    how = "Resuming it" if session else "Starting a new conversation from it"
    output.note(f"{how} with {host}, in {folder}")
    # Ctrl-C belongs to the agent. Unlike ignoring it, a handler is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        environ = os.environ | {"PWD": folder}
        code = programs.start([program, *command[1:]], cwd=folder, env=environ).wait()
    finally:
        signal.signal(signal.SIGINT, before)
    if code:
        raise YggError(f"{host} ended with exit {code}")
