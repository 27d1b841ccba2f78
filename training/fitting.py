"""The loop that trains each of the networks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from training.optimiser import Muon

PRETRAINED_SHARE = 0.1  # of the learning rate
ON_GPU = torch.cuda.is_available()


def half_precision() -> torch.autocast:
    """Only where the hardware has it, since most CPUs emulate it slowly."""
    native = ON_GPU or torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cuda" if ON_GPU else "cpu", torch.bfloat16, native, cache_enabled=False)


def compiled(network: nn.Module) -> Callable:
    return torch.compile(network, dynamic=False, disable=not ON_GPU)


def fit(
    network: nn.Module, next_loss: Callable[[], Tensor], steps: int, top_rate: float = 3e-3
) -> None:
    """The rate rises briefly, stays level, and falls to nothing over the last two thirds."""
    network.train().to(memory_format=torch.channels_last)
    rate, gentle_rate, total = torch.zeros(()), torch.zeros(()), torch.zeros(())
    optimisers = make_optimisers(network, rate, gentle_rate)

    def step() -> None:
        network.zero_grad()
        loss = next_loss()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()
        total.add_(loss.detach())

    quick_step = recorded(step) if ON_GPU else step
    for number in range(1, steps + 1):
        rate.fill_(top_rate * min(number / 200, 1, 1.5 * (1 - number / steps)))
        gentle_rate.copy_(rate * PRETRAINED_SHARE)
        quick_step()
        if number % 1000 == 0:
            print(f"step {number}: loss {total / 1000:.4f}", flush=True)
            total.zero_()
    network.eval()


def make_optimisers(
    network: nn.Module, rate: Tensor, gentle_rate: Tensor
) -> list[torch.optim.Optimizer]:
    """Muon for new inner kernels; AdamW for output layers, normalisation and what is pretrained."""
    kernels, pretrained, others = [], [], []
    for name, weights in network.named_parameters():
        is_inner = weights.ndim == 4 and len(weights) > 4
        (pretrained if "pretrained" in name else kernels if is_inner else others).append(weights)
    groups = [{"params": others}, {"params": pretrained, "lr": gentle_rate}]
    return [
        Muon(kernels, rate, weight_decay=0.05),
        torch.optim.AdamW(groups, rate, weight_decay=0, capturable=ON_GPU),
    ]


def recorded(step: Callable[[], None]) -> Callable[[], None]:
    """A step as one CUDA graph: launching its many small kernels takes longer than running them."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # the optimisers' state and cuDNN's choices must exist first
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay
