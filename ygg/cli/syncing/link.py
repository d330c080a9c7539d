"""`ygg link` and `ygg unlink`."""

import sys
from contextlib import AbstractContextManager
from functools import partial

import click

from ygg.cli import options, output
from ygg.cli.syncing import first_meeting, link_ending, sync_report
from ygg.cli.syncing.space import contents
from ygg.client import Client
from ygg.client.shapes import Peer
from ygg.domain.jsontype import Json
from ygg.domain.shapes import Linked
from ygg.errors import Refusal, YggError
from ygg.operations.machines import of_introduced
from ygg_sync.space_keys import LOCAL, SHARED, called


@click.command()
@click.argument("code", nargs=-1, metavar="[CODE|WORDS]")
@click.option("--ssh", metavar="HOST", help="Link with the ygg on this ssh host. It needs no code.")
@click.option(
    "--via", metavar="COMMAND", help="Link through a command, such as 'docker exec -i dev'."
)
@click.option("--stdio", is_flag=True, help="What --ssh and --via run on the other machine.")
@click.option("--name", default="", help="What to call the other machine. Default: its host name.")
@click.option("--list", "list_peers", is_flag=True, help="Show each linked machine's state.")
@click.option("--sync", is_flag=True, help="Sync with every linked machine now.")
@click.option(
    "--host",
    default="",
    help="The address to put in the code. With a short code: the other machine's HOST:PORT.",
)
@click.option("--tailscale", is_flag=True, help="Put this machine's Tailscale address in the code.")
@click.option("--wait", is_flag=True, help="Print a code, and wait until it is used or expires.")
@click.option("--cancel", is_flag=True, help="End the last code, if it has not been used.")
@click.option(
    "--new-identity",
    is_flag=True,
    help="After copying ygg's folder here: make a new key, and drop the links.",
)
@click.option(
    "--space", "spaces", multiple=True, help="Share this space. Repeatable. Default: shared."
)
@options.flag(
    "--all", "everything", help="Share every space, and offer your settings and repositories."
)
@options.yes_option
@options.json_option
def link(
    code: tuple[str, ...],
    ssh: str | None,
    via: str | None,
    stdio: bool,
    name: str,
    list_peers: bool,
    sync: bool,
    host: str,
    tailscale: bool,
    wait: bool,
    cancel: bool,
    new_identity: bool,
    spaces: tuple[str, ...],
    everything: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Link two machines, so that they share one memory.

    Install ygg on both. Run `ygg link` on one to get a code, and give that code to `ygg link` on
    the other. From then on, each sends its saves, edits and deletes to the other by itself.

    A code works once, within five minutes. The short code is enough if both machines are on one
    network. For a new machine of your own, make the code with --all. On a terminal, a first sync
    that would delete more than ten memories asks first.

    \b
      laptop$  ygg link             # prints ygg://... and 7-maple-otter-quilt
      desktop$ ygg link 7-maple-otter-quilt
      laptop$  ygg link --ssh server
    """
    is_piped = ssh is not None or via is not None
    jobs = [code, ssh is not None, via is not None, stdio, list_peers, sync, wait, new_identity]
    if sum(map(bool, [*jobs, cancel])) > 1:
        raise click.UsageError(
            "give only one of a code, --ssh, --via, --stdio, --list, --sync, --wait, --cancel and "
            "--new-identity"
        )
    if is_piped and (host or tailscale):
        raise click.UsageError("--ssh and --via need no address: leave out --host and --tailscale")
    if everything and (code or spaces or stdio or list_peers or sync or new_identity):
        raise click.UsageError("give --all where the code is made, or with only --ssh or --via")
    client = Client()
    approve = first_meeting.approve if output.can_ask() and not yes else None
    tells = approve or output.is_terminal(sys.stderr)
    syncing = partial(_syncing, client)
    if stdio:
        from ygg.operations import linking

        linking.serve_stdio(Client(client.home.path))
    elif is_piped:
        if tells:
            own = _passable(client) if everything else list(spaces or [SHARED])
            _say_what_goes(client, own, asks=bool(approve))
        peer = client.link_via(
            via or "",
            ssh=ssh or "",
            name=name,
            spaces=spaces,
            all=everything,
            prompts=output.can_ask(),
            approve=approve,
            waiting=syncing,
        )
        _finish(client, peer, yes=yes, as_json=as_json, tells_theirs=everything)
    elif list_peers:
        _list(client.peers(), as_json)
        tell_notices(client.post("/sync/standing"))
    elif cancel:
        _cancel(client, as_json)
    elif new_identity:
        _renew(client, as_json)
    elif sync:
        _sync(client, as_json)
    elif code:
        given = options.from_stdin(" ".join(code))
        if tells:
            _say_what_is_offered(client, given, host, spaces, asks=bool(approve))
        peer = client.link(
            given, name=name, spaces=spaces, host=host, approve=approve, waiting=syncing
        )
        _finish(client, peer, yes=yes, as_json=as_json)
    else:
        invitation = client.invite(
            host=host, tailscale=tailscale, spaces=spaces, name=name, all=everything
        )
        _show_invitation(client, invitation, as_json)
        if wait:
            _wait(client)


@click.command()
@click.argument("name")
@options.json_option
def unlink(name: str, as_json: bool) -> None:
    """Stop syncing with a machine. Both keep the memories that they have.

    None of your machines meets it again. To retire a machine, run this on one that stays.
    """
    removed = Client().unlink(name)
    output.report(removed, as_json, f"unlinked {removed['name']}")
    for other in removed["reachable_through"]:
        output.note(
            f"It still shares this memory through {other}. To cut it off, unlink it there too."
        )
    for line in of_introduced(removed["name"], removed["kept"], removed["parted"]):
        output.note(line)
    if away := removed["not_heard"]:
        output.note(f"Not heard yet, and may meet it until then: {output.some_of(away)}.")


def tell_notices(standing: Json) -> None:
    for notice in standing["notices"]:
        output.note(notice)


def unsent(peer: Peer) -> str:
    """One line for `ygg status`, which asks no machine and so claims no "in sync"."""
    waiting = peer["pending"]
    state = f"{output.count(waiting, 'change')} unsent" if waiting else "nothing to send"
    away = "" if peer["connected"] else f"; away, last contact {output.when(peer['last_contact'])}"
    return f"{peer['name']}: {state}{away}"


def _passable(client: Client) -> list[str]:
    return [e["id"] for e in client.spaces() if e["id"] != LOCAL and e["state"] == "holds"]


def _finish(
    client: Client, linked: Linked, *, yes: bool, as_json: bool, tells_theirs: bool = False
) -> None:
    try:
        report([linked], linked, as_json, "linked with")
    finally:  # The link stands even if its first sync broke off, and its code is spent.
        if not as_json:
            link_ending.say_stayed(linked, client.settings.machine_name())
        link_ending.offer_setup(linked, yes=yes, as_json=as_json, tells_theirs=tells_theirs)


def _wait(client: Client) -> None:
    ending = client.wait_for_link()
    if not ending["linked"]:
        raise YggError(ending["message"])
    output.note(ending["message"])
    spaces = ending["space_ids"]
    link_ending.say_stayed_here(client.left_behind(spaces), ending["name"], spaces)


def _cancel(client: Client, as_json: bool) -> None:
    ended = client.cancel_code()
    output.report(ended, as_json, "cancelled the code" if ended["cancelled"] else "no code is open")


def _sync(client: Client, as_json: bool) -> None:
    if not (peers := sync_now(client)):
        raise Refusal("no machine is linked. Run `ygg link` to get a code")
    report(peers, peers, as_json, "in sync with")


def sync_now(client: Client) -> list[Peer]:
    peers = client.sync_peers(prompts=output.can_ask(), waiting=partial(_syncing, client))
    for place in client.repositories() if any(peer["received"] for peer in peers) else ():
        if place["unsent"] and not place["auto"]:
            output.note(f"{place['location']} lacks what arrived, until it is synced too.")
    return peers


def _syncing(client: Client) -> AbstractContextManager[None]:
    return output.polled_progress("Syncing", lambda: _progress(client))


def _renew(client: Client, as_json: bool) -> None:
    renewed = client.post("/sync/identity/renew")
    again = f". Link it again with: {', '.join(renewed['unlinked'])}" if renewed["unlinked"] else ""
    output.report(
        renewed, as_json, f"this machine has a new identity, and keeps its memories{again}"
    )


def _show_invitation(client: Client, invitation: Json, as_json: bool) -> None:
    if output.is_terminal(sys.stderr):
        held = contents(client.spaces(), invitation["space_ids"])
        output.note(f"The machine that uses this code gets:\n{held}")
    left = client.left_behind(invitation["space_ids"])
    output.report(invitation | {"stayed_here": left}, as_json, invitation["code"])
    if not as_json:
        link_ending.say_left_out(left, invitation["space_ids"])
        output.note(
            "Within five minutes, run `ygg link` with this code on the other machine. Or type:\n"
            f"  ygg link {invitation['words']}\n"
            f"and, from another network, add --host {invitation['address']}"
        )


def _say_what_is_offered(
    client: Client, code: str, host: str, only: tuple[str, ...], *, asks: bool
) -> None:
    offered = client.post("/sync/link/offer", {"code": code, "host": host})
    names = {each["id"]: each["name"] for each in offered}
    wanted = {id for name in only for id in called(names, name)}
    carried = {id: name for id, name in names.items() if id in wanted or not only}
    output.note(f"The link will carry: {output.some_of(list(carried.values()))}.")
    _say_what_goes(client, list(carried), asks=asks)


def _say_what_goes(client: Client, spaces: list[str], *, asks: bool) -> None:
    """By their names or ids. It asks only if a memory would go."""
    held = [each for each in client.spaces() if each["memories"]]
    if not (going := contents(held, spaces)):
        output.note("The other machine gets no memory from this one yet.")
        return
    output.note(f"The other machine gets, from this one:\n{going}")
    if asks and not click.confirm("Go on?", default=True, err=True):
        raise Refusal("nothing was linked")


def _progress(client: Client) -> tuple[int, int | None]:
    """The smaller store's size out of the larger one's: they meet when the sync is done."""
    sizes = [(each["here"], each["there"]) for each in client.post("/sync/progress", start=False)]
    return sum(map(min, sizes)), sum(map(max, sizes)) or None


def report(peers: list[Peer], data: object, as_json: bool, done: str) -> None:
    if as_json:
        output.say_json(data)
    for peer in peers:
        if peer["in_sync"] and not as_json:
            output.say(f"{done} {peer['name']}: received {peer['received']}, sent {peer['sent']}")
        if peer.get("conflict_ids") and not as_json:
            output.say(sync_report.conflicts(peer["conflict_ids"], dry_run=False))
        _warn(peer)
    if behind := [peer for peer in peers if not peer["in_sync"]]:
        causes = (f"{peer['name']} is linked but not in sync: {_state(peer)}" for peer in behind)
        raise YggError("\n  ".join(causes) + ". What waits is sent at the next contact")


def _list(peers: list[Peer], as_json: bool) -> None:
    if as_json:
        output.say_json(peers)
    elif not peers:
        output.note("No machine is linked. Run `ygg link` to get a code.")
    else:
        rows = [
            [
                peer["name"],
                peer["address"],
                output.when(peer["last_contact"]),
                _state(peer),
                ", ".join(peer.get("spaces", ())),
            ]
            for peer in peers
        ]
        output.table(["machine", "address", "last contact", "state", "spaces"], rows)
        for peer in peers:
            _warn(peer)


def _state(peer: Peer) -> str:
    if peer["in_sync"]:
        return "in sync"
    return f"{output.count(peer['pending'], 'change')} waiting; {peer['error'] or 'syncing now'}"


def _warn(peer: Peer) -> None:
    for warning in peer["warnings"]:
        output.note(f"{peer['name']}: {warning}")
