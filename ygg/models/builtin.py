"""A sentence encoder that runs in this process."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ygg.models import files
from ygg.models.catalog import ModelChoice, ModelError
from ygg.models.vectors import Floats
from ygg.system import heap
from ygg.system.files import textfiles

# Longer texts are cut: their start says what they are about, and attention's cost is quadratic.
_MOST_TOKENS = 256
_MOST_THREADS = 4

Encoder = Callable[[Sequence[int]], Floats]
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


class Builtin:
    batch_size = 8

    def __init__(self, choice: ModelChoice) -> None:
        folder = files.fetch(choice.model)
        if files.weights_in(folder) == folder / files.SAFETENSORS:
            files.check_extra(files.FOR_MODERNBERT)
        try:
            self._load(folder, choice)
        except ModelError:
            raise
        except Exception as error:  # The libraries raise plain exceptions.
            raise ModelError(
                f"the model in {folder} cannot be loaded ({type(error).__name__})",
                "Delete it if it is damaged, and run `ygg setup` again",
            ) from None
        heap.trim()

    def _load(self, folder: Path, choice: ModelChoice) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        heap.trim()
        config = json.loads((folder / "config.json").read_bytes())
        weights = files.weights_in(folder) or folder
        is_onnx = weights.suffix == ".onnx"
        if is_onnx:
            self._encode = _onnx_encoder(weights)
        else:
            from ygg.models.modernbert import ModernBert

            self._encode = ModernBert(weights, config, _open_session)
        default = "cls" if not is_onnx and config.get("classifier_pooling") == "cls" else "mean"
        self._pool = _pool_of(folder, default, has_prefix=any(choice.prefixes))

    def embed(self, texts: Sequence[str]) -> Floats:
        """One at a time: in a quantised model, a text's vector would depend on its batch."""
        try:
            states = [self._encode(self._tokenizer.encode(text).ids) for text in texts]
        except Exception as error:
            cause = f"the model failed with {type(error).__name__}"
            raise ModelError(cause, "Choose another with `ygg setup`") from None
        return np.stack([self._pool(each) for each in states])


def _onnx_encoder(path: Path) -> Encoder:
    session = _open_session(str(path))
    names = [each.name for each in session.get_inputs()]

    def encode(ids: Sequence[int]) -> Floats:
        row = np.array([ids], np.int64)
        ones, zeros = np.ones_like(row), np.zeros_like(row)
        inputs = {"input_ids": row, "attention_mask": ones, "token_type_ids": zeros}
        states: Floats = session.run(None, {name: inputs[name] for name in names})[0][0]
        return np.atleast_2d(states)

    return encode


def _pool_of(folder: Path, default: str, *, has_prefix: bool) -> Pool:
    """What makes one vector of a text's token states, as sentence-transformers' files prescribe.

    It refuses what it does not implement: the vectors would be wrong, and nobody would know.
    """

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


def _open_session(model: bytes | str, weights: dict[str, np.ndarray] | None = None) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Half the cores, which sleep between texts: the machine is someone's workstation.
    options.intra_op_num_threads = min(_MOST_THREADS, max(1, (os.cpu_count() or 1) // 2))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in (weights or {}).values()]
    if weights:
        options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
