"""How every entry point reaches the operations. Loads only the standard library until it must."""

from ygg.client.client import Client

__all__ = ["Client"]
