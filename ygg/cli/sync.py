"""`ygg sync`: through a git repository or a bundle."""

import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.framing import short_id
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, YggError

if TYPE_CHECKING:
    from ygg_sync.change import Change, Rejected
    from ygg_sync.digest import Fingerprint
    from ygg_sync.replica import Held, Replica


_ASK_DAEMON_S = 5.0
_SHOWN_KEYS = 10


@click.command()
@click.option("--repo", metavar="PATH|URL", help="A git repository. It is remembered.")
@click.option("--bundle", metavar="FILE", help="One file, which is read and then replaced.")
@click.option("--init", is_flag=True, help="Make a bare repository at PATH if there is none.")
@click.option("--encrypt", is_flag=True, help="Encrypt a new repository or bundle.")
@click.option("--repair", is_flag=True, help="Take what is readable, then rebuild it from here.")
@click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing.")
@click.option("--list", "list_all", is_flag=True, help="Show the remembered repositories.")
@click.option("--forget", metavar="PATH|URL", help="Stop syncing with one, and drop its key.")
@options.json_option
def sync(
    repo: str | None,
    bundle: str | None,
    list_all: bool,
    forget: str | None,
    as_json: bool,
    **flags: bool,
) -> None:
    """Sync through git, for machines that never see each other.

    With no option, it syncs with every remembered repository. A passphrase comes from a prompt,
    or from YGG_SYNC_PASSPHRASE.

    \b
      ygg sync --repo /media/stick/ygg.git --init --encrypt
      ygg sync --repo git@example.com:me/memory.git
      ygg sync --bundle /media/stick/ygg.bundle
    """
    from ygg.git_sync import visit
    from ygg.git_sync.records import locate
    from ygg_sync.git.sync import Options

    _check_usage(repo, bundle, list_all, forget, flags)
    client = Client()
    if list_all:
        _list(client.run.repositories(), as_json)
        return
    if forget is not None:
        result = visit.forget(client.home, client.settings, forget)
        output.report(result, as_json, f"forgot {result['forgotten']}")
        return
    named = bundle if repo is None else repo
    request = visit.Request(
        location=None if named is None else locate(named, bundle=repo is None),
        init=flags.pop("init"),
        options=Options(**flags, progress=partial(output.progress, "Syncing")),
        ask=_ask_passphrase if output.can_ask() else None,
        prompts="terminal" if output.can_ask() else "programs",
    )
    with ExitStack() as opened:
        result = visit.sync(client.home, client.settings, _LateStore(client, opened), request)
        _show(result, as_json, dry_run=flags["dry_run"])
    if result["received"] and not flags["dry_run"]:
        _pass_on(client)
    if failed := [each for each in result["repositories"] if each["error"]]:
        kind = Refusal if all(each["refused"] for each in failed) else YggError
        lines = [f"{each['location']}: {each['error']}" for each in failed]
        if named is None:
            lines.append("To stop syncing with a repository, name it to `ygg sync --forget`")
        raise kind("\n  ".join(lines))


def _check_usage(
    repo: str | None, bundle: str | None, list_all: bool, forget: str | None, flags: dict[str, bool]
) -> None:
    problem = None
    if sum(each is not None for each in (repo, bundle, forget)) + list_all > 1:
        problem = "give only one of --repo, --bundle, --list and --forget"
    elif (list_all or forget is not None) and any(flags.values()):
        problem = "--list and --forget take no other option but --json"
    elif (flags["init"] or flags["encrypt"]) and repo is None and bundle is None:
        problem = "--init and --encrypt need --repo or --bundle"
    if problem:
        raise click.UsageError(problem, click.get_current_context())


