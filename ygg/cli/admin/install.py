"""Verbs that connect ygg to the agents on this machine, check it, and take it away again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ygg import __version__
from ygg.agents.hosts import BY_KEY
from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import YggError
from ygg.setup import standing
from ygg.setup.doctor import Diagnosis
from ygg.setup.installer import Setup
from ygg.setup.plan import InstallPlan
from ygg.system.home import Home
from ygg.system.settings import DISTILLERS, Settings
from ygg.system.text import one_line

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}
_NAME_WIDTH = 18
# Install shows these checks, but does not fail for them: it sets up none of these parts.
_NOT_SET_UP_HERE = ("peer", "repositor", "embedding", "distilling", "backups", "chats", "follow")

_host_option = click.option(
    "--host",
    "keys",
    type=click.Choice(tuple(BY_KEY)),
    metavar="HOST",
    multiple=True,
    help="Only this agent, such as claude or zed, even if it was not found. Repeatable.",
)
_dry_run_option = options.flag("--dry-run", help="Show the changes; make none.")


@options.command()
@_host_option
@_dry_run_option
@options.flag("-y", "--yes", help="Ask nothing, and take over from yggdrasil-memory if it is here.")
@options.flag("--no-service", help="Start the daemon when it is needed, and not at login.")
@options.flag("--handover", help="Turn hand-overs on. --yes alone leaves them off.")
@options.flag("--chats", help="Read this machine's conversations. --yes alone does not.")
@options.flag("--follow", help="Keep importing the agents' own notes. --yes alone does not.")
@click.option("--embed-model", metavar="NAME", help="Also set the embedding model.")
@click.option("--bg-model", metavar="NAME", help="Also set the model that distils transcripts.")
def install(
    keys: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    no_service: bool,
    handover: bool,
    chats: bool,
    follow: bool,
    as_json: bool,
    **models: str,
) -> None:
    """Set up ygg for the agents on this machine.

    It adds ygg's MCP server and hooks to each agent that it finds, and starts the daemon at login.
    Only ygg's own entries change, and each file is backed up as FILE.ygg.bak.

    On a terminal it then offers chats, following, hand-overs, search by meaning and backups. It
    remembers your answers, so you can run it again after you add an agent. It ends with the checks
    of `ygg doctor` and the next step.
    """
    setup = Setup(Home(), keys)
    asks = output.can_ask() and not (yes or dry_run or as_json)
    retire, stores = _older_tool(setup, asks=asks, agreed=yes or dry_run)
    chosen = {key: name for key, name in models.items() if name}
    settings = chosen | ({"handover": "on"} if handover else {})
    plan = setup.install(
        retire=retire, stores=stores, with_service=not no_service, settings=settings
    )
    _carry_out(plan, dry_run=dry_run, asks=asks, as_json=as_json)
    if dry_run:
        _conclude(plan, as_json, dry_run=True)
        return
    setup.note_choice("install")
    is_offered = bool(setup.hosts) and not as_json
    if chats or is_offered:
        _offer_chats(plan, setup, asks=asks, is_wanted=chats, as_json=as_json)
    if follow or is_offered:
        _offer_following(plan, asks=asks, is_wanted=follow, as_json=as_json)
    if is_offered:
        _offer_handovers(asks=asks)
    if asks:
        _offer_extras(setup)
    if not as_json:
        output.say()
    checks = _examine(show=not as_json)
    ours = [check for check in checks if not check.name.startswith(_NOT_SET_UP_HERE)]
    if not plan.problems and any(check.status == "failed" for check in ours):
        plan.problems.append("a check failed; `ygg doctor` lists it with its fix")
    # A problem names its own remedy.
    step = None if plan.problems else standing.after_checks(Client(), checks)
    _conclude(plan, as_json, checks=[check._asdict() for check in checks], next_step=step)
    if step and not as_json:
        output.say_next(step)


def _one_part(verb: str, help: str) -> click.Command:
    @options.command(verb, help=help)
    @_host_option
    @_dry_run_option
    @options.ignored_flag("-y", "--yes")
    def command(keys: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
        setup = Setup(Home(), keys)
        _run(setup.one_part(verb), dry_run, as_json, afterwards=lambda: setup.note_choice(verb))

    return command


register = _one_part("register", "Register the MCP server with each host that is found.")
hooks = _one_part("hooks", "Add the hooks for a session's start, prompts and tool calls.")
unhooks = _one_part("unhooks", "Remove the hooks that `ygg hooks` adds.")
unstophooks = _one_part("unstophooks", "Remove the hook that distils conversations.")


@options.command()
@_host_option
@click.option(
    "--with",
    "distiller",
    type=click.Choice(DISTILLERS),
    help="Also set distill_with. host: each conversation's own agent, on your quota.",
)
@_dry_run_option
@options.ignored_flag("-y", "--yes")
def stophooks(keys: tuple[str, ...], distiller: str | None, dry_run: bool, as_json: bool) -> None:
    """Add the hook that distils a conversation when a turn ends.

    It exits 1 if no model is ready, since the hook learns nothing until one is.
    """
    _run(Setup(Home(), keys).stop_hooks(distiller), dry_run, as_json)


@options.command()
@_dry_run_option
def redeploy(dry_run: bool, as_json: bool) -> None:
    """Point all that is registered at this copy of ygg, and restart the daemon.

    It adds nothing, and each host keeps its home. Settings need no redeploy.
    """
    _run(Setup(Home()).redeploy(), dry_run, as_json)


@options.command()
@_dry_run_option
def update(dry_run: bool, as_json: bool) -> None:
    """Update ygg from the clone, repository or file that it was installed from, and redeploy.

    A clone that follows a remote is pulled first, if that needs no merge.
    """
    from ygg.setup.update import origin, plan_update

    _run(plan_update(origin()), dry_run, as_json)


@options.command()
@_host_option
@_dry_run_option
@options.yes_option
def uninstall(keys: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Take ygg out of each host, and remove the login service and daily jobs. Memories stay.

    With --host, only that host's entries go.
    """
    setup = Setup(Home(), keys)
    asks = output.can_ask() and not (yes or as_json)
    _run(setup.uninstall(), dry_run, as_json, asks, lambda: setup.note_choice("uninstall"))


