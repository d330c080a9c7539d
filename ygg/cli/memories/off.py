"""`ygg off` and `ygg on`."""

from ygg.cli import options, output
from ygg.client import Client
from ygg.system.places import off_list
from ygg.system.places.projects import Place
from ygg.system.terminal import one_line


@options.client_command()
def off(client: Client, as_json: bool) -> None:
    """Keep ygg out of this project, on this machine.

    Hooks are silent, tools say that ygg is off, and nothing is saved or recorded. It holds in the
    project's subfolders, worktrees and other clones. Nothing is written into the project.
    """
    done = client.off()
    output.report(done, as_json, off_list.as_line(Place(done["project"], top=done["folder"])))
    if not as_json:
        output.note("What was saved before stays; `ygg reset` erases it. `ygg on` undoes this.")


@options.client_command()
def on(client: Client, as_json: bool) -> None:
    """Undo `ygg off` in this project."""
    done = client.on()
    output.report(done, as_json, f"ygg is on in {one_line(done['project'])}")