class _LateStore:
    """A replica that opens the store only when there is work, since that is most of the cost."""

    def __init__(self, client: Client, opened: ExitStack) -> None:
        self._client = client
        self._opened = opened

    @cached_property
    def _store(self) -> "Replica":
        from ygg.store.replica import StoreReplica

        return StoreReplica(self._opened.enter_context(self._client.in_process()).store)

    def fingerprints(self, nodes: Sequence[int]) -> list["Fingerprint"]:
        from ygg_sync.digest import Fingerprint

        if "_store" not in vars(self) and not self._client.engine_url:
            with suppress(YggError):
                found = self._client.call_daemon(
                    "fingerprints", {"nodes": list(nodes)}, timeout_s=_ASK_DAEMON_S
                )
                return [Fingerprint(size, bytes.fromhex(total)) for size, total in found]
        return self._store.fingerprints(nodes)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        return self._store.ids(buckets)

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list["Held"], list[bytes]]:
        return self._store.read(buckets, ids, limit_bytes)

    def add(self, changes: Sequence["Change"], origin: object) -> list["Change"]:
        return self._store.add(changes, origin)

    def set_aside(self, rejected: Sequence["Rejected"], source: str) -> None:
        self._store.set_aside(rejected, source)


def _ask_passphrase(location: str, is_new: bool) -> str:
    if is_new:
        output.note("Choose a long passphrase. Each machine asks for it once; nobody can reset it.")
    question = output.style(f"Passphrase for {location}", sys.stderr)
    return str(click.prompt(question, hide_input=True, confirmation_prompt=is_new, err=True))


def _pass_on(client: Client) -> None:
    """A running daemon was woken already. A stopped one must start, to tell linked machines."""
    try:
        client.wake_link(wait=True)
    except YggError as error:
        output.note(f"Linked machines were not told yet: {error}")


def _show(result: Json, as_json: bool, *, dry_run: bool) -> None:
    if as_json:
        output.say_json(result)
    for each in result["repositories"]:
        moved = each["received"] or each["sent"] or each["deleted"]
        if not as_json and (moved or not each["error"]):
            output.say(_summary(each, dry_run))
        for warning in each["warnings"]:
            output.note(f"{each['location']}: {warning}")


def _summary(each: Json, dry_run: bool) -> str:
    place = each["location"] + (" (encrypted)" if each["encrypted"] else "")
    received, sent, deleted = each["received"], each["sent"], each["deleted"]
    if dry_run:
        steps = (_step(action, keys) for action, keys in each.get("plan", {}).items() if keys)
        counts = f"{place}: would receive {received}, send {sent}, delete {deleted}"
        return "\n".join([counts, *steps])
    state = "in sync with" if each["in_sync"] else "not in sync with"
    plain = "" if each["encrypted"] else ", and not encrypted"
    is_new_bundle = each["created"] and each["kind"] == "bundle"
    notes = [
        f"It is new{plain}: there was no bundle of that name to read." if is_new_bundle else "",
        "It was rebuilt from this machine." if each["repaired"] else "",
        "The deleted text is erased there." if each["erased"] else "",
        "" if each["in_sync"] or each["error"] else "Writes made meanwhile go with the next sync.",
    ]
    counts = f"{state} {place}: received {received}, sent {sent}, deleted {deleted}"
    return "\n".join([counts, *filter(None, notes)])


def _step(action: str, keys: list[str]) -> str:
    short = list(dict.fromkeys(map(short_id, keys)))
    more = f" and {len(short) - _SHOWN_KEYS} more" if len(short) > _SHOWN_KEYS else ""
    return f"  {action.replace('_', ' ')}: {' '.join(short[:_SHOWN_KEYS])}{more}"


def _list(repositories: list[Json], as_json: bool) -> None:
    if as_json:
        output.say_json(repositories)
    elif not repositories:
        output.note("No repository is remembered. Name one with `ygg sync --repo PATH|URL`.")
    else:
        rows = [
            [
                each["location"],
                "encrypted" if each["encrypted"] else "plain",
                output.when(each["last_sync"]),
                _state(each),
            ]
            for each in repositories
        ]
        output.table(["repository", "kept", "last sync", "state"], rows)


def _state(each: Json) -> str:
    if each["reachable"] is False:
        return "not reachable"
    if each["in_sync"]:
        return "in sync" if each["kind"] == "folder" else "nothing new here since"
    return str(each["error"] or "needs a sync")
