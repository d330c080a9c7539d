"""`ygg machines` and `ygg revoke`."""

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import Machine
from ygg.operations.machines import aftermath

_SHOWN_DIGITS = 12


@click.group(invoke_without_command=True)
@options.json_option
@click.pass_context
def machines(context: click.Context, as_json: bool) -> None:
    """List your machines.

    That includes those that are linked only through another machine. `ygg unlink` stops syncing
    with one, and `ygg revoke` cuts a lost one off.
    """
    if context.invoked_subcommand:
        return
    known = Client().machines()
    if as_json:
        output.say_json(known)
        return
    names = {each["fingerprint"]: each["name"] for each in known}
    rows = [
        [
            each["name"],
            each["fingerprint"][:_SHOWN_DIGITS],
            _state(each, names),
            ", ".join(each["spaces"]),
            each["version"] or "unknown",
            _last_contact(each),
        ]
        for each in known
    ]
    output.table(["machine", "fingerprint", "state", "spaces", "version", "last contact"], rows)
    if len(known) == 1:
        output.note(
            "This is the only machine. To add one, install ygg there and run `ygg link` here."
        )


@machines.command()
@click.argument("old")
@click.argument("new")
@options.json_option
def rename(old: str, new: str, as_json: bool) -> None:
    """Give a machine another name, on every machine that knows it."""
    renamed = Client().rename_machine(old, new)
    output.report(renamed, as_json, f"{old} is now called {renamed['name']}")


@click.command()
@click.argument("name")
@options.yes_option
@options.json_option
def revoke(name: str, yes: bool, as_json: bool) -> None:
    """Cut a lost machine off from every other, for good.

    NAME is as in `ygg machines`, or the start of a fingerprint. Its key is refused from then on,
    even with a new code. It keeps the memories that it has. Run this again to see who has heard.
    """
    client = Client()
    lost = client.machine(name)
    output.confirm(
        f"This revokes {lost['name']} ({lost['fingerprint'][:_SHOWN_DIGITS]}, last contact: "
        f"{_last_contact(lost)}) on every machine. It cannot be undone.",
        yes=yes or lost["revoked"] or lost["is_this"],
    )
    revoked = client.revoke(lost["fingerprint"])
    output.report(revoked, as_json, "\n".join([f"revoked {revoked['name']}", *aftermath(revoked)]))


def _last_contact(machine: Machine) -> str:
    if machine["is_this"]:
        return "now"
    is_known = machine["direct"] or machine["last_contact"]
    return output.when(machine["last_contact"]) if is_known else "unknown"


def _state(machine: Machine, names: dict[str, str]) -> str:
    if machine["is_this"]:
        return "this machine, revoked" if machine["revoked"] else "this machine"
    if machine["revoked"]:
        return "revoked"
    if not (machine["direct"] or machine["meets"] or machine["through"]):
        return "by git" if machine["by_git"] else "unlinked"
    state = "linked" if machine["direct"] else f"through {output.some_of(machine['through'])}"
    if machine["meets"]:
        state = f"{state}, or directly" if machine["through"] else "linked"
    if unheard := [names[each] for each in machine["unheard"]]:
        return f"{state}; has not heard of revoking {output.some_of(unheard)}"
    return state
