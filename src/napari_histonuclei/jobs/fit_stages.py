"""Tunes the stage settings to nuclei that are known to be right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.progress import Progress, silent, tracked
from napari_histonuclei.core.settings import bounds_of
from napari_histonuclei.core.window import Window
from napari_histonuclei.measurement.scores import Comparison
from napari_histonuclei.segmentation.outline import settle_pixel_size
from napari_histonuclei.segmentation.settings import Settings
from napari_histonuclei.segmentation.stages.edits import StageEdits
from napari_histonuclei.segmentation.stages.pipeline import Calibration, StageRun
from napari_histonuclei.segmentation.stages.settings import StageSettings
from napari_histonuclei.segmentation.tiles import Candidates

TUNED_STAGES = ("stains", "seeds", "regions", "boundaries")
FEWEST_NUCLEI = 5
REACH = 0.35  # how far a setting may move, as a share of its range
LARGEST_SIDE = 1024  # working pixels; of a larger region only the middle is used


class LabelledRegion:
    """A window of an image in which every nucleus is correctly outlined."""

    def __init__(
        self, image: Image, truth: np.ndarray, window: Window, mask: np.ndarray | None = None
    ) -> None:
        """`truth` covers the window, and so does `mask`, for a region that is no rectangle."""
        self._pixel_size = settle_pixel_size(image)
        calibration = Calibration(image, self._pixel_size.um)
        used = window.middle(round(LARGEST_SIDE / calibration.grid.zoom))
        padded = calibration.grid.surround(used, 16, image.shape)
        self._run = StageRun(calibration, calibration.grid.read(image, padded), padded)
        self._inside = used.within(padded).slices
        self._mask = True if mask is None else mask[used.within(window).slices]
        self.truth = truth[used.within(window).slices] * self._mask

    def scores(self, settings: Settings) -> dict[str, float]:
        traced = self._run.boundaries(settings.stages, StageEdits())
        window = self._run.window
        found = Candidates.of(window, window, traced.labels, traced.confidence, self._pixel_size.um)
        labels = found.select(settings)[0][self._inside] * self._mask
        return Comparison.of(self.truth, labels).overlap_scores()


@dataclass(frozen=True)
class Fit:
    """The scores are AJI on the labels that were fitted, so they flatter other tissue."""

    settings: Settings
    before: float
    after: float


def fit_stages(
    regions: Sequence[LabelledRegion],
    settings: Settings,
    trials: int = 120,
    progress: Progress = silent,
) -> Fit:
    """Search around the given settings with CMA-ES. The result is never worse than they are."""
    if sum(len(np.unique(region.truth)) - 1 for region in regions) < FEWEST_NUCLEI:
        raise HistonucleiError(f"Fitting needs a region with at least {FEWEST_NUCLEI} nuclei.")
    bounds = {
        f"{stage}.{name}": bounds_of(field)
        for stage in TUNED_STAGES
        for name, field in type(getattr(settings.stages, stage)).model_fields.items()
        if field.annotation is float
    }
    space: dict[str, Any] = dict.fromkeys(
        bounds, optuna.distributions.FloatDistribution(-REACH, REACH)
    )

    def with_values(moves: dict[str, float]) -> Settings:
        stages = settings.stages.model_dump()
        for key, (low, high) in bounds.items():
            stage, name = key.split(".")
            moved = stages[stage][name] + moves[key] * (high - low)
            stages[stage][name] = round(min(max(moved, low), high), 3)
        return settings.changed(stages=StageSettings.parse(stages))

    def aji(candidate: Settings) -> float:
        return float(np.mean([region.scores(candidate)["aji"] for region in regions]))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.CmaEsSampler(seed=0, warn_independent_sampling=False)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(dict.fromkeys(bounds, 0.0))
    before = aji(settings)
    for _ in tracked(range(trials), progress):
        trial = study.ask(space)
        study.tell(trial, aji(with_values(trial.params)))
    if study.best_value <= before:
        return Fit(settings, before, before)
    return Fit(with_values(study.best_params), before, study.best_value)
