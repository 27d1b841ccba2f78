import copy
from importlib.metadata import metadata
from pathlib import Path

import numpy as np
import pytest
import tifffile
from napari.layers import Layer
from npe2 import PluginManifest

import napari_histonuclei as hn
from napari_histonuclei.correction.work import State
from napari_histonuclei.plugin.layers import image_layer_data, image_of
from napari_histonuclei.project.project import Project
from napari_histonuclei.samples import real

PLUGIN = "napari-histonuclei"


def test_the_package_suits_the_plugin_manager():
    manifest = PluginManifest.from_distribution(PLUGIN)
    manifest.validate_imports()
    about = metadata(PLUGIN)
    assert "Framework :: napari" in about.get_all("Classifier")
    assert not [
        name
        for name in about.get_all("Requires-Dist")
        if "extra" not in name and ("qt6" in name.lower() or "pyside" in name.lower())
    ]


def test_a_failed_download_is_explained(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("pooch.retrieve", offline)
    with pytest.raises(hn.HistonucleiError, match="download failed"):
        real.download_slide()


def test_every_dock_fits_and_says_what_to_do_first(window):
    for widget in PluginManifest.from_distribution(PLUGIN).contributions.widgets:
        dock = window.dock(widget.display_name)
        for page in (
            [dock.widget(n) for n in range(3)] if widget.display_name == "Classify" else [dock]
        ):
            assert page.content.minimumSizeHint().width() <= 376, widget.display_name
            for text in page.buttons:
                window.press(page, text)
            assert "went wrong" not in page.message.text()


def test_samples_open(window):
    window.viewer.open_sample(PLUGIN, "ihc")
    image, truth = window.viewer.open_sample(PLUGIN, "synthetic_with_truth")
    assert image.scale.tolist() == truth.scale.tolist() == [0.25, 0.25]
    assert set(window.workspace.session_of(truth).work.state.classes.values()) == {
        "tumour",
        "immune",
        "stromal",
    }


def test_napari_saves_and_reopens_a_project_and_geojson(outlined, tissue, tmp_path):
    viewer = outlined.viewer
    outlined.session.work.classify([5], "tumour")
    viewer.layers.save(str(tmp_path / "a.histonuclei"), plugin=PLUGIN)
    viewer.layers[1].save(str(tmp_path / "a.geojson"), plugin=PLUGIN)
    viewer.layers.clear()
    _, labels = viewer.open(tmp_path / "a.histonuclei", plugin=PLUGIN)
    outlined.settle()
    assert np.array_equal(labels.data, tissue.nuclei.labels)
    assert outlined.workspace.session_of(labels).work.state.classes == {5: "tumour"}
    (imported,) = viewer.open(tmp_path / "a.geojson", plugin=PLUGIN)
    assert np.array_equal(imported.data, tissue.nuclei.labels)
    assert np.array_equal(imported.extent.world, labels.extent.world)


def test_plain_layers_save_as_a_project(window, tissue, tmp_path):
    window.viewer.add_image(tissue.image.read())
    window.viewer.add_labels(tissue.nuclei.labels.astype(np.int16))
    window.viewer.layers.save(str(path := Path(tmp_path / "a.histonuclei")), plugin=PLUGIN)
    assert np.array_equal(hn.open_project(path).nuclei.labels, tissue.nuclei.labels)


def test_napari_saves_all_of_a_layer_that_shows_a_window(window, tissue, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WHOLE_PIXELS", 100_000)
    monkeypatch.setattr("napari_histonuclei.plugin.labels_view.WINDOW_PIXELS", 60_000)
    layer = window.workspace.open_project(Project(tissue.image, State.of(tissue.nuclei))).view.layer
    window.settle()
    assert layer.data.shape != tissue.image.shape
    layer.save(str(tmp_path / "a.tif"))
    layer.save(str(tmp_path / "a.geojson"), plugin=PLUGIN)
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), tissue.nuclei.labels)
    assert hn.read_nuclei(tmp_path / "a.geojson").classes == tissue.nuclei.classes
    assert np.array_equal(copy.deepcopy(layer.as_layer_data_tuple()[0]), tissue.nuclei.labels)
    monkeypatch.setattr("napari_histonuclei.plugin.whole_layer.MAX_PIXELS", 100_000)
    with pytest.raises(hn.HistonucleiError, match="Measure dock"):
        layer.save(str(tmp_path / "a.tif"))


@pytest.mark.filterwarnings("ignore:The built-in writer cannot save multiscale")
@pytest.mark.parametrize("shape", [(3000, 3300), (3000, 3400), (90, 9000)])
def test_a_large_image_is_shown_in_levels_but_read_and_saved_as_it_is(shape, tmp_path):
    image = hn.Image([np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)], "a")
    layer = Layer.create(*image_layer_data(image))
    assert layer.multiscale == (shape != (3000, 3300))
    assert image_of(layer).identity == image.identity
    layer.save(str(tmp_path / "a.tif"))
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), image.levels[0])
