"""A sentence encoder that runs in this process."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ygg.models import files, pooling
from ygg.models.catalog import ModelChoice, ModelError
from ygg.models.runtime import open_session
from ygg.models.vectors import Floats
from ygg.system import heap

# Longer texts are cut: their start says what they are about, and attention's cost is quadratic.
_MOST_TOKENS = 256

Encoder = Callable[[Sequence[int]], Floats]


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

            self._encode = ModernBert(weights, config)
        default = "cls" if not is_onnx and config.get("classifier_pooling") == "cls" else "mean"
        self._pool = pooling.pool_of(folder, default, has_prefix=any(choice.manner))

    def embed(self, texts: Sequence[str]) -> Floats:
        """One at a time: in a quantised model, a text's vector would depend on its batch."""
        try:
            states = [self._encode(self._tokenizer.encode(text).ids) for text in texts]
        except Exception as error:
            cause = f"the model failed with {type(error).__name__}"
            raise ModelError(cause, "Choose another with `ygg setup`") from None
        return np.stack([self._pool(each) for each in states])


def _onnx_encoder(path: Path) -> Encoder:
    session = open_session(str(path))
    names = [each.name for each in session.get_inputs()]

    def encode(ids: Sequence[int]) -> Floats:
        row = np.array([ids], np.int64)
        ones, zeros = np.ones_like(row), np.zeros_like(row)
        inputs = {"input_ids": row, "attention_mask": ones, "token_type_ids": zeros}
        states: Floats = session.run(None, {name: inputs[name] for name in names})[0][0]
        return np.atleast_2d(states)

    return encode
