"""Changes of stain, light and optics that leave the nuclei where they are."""

import cv2
import numpy as np

STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]], np.float32)
UNMIX = np.linalg.inv(STAINS)
HAEMATOXYLIN, EOSIN, DAB = range(3)


def smooth_noise(rng: np.random.Generator, side: int, cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def restain(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the crop as another laboratory might have stained it, as floats from 0 to 1."""
    side = len(rgb)
    strength = rng.uniform(0.2, 1.2)
    amounts = cv2.transform(-np.log((rgb.astype(np.float32) + 4) / 259), UNMIX.T)
    vectors = STAINS + strength * rng.normal(0, 0.06, (3, 3))
    vectors *= np.exp(
        strength * rng.normal(0, [[0.2], [0.4], [0.3]]) + strength * rng.normal(0, 0.2)
    )
    if rng.random() < 0.03:  # immunostains turn nuclei brown
        share = rng.uniform(0.4, 1)
        vectors[HAEMATOXYLIN] = share * STAINS[DAB] + (1 - share) * vectors[HAEMATOXYLIN]
        vectors[EOSIN] *= 0.4
    density = cv2.transform(amounts, vectors.T)
    if rng.random() < 0.08:  # a fold doubles the tissue's thickness
        density *= 1 + np.clip(2 * smooth_noise(rng, side, 3), 0, rng.uniform(0.3, 1))[..., None]
    return np.exp(-density)


def rephotograph(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the crop as another camera might have taken it, as 8-bit RGB."""
    if rng.random() < 0.3:
        image = image * (rng.uniform(0.75, 1.05) + rng.normal(0, 0.04, 3)).astype(np.float32)
    if rng.random() < 0.25:  # stray light
        haze = rng.uniform(0, 0.4)
        image = image * (1 - haze) + haze * rng.uniform(0.6, 1)
    if rng.random() < 0.4:
        saturation = 0 if rng.random() < 0.1 else rng.uniform(0.5, 1.4)
        image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    optics = rng.random()
    if optics < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.3))
    elif optics < 0.35:
        image = image + rng.uniform(0.3, 1.2) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    if rng.random() < 0.2:
        image = image + rng.uniform(0, 0.03) * rng.standard_normal(image.shape, np.float32)
    rgb = np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])
        rgb = cv2.imdecode(encoded[1], cv2.IMREAD_COLOR)
    return rgb


def cover_with_blank(rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
    """Replace part or all of the crop by glass, a black border or ink, none of which has nuclei."""
    side = len(rgb)
    covered = smooth_noise(rng, side, 2) > rng.normal(-0.3, 0.7)
    colours = [rng.uniform(215, 255) + rng.normal(0, 4, 3), np.zeros(3), rng.uniform(0, 160, 3)]
    colour = colours[rng.choice(3, p=[0.6, 0.15, 0.25])]
    blank = (
        colour + rng.uniform(0, 4) * smooth_noise(rng, side, int(rng.integers(4, 64)))[..., None]
    )
    rgb[covered] = np.clip(blank, 0, 255)[covered]
    labels[covered] = 0
