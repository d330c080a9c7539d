"""Unit vectors as they are stored and sent: a float32 scale, then one signed byte a dimension."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
SCALE_BYTES = 4


def normalised(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit


def pack(vectors: Floats) -> list[bytes]:
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    steps = np.rint(vectors * (127 / peaks))
    scales = (1 / np.maximum(np.linalg.norm(steps, axis=1), 1)).astype("<f4")
    return [
        scale.tobytes() + row.tobytes()
        for scale, row in zip(scales, steps.astype(np.int8), strict=True)
    ]


def steps_and_scales(packed: Sequence[bytes]) -> tuple[NDArray[np.int8], Floats]:
    table = np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1)
    return table[:, SCALE_BYTES:], table[:, :SCALE_BYTES].copy().view("<f4")[:, 0]


def unpack(packed: Sequence[bytes]) -> Floats:
    steps, scales = steps_and_scales(packed)
    vectors: Floats = steps * scales[:, None]
    return vectors


def is_sound(packed: bytes, like: bytes) -> bool:
    """Whether bytes from elsewhere are a unit vector of the same size as `like`."""
    if len(packed) != len(like):
        return False
    with np.errstate(all="ignore"):
        return bool(abs(np.linalg.norm(unpack([packed])) - 1) < 0.01)
