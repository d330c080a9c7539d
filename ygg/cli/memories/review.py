"""Verbs that keep the store tidy."""

from typing import Any

import click

from ygg.cli import options, output
from ygg.cli.memories import bulk, review_walk
from ygg.client import Client
from ygg.domain.hits import PREVIEW_CHARACTERS
from ygg.domain.jsontype import Json
from ygg.domain.shapes import Issue
from ygg.errors import NotFound, Refusal, YggError
from ygg.system.text import one_line

_JOB = "consolidate"
_JOB_TIME = "03:30"
_threshold = options.with_default(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.95,
    help="How alike near duplicates are.",
)


@options.client_command()
@options.project_filter
@click.option("--kind", help="Only issues of this kind, such as conflict.")
@_threshold
@click.option("--limit", type=click.IntRange(0), default=0, help="At most this many issues.")
@options.flag("--list", "only_list", help="List the issues, also on a terminal.")
@options.flag("--apply", help="Merge the safe issues: copies of one text.")
@options.flag("--yes", help="With --apply, do not ask.")
@click.option("--resolve", metavar="ISSUE", help="Do what this issue suggests.")
@click.option("--keep", metavar="ID", help="With --resolve, the memory or the change to keep.")
@click.option("--dismiss", metavar="ISSUE", help="Leave this issue as it is, for good.")
@options.flag("--undo", help="Take back this machine's latest step.")
def review(client: Client, as_json: bool, yes: bool, keep: str | None, **given: Any) -> None:
    """Go through duplicates, conflicts, contradictions and stale memories.

    On a terminal it asks about each; into a pipe it lists them. It archives, and never deletes.

    \b
      ygg review
      ygg review --apply --yes
      ygg review --undo
    """
    modes = {name: given.pop(name) for name in ("only_list", "apply", "resolve", "dismiss", "undo")}
    _check_usage(modes, yes=yes, keep=keep)
    if modes["undo"]:
        bulk.report_undone(client.review_undo(), as_json)
    elif modes["apply"]:
        _apply(client, given, yes=yes, as_json=as_json)
    elif wanted := modes["resolve"] or modes["dismiss"]:
        given["limit"] = 0
        issue = _find(client.review(**given)["issues"], wanted)
        if modes["dismiss"]:
            output.report(review_walk.dismiss(client, issue), as_json, f"dismissed {issue['id']}")
        else:
            done = review_walk.resolve(client, issue, keep)
            output.report(done, as_json, f"resolved {issue['id']}")
    elif as_json:
        output.say_json(client.review(**given))
    else:
        _browse(client, given, only_list=modes["only_list"])


def _check_usage(modes: Json, *, yes: bool, keep: str | None) -> None:
    if sum(map(bool, modes.values())) > 1:
        raise click.UsageError("give one of --list, --apply, --resolve, --dismiss and --undo")
    if "" in (*modes.values(), keep):
        raise click.UsageError("an id is empty")
    if yes and not modes["apply"]:
        raise click.UsageError("--yes goes with --apply")
    if keep and not modes["resolve"]:
        raise click.UsageError("--keep goes with --resolve")


def _find(issues: list[Issue], start: str) -> Issue:
    found = [issue for issue in issues if issue["id"].startswith(start.strip().lower())]
    if len(found) > 1:
        raise Refusal("several issues start so. Give more of the id")
    if not found:
        raise NotFound("no open issue has that id. `ygg review --list` shows them")
    return found[0]


def _browse(client: Client, filters: Json, *, only_list: bool) -> None:
    queue = client.review(**filters)
    for warning in (warnings := queue.get("warnings", [])):
        output.say(warning)
    if not queue["total"]:
        output.say("Nothing else to review." if warnings else "Nothing to review.")
        return
    output.say(f"{output.count(queue['total'], 'issue')}: {_counts(queue['counts'])}")
    if output.can_ask() and output.is_terminal() and not only_list:
        if queue["safe"] > 1 and click.confirm(_offer(queue["safe"]), default=True):
            _apply(client, filters, yes=True, as_json=False)
            queue = client.review(**filters)
        if queue["issues"]:
            review_walk.walk(client, queue["issues"])
        return
    for issue in queue["issues"]:
        project = one_line(issue["records"][0]["project"])
        safe = " (safe)" if issue["safe"] else ""
        output.say(f"\n{issue['id']}  {issue['kind']}{safe}  project={project}")
        output.say(f"  {issue['reason']}")
        for key, _, text in review_walk.sides(issue):
            mark = "keep" if key == issue["keep"] else "    "
            output.say(f"  {mark} {key}  {one_line(text, PREVIEW_CHARACTERS)}")
    if len(queue["issues"]) < queue["total"]:
        output.note(f"These are the first {len(queue['issues'])}.")
    if queue["safe"]:
        output.note(f"`ygg review --apply --yes` merges the {queue['safe']} marked safe.")


