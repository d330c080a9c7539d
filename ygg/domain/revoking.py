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
    lines.append(f"If {name} has an ssh key for your machines, remove it: it could link anew.")
    return lines + [_exposure(name, each) for each in revoked["repositories"]]


def _exposure(name: str, place: Exposed) -> str:
    where = place["location"]
    command = (
        f"ygg sync {'--bundle' if place['kind'] == 'bundle' else '--repo'} {shlex.quote(where)}"
    )
    if place["paused"]:
        new_key = "--rekey" if place["encrypted"] else "--encrypt --repair"
        return (
            f"{where} is paused, since {name} may still use it. Run `{command} {new_key}`, or "
            f"take its access away and run `{command} --resume`."
        )
    if not place["encrypted"]:
        return f"{where} is not encrypted. If {name} can reach it, take that access away."
    return (
        f"{name} may know the passphrase of {where}. "
        f"Unless you have changed it since, run `{command} --rekey`."
    )
