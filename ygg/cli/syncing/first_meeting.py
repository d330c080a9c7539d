"""Asking before a first meeting deletes many memories. For `ygg sync` and `ygg link`."""

import sys
from collections import Counter
from collections.abc import Sequence

import click

from ygg.cli import output
from ygg.domain.framing import short_id
from ygg.domain.losses import MOST_UNASKED, Loss
from ygg.system.text import one_line

# For each side. Beyond this, the rest are counted by project.
_MOST_LISTED = 40


def approve(other: str, losses: Sequence[Loss]) -> bool:
    """Call it only where `output.can_ask()`, and without --yes. `other` names the other side."""
    if len(losses) <= MOST_UNASKED:
        return True
    output.note(f"This first sync with {other} would delete {len(losses)} memories for good.")
    for is_here, heading in (
        (True, "Deleted there, and so to be erased here:"),
        (False, "Deleted here, and so to be erased there:"),
    ):
        if side := [loss for loss in losses if loss.is_here == is_here]:
            output.note(heading)
            for line in _lines(side):
                click.echo(f"  {line}", err=True)
    try:
        return click.confirm(output.style("Delete them?", sys.stderr), default=False, err=True)
    except click.Abort:
        return False


def _lines(losses: list[Loss]) -> list[str]:
    rest = Counter(loss.project for loss in losses[_MOST_LISTED:])
    return [
        *(
            f"{short_id(loss.id)}  [{one_line(loss.project)}] {one_line(loss.text)}"
            for loss in losses[:_MOST_LISTED]
        ),
        *(f"and {count} more in {one_line(project)}" for project, count in rest.most_common()),
    ]
