"""`ygg chats`."""

import click

from ygg.cli import options, output
from ygg.cli.chats import consent, finding, resuming
from ygg.client import Client
from ygg.domain import chat_status


@click.group(invoke_without_command=True)
@options.json_option
@click.pass_context
def chats(ctx: click.Context, as_json: bool) -> None:
    """Search, read and resume past conversations, from any agent.

    A chat is ygg's own record of a conversation. None is recorded until you run `ygg chats on`.
    With no command, this says whether chats are on, and how many there are.

    \b
      ygg chats on
      ygg chats search certificate expired
      ygg chats list --since tuesday --until tuesday
      ygg chats list --file src/auth.py
    """
    if ctx.invoked_subcommand is None:
        status = Client().chats_status()
        output.report(status, as_json, chat_status.line(status))
        for line in () if as_json else chat_status.problems(status):
            output.note(f"Not read whole: {line}")


for _verb in (consent.on, consent.off, consent.forget, resuming.resume):
    chats.add_command(_verb)
for _verb in (finding.list_chats, finding.search, finding.show):
    chats.add_command(_verb)
