"""Pixels of any depth and channel count, as 8-bit RGB."""

import cv2
import numpy as np

HOT_PIXELS = 1e-4  # the share of values that may be brighter than white
OVERSHOOT = 1.1  # resampling and white balance lift values a little past white


def white_level(pixels: np.ndarray) -> float:
    """The value of full brightness. Cameras store 10, 12 or 14 bits in 16 and do not say so."""
    if pixels.dtype == np.uint8:
        return 255
    step = max(1, round((pixels.shape[0] * pixels.shape[1] / 1e6) ** 0.5))
    pixels = np.asarray(pixels[::step, ::step])
    colours = pixels[..., :-1] if has_alpha(pixels) else pixels
    values = colours[np.isfinite(colours)].astype(np.float32)
    brightest = float(np.quantile(values, 1 - HOT_PIXELS, method="higher")) if values.size else 0
    if pixels.dtype.kind in "fb" and brightest < 2:
        return 1
    depths = (2**bits for bits in (8, 10, 12, 14, 16))
    return next((depth - 1 for depth in depths if brightest < OVERSHOOT * depth), brightest)


def has_alpha(pixels: np.ndarray) -> bool:
    return pixels.ndim == 3 and pixels.shape[2] in (2, 4)


def to_rgb8(pixels: np.ndarray, white: float) -> np.ndarray:
    """Convert grey or RGB pixels, laying any alpha over white."""
    pixels = np.atleast_3d(pixels)
    colours = _to_8_bits(pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1], white)
    if has_alpha(pixels):
        alpha = pixels[..., -1:]
        alpha = _to_8_bits(alpha, max(white, white_level(alpha.max(keepdims=True, initial=0))))
        if alpha.min(initial=255) < 255:
            colours = (255 - ((255 - colours) * alpha.astype(np.uint16) + 127) // 255).astype(
                np.uint8
            )
        elif pixels.shape[2] == 4 and pixels.dtype == np.uint8 and pixels.size:
            return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)  # a slide's tiles: ten times as quick
    return np.ascontiguousarray(np.broadcast_to(colours, (*pixels.shape[:2], 3)))


def _to_8_bits(values: np.ndarray, white: float) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind in "fb":
        scaled = np.nan_to_num(values.astype(np.float32) * (255 / white) + 0.5, nan=255)
    else:  # dropping the low bits undoes both ways of widening 8 bits: shifting and stretching
        scaled = values * np.float32(256 / (white + 1))
    return scaled.clip(0, 255).astype(np.uint8)
