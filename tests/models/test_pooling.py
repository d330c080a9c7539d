import json

import numpy as np
import pytest

from ygg.models.builtin import Builtin
from ygg.models.catalog import ModelChoice

pytestmark = pytest.mark.needs("semantic")

STATES = np.array([[1, 0], [0, 6], [2, 3]], np.float32)
POOLING = "1_Pooling/config.json"


def modules(*kinds):
    return [
        {"path": f"{at}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for at, kind in enumerate(kinds)
    ]


@pytest.fixture
def folder(tmp_path):
    """A real model, whose states for "a b c" are STATES."""
    from onnx import TensorProto, helper, numpy_helper
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path / "e5-tiny"
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1, "c": 2}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "lookup",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, None)],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(STATES, "table")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder


@pytest.mark.parametrize(
    ("config", "vector"),
    [
        ({"pooling_mode": "cls"}, [1, 0]),
        ({"pooling_mode": ["lasttoken"]}, [2, 3]),
        ({"pooling_mode": "mean", "pooling_mode_cls_token": True}, [1, 3]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 0]),
        ({"pooling_mode_max_tokens": True}, [2, 6]),
        ({"pooling_mode_lasttoken": True}, [2, 3]),
    ],
)
def test_both_forms_of_the_config_are_obeyed(folder, config, vector):
    (folder / POOLING).write_text(json.dumps(config), "utf-8-sig")
    (folder / "modules.json").write_text(json.dumps(modules("Transformer", "Pooling", "Normalize")))
    assert Builtin(ModelChoice("builtin", str(folder))).embed(["a b c"]).tolist() == [vector]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (POOLING, {"pooling_mode": "weightedmean"}, "pools by weightedmean"),
        (POOLING, {"pooling_mode": ["cls", "mean"]}, "pools by cls and mean"),
        (POOLING, {"pooling_mode_weightedmean_tokens": True}, "pools by weightedmean"),
        (POOLING, {"pooling_mode": "mean", "include_prompt": False}, "leaves its prompt out"),
        ("modules.json", modules("Transformer", "Pooling", "Dense"), "a Dense module"),
        ("modules.json", modules("Transformer", "Pooling"), f"lacks {POOLING}"),
    ],
)
def test_what_is_not_implemented_is_refused(ygg, folder, name, content, cause):
    (folder / name).write_text(json.dumps(content))
    assert cause in ygg("setup", "--model", folder, code=1).err
    assert ygg("config", "get", "embed_model").out == "\n"
