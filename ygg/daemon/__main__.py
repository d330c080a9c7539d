"""The daemon as clients start it, without the command line's imports."""

import sys

from ygg.daemon.boot import serve
from ygg.errors import YggError
from ygg.system.home import Home

if __name__ == "__main__":
    try:
        serve(Home())
    except YggError as error:
        sys.exit(f"✗ {error}")
