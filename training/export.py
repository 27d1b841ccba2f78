"""Write a run's networks as the ONNX files that the plugin ships.

python -m training.export RUN_DIR
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import GraphProto, ModelProto, helper, numpy_helper

from napari_histonuclei.network.click import CLICK_MODEL_PATH, PATCH
from napari_histonuclei.network.runner import ENCODER_OUTPUTS, MODEL_PATH, STRIDE, SWITCH
from training.click import ClickNetwork, OverTurns
from training.model import Network
from training.second_look import SecondLook


def to_onnx(
    network: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], any_size: bool
) -> ModelProto:
    rows, columns = torch.export.dims("rows", "columns")
    shapes = torch.export.ShapesCollection()
    for example in inputs.values() if any_size else ():
        cell = example.shape[2] * STRIDE // inputs["rgb"].shape[2]
        shapes[example] = {2: cell * rows, 3: cell * columns}
    model = torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=shapes.dynamic_shapes(network, tuple(inputs.values())),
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


def join_looks(first: Network, second: SecondLook) -> ModelProto:
    """One graph, whose second look is behind a constant that is off. It then costs nothing."""
    rgb = torch.zeros(1, 3, 64, 96)
    maps, _, *levels = first.eval()(rgb)
    model = to_onnx(first, {"rgb": rgb}, ["first_maps", "log_pixel_size", *ENCODER_OUTPUTS], True)
    seen = {"rgb": rgb, "first_maps": maps, **dict(zip(ENCODER_OUTPUTS, levels, strict=True))}
    look = to_onnx(second, seen, ["maps"], True).graph
    store_in_bytes(look)
    del look.input[:]  # a branch takes its inputs from the graph around it
    look = onnx.compose.add_prefix_graph(look, "second.", rename_inputs=False)
    for node in look.node:
        node.input[:] = [n[7:] if n[7:] in seen else n for n in node.input]

    def output(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 4, None, None])

    as_they_are = helper.make_graph(
        [helper.make_node("Identity", ["first_maps"], ["same"])], "same", [], [output("same")]
    )
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array(False), SWITCH))
    graph.node.append(
        helper.make_node("If", [SWITCH], ["maps"], then_branch=look, else_branch=as_they_are)
    )
    # Outlining would pay for copying the encoder's levels out; classifiers find them by name.
    for inner in [out for out in graph.output if out.name in seen]:
        graph.value_info.append(inner)
        graph.output.remove(inner)
    graph.output.insert(0, output("maps"))
    return model


def export(run: Path) -> None:
    first, second, click = Network(), SecondLook(), ClickNetwork()
    for trained, name in ((first, "nuclei.pt"), (second, "second.pt"), (click, "click.pt")):
        trained.load_state_dict(torch.load(run / name, map_location="cpu", weights_only=True))
    onnx.save(join_looks(first, second), MODEL_PATH)
    model = to_onnx(OverTurns(click), {"patch": torch.zeros(1, 3, PATCH, PATCH)}, ["logit"], False)
    store_in_bytes(model.graph)
    onnx.save(model, CLICK_MODEL_PATH)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
