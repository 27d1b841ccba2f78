"""Tune the defaults of the stages method on the middles of the training images.

python -m training.tune_stages SETTINGS.json TRIALS
"""

import sys
from pathlib import Path

from napari_histonuclei.core.image import as_image
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.documents import write_settings
from napari_histonuclei.jobs.fit_stages import LabelledRegion, fit_stages
from napari_histonuclei.segmentation.settings import Settings
from training.datasets import load_examples

EVERY = {"monuseg-train": 1, "consep-train": 3, "tnbc": 4}

if __name__ == "__main__":
    regions = []
    for number, example in enumerate(load_examples()):
        if not example.held_out and number % EVERY[example.dataset] == 0:
            window = Window.whole(example.labels.shape).middle(300)
            image = as_image(example.rgb, example.pixel_size_um)
            regions.append(LabelledRegion(image, example.labels[window.slices], window))
    fit = fit_stages(regions, Settings(), int(sys.argv[2]))
    write_settings(Path(sys.argv[1]), fit.settings)
    print(f"AJI on {len(regions)} regions: {fit.before:.4f} before, {fit.after:.4f} after")
