"""Finding a built-in model's files: in a folder, in the Hugging Face cache, or by download."""

import logging
import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ygg.models.catalog import ModelMissing

Progress = Callable[[int, int | None], None]

# In order of preference. A ModernBERT's safetensors come first: quantising hurts its vectors.
ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
SAFETENSORS = "model.safetensors"
POOLING = "1_Pooling/config.json"
MODULES = "modules.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_EXTRA = ("onnxruntime", "tokenizers", "huggingface_hub")
FOR_MODERNBERT = ("onnx", "safetensors", "ml_dtypes")
_CHOOSE = "Choose another with `ygg setup`"


class ExtraMissing(ModelMissing):
    """The packages that run built-in models are not installed."""


def has_whole_extra() -> bool:
    return all(map(find_spec, _EXTRA + FOR_MODERNBERT))


def check_extra(modules: tuple[str, ...] = _EXTRA) -> None:
    if not all(map(find_spec, modules)):
        cause = "built-in models need the packages of ygg's extra `semantic`"
        raise ExtraMissing(cause, "Run `ygg setup`, which offers to install them")


def weights_in(folder: Path) -> Path | None:
    """None unless the folder holds everything that the model needs."""
    try:
        names = _weight_files(folder / "config.json")
    except OSError:
        return None
    found = next((folder / name for name in names if (folder / name).is_file()), None)
    return found if (folder / "tokenizer.json").is_file() else None


def _weight_files(config: Path) -> tuple[str, ...]:
    is_modern = b'"modernbert"' in config.read_bytes()
    return (SAFETENSORS, *ONNX_FILES) if is_modern else ONNX_FILES


def fetch(model: str, progress: Progress | None = None) -> Path:
    """The model's folder. The network is used only if the files are not here yet."""
    check_extra()
    folder = Path(os.path.expanduser(model))
    if folder.is_absolute() or not _HUB_NAME.fullmatch(model):
        if not (folder.is_absolute() and folder.is_dir()):
            cause = f"{model} is neither a folder's full path nor a Hugging Face name (owner/model)"
            raise ModelMissing(cause, _CHOOSE)
        if not weights_in(folder):
            cause = f"{folder} lacks config.json, tokenizer.json or an ONNX model"
            raise ModelMissing(cause, _CHOOSE)
        return folder
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(model, "config.json")
    if isinstance(cached, str) and weights_in(Path(cached).parent):
        return Path(cached).parent
    try:
        return _download(model, progress or (lambda *_: None))
    except ModelMissing:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise ModelMissing(
            f"{model} could not be downloaded ({type(error).__name__})",
            "Check its name, the network and the disk, then run `ygg setup` again",
        ) from None


def _download(model: str, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Reporter(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, more: int = 1) -> None:
            self.n += more
            progress(self.n, self.total)

    def get(name: str) -> Path:
        return Path(hf_hub_download(model, name, tqdm_class=Reporter))

    def has(name: str) -> bool:
        try:
            get(name)
        except EntryNotFoundError:
            return False
        return True

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    config = get("config.json")
    get("tokenizer.json")
    has(MODULES)
    has(POOLING)
    if not any(map(has, _weight_files(config))):
        cause = f"no ONNX or ModernBERT weights of {model} could be downloaded"
        raise ModelMissing(cause, f"Check the network. Or: {_CHOOSE.lower()}")
    return config.parent
