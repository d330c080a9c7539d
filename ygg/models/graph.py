"""Writing an ONNX graph and running it.

The `onnx` package is a large dependency for the few messages that are needed here.
The field numbers are those of its onnx.proto.
"""

import os
import struct
from typing import Any

import numpy as np

_FLOAT, _INT64 = 1, 7
_IR_VERSION, _OPSET = 9, 20
_EXTERNAL = 1
_MOST_THREADS = 4


def open_session(model: bytes | str, weights: dict[str, np.ndarray] | None = None) -> Any:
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


def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def _message(*fields: tuple[int, int | float | str | bytes]) -> bytes:
    encoded = []
    for number, value in fields:
        if isinstance(value, int):
            encoded += [_varint(number << 3), _varint(value)]
        elif isinstance(value, float):
            encoded += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            payload = value.encode() if isinstance(value, str) else value
            encoded += [_varint(number << 3 | 2), _varint(len(payload)), payload]
    return b"".join(encoded)


def _attribute(name: str, value: int | float | list[int]) -> bytes:
    if isinstance(value, list):
        return _message((1, name), *((8, each) for each in value), (20, 7))
    if isinstance(value, float):
        return _message((1, name), (2, value), (20, 1))
    return _message((1, name), (3, value), (20, 2))


def _float_tensor(name: str) -> bytes:
    return _message((1, name), (2, _message((1, _message((1, _FLOAT))))))


class Graph:
    """Values are known by their names, which each method returns."""

    def __init__(self) -> None:
        self._fields: list[tuple[int, bytes]] = [(2, b"encoder")]
        self._weights: dict[str, np.ndarray] = {}

    def input(self, name: str) -> str:
        self._fields.append((11, _float_tensor(name)))
        return name

    def weight(self, values: np.ndarray) -> str:
        name = f"weight{len(self._fields)}"
        self._weights[name] = np.ascontiguousarray(values, np.float32)
        place = _message((1, "location"), (2, name))
        shape = [(1, size) for size in values.shape]
        tensor = _message(*shape, (2, _FLOAT), (8, name), (13, place), (14, _EXTERNAL))
        self._fields.append((5, tensor))
        return name

    def integers(self, *values: int) -> str:
        name, data = f"integers{len(self._fields)}", np.array(values, "<i8").tobytes()
        self._fields.append((5, _message((1, len(values)), (2, _INT64), (8, name), (9, data))))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self._node(operator, inputs, 1, attributes)[0]

    def split(self, value: str, parts: int, axis: int) -> list[str]:
        return self._node("Split", (value,), parts, {"axis": axis, "num_outputs": parts})

    def session(self, output: str) -> Any:
        graph = _message(*self._fields, (12, _float_tensor(output)))
        model = _message((1, _IR_VERSION), (7, graph), (8, _message((1, ""), (2, _OPSET))))
        return open_session(model, self._weights)

    def _node(
        self, operator: str, inputs: tuple[str, ...], count: int, attributes: dict[str, Any]
    ) -> list[str]:
        outputs = [f"value{len(self._fields)}.{number}" for number in range(count)]
        node = _message(
            *((1, name) for name in inputs),
            *((2, name) for name in outputs),
            (4, operator),
            *((5, _attribute(*each)) for each in attributes.items()),
        )
        self._fields.append((1, node))
        return outputs
