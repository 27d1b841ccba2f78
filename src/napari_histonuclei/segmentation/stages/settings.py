"""The settings of all five stages."""

from napari_histonuclei.core.settings import SettingsModel
from napari_histonuclei.segmentation.stages.boundaries import BoundarySettings
from napari_histonuclei.segmentation.stages.regions import RegionSettings
from napari_histonuclei.segmentation.stages.seeds import SeedSettings
from napari_histonuclei.segmentation.stages.stains import StainSettings
from napari_histonuclei.stains.chromatin import ChromatinSettings


class StageSettings(SettingsModel):
    stains: StainSettings = StainSettings()
    seeds: SeedSettings = SeedSettings()
    regions: RegionSettings = RegionSettings()
    boundaries: BoundarySettings = BoundarySettings()
    chromatin: ChromatinSettings = ChromatinSettings()
