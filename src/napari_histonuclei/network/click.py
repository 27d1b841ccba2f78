"""A second, tiny network that outlines whatever lies under a click.

The nuclei that users add are those that the main network cannot see, so it cannot do this job.
"""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from napari_histonuclei.network.runner import start_session

CLICK_MODEL_PATH = Path(__file__).with_name("click.onnx")
PATCH = 64


@cache
def click_session() -> onnxruntime.InferenceSession:
    return start_session(CLICK_MODEL_PATH.read_bytes())


def click_logits(rgb: np.ndarray) -> np.ndarray:
    """The logit, at half size, of the nucleus in the middle of a patch."""
    patch = rgb.transpose(2, 0, 1)[None].astype(np.float32)
    return click_session().run(None, {"patch": patch})[0][0, 0]
