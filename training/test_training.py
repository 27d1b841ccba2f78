"""Run apart from the plugin's tests, since importing `training` changes how floats behave."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from napari_histonuclei.measurement.scores import Comparison
from napari_histonuclei.network import runner
from napari_histonuclei.samples.synthetic import synthetic_tissue
from napari_histonuclei.segmentation.votes import decode
from training import export, teacher, train
from training.atlas import Atlas
from training.crops import draw_batch, make_targets
from training.datasets import Example, measure_label_shift
from training.model import Network
from training.pruning import folded
from training.quick_look import rounded, turned_at_random
from training.second_look import NARROW, BothLooks, SecondLook


@pytest.fixture(scope="module")
def example():
    tissue = synthetic_tissue()
    rgb, labels = tissue.image.read()[:384, :384], tissue.nuclei.labels[:384, :384]
    return Example("tnbc", "01_1", rgb, labels.astype(np.uint16), 0.25, np.zeros(2))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def targets_of(labels):
    ids = torch.tensor(labels.astype(np.float32))[None, None]
    return make_targets(ids, torch.ones_like(ids), int(labels.max()) + 1)


def test_perfect_maps_decode_to_the_labels(example):
    targets = targets_of(example.labels)
    logits = (part.logit(eps=0.02) for part in (targets.foreground, targets.interior))
    found, _ = decode(torch.cat([*logits, targets.offsets], 1)[0].numpy(), example.labels.shape)
    assert Comparison.of(example.labels, found).overlap_scores()["aji"] > 0.9


def test_a_turned_crop_has_the_targets_of_its_turned_labels(example):
    ids = torch.tensor(example.labels.astype(np.float32))[None, None]
    for _ in range(12):
        turned, targets = turned_at_random(ids, targets_of(example.labels))
        torch.testing.assert_close(targets, targets_of(turned[0, 0].numpy()), atol=1e-3, rtol=0)


def test_labels_that_sit_off_their_nuclei_are_measured_so(example):
    moved = np.roll(example.labels, (-2, 1), (0, 1))
    assert measure_label_shift(example.rgb, moved) == pytest.approx([-1, 2], abs=0.2)


def test_crops_keep_their_nuclei_under_their_targets(example):
    batch = draw_batch(Atlas([example]), 24)
    red, nuclear = functional.avg_pool2d(batch.rgb[:, :1], 2), batch.targets.foreground
    inside, outside = ((red * x).sum((2, 3)) / x.sum((2, 3)) for x in (nuclear, 1 - nuclear))
    assert (outside - inside).nanmedian() > 30


class Encoder(nn.ModuleList):
    """Of the pretrained one's shape, with no download."""

    def __init__(self):
        # Patches, since a strided 1 × 1 kernel on three channels crashes torch's AVX2 gradients.
        sides = zip(teacher.WIDTHS, (4, 8, 16), strict=True)
        super().__init__(nn.Conv2d(3, width, side, side) for width, side in sides)

    def forward(self, rgb):
        return [level(rgb) for level in self]


def test_a_run_exports_graphs_that_answer_as_its_networks_do(example, tmp_path, monkeypatch):
    monkeypatch.setattr(teacher, "pretrained_encoder", Encoder)
    monkeypatch.setattr(train, "STEPS", dict.fromkeys(train.STEPS, 2))
    monkeypatch.setattr(train, "load_unlabelled", list)
    for module in (train, export):
        monkeypatch.setattr(module, "load_examples", lambda: [example])
    for name in ("MODEL_PATH", "CLICK_MODEL_PATH"):
        monkeypatch.setattr(export, name, tmp_path / name)
    train.train(tmp_path, hold_out=False, length=1)
    export.export(tmp_path)

    def loaded(name, network):
        network.load_state_dict(torch.load(tmp_path / f"{name}.pt"))
        return network.eval()

    first, rgb = loaded("nuclei", Network()), example.rgb[:96, :96]
    quick = BothLooks(rounded(first), loaded("quick", folded(SecondLook(NARROW))))
    shipped = runner.Network(export.MODEL_PATH.read_bytes())
    with torch.no_grad():
        wanted = quick(torch.tensor(rgb).permute(2, 0, 1)[None].float())[0][0].numpy()
    assert np.abs(shipped.maps(rgb) - wanted).mean() < 0.05 * wanted.std()
    assert export.MODEL_PATH.stat().st_size < 5_000_000
