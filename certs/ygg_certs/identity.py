"""A machine is its self-signed certificate; its name on the wire is that certificate's SHA-256."""

import hashlib
import secrets
import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

_CERTIFICATE_START = "-----BEGIN CERTIFICATE-----"


def fingerprint_of_der(der: bytes) -> str:
    return hashlib.sha256(der).hexdigest()


def fingerprint_of_pem(pem: str) -> str:
    """Raises ValueError unless `pem` is exactly one certificate."""
    if pem.count(_CERTIFICATE_START) != 1:
        raise ValueError("not exactly one PEM certificate")
    return fingerprint_of_der(ssl.PEM_cert_to_DER_cert(pem))


@dataclass(frozen=True)
class Identity:
    path: Path
    certificate: str
    fingerprint: str

    @classmethod
    def load(cls, path: Path) -> "Identity":
        _, marker, rest = path.read_text("ascii").partition(_CERTIFICATE_START)
        certificate = marker + rest
        return cls(path, certificate, fingerprint_of_pem(certificate))

    def sign(self, statement: bytes) -> bytes:
        from cryptography.hazmat.primitives import hashes, serialization
        from cryptography.hazmat.primitives.asymmetric import ec

        key = serialization.load_pem_private_key(self.path.read_bytes(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return key.sign(statement, ec.ECDSA(hashes.SHA256()))

    def server_context(self, peer_certificates: Iterable[str]) -> ssl.SSLContext:
        """A client may come without a certificate, to pair; one that it shows must be trusted.

        A context keeps trusting an unlinked machine, so the caller also checks its list of peers.
        """
        context = self._context(ssl.PROTOCOL_TLS_SERVER, peer_certificates)
        context.verify_mode = ssl.CERT_OPTIONAL
        context.num_tickets = 0
        return context

    def client_context(self, peer_certificate: str) -> ssl.SSLContext:
        return self._context(ssl.PROTOCOL_TLS_CLIENT, [peer_certificate])

    def _context(self, protocol: int, trusted: Iterable[str]) -> ssl.SSLContext:
        """TLS 1.3 that trusts these pinned certificates, and no authority."""
        context = ssl.SSLContext(protocol)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False
        context.load_cert_chain(self.path)
        for certificate in trusted:
            context.load_verify_locations(cadata=certificate)
        return context


@lru_cache(maxsize=4096)
def is_signed_by(certificate_der: bytes, statement: bytes, signature: bytes) -> bool:
    from cryptography import exceptions, x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec

    with suppress(ValueError, exceptions.InvalidSignature, exceptions.UnsupportedAlgorithm):
        key = x509.load_der_x509_certificate(certificate_der).public_key()
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, statement, ec.ECDSA(hashes.SHA256()))
            return True
    return False


def generate() -> bytes:
    """A new key followed by its certificate: one file, so the two can never disagree."""
    # Imported here, since most machines need these 12 MB only to pair.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    # The subject is random, since OpenSSL confuses two trusted certificates that share one.
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"ygg-{secrets.token_hex(16)}")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # Valid for all time, so that no wrong clock breaks the link.
        .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + certificate.public_bytes(pem)
