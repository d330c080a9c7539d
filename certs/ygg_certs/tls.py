"""TLS 1.3 contexts that trust pinned certificates and no authority."""

import ssl
from collections.abc import Iterable

from ygg_certs.identity import Identity


def _context(protocol: int, identity: Identity) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.load_cert_chain(identity.path)
    return context


def server_context(identity: Identity, peer_certificates: Iterable[str]) -> ssl.SSLContext:
    """A client may come without a certificate, to pair; one that it shows must be trusted.

    A context keeps trusting an unlinked machine, so the caller also checks its list of peers.
    """
    context = _context(ssl.PROTOCOL_TLS_SERVER, identity)
    context.verify_mode = ssl.CERT_OPTIONAL
    context.num_tickets = 0
    for certificate in peer_certificates:
        trust(context, certificate)
    return context


def client_context(identity: Identity, peer_certificate: str) -> ssl.SSLContext:
    context = _context(ssl.PROTOCOL_TLS_CLIENT, identity)
    trust(context, peer_certificate)
    return context


def trust(context: ssl.SSLContext, certificate: str) -> None:
    context.load_verify_locations(cadata=certificate)
