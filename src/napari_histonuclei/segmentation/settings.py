"""The settings of an outlining run."""

from typing import Literal, Self

from pydantic import model_validator

from napari_histonuclei.core.settings import SettingsModel, setting
from napari_histonuclei.segmentation.stages.settings import StageSettings


class Settings(SettingsModel):
    method: Literal["network", "stages"] = setting(
        "network",
        "Method",
        "The network is the more accurate. The stages need no training, and show every step.",
    )
    thorough: bool = setting(
        False,
        "Thorough",
        "Use a larger network, averaged over turns and two sizes, then redraw each outline. It is "
        "some 60 times as slow, and helps most in crowded tissue.",
    )
    sensitivity: float = setting(
        0.5, "Sensitivity", "Raise it to keep fainter nuclei, lower it to drop them.", ge=0, le=1
    )
    min_diameter_um: float = setting(
        2.0,
        "Smallest",
        "Drop nuclei whose area is less than that of a circle this wide.",
        unit="µm",
        ge=0,
        le=100,
    )
    max_diameter_um: float = setting(
        50.0,
        "Largest",
        "Drop nuclei whose area is more than that of a circle this wide.",
        unit="µm",
        ge=0,
        le=100,
    )
    stages: StageSettings = StageSettings()

    @property
    def selection(self) -> tuple[float, float, float]:
        """The settings that only pick among the candidates."""
        return self.sensitivity, self.min_diameter_um, self.max_diameter_um

    @model_validator(mode="after")
    def _check_size_range(self) -> Self:
        if self.min_diameter_um > self.max_diameter_um:
            raise ValueError("'min_diameter_um' is larger than 'max_diameter_um'")
        return self
