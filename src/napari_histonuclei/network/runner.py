"""Runs the network with onnxruntime."""

from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

MODEL_PATH = Path(__file__).with_name("nuclei.onnx")
STRIDE = 16  # the sides of the input must be multiples of this
ENCODER_WIDTHS = (16, 48, 80, 112)
ENCODER_OUTPUTS = ("encoder_2", "encoder_4", "encoder_8", "encoder_16")
# A second U-Net mends the first one's maps. The graph's second input turns on its narrow form, and
# this constant its wide form. Saved models take only the first look, and may hold no more.
SWITCH = "look_again"


def start_session(model: bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Threads that spin after a run would starve the post-processing that follows it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory plan for each input size ever seen would pile up.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Network:
    """Every method takes 8-bit RGB of shape (height, width, 3)."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._whole = start_session(model)

    @cached_property
    def _encoder(self) -> onnxruntime.InferenceSession:
        """onnxruntime runs a whole graph whichever outputs are asked for, so the decoder is cut off."""
        import onnx

        parts = onnx.utils.Extractor(onnx.load_from_string(self.model))
        return start_session(parts.extract_model(["rgb"], [*ENCODER_OUTPUTS]).SerializeToString())

    @cached_property
    def _both_looks(self) -> onnxruntime.InferenceSession:
        import onnx

        model = onnx.load_from_string(self.model)
        for constant in model.graph.initializer:
            if constant.name == SWITCH:
                constant.CopyFrom(onnx.numpy_helper.from_array(np.array(True), SWITCH))
        return start_session(model.SerializeToString())

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers get the model's bytes, and each starts it once."""
        return load_network, (self.model,)

    def maps(self, rgb: np.ndarray) -> np.ndarray:
        """Four maps at half size, (4, height / 2, width / 2).

        They are the logits of nucleus and of nuclear interior, then each pixel's offset to its
        nucleus's centre, in rows and columns.
        """
        return _run(self._whole, rgb, "maps", quick_look=True)[0]

    def first_maps(self, rgb: np.ndarray) -> np.ndarray:
        """The same maps before any second look. Classifiers learn from these."""
        return _run(self._whole, rgb, "maps")[0]

    def wide_maps(self, rgb: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """The same maps by the wide look, averaged over four turns of the image or of its mirror's."""
        if mirrored:
            nuclear, interior, dy, dx = self.wide_maps(rgb[:, ::-1])[..., ::-1]
            return np.stack([nuclear, interior, dy, -dx])
        total = np.zeros((), np.float32)
        for _ in range(4):
            total = total + _run(self._both_looks, rgb, "maps")[0]
            rgb = np.rot90(rgb)
            nuclear, interior, dy, dx = np.rot90(total, axes=(1, 2))
            total = np.stack([nuclear, interior, -dx, dy])
        return total / 4

    def scale(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logit of nucleus at half size, and the log of the pixel size in µm at an eighth."""
        maps, log_pixel_size = _run(self._whole, rgb, "maps", "log_pixel_size")
        return maps[0], log_pixel_size[0]

    def activations(self, rgb: np.ndarray) -> list[np.ndarray]:
        """The encoder's levels, each (channels, height / n, width / n) for n of 2, 4, 8 and 16."""
        return _run(self._encoder, rgb, *ENCODER_OUTPUTS)


def _run(
    session: onnxruntime.InferenceSession, rgb: np.ndarray, *outputs: str, quick_look: bool = False
) -> list[np.ndarray]:
    height, width = rgb.shape[:2]
    if height % STRIDE or width % STRIDE:
        padding = ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0))
        rgb = np.pad(rgb, padding, mode="symmetric")
    batch = np.ascontiguousarray(rgb.transpose(2, 0, 1), np.float32)[None]
    switches = {switch.name: np.array(quick_look) for switch in session.get_inputs()[1:]}
    results = [result[0] for result in session.run(outputs, {"rgb": batch, **switches})]
    steps = [len(rgb) // result.shape[1] for result in results]
    return [
        result[:, : -(-height // step), : -(-width // step)]
        for result, step in zip(results, steps, strict=True)
    ]


@lru_cache(maxsize=4)
def load_network(model: bytes) -> Network:
    return Network(model)


@cache
def shipped_network() -> Network:
    return load_network(MODEL_PATH.read_bytes())
