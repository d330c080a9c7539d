"""What a token opens. `Scope`, in `ygg/store/context.py`, holds every call to it."""

import msgspec


class Grant(msgspec.Struct, frozen=True):
    user_id: str
    namespace: str
    spaces: tuple[str, ...] = ()
    """By id; it saves in the first. None at all means every space, but nothing local."""
    project: str = ""
    project_keys: tuple[str, ...] = ()
    """Every name that the project went by when the token was made."""
    read_only: bool = False
    chats: bool = False
    """Hand-overs count as chats, since they quote conversations too."""
    is_remote: bool = False
    """It is used at a public address, by an agent that no hook watches."""
