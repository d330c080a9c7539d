"""The daemon's log, which never holds memory text."""

import logging
import traceback
from typing import Any


class _WithoutValues(logging.Formatter):
    def formatException(self, ei: tuple[Any, ...]) -> str:
        """The place and the kind, but not the message: it may quote a request."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__name__", "")


def _is_news(record: logging.LogRecord) -> bool:
    """A client that went away is not the daemon's fault."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionError))


def configure() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_is_news)
    handler.setFormatter(_WithoutValues("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for own in ("ygg", "ygg_sync"):
        logging.getLogger(own).setLevel(logging.INFO)
