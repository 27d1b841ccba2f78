"""Write a checkpoint's averaged weights as the ONNX file that the plugin ships.

python -m training.export RUN_DIR/final.pt [TARGET.onnx]
"""

import sys
from pathlib import Path

import onnx
import torch
from torch.optim.swa_utils import AveragedModel

from napari_histonuclei.network.runner import ENCODER_OUTPUTS, MODEL_PATH, STRIDE
from training.model import Network


def write_onnx(
    network: torch.nn.Module,
    example: torch.Tensor,
    target: Path,
    inputs: list[str],
    outputs: list[str],
    shapes: list | None = None,
) -> None:
    model = torch.onnx.export(
        network.eval(),
        (example,),
        input_names=inputs,
        output_names=outputs,
        dynamic_shapes=shapes,
        opset_version=18,
        verbose=False,
    ).model_proto
    graph = model.graph
    # The exporter notes source paths and stack traces, which should not ship.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    onnx.save(model, target)


def export(checkpoint: Path, target: Path = MODEL_PATH) -> None:
    average = AveragedModel(Network())
    average.load_state_dict(torch.load(checkpoint, weights_only=True)["average"])
    shapes = [{2: STRIDE * torch.export.Dim("rows"), 3: STRIDE * torch.export.Dim("columns")}]
    outputs = ["maps", "log_pixel_size", *ENCODER_OUTPUTS]
    write_onnx(average.module, torch.zeros(1, 3, 64, 96), target, ["rgb"], outputs, shapes)


if __name__ == "__main__":
    export(*map(Path, sys.argv[1:]))
