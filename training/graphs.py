"""Turns a torch network into an ONNX graph, and makes that smaller or quicker."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import GraphProto, ModelProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from napari_histonuclei.network.runner import STRIDE


def to_onnx(
    network: torch.nn.Module, name: str, outputs: list[str], side: int | None = None
) -> ModelProto:
    """`name` is that of its input, an image that has this `side` or else any size."""
    rows, columns = torch.export.dims("rows", "columns")
    model = torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, side or 64, side or 96),),
        input_names=[name],
        output_names=outputs,
        dynamic_shapes=None if side else [{2: STRIDE * rows, 3: STRIDE * columns}],
        opset_version=18,
        verbose=False,
    ).model_proto
    graph = model.graph
    # The exporter notes source paths and stack traces, which should not ship.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    return model


def store_in_bytes(graph: GraphProto) -> None:
    """Keep each kernel as 8 bits and a scale. onnxruntime makes floats of them once, as it loads."""
    for kernel in [w for w in graph.initializer if len(w.dims) == 4 and w.dims[0] > 4]:
        name, weights = kernel.name, numpy_helper.to_array(kernel)
        scale = np.abs(weights).max((1, 2, 3), keepdims=True).clip(1e-12) / 127
        kernel.CopyFrom(numpy_helper.from_array(np.rint(weights / scale).astype("i1"), name + ".8"))
        graph.initializer.append(numpy_helper.from_array(scale, name + ".scale"))
        graph.node.insert(0, helper.make_node("Mul", [name + ".32", name + ".scale"], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [name + ".8"], [name + ".32"], to=onnx.TensorProto.FLOAT)
        )


class Crops(CalibrationDataReader):
    def __init__(self, rgb: torch.Tensor) -> None:
        self.feeds = ({"rgb": crop[None].contiguous().cpu().numpy()} for crop in rgb)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def in_integers(model: ModelProto, crops: torch.Tensor) -> ModelProto:
    """A model that computes in bytes, each tensor's spread over the range that the crops gave it."""
    with tempfile.TemporaryDirectory() as folder:
        quantize_static(
            model,
            path := Path(folder, "model.onnx"),
            Crops(crops),
            op_types_to_quantize=["Conv", "Add", "Mul", "Relu", "Transpose", "Gather"],
            per_channel=True,
            reduce_range=True,  # to 7-bit kernels, or AVX2's sums of products would overflow
            activation_type=QuantType.QUInt8,
        )
        return onnx.load(path)
