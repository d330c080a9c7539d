"""`ygg sync`: through a git repository, a synced folder or a bundle."""

import json
import signal
import sys
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ygg.cli import options, output
from ygg.cli.syncing import first_meeting, sync_report
from ygg.client import Client
from ygg.client.client import PROBE
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError

if TYPE_CHECKING:
    from ygg.git_sync.admission import ThisMachine

# After this long without the daemon's answer, the store is opened here.
_ASK_DAEMON_S = 5.0


@click.command()
@click.option("--repo", metavar="PATH|URL", help="A git repository. It is remembered.")
@click.option("--folder", metavar="DIR", help="A folder that a service copies. It is remembered.")
@click.option("--bundle", metavar="FILE", help="One file, which is read and then replaced.")
@click.option("--space", metavar="NAME", help="Sync only this space there, and join the space.")
@click.option("--init", is_flag=True, help="Make the repository or folder if there is none.")
@click.option("--encrypt", is_flag=True, help="Encrypt a new repository, folder or bundle.")
@click.option("--repair", is_flag=True, help="Read what a damaged one still has, then rebuild it.")
@click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing.")
@click.option("--fetch-only", is_flag=True, help="Receive, and send nothing.")
@click.option(
    "--runner", is_flag=True, help="For a container or CI job: save only into that space."
)
@click.option(
    "--auto", type=click.Choice(["on", "off"]), help="Whether it is synced automatically."
)
@click.option("--rekey", is_flag=True, help="Encrypt it anew, under a new passphrase.")
@click.option(
    "--resume",
    is_flag=True,
    help="After `ygg revoke`: confirm that the lost machine has no access.",
)
@click.option("--yes", "-y", is_flag=True, help="Ask nothing before a first sync.")
@click.option("--unattended", is_flag=True, hidden=True)
@click.option(
    "--list", "list_all", is_flag=True, help="Show the repositories, folders and bundles."
)
@click.option("--forget", metavar="PATH|URL", help="Stop syncing with one, and drop its key.")
@options.json_option
def sync(
    repo: str | None,
    folder: str | None,
    bundle: str | None,
    space: str | None,
    list_all: bool,
    forget: str | None,
    auto: str | None,
    yes: bool,
    unattended: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Sync now, or set up syncing through git or a folder.

    Machines that cannot reach each other can sync through a git repository, a folder that a service
    such as Dropbox copies, or one file. With no option, it syncs with every repository and folder
    that you have named before. If there is none, it syncs with the linked machines, as
    `ygg link --sync` does.

    It asks for the passphrase of an encrypted repository, unless YGG_SYNC_PASSPHRASE is set.
    --rekey takes the new passphrase from YGG_SYNC_NEW_PASSPHRASE.

    \b
      ygg sync --repo /media/stick/ygg.git --init --encrypt
      ygg sync --repo git@example.com:me/memory.git --auto on
      ygg sync --repo git@example.com:acme/memory.git --space team
      ygg sync --folder ~/Dropbox/ygg --init --encrypt --auto on
      ygg sync --bundle /media/stick/ygg.bundle
    """
    from ygg.git_sync import records, visit

    _check_usage(
        [repo, folder, bundle], list_all, forget, has_options=any([auto, space, *flags.values()])
    )
    client = Client()
    if list_all:
        sync_report.list_all(client.repositories(), as_json)
        return
    if forget is not None:
        result = records.forget(client.home, client.settings, forget)
        output.report(result, as_json, f"forgot {result['forgotten']}")
        return
    has_no_request = not any([*flags.values(), unattended]) and all(
        each is None for each in (repo, folder, bundle, space, auto)
    )
    if has_no_request and _synced_with_peers(client, as_json):
        return
    if unattended:  # The daemon ends it so, and git and ssh must end with it.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    can_ask = output.can_ask() and not unattended
    request = visit.Request(
        location=visit.named(repo, bundle, folder),
        progress=partial(output.progress, "Syncing"),
        ask=output.ask_passphrase if can_ask else None,
        prompts="terminal" if can_ask else "none" if unattended else "programs",
        auto=None if auto is None else auto == "on",
        # On stdin, since an address may hold a password.
        unattended=json.load(sys.stdin) if unattended else None,
        approve=first_meeting.approve if can_ask and not yes else None,
        space=space,
        confirm=_confirm if can_ask and not yes else None,
        **flags,
    )
    if client.home.identity.exists() and not flags["dry_run"]:
        client.call_as(PROBE, "sync_identity", {})
    with ExitStack() as opened:
        result = visit.sync(_this_machine(client, opened), request)
        if auto == "off":
            output.report(result, as_json, f"{result['location']} is no longer synced by itself")
            return
        sync_report.show(result, as_json, dry_run=flags["dry_run"])
    if auto and result["repositories"][0]["auto"] and not result["repositories"][0]["error"]:
        _announce_auto(client)
    if (auto or visit.has(result, "received")) and not flags["dry_run"]:
        _pass_on(client)
    if has_no_request and client.home.has_peer_list():
        _name_peers_behind(client)
    sends = not (request.dry_run or request.fetch_only)
    _raise_failures(result, is_named=bool(request.location or unattended), sends=sends)


def _synced_with_peers(client: Client, as_json: bool) -> bool:
    """Only where no repository is remembered: a machine that is off must not fail a git sync."""
    from ygg.cli.syncing import link
    from ygg.git_sync.records import Records

    if not client.home.has_peer_list() or Records(client.home, client.settings).remembered():
        return False
    if peers := link.sync_now(client):
        totals = {
            "received": sum(peer["received"] for peer in peers),
            "sent": sum(peer["sent"] for peer in peers),
            "in_sync": all(peer["in_sync"] for peer in peers),
        }
        link.report(peers, totals | {"repositories": [], "peers": peers}, as_json, "in sync with")
    return bool(peers)


def _name_peers_behind(client: Client) -> None:
    from ygg.cli.syncing import link

    with suppress(YggError):  # `ygg status` says what is wrong with the daemon.
        for peer in client.post("/sync/standing", timeout_s=_ASK_DAEMON_S, start=False)["peers"]:
            if peer["pending"] and not peer["connected"]:
                output.note(f"{link.unsent(peer)}. `ygg link --sync` tries that machine.")


def _this_machine(client: Client, opened: ExitStack) -> "ThisMachine":
    from ygg.git_sync.admission import ThisMachine

    def open_store() -> Any:
        from ygg.store.log.replica import StoreHoldings

        return StoreHoldings(opened.enter_context(client.in_process()).store)

    def ask_daemon(space: str) -> Any:
        if not client.engine_url:  # That daemon has another home's store.
            with suppress(YggError):
                asked = {"space": space}
                return client.call_daemon("space_standing", asked, timeout_s=_ASK_DAEMON_S)
        return None

    return ThisMachine(client.home, client.settings, open_store, ask_daemon)


def _raise_failures(result: Json, *, is_named: bool, sends: bool) -> None:
    failed = [
        each for each in result["repositories"] if each["error"] or (sends and not each["in_sync"])
    ]
    if failed:
        busy = "it is not in sync, since writes kept coming meanwhile. Sync again"
        lines = [f"{each['location']}: {each['error'] or busy}" for each in failed]
        if not is_named and any(each["error"] for each in failed):
            lines.append("To stop syncing with a repository, name it to `ygg sync --forget`")
        raise (Refusal if all(each["refused"] for each in failed) else YggError)("\n  ".join(lines))


def _check_usage(
    places: list[str | None], list_all: bool, forget: str | None, *, has_options: bool
) -> None:
    problem = None
    if sum(each is not None for each in (*places, forget)) + list_all > 1:
        problem = "give only one of --repo, --folder, --bundle, --list and --forget"
    elif (list_all or forget is not None) and has_options:
        problem = "--list and --forget take no other option but --json"
    if problem:
        raise click.UsageError(problem, click.get_current_context())


def _confirm(warning: str) -> bool:
    output.note(f"{warning}.")
    return click.confirm("Sync with it anyway?", default=False, err=True)


def _announce_auto(client: Client) -> None:
    output.note("From now on it is synced after a write, and when a conversation starts.")
    if not (client.may_start_daemon() or client.home.has_daemon()):
        output.note("`autostart` is off, so until `ygg start` it is synced only after a write.")


def _pass_on(client: Client) -> None:
    """A running daemon was woken already. A stopped one must start, to pass the news on."""
    try:
        client.wake_link(wait=True)
    except YggError as error:
        output.note(f"Other machines were not told yet: {error}")
