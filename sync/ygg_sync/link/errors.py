"""What goes wrong on the link. Each message is fit to show to a person."""


class LinkError(Exception):
    """Something on the link failed."""


class LinkRefusal(LinkError):
    """The request was wrong, so trying it again will not help."""


class SetupNeeded(LinkError):
    """A command will fail the same way until a person does something."""


class NeedsTerminal(SetupNeeded):
    """A command wants to ask something, which the daemon never lets it."""


class ProtocolError(LinkError):
    """The peer sent something that the protocol does not allow."""


class PeerProblem(LinkError):
    """The peer reported a fault of its own."""


class MembersChanged(Exception):
    """The connection's spaces are no longer those that the rosters give. It must be made anew."""
