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


def export(checkpoint: Path, target: Path = MODEL_PATH) -> None:
    average = AveragedModel(Network())
    average.load_state_dict(torch.load(checkpoint, weights_only=True)["average"])
    rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
    model = torch.onnx.export(
        average.module.eval(),
        (torch.zeros(1, 3, 64, 96),),
        input_names=["rgb"],
        output_names=["maps", "log_pixel_size", *ENCODER_OUTPUTS],
        dynamic_shapes=[{2: STRIDE * rows, 3: STRIDE * columns}],
        opset_version=18,
        verbose=False,
    ).model_proto
    graph = model.graph
    # The exporter notes source paths and stack traces, which should not ship.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    onnx.save(model, target)


if __name__ == "__main__":
    export(*map(Path, sys.argv[1:]))
