"""ModernBERT's forward pass as an ONNX graph, so that it runs from safetensors without PyTorch.

The same pass in plain numpy takes over twice as long for a query, which every prompt waits for.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (adds bfloat16 to numpy)
import numpy as np
from onnx import TensorProto, ValueInfoProto, helper
from safetensors import safe_open

from ygg.models.vectors import Floats

_REACHES = ("global", "local")
_TOKEN_TABLE = "embeddings.tok_embeddings.weight"
_IR_VERSION, _OPSET = 9, 20

_Model = tuple[bytes, dict[str, np.ndarray]]
"""A serialised graph, and its weights by name."""


class ModernBert:
    def __init__(
        self, weights_file: Path, config: dict[str, Any], open_session: Callable[..., Any]
    ) -> None:
        if config.get("attention_bias") or config.get("mlp_bias") or config.get("norm_bias"):
            raise ValueError("a ModernBERT with biases is not supported")
        self._config = config
        self._head_width = config["hidden_size"] // config["num_attention_heads"]
        with safe_open(weights_file, "numpy") as file:
            names = {name.removeprefix("model."): name for name in file.keys()}  # noqa: SIM118
            table = names.pop(_TOKEN_TABLE)
            weights = {short: file.get_tensor(name) for short, name in names.items()}
        # The token table is most of the file, and stays on disk until a row is needed.
        self._tokens = safe_open(weights_file, "numpy").get_slice(table)  # type: ignore[no-untyped-call]
        self._session = open_session(*_Layers(weights, config).model())

    def __call__(self, ids: Sequence[int]) -> Floats:
        """The last layer's state, one row for each token."""
        positions, width = np.arange(len(ids)), self._head_width
        is_far = abs(positions[:, None] - positions) > self._config["local_attention"] // 2
        tokens = np.vstack([self._tokens[id : id + 1] for id in ids])
        inputs = {"tokens": tokens, "far": np.where(is_far, -1e9, 0)}
        for reach in _REACHES:
            speeds = self._config[f"{reach}_rope_theta"] ** (-np.arange(0, width, 2) / width)
            angles = np.outer(positions, speeds)
            inputs[f"{reach}_cos"] = np.hstack([np.cos(angles), np.cos(angles)])
            inputs[f"{reach}_sin"] = np.hstack([-np.sin(angles), np.sin(angles)])
        feed = {name: values.astype(np.float32) for name, values in inputs.items()}
        states: Floats = self._session.run(None, feed)[0]
        return states


class _Layers:
    def __init__(self, weights: dict[str, np.ndarray], config: dict[str, Any]) -> None:
        rotations = [f"{reach}_{part}" for reach in _REACHES for part in ("cos", "sin")]
        self._graph = _Graph(["tokens", "far", *rotations])
        self._weights = weights
        self._config = config

    def model(self) -> _Model:
        graph = self._graph
        x = self._norm("tokens", "embeddings.norm")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"layers.{number}"
            reach = "local" if number % self._config["global_attn_every_n_layers"] else "global"
            normed = self._norm(x, f"{layer}.attn_norm") if number else x
            x = graph.apply("Add", x, self._attention(normed, f"{layer}.attn", reach))
            normed = self._norm(x, f"{layer}.mlp_norm")
            x = graph.apply("Add", x, self._feed_forward(normed, f"{layer}.mlp"))
        return graph.model(self._norm(x, "final_norm"))

    def _weight(self, name: str) -> str:
        return self._graph.weight(self._weights.pop(f"{name}.weight").T)

    def _linear(self, x: str, name: str) -> str:
        return self._graph.apply("MatMul", x, self._weight(name))

    def _norm(self, x: str, name: str) -> str:
        epsilon = float(self._config["norm_eps"])
        return self._graph.apply("LayerNormalization", x, self._weight(name), epsilon=epsilon)

    def _feed_forward(self, x: str, name: str) -> str:
        graph = self._graph
        value, gate = graph.split(self._linear(x, f"{name}.Wi"), 2, axis=-1)
        match self._config["hidden_activation"]:
            case "silu":
                value = graph.apply("Mul", value, graph.apply("Sigmoid", value))
            case "gelu":
                value = graph.apply("Gelu", value)
            case other:
                raise ValueError(f"the activation {other} is not supported")
        return self._linear(graph.apply("Mul", value, gate), f"{name}.Wo")

    def _attention(self, x: str, name: str, reach: str) -> str:
        graph, heads = self._graph, self._config["num_attention_heads"]
        shape = graph.integers(0, 3 * heads, -1)
        projected = graph.apply("Reshape", self._linear(x, f"{name}.Wqkv"), shape)
        by_head = graph.apply("Transpose", projected, perm=[1, 0, 2])
        queries, keys, values = graph.split(by_head, 3, axis=0)
        keys = graph.apply("Transpose", self._turned(keys, reach), perm=[0, 2, 1])
        scale = graph.weight(np.array([(self._config["hidden_size"] / heads) ** -0.5]))
        scores = graph.apply(
            "MatMul", graph.apply("Mul", self._turned(queries, reach), scale), keys
        )
        if reach == "local":
            scores = graph.apply("Add", scores, "far")
        mixed = graph.apply("MatMul", graph.apply("Softmax", scores), values)
        by_token = graph.apply("Transpose", mixed, perm=[1, 0, 2])
        return self._linear(graph.apply("Reshape", by_token, graph.integers(0, -1)), f"{name}.Wo")

    def _turned(self, x: str, reach: str) -> str:
        """Applies the rotary position embedding."""
        graph = self._graph
        swapped = graph.apply("Concat", *reversed(graph.split(x, 2, axis=-1)), axis=-1)
        along = graph.apply("Mul", x, f"{reach}_cos")
        return graph.apply("Add", along, graph.apply("Mul", swapped, f"{reach}_sin"))


def _float_tensor(name: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


class _Graph:
    """An ONNX graph being built. Values are known by their names, which each method returns."""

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

    def model(self, output: str) -> _Model:
        self._graph.output.append(_float_tensor(output))
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(self._graph, ir_version=_IR_VERSION, opset_imports=opsets)
        return model.SerializeToString(), self._weights

    def _node(
        self, operator: str, inputs: tuple[str, ...], count: int, attributes: dict[str, Any]
    ) -> list[str]:
        outputs = [f"value{len(self._graph.node)}.{number}" for number in range(count)]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs
