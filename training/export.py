"""Write a run's networks as the ONNX files that the plugin ships.

python -m training.export RUN_DIR
"""

import sys
from pathlib import Path

import onnx
import torch

from napari_histonuclei.network.click import CLICK_MODEL_PATH, PATCH
from napari_histonuclei.network.runner import ENCODER_OUTPUTS, MODEL_PATH, STRIDE
from training.click import ClickNetwork, OverFlips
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
    # Outlining would pay for copying the encoder's levels out; classifiers find them by name.
    for level in [output for output in graph.output if output.name in ENCODER_OUTPUTS]:
        graph.value_info.append(level)
        graph.output.remove(level)
    # The exporter notes source paths and stack traces, which should not ship.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    onnx.save(model, target)


def export(run: Path) -> None:
    network, click = Network(), ClickNetwork()
    for trained, name in ((network, "nuclei.pt"), (click, "click.pt")):
        trained.load_state_dict(torch.load(run / name, map_location="cpu", weights_only=True))
    shapes = [{2: STRIDE * torch.export.Dim("rows"), 3: STRIDE * torch.export.Dim("columns")}]
    outputs = ["maps", "log_pixel_size", *ENCODER_OUTPUTS]
    write_onnx(network, torch.zeros(1, 3, 64, 96), MODEL_PATH, ["rgb"], outputs, shapes)
    patch = torch.zeros(1, 4, PATCH, PATCH)
    write_onnx(OverFlips(click), patch, CLICK_MODEL_PATH, ["patch"], ["logit"])


if __name__ == "__main__":
    export(Path(sys.argv[1]))
