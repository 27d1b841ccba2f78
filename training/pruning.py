"""Makes a narrow copy of the second look, which gives nearly the same maps before any training."""

import copy
from collections import defaultdict
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from training.second_look import NARROW, WIDE, SecondLook

KEPT = dict(zip(WIDE, NARROW, strict=True))


def narrowed(wide: SecondLook, seen: list[Tensor]) -> SecondLook:
    """Keep the channels that matter most on a batch, and refit each layer to stand for the rest."""
    wide = folded(wide)
    narrow, outputs = copy.deepcopy(wide), {}
    for name, layer in layers(wide).items():
        layer.register_forward_hook(partial(record, outputs, name))
    maps = wide.requires_grad_()(*seen)
    unsure = maps[:, :1].detach().sigmoid()
    nudges = torch.randn_like(maps) * (unsure * (1 - unsure)).sqrt()
    slopes = torch.autograd.grad(maps, list(outputs.values()), nudges)

    worth = defaultdict(float)
    for (name, output), slope in zip(outputs.items(), slopes, strict=True):
        worth[stream(name, output)] += (output.detach() * slope).square().sum((0, 2, 3))
    hooks = []
    for name, layer in layers(narrow).items():
        ranked = worth[stream(name, outputs[name])]
        kept = ranked.topk(KEPT.get(len(ranked), len(ranked))).indices.sort().values
        hooks.append(layer.register_forward_pre_hook(partial(refit, outputs[name].data[:, kept])))
    with torch.no_grad():
        narrow(*seen)
    for hook in hooks:
        hook.remove()
    return narrow


def folded[Net: nn.Module](network: Net) -> Net:
    """A copy whose kernels take in their normalisation."""
    network = copy.deepcopy(network).eval()
    for pair in network.modules():
        if isinstance(pair, nn.Sequential) and isinstance(pair[1], nn.BatchNorm2d):
            pair[0], pair[1] = fuse_conv_bn_eval(*pair), nn.Identity()
    return network


def layers(network: nn.Module) -> dict[str, nn.Conv2d]:
    return {name: part for name, part in network.named_modules() if isinstance(part, nn.Conv2d)}


def record(outputs: dict[str, Tensor], name: str, _: nn.Module, __: tuple, y: Tensor) -> Tensor:
    outputs[name] = y
    return y.clone()  # the next step works in place


def stream(name: str, output: Tensor) -> str | int:
    """Layers whose outputs are added together must keep the same channels."""
    return name if name.endswith((".first.0", ".mix.0")) else output.shape[1]


def refit(wanted: Tensor, layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
    """Give a layer the weights that come nearest to `wanted`, by least squares."""
    patches = functional.unfold(inputs[0], layer.kernel_size, 1, layer.padding, layer.stride)
    x = functional.pad(patches.mT.flatten(0, 1), (0, 1), value=1)
    y = wanted.flatten(2).mT.flatten(0, 1)
    gram = (x.T @ x).double()
    ridge = 1e-3 * gram.diagonal().mean() * torch.eye(len(gram))
    solved = torch.linalg.solve(gram + ridge, (x.T @ y).double()).float().T
    layer.weight = nn.Parameter(solved[:, :-1].reshape(len(solved), -1, *layer.kernel_size))
    layer.bias = nn.Parameter(solved[:, -1].clone())
