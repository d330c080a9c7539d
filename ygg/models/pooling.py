"""Making one vector from a text's token states, as a sentence-transformers folder prescribes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ygg.models import files
from ygg.models.catalog import ModelError
from ygg.models.vectors import Floats
from ygg.system import textfiles

Pool = Callable[[Floats], Floats]

_POOLS: dict[str, Pool] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    # It differs from the mean only in length, and vectors are normalised afterwards.
    "mean_sqrt_len_tokens": lambda states: states.mean(axis=0),
}
# Older folders have a flag for each mode, such as `pooling_mode_cls_token`.
_FLAG = "pooling_mode_"
_MODE_OF_FLAG = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}
_KNOWN_MODULES = {"Transformer", "Pooling", "Normalize"}


def pool_of(folder: Path, default: str, *, has_prefix: bool) -> Pool:
    """Refuses what it does not implement: the vectors would be wrong, and nobody would know."""

    def refusal(cause: str) -> ModelError:
        return ModelError(f"the model in {folder} {cause}", "Choose another with `ygg setup`")

    listed = _read(folder / files.MODULES) or []
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in listed}
    if unknown := sorted(modules.keys() - _KNOWN_MODULES):
        raise refusal(f"has a {unknown[0]} module, which ygg does not implement")
    place = f"{modules['Pooling']}/config.json" if "Pooling" in modules else files.POOLING
    config = _read(folder / place)
    if config is None:
        if "Pooling" in modules:
            raise refusal(f"lacks {place}")
        return _POOLS[default]
    mode = " and ".join(_modes(config))
    if mode not in _POOLS:
        raise refusal(f"pools by {mode}, which ygg does not implement")
    if has_prefix and not config.get("include_prompt", True):
        raise refusal("leaves its prompt out of the pooling, which ygg does not implement")
    return _POOLS[mode]


def _modes(config: dict[str, Any]) -> list[str]:
    if named := config.get("pooling_mode"):
        return [named] if isinstance(named, str) else list(named)
    flags = [key.removeprefix(_FLAG) for key, on in config.items() if on and key.startswith(_FLAG)]
    return [_MODE_OF_FLAG.get(flag, flag) for flag in flags] or ["mean"]


def _read(path: Path) -> Any:
    return json.loads(textfiles.read_text(path)) if path.is_file() else None
