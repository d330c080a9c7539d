"""Services and scheduled jobs that release 0.1 installed run this module by name."""

import sys

from ygg.setup.install.job import main

if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
