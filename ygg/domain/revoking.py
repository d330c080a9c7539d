"""What a person is told after revoking a machine, on a terminal or on the web page."""

import shlex

from ygg.domain.shapes import Exposed, Revoked


def aftermath(revoked: Revoked) -> list[str]:
    """Who has heard, and what is left to do."""
    name = revoked["name"]
    lines = []
    if heard := revoked["heard"]:
        lines.append(f"It is also refused by: {', '.join(heard)}.")
    if waiting := revoked["not_heard"]:
        lines.append(
            f"Not heard yet: {', '.join(waiting)}. Until its next sync with another machine, "
            f"each still lets {name} in, if they are linked."
        )
    if old := revoked["cannot_obey"]:
        lines.append(
            f"On ygg 0.1, which cannot obey: {', '.join(old)}. Run `ygg update` there, or "
            f"`ygg unlink` it from {name}."
        )
    lines.append(f"If {name} has an ssh key for your machines, remove it: it could link anew.")
    return lines + [_exposure(name, each) for each in revoked["repositories"]]


def _exposure(name: str, place: Exposed) -> str:
    where = place["location"]
    if not place["encrypted"]:
        return f"{where} is not encrypted. If {name} can reach it, take that access away."
    option = "--bundle" if place["kind"] == "bundle" else "--repo"
    return (
        f"{name} may know the passphrase of {where}. "
        f"Unless you have changed it since, run `ygg sync {option} {shlex.quote(where)} --rekey`."
    )