def _older_tool(setup: Setup, *, asks: bool, agreed: bool) -> tuple[bool, list[Path]]:
    """Whether to retire yggdrasil-memory, and else which of its stores to import."""
    if setup.older_is_active():
        question = "yggdrasil-memory is here. Import its store and retire its service and entries?"
        if agreed or (asks and click.confirm(question, default=True)):
            return True, []
    stores = []
    for store in setup.older_stores_to_import() if asks or agreed else []:
        question, offer = f"Import yggdrasil-memory's {store}?", f"import {store}"
        if agreed or (offer not in setup.record.left_out and click.confirm(question, default=True)):
            stores.append(store)
        else:
            setup.record.choose(without=[offer])
    return False, stores


def _offer_chats(
    plan: InstallPlan, setup: Setup, *, asks: bool, is_wanted: bool, as_json: bool
) -> None:
    """A no is saved, so that it is asked once. Unless it was asked for, it cannot fail install."""
    from ygg.cli.chats import consent

    client = Client()
    if not is_wanted:
        if client.settings.lookup("chats")[1] != "default":
            return
        if not ((found := consent.found()) or standing.keeps_transcripts(setup.hosts)):
            return
        if not asks:
            output.say(f"{consent.found_line(found)} None is read until `ygg chats on`.")
            return
        output.say(f"\n{consent.found_line(found)} {consent.MEANING}")
        if not click.confirm("Read them?", default=False):
            client.settings.set("chats", "off")
            return
    try:
        done = consent.read(client)
        if not as_json:
            output.say(consent.outcome(done))
        consent.check_whole(done)
    except YggError as error:
        (plan.problems.append if is_wanted else output.error)(str(error))


def _offer_following(plan: InstallPlan, *, asks: bool, is_wanted: bool, as_json: bool) -> None:
    """A no is saved, so that it is asked once. Unless it was asked for, it cannot fail install."""
    from ygg.cli.data import follow

    client = Client()
    if not is_wanted and client.settings.lookup("follow")[1] != "default":
        return
    if not (is_wanted or asks):
        output.say("Your agents' own notes stay with each of them until `ygg follow on`.")
        return
    try:
        if not is_wanted:
            output.say("\n" + follow.preview(client, client.follow_on(dry_run=True)))
            if not click.confirm("Follow them?", default=False):
                client.settings.set("follow", "off")
                return
        done = client.follow_on()
        if not as_json:
            output.say(follow.outcome(done))
        follow.check_whole(done)
    except YggError as error:
        (plan.problems.append if is_wanted else output.error)(str(error))


def _offer_handovers(*, asks: bool) -> None:
    """Either answer is saved, so that it is asked once."""
    settings = Settings(Home())
    if settings.lookup("handover")[1] != "default":
        return
    if not asks:
        output.say("Hand-overs between conversations are off until `ygg config set handover on`.")
        return
    output.say(
        "\nA hand-over tells the next agent where a conversation stopped. It is read from the "
        "transcript, and quotes your prompts and the last answer, with secrets masked. Every "
        "machine, repository and teammate that gets the project gets it too, for two weeks."
    )
    is_wanted = click.confirm("Turn hand-overs on?", default=False)
    settings.set("handover", "on" if is_wanted else "off")


