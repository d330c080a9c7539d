"""The operating system's own way to run something at login, or daily."""

from ygg.setup.install import launch
from ygg.setup.install.managers.base import Manager, ServiceJob
from ygg.setup.install.managers.launchd import Launchd
from ygg.setup.install.managers.systemd import Systemd
from ygg.setup.install.managers.tasks import TaskScheduler

__all__ = ["Launchd", "Manager", "ServiceJob", "Systemd", "TaskScheduler", "native"]


def native() -> Manager:
    """It may not be available."""
    if launch.platform() == "darwin":
        return Launchd()
    return TaskScheduler() if launch.platform() == "win32" else Systemd()