def _apply(client: Client, filters: Json, *, yes: bool, as_json: bool) -> None:
    if not yes and (safe := client.review(**filters)["safe"]):
        safe = min(safe, filters["limit"] or safe)
        if not output.can_ask():
            raise Refusal(f"this would merge {output.count(safe, 'group')} of copies. Add --yes")
        click.confirm(_offer(safe), abort=True, err=True)
    done = client.review_apply(**{name: filters[name] for name in ("project", "kind", "limit")})
    archived = output.count(len(done["archived"]), "copy", "copies")
    text = f"merged {output.count(done['merged'], 'group')}, archived {archived}"
    output.report(
        done, as_json, text + (". `ygg review --undo` takes it back" if done["merged"] else "")
    )
    if done["skipped"]:
        raise YggError(f"{done['skipped']} changed meanwhile or are still arriving. Run it again")


def _offer(safe: int) -> str:
    return f"Merge {output.count(safe, 'group')} of copies, keeping the oldest of each?"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number} {one_line(name)}" for name, number in counts.items()) or "none"


@options.client_command()
@_threshold
def quality(client: Client, threshold: float, as_json: bool) -> None:
    """Count what `review` would raise, texts that look cut, and texts in several projects."""
    report = client.quality(threshold=threshold)
    lines = [
        f"memories: {report['total']} live, {report['archived']} archived, "
        f"{report['embedded']} embedded",
        f"by type: {_counts(report['by_type'])}",
        f"by project: {_counts(report['by_project'])}",
        f"exact duplicate pairs: {report['exact_duplicate_pairs']}",
        f"near duplicate pairs: {report['near_duplicate_pairs']} (from {threshold})",
        f"pairs across projects: {report['cross_project_leakage_pairs']}",
        f"texts that look cut: {report['truncated_count']}",
        f"to review: {_counts(report['issues'])}",
    ]
    output.report(report, as_json, "\n".join(lines))


@options.client_command()
@options.flag("--once", help="Run now, and schedule nothing.")
@click.option("--at", metavar="HH:MM", help=f"The daily run's time. Default: {_JOB_TIME}.")
@options.project_filter
@options.with_default(
    "--limit", type=click.IntRange(0), default=50, help="Groups to ask about; 0 for all."
)
def consolidate(
    client: Client, once: bool, at: str | None, project: str | None, limit: int, as_json: bool
) -> None:
    """Let the small model propose merges for `review`: now, and daily where jobs can run.

    It never applies one. The model is `bg_model` at `distill_url`, which is sent the texts.
    """
    from ygg.operations.review.consolidate import consolidate as propose
    from ygg.store.placing.model_rules import why_skipped

    if once and at:
        raise click.UsageError("--once schedules nothing, so --at has no use")
    if client.engine_url:
        raise Refusal("consolidate works on this machine's store. Unset YGG_ENGINE_URL")
    job = [_JOB, "--once", f"--limit={limit}", *([f"--project={project}"] if project else [])]
    daily = None if once else _schedule(client, at, job)
    with client.in_process() as context, output.progress("Asking the model") as progress:
        done = propose(context, project, limit, progress)
    lines = [
        f"asked about {output.count(done['asked'], 'group')}, "
        f"proposed {output.count(done['proposed'], 'merge')}"
    ]
    if done["proposed"]:
        lines.append("`ygg review` shows them")
    if done["left"]:
        lines.append(f"{done['left']} more wait for the next run")
    for space, count in done["withheld"].items():
        lines.append(f"skipped {output.count(count, 'group')}: {why_skipped(space)}")
    if daily:
        lines.append(f"it runs daily at {daily}; `ygg unconsolidate` stops that")
    output.report(done | {"daily_at": daily}, as_json, "\n".join(lines))
    if failed := done["failed"]:
        raise YggError(
            f"{len(failed)} got no usable answer: {failed[0]['reason']}. Try another bg_model"
        )


def _schedule(client: Client, at: str | None, job: list[str]) -> str | None:
    from ygg.setup import managers, schedule

    if at is None and not managers.native().is_available():
        output.note(
            "No service manager runs here, so this is a single run. --at HH:MM gives a cron line."
        )
        return None
    earlier = schedule.status(_JOB, client.home)
    time = at if at is not None else earlier["at"] if earlier else _JOB_TIME
    return schedule.set_daily(_JOB, time, job, client.home)["at"]


@options.command()
def unconsolidate(as_json: bool) -> None:
    """Stop the daily run of `consolidate`, and drop its open proposals."""
    from ygg.operations.review import proposals
    from ygg.setup import schedule

    home = Client().home
    done = {"unscheduled": schedule.remove(_JOB, home), "dropped": proposals.drop_all(home)}
    stopped = "stopped the daily run" if done["unscheduled"] else "there was no daily run"
    output.report(done, as_json, f"{stopped}; dropped {output.count(done['dropped'], 'proposal')}")