def _offer_extras(setup: Setup) -> None:
    """Any answer is recorded, so a yes whose step failed does not bring the question back."""
    settings, record = Settings(setup.home), setup.record
    if not (settings["embed_model"] or standing.MEANING in record.left_out):
        output.say("\nSearch matches keywords. A model on this machine can add search by meaning.")
        if click.confirm("Download one, and search by meaning too?", default=False):
            _try_verb("setup")
        record.choose(without=[standing.MEANING])
    if not (settings["backup_dir"] or standing.BACKUPS in record.left_out):
        output.say("\nOnly a backup can undo a delete. Backups are not encrypted.")
        if click.confirm("Keep daily backups?", default=False):
            folder = click.prompt("In which folder? Another disk is best", default="~/ygg-backups")
            _try_verb("backup", "--to", folder)
        record.choose(without=[standing.BACKUPS])


def _try_verb(*arguments: str) -> None:
    """It was only offered, so its failure does not fail the install."""
    root = click.get_current_context().find_root().command
    try:
        root.main(arguments, "ygg", standalone_mode=False)
    except YggError as error:
        output.error(str(error))


def _run(
    plan: InstallPlan,
    dry_run: bool,
    as_json: bool,
    asks: bool = False,
    afterwards: Callable[[], None] = lambda: None,
) -> None:
    _carry_out(plan, dry_run=dry_run, asks=asks, as_json=as_json)
    if not dry_run:
        afterwards()
    _conclude(plan, as_json, dry_run=dry_run)


def _carry_out(plan: InstallPlan, *, dry_run: bool, asks: bool, as_json: bool) -> None:
    if not as_json:
        _show_plan(plan)
    if plan.steps and not dry_run:
        if asks and not click.confirm("Make these changes?", default=True):
            raise YggError("nothing was changed")
        plan.apply()
    if as_json:
        return
    if plan.steps and dry_run:
        output.say("This was a dry run: nothing was changed.")
    elif plan.steps and not plan.problems:
        output.say("Done.")
    for note in plan.notes:
        output.say(note)


def _show_plan(plan: InstallPlan) -> None:
    heading = None
    for step in plan.steps:
        if heading != (heading := (step.subject, step.path)):
            place = f"  {step.path}" if step.path else ""
            output.say_styled(output.style(step.subject, bold=True), output.style(place, dim=True))
        for change in step.changes:
            output.say(f"  {change}")
    if not (plan.steps or plan.problems):
        output.say("Nothing to change.")


def _conclude(plan: InstallPlan, as_json: bool, *, dry_run: bool = False, **more: Any) -> None:
    if as_json:
        changes = [
            {
                "subject": step.subject,
                "path": step.path and str(step.path),
                "change": change,
                "done": step.done,
            }
            for step in plan.steps
            for change in step.changes
        ]
        report = {"changes": changes, "problems": plan.problems, "notes": plan.notes}
        output.say_json({"dry_run": dry_run, **report, **more})
    for problem in plan.problems[:-1]:
        output.error(problem)
    if plan.problems:
        raise YggError(plan.problems[-1])


@options.command()
def doctor(as_json: bool) -> None:
    """Check that everything works, and say how to fix what does not.

    It tries the database, the daemon, each agent's connection, the other machines and the models.
    It ends with the next step, and exits 1 if a check failed.
    """
    checks = _examine(show=not as_json)
    failures = sum(check.status == "failed" for check in checks)
    step = standing.after_checks(Client(), checks)
    if failures:
        output.error(f"{output.count(failures, 'check')} failed; each is listed with its fix")
    if as_json:
        report = {"ok": not failures, "version": __version__, "next_step": step}
        output.say_json(report | {"checks": [check._asdict() for check in checks]})
    else:
        output.say_next(step)
    click.get_current_context().exit(1 if failures else 0)


def _examine(*, show: bool) -> list[Diagnosis]:
    from ygg.setup.doctor.examine import examine

    checks = []
    for check in examine(Client()):
        checks.append(check)
        if show:
            _show_check(check)
    return checks


def _show_check(check: Diagnosis) -> None:
    mark, colour = _MARKS[check.status]
    name = one_line(check.name).ljust(_NAME_WIDTH)
    output.say_styled(output.style(mark, fg=colour), f" {name}  {one_line(check.detail)}")
    if check.fix:
        output.say_styled(" " * (_NAME_WIDTH + 4), output.style(f"fix: {check.fix}", bold=True))
