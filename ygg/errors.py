"""Every failure that reaches a person. A message names the cause and the next step."""


class YggError(Exception):
    """The job failed, or was done in part."""

    exit_code = 1
    http_status = 500


class Refusal(YggError):
    """The request was wrong. Nothing was changed."""

    exit_code = 2
    http_status = 400


class NotFound(Refusal):
    """No memory or change has that id."""

    http_status = 404


class Busy(YggError):
    """Another process holds a lock that the job needs."""


class DaemonUnreachable(YggError):
    """The request's body was never sent, so it is safe to run it elsewhere."""


class DaemonRetired(DaemonUnreachable):
    """The daemon's install is gone, so it stops without running the request."""

    http_status = 410


class DaemonRestarting(DaemonUnreachable):
    """The daemon's store was replaced, so it starts again without running the request."""

    http_status = 503


class Interrupted(YggError):
    """The request was sent to the daemon and no answer came."""


def from_status(status: int, message: str) -> YggError:
    if status == DaemonRetired.http_status:
        return DaemonRetired(message)
    if status == DaemonRestarting.http_status:
        return DaemonRestarting(message)
    if status == NotFound.http_status:
        return NotFound(message)
    return Refusal(message) if status in (Refusal.http_status, 413) else YggError(message)


def explain(error: OSError | YggError) -> str:
    """An error as a phrase. One of the operating system names the file that it concerns."""
    if isinstance(error, YggError):
        return str(error)
    cause = error.strerror or str(error) or type(error).__name__
    return f"{error.filename}: {cause}" if error.filename else cause
