"""A TLS proxy on loopback, and a browser's part in a sign-in."""

import asyncio
import re
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=proxy")
    lasts = now - timedelta(days=1), now + timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *lasts)
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(secret + certificate.public_bytes(pem))


class TlsProxy:
    """Ends TLS at `url`, and passes the bytes on to the URL in `target`."""

    def __init__(self, folder):
        self.certificate, self.target = folder / "proxy.pem", None
        _write_certificate(self.certificate)
        self.trust = ssl.create_default_context(cafile=self.certificate)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self._socket.getsockname()[1]}"

    @contextmanager
    def running(self):
        loop, stopping = asyncio.new_event_loop(), asyncio.Event()

        def run():
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._serve(stopping))

        (thread := threading.Thread(target=run, daemon=True)).start()
        try:
            yield self
        finally:
            loop.call_soon_threadsafe(stopping.set)
            thread.join()

    async def _serve(self, stopping):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate)
        server = await asyncio.start_server(self._forward, sock=self._socket, ssl=context)
        await stopping.wait()
        server.close()

    async def _forward(self, reader, writer):
        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
                    await sink.drain()
            sink.close()

        with suppress(asyncio.CancelledError):
            inner = await asyncio.open_connection("127.0.0.1", urlsplit(self.target).port)
            await asyncio.gather(copy(reader, inner[1]), copy(inner[0], writer))


def code_on(page):
    return re.search(r"<h1>([A-Z]{4}-[A-Z]{4})</h1>", page)[1]
