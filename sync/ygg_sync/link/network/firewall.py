"""The one command that lets one peer through this machine's firewall."""

import ipaddress
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from ygg_sync import programs

_MACOS_FIREWALL = "/usr/libexec/ApplicationFirewall/socketfilterfw"
_UFW_CONFIG = Path("/etc/ufw/ufw.conf")


def closed_port_warning(peer_address: str, port: int) -> str:
    warning = (
        f"it cannot reach this machine's port {port}. Pushes still flow both ways while the "
        "session that this machine opened lasts"
    )
    try:
        command = opening_command(detect(), peer_address, port)
    except ValueError:
        return warning
    return f"{warning}. To let it in:\n  {command}"


def detect() -> str:
    if sys.platform in ("win32", "darwin"):
        return sys.platform
    with suppress(OSError):
        if b"ENABLED=yes" in _UFW_CONFIG.read_bytes():
            return "ufw"
    tools = ("firewall-cmd", "iptables", "nft")
    return next(
        (tool for tool in tools if programs.find(tool) or Path("/usr/sbin", tool).exists()), "ufw"
    )


def opening_command(firewall: str, peer_address: str, port: int) -> str:
    """Raises ValueError unless it is an address: the peer chose it, and a person runs this."""
    address = ipaddress.ip_address(peer_address.partition("%")[0])
    six = "6" if address.version == 6 else ""
    rule = (
        f"rule family=ipv{address.version} source address={address} "
        f"port port={port} protocol=tcp accept"
    )
    program = _running_program()
    quoted = program.replace("'", "''")
    return {
        "ufw": f"sudo ufw allow from {address} to any port {port} proto tcp",
        "firewall-cmd": (
            f"sudo firewall-cmd --permanent --add-rich-rule='{rule}' && sudo firewall-cmd --reload"
        ),
        "iptables": f"sudo ip{six}tables -I INPUT -p tcp -s {address} --dport {port} -j ACCEPT",
        "nft": (
            f"sudo nft insert rule inet filter input ip{six} saddr {address} "
            f"tcp dport {port} accept"
        ),
        # Dismissing Windows' prompt makes rules that block the program, and they beat any other.
        "win32": (
            f"Get-NetFirewallApplicationFilter -Program '{quoted}' -ErrorAction Ignore | "
            "Get-NetFirewallRule | Where-Object Action -eq Block | Disable-NetFirewallRule; "
            "netsh advfirewall firewall add rule name=ygg dir=in action=allow "
            f"protocol=TCP localport={port} remoteip={address}"
        ),
        # macOS filters by program, not by port.
        "darwin": " && ".join(
            f"sudo {_MACOS_FIREWALL} {action} {shlex.quote(program)}"
            for action in ("--add", "--unblockapp")
        ),
    }[firewall]


def _running_program() -> str:
    """The one that a firewall sees. `sys.executable` may only have launched it."""
    if sys.platform == "win32":
        import _winapi

        return _winapi.GetModuleFileName(0)
    in_framework = Path(sys.base_prefix, "Resources/Python.app/Contents/MacOS/Python")
    return str((in_framework if in_framework.exists() else Path(sys.executable)).resolve())
