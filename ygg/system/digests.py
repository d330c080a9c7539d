"""The one way to hash a text. Keys and marks made from these digests are stored."""

from hashlib import sha256


def digest_of(text: str) -> str:
    """In hex. A path or a host's id may hold lone surrogates, which still tell two apart."""
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
