"""Ending a connection at once."""

import asyncio
from contextlib import suppress


def abort(transport: asyncio.BaseTransport) -> None:
    """Unlike `close`, this does not wait on a dead socket."""
    # Debian 12's Python 3.11.2 raises this for a TLS transport that aiohttp has already closed.
    with suppress(AttributeError):
        transport.abort()  # type: ignore[attr-defined]
