"""One memory for every coding agent, on all of your machines, with no cloud."""

from ygg.errors import NotFound, Refusal, YggError

__all__ = ["Client", "NotFound", "Refusal", "YggError"]
__version__ = "0.3.0"

TYPE_CHECKING = False  # Hooks pass through here, and cannot afford to import `typing`.
if TYPE_CHECKING:
    from ygg.client import Client
else:

    def __getattr__(name: str) -> type:
        if name != "Client":
            raise AttributeError(f"module 'ygg' has no attribute {name!r}")
        from ygg.client import Client

        return Client
