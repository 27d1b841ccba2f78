"""Outlines whole training images with a network that is still in torch, and scores that."""

import cv2
import numpy as np
import torch
from torch import nn

from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.nuclei import USUAL_CONFIDENCE
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.scores import Comparison
from napari_histonuclei.segmentation.votes import decode
from training.datasets import SHARES, Example


@torch.no_grad()
def maps_of(network: nn.Module, example: Example) -> np.ndarray:
    aligned = cv2.warpAffine(
        example.rgb,
        np.column_stack([np.eye(2), -example.label_shift]),
        example.labels.shape[::-1],
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REFLECT,
    )
    rgb = torch.tensor(example.grid.read(as_image(aligned), Window.whole(example.mapped_shape)))
    return network(rgb.permute(2, 0, 1)[None].float())[0][0].contiguous().cpu().numpy()


def outline(network: nn.Module, example: Example) -> np.ndarray:
    labels, confidence = decode(maps_of(network, example), example.mapped_shape)
    kept = labels * (confidence >= USUAL_CONFIDENCE)[labels]
    return kept[Window.whole(example.labels.shape).slices]


def print_scores(network: nn.Module, examples: list[Example]) -> None:
    for dataset in SHARES:
        scores = [
            Comparison.of(example.labels, outline(network, example)).overlap_scores()
            for example in examples
            if example.dataset == dataset
        ]
        means = (f"{key} {np.mean([s[key] for s in scores]):.4f}" for key in ("aji", "pq", "dice"))
        print(dataset, *means, end="; ")
    print(flush=True)
