"""A TLS proxy on loopback, and a client's part in a sign-in."""

import asyncio
import re
import socket
import ssl
import threading
from base64 import urlsafe_b64encode
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.agents import request

BACK = "https://chat.example/back"
VERIFIER = "v" * 64
CHALLENGE = urlsafe_b64encode(sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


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


class Visitor:
    """Plays a client and its browser, one request at a time."""

    def __init__(self, http):
        self.http = http

    async def register(self, **more):
        about = {"client_name": "Chat", "redirect_uris": [BACK], **more}
        reply = await self.http.post("/register", json=about)
        self.own = {name: reply.json().get(name) for name in ("client_id", "client_secret")}
        return reply

    async def authorize(self, **more):
        asked = {"response_type": "code", "code_challenge": CHALLENGE, "state": "s", "scope": "x"}
        asked |= {"client_id": self.own["client_id"], "redirect_uri": BACK, **more}
        reply = await self.http.get("/authorize", params=asked)
        self.page = urlsplit(reply.headers.get("Location", ""))._replace(scheme="", netloc="")
        return reply

    async def begin(self, **about):
        await self.register(**about)
        await self.authorize()
        return code_on((await self.look()).text)

    async def look(self):
        return await self.http.get(self.page.geturl())

    async def collect(self):
        return query_of(await self.look())["code"]

    async def exchange(self, code, **more):
        form = {"code": code, "code_verifier": VERIFIER, "redirect_uri": BACK, **more}
        return await self.token("authorization_code", **form)

    async def refresh(self, pair):
        return await self.token("refresh_token", refresh_token=pair["refresh_token"])

    async def token(self, kind, **form):
        return (await self.http.post("/token", data={"grant_type": kind} | self.own | form)).json()

    async def sign_in(self, ygg):
        ygg("token", "approve", await self.begin(), "--space", "shared", "--yes")
        return await self.exchange(await self.collect())

    async def ask(self, secret, message=None):
        headers = {"Authorization": f"Bearer {secret}"}
        return await self.http.post("/mcp", json=message or request("ping"), headers=headers)

    async def is_let_in(self, pair):
        status = (await self.ask(pair["access_token"])).status_code
        assert status in (200, 401)
        return status == 200


def query_of(redirect):
    return dict(parse_qsl(urlsplit(redirect.headers["Location"]).query))
