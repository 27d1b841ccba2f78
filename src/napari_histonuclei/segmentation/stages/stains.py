"""Stage 1: separates the stains, and mixes them again into the preprocessed image."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from napari_histonuclei.core.settings import SettingsModel, setting
from napari_histonuclei.stains.estimation import StainEstimate, estimate_stains, white_point
from napari_histonuclei.stains.separation import STANDARD_STAINS, mix, optical_density, separate

Density = Annotated[float, Field(ge=0, le=3)]
Vector = tuple[Density, Density, Density]
PALEST = 0.3  # haematoxylin is never boosted as if its darkest were below this


class StainSettings(SettingsModel):
    vectors: Literal["estimated", "standard", "given"] = setting(
        "estimated",
        "Stain vectors",
        "Estimate them from the image's hues, take Ruifrok's, or take the two given below.",
    )
    haematoxylin: Vector = setting(
        (0.65, 0.70, 0.29), "Haematoxylin", "Its optical density in red, green and blue."
    )
    eosin: Vector = setting(
        (0.07, 0.99, 0.11), "Eosin", "Its optical density in red, green and blue."
    )
    darkest_haematoxylin: float = setting(
        1.2,
        "Darkest nuclei",
        "The optical density that the darkest nuclei get in the preprocessed image.",
        ge=0.3,
        le=2,
    )
    eosin_share: float = setting(
        0.062, "Eosin kept", "How much of the eosin stays in the preprocessed image.", ge=0, le=1
    )

    @model_validator(mode="after")
    def _check_vectors(self) -> Self:
        if np.linalg.norm(np.cross(self.haematoxylin, self.eosin)) < 1e-3:
            raise ValueError("'haematoxylin' and 'eosin' must be two different colours")
        return self


@dataclass(frozen=True, eq=False)
class StainModel:
    """What the stage takes from the whole image."""

    estimate: StainEstimate
    stains: np.ndarray
    white: np.ndarray
    strongest_haematoxylin: float


@dataclass(frozen=True, eq=False)
class Stains:
    haematoxylin: np.ndarray
    eosin: np.ndarray
    preprocessed: np.ndarray


def fit_stains(sample: np.ndarray, settings: StainSettings) -> StainModel:
    white = white_point(sample)
    estimate = estimate_stains(sample, white)
    given = np.array([settings.haematoxylin, settings.eosin])
    stains = {
        "estimated": estimate.stains,
        "standard": STANDARD_STAINS,
        "given": given / np.linalg.norm(given, axis=1, keepdims=True),
    }[settings.vectors]
    haematoxylin = separate(optical_density(sample) - white, stains)[..., 0]
    lit = haematoxylin[sample.max(2) > 8]  # a black border is no stain
    strongest = float(np.percentile(lit, 99.5)) if lit.size else 0
    return StainModel(estimate, stains, white, max(strongest, PALEST))


def separate_stains(rgb: np.ndarray, model: StainModel, settings: StainSettings) -> Stains:
    """The preprocessed image has the standard colours and a standard depth of haematoxylin."""
    amounts = separate(optical_density(rgb), model.stains)
    offsets = separate(model.white[None, None], model.stains)[0, 0]
    haematoxylin, eosin = (amounts[..., stain] - offsets[stain] for stain in range(2))
    gain = settings.darkest_haematoxylin / model.strongest_haematoxylin
    preprocessed = mix(np.dstack([haematoxylin * gain, eosin * (gain * settings.eosin_share)]))
    return Stains(haematoxylin, eosin, preprocessed)
