"""Building an ONNX graph."""

from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from ygg.models.runtime import open_session

_IR_VERSION, _OPSET = 9, 20


def _float_tensor(name: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


class Graph:
    """Values are known by their names, which each method returns."""

    def __init__(self, inputs: list[str]) -> None:
        self._graph = helper.make_graph([], "encoder", list(map(_float_tensor, inputs)), [])
        self._weights: dict[str, np.ndarray] = {}

    def weight(self, values: np.ndarray) -> str:
        """Handed to the runtime beside the graph: serialising weights would copy them twice."""
        name = f"weight{len(self._weights)}"
        self._weights[name] = np.ascontiguousarray(values, np.float32)
        tensor = self._graph.initializer.add(
            name=name,
            dims=values.shape,
            data_type=TensorProto.FLOAT,
            data_location=TensorProto.EXTERNAL,
        )
        tensor.external_data.add(key="location", value=name)
        return name

    def integers(self, *values: int) -> str:
        return self.apply("Constant", value_ints=list(values))

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self._node(operator, inputs, 1, attributes)[0]

    def split(self, value: str, parts: int, axis: int) -> list[str]:
        return self._node("Split", (value,), parts, {"axis": axis, "num_outputs": parts})

    def session(self, output: str) -> Any:
        self._graph.output.append(_float_tensor(output))
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(self._graph, ir_version=_IR_VERSION, opset_imports=opsets)
        return open_session(model.SerializeToString(), self._weights)

    def _node(
        self, operator: str, inputs: tuple[str, ...], count: int, attributes: dict[str, Any]
    ) -> list[str]:
        outputs = [f"value{len(self._graph.node)}.{number}" for number in range(count)]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs
