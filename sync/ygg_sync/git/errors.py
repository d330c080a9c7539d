"""How a sync through git fails. Each message names the cause and the next step."""

import errno


class SyncError(Exception):
    """The sync failed, or was done in part."""


class Refused(SyncError):
    """The request was wrong, and nothing was written."""


class Paused(SyncError):
    """A revoked machine may use the place, so nothing but the roster was sent."""


class Declined(Refused):
    """The person said no."""


class Unreachable(SyncError):
    """The repository is not there, or its host does not answer."""


class LoginRefused(Unreachable):
    """The host refused the login. Trying again soon could get this machine banned there."""


class Damaged(SyncError):
    """The message names what cannot be read; the sync adds the next step."""


def from_os_error(error: OSError) -> SyncError:
    cause = error.strerror or str(error)
    if error.filename:
        cause = f"{error.filename}: {cause}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return SyncError(f"the disk is full ({cause}). Free some space and sync again")
    if error.errno == errno.EROFS:
        return SyncError(f"it is read-only ({cause}). Mount it for writing and sync again")
    if error.errno in (errno.EACCES, errno.EPERM):
        return SyncError(f"{cause}. Give this user access to it and sync again")
    return SyncError(f"{cause}. Check that the drive is plugged in, and sync again")
