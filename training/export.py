"""Write a run's networks as the ONNX files that the plugin ships.

python -m training.export RUN_DIR
"""

import copy
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper
from onnx.utils import Extractor
from torch import Tensor

from napari_histonuclei.network.click import CLICK_MODEL_PATH, PATCH
from napari_histonuclei.network.runner import ENCODER_OUTPUTS, MODEL_PATH, SWITCH
from training.atlas import Atlas
from training.click import ClickNetwork, OverTurns
from training.crops import draw_batch
from training.datasets import load_examples
from training.graphs import in_integers, store_in_bytes, to_onnx
from training.model import Network
from training.pruning import folded
from training.quick_look import rounded
from training.second_look import NARROW, BothLooks, SecondLook

QUICK_SWITCH = "look_again_quickly"
FIRST_OUTPUTS = ["first_maps", "log_pixel_size", *ENCODER_OUTPUTS]


class Gathering(torch.nn.Module):
    """Doubles the resolution. onnxruntime resizes bytes one by one, but gathers them in runs."""

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = (torch.arange(length).repeat_interleave(2) for length in x.shape[2:])
        return (
            x.permute(0, 2, 3, 1).index_select(2, columns).index_select(1, rows).permute(0, 3, 1, 2)
        )


class ForBytes(BothLooks):
    """With every output of the first look, too."""

    def __init__(self, first: Network, second: SecondLook) -> None:
        super().__init__(rounded(first), copy.deepcopy(second))
        for merge in (*self.first.merges, *self.second.merges):
            merge.double_up = Gathering()

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        maps, log_pixel_size, *encoded = self.first(rgb)
        return self.second(rgb, maps, *encoded), maps, log_pixel_size, *encoded


def join_looks(first: Network, narrow: SecondLook, wide: SecondLook, crops: Tensor) -> ModelProto:
    """One graph, whose second looks are behind switches. Off, they cost nothing."""
    quick = to_onnx(ForBytes(first, narrow), "rgb", ["maps", *FIRST_OUTPUTS])
    model, second = part_looks(in_integers(quick, crops))
    thorough = to_onnx(BothLooks(first, wide), "rgb", ["maps"]).graph
    store_in_bytes(thorough)

    graph = model.graph
    graph.input.append(helper.make_tensor_value_info(QUICK_SWITCH, TensorProto.BOOL, []))
    add_switch(graph, QUICK_SWITCH, second, "first_maps", "quick_maps")
    graph.initializer.append(numpy_helper.from_array(np.array(False), SWITCH))
    add_switch(graph, SWITCH, thorough, "quick_maps", "maps")
    # Outlining would pay for copying the encoder's levels out; classifiers find them by name.
    for inner in [out for out in graph.output if out.name != "log_pixel_size"]:
        graph.output.remove(inner)
    graph.output.insert(0, maps_called("maps"))
    return model


def part_looks(both: ModelProto) -> tuple[ModelProto, GraphProto]:
    """Cut where the tensors are bytes, so that none is turned into floats to cross over."""
    parts = Extractor(onnx.shape_inference.infer_shapes(both))
    first = parts.extract_model(["rgb"], FIRST_OUTPUTS)
    shared = [node.output[0] for node in first.graph.node if node.op_type == "QuantizeLinear"]
    return first, parts.extract_model(shared, ["maps"]).graph


def add_switch(graph: GraphProto, switch: str, look: GraphProto, off: str, output: str) -> None:
    """`output` is the look's maps if the switch is on, and otherwise those called `off`."""
    outer = {f"{switch}.{value.name}": value.name for value in look.input}
    look = onnx.compose.add_prefix_graph(look, f"{switch}.")
    del look.input[:], look.value_info[:]  # a branch takes its inputs from the graph around it
    for node in look.node:
        node.input[:] = [outer.get(name, name) for name in node.input]
    same = f"{switch}.off"
    as_they_are = helper.make_graph(
        [helper.make_node("Identity", [off], [same])], same, [], [maps_called(same)]
    )
    graph.node.append(
        helper.make_node("If", [switch], [output], then_branch=look, else_branch=as_they_are)
    )


def maps_called(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4, None, None])


def export(run: Path) -> None:
    networks = {
        "nuclei": Network(),
        "quick": folded(SecondLook(NARROW)),
        "second": SecondLook(),
        "click": ClickNetwork(),
    }
    for name, network in networks.items():
        network.load_state_dict(torch.load(run / f"{name}.pt", "cpu", weights_only=True))
    *looks, click = networks.values()
    torch.manual_seed(0)
    onnx.save(join_looks(*looks, draw_batch(Atlas(load_examples()), 128).rgb), MODEL_PATH)
    model = to_onnx(OverTurns(click), "patch", ["logit"], PATCH)
    store_in_bytes(model.graph)
    onnx.save(model, CLICK_MODEL_PATH)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
