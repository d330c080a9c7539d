"""A sentence encoder that runs in this process."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ygg.models import files
from ygg.models.catalog import ModelChoice, ModelError
from ygg.models.graph import open_session
from ygg.models.modernbert import ModernBert
from ygg.models.vectors import Floats
from ygg.system import heap

# The start of a memory says what it is about, and the cost grows faster than the length.
_MOST_TOKENS = 256

Encoder = Callable[[Sequence[int]], Floats]


class Builtin:
    batch_size = 8

    def __init__(self, choice: ModelChoice) -> None:
        folder = files.fetch(choice.model)
        try:
            self._load(folder)
        except Exception as error:  # Both libraries raise plain exceptions.
            raise ModelError(
                f"the model in {folder} cannot be loaded ({type(error).__name__})",
                "Delete it if it is damaged, and run `ygg setup` again",
            ) from None
        heap.trim()

    def _load(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        heap.trim()
        config = json.loads((folder / "config.json").read_bytes())
        weights = files.weights_in(folder) or folder
        is_onnx = weights.suffix == ".onnx"
        self._encode: Encoder = _onnx_encoder(weights) if is_onnx else ModernBert(weights, config)
        if (folder / files.POOLING).is_file():
            pooling = json.loads((folder / files.POOLING).read_bytes())
            self._takes_first = bool(pooling.get("pooling_mode_cls_token"))
        else:
            self._takes_first = not is_onnx and config.get("classifier_pooling") == "cls"

    def embed(self, texts: Sequence[str]) -> Floats:
        """One at a time: in a quantised model, a text's vector would depend on its batch."""
        try:
            states = [self._encode(self._tokenizer.encode(text).ids) for text in texts]
        except Exception as error:
            cause = f"the model failed with {type(error).__name__}"
            raise ModelError(cause, "Choose another with `ygg setup`") from None
        return np.stack([each[0] if self._takes_first else each.mean(axis=0) for each in states])


def _onnx_encoder(path: Path) -> Encoder:
    session = open_session(str(path))
    names = [each.name for each in session.get_inputs()]

    def encode(ids: Sequence[int]) -> Floats:
        row = np.array([ids], np.int64)
        inputs = {"input_ids": row, "attention_mask": row * 0 + 1, "token_type_ids": row * 0}
        states: Floats = session.run(None, {name: inputs[name] for name in names})[0][0]
        return np.atleast_2d(states)

    return encode
