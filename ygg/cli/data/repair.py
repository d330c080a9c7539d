"""The verb that salvages a damaged store."""

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import Repaired
from ygg.errors import YggError


@options.client_command()
@options.flag("--yes", "-y", help="On a store that is sound, remove what was set aside.")
def repair(client: Client, yes: bool, as_json: bool) -> None:
    """Salvage a damaged store, and fetch what it lost from backups, repositories and peers.

    The damaged file is kept aside until the next delete. Run this again to try the sources once
    more; it then offers to remove that file.
    """
    result = client.repair()
    removed: list[str] = []
    if not as_json:
        _describe(result)
    is_partial = bool(result["lost"] or result["unnamed_loss"])
    # Never in the run that set it aside, so that the person has seen what was lost.
    is_settled = not result["found"] and (is_partial or result["damaged_files"])
    if is_settled and (yes or (not as_json and _agrees(result))):
        removed, is_partial = client.remove_damaged(), False
        result["damaged_files"] = []
    if as_json:
        output.say_json({**result, "removed": removed})
    elif removed:
        output.say(f"removed {', '.join(removed)}")
    for path in result["damaged_files"]:
        output.note(f"{path} is kept until the next delete, or `ygg repair --yes`.")
    if is_partial:
        raise YggError(
            "not everything came back. Connect a machine, repository or backup that has the rest "
            "and run `ygg repair` again, or accept the loss with `ygg repair --yes`"
        )


def _describe(result: Repaired) -> None:
    for finding in result["found"]:
        output.say(f"found: {finding}")
    for source, count in result["recovered"].items():
        output.say(f"took {output.count(count, 'change')} from {source}")
    for each in result["lost"]:
        rest = "the memory is there, with a gap in its history" if each["is_shown"] else "gone"
        output.say(
            f"lost: change {each['change']} of {each['key'] or 'an unknown memory'} ({rest})"
        )
    if result["unnamed_loss"]:
        output.say("lost: perhaps more, since the list of changes was damaged too")
    for warning in result["warnings"]:
        output.note(warning)
    state = "repaired" if result["found"] else "the store is sound"
    output.say(f"{state}: {output.memories(result['memories'])}")


def _agrees(result: Repaired) -> bool:
    steps = [f"remove {path}" for path in result["damaged_files"]]
    if result["lost"] or result["unnamed_loss"]:
        steps.append("stop looking for what is lost")
    return output.can_ask() and click.confirm(f"Now {' and '.join(steps)}?", err=True)
