"""The `ygg` command."""

import gc
import sys

from ygg.system import thin_client
from ygg_sync import logins


def main() -> None:
    # Service files name this verb. It skips click, which would stay in the daemon's memory.
    if sys.argv[1:2] == ["job"] and sys.argv[3:]:
        from ygg.setup import job

        sys.exit(job.main(*sys.argv[2:]))
    logins.note_agent()
    verb, rest = sys.argv[1:2], sys.argv[2:]
    # Hosts wait for these two, so they skip click, whose usage errors would also block a prompt.
    if verb == ["hook"] and rest not in (["--help"], ["-h"]):
        from ygg.agents.hooks.process import run_and_exit

        run_and_exit(rest)
    if verb == ["mcp"] and not rest:
        from ygg.agents.mcp.stdio import serve

        sys.exit(serve())
    try:
        stdin = thin_client.run_in_daemon(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)

    from ygg.cli.main import run

    code = run(sys.argv[1:], stdin)
    gc.freeze()  # Otherwise Python walks every loaded module's objects several times as it exits.
    sys.exit(code)


if __name__ == "__main__":
    main()
