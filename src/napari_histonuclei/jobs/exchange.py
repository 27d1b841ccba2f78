"""Converts and scores files of nuclei."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import Image
from napari_histonuclei.core.window import Window
from napari_histonuclei.files.annotations import ANNOTATION_SUFFIXES, read_annotations, read_nuclei
from napari_histonuclei.files.geojson import annotation_feature, nucleus_features, write_geojson
from napari_histonuclei.files.inputs import files_by_name, is_folder, owner_name
from napari_histonuclei.files.labels import LABEL_SUFFIXES, read_labels, write_labels
from napari_histonuclei.measurement.scores import SCORE_TITLES, score

TARGET_SUFFIXES = (".tif", ".tiff", ".zarr", ".geojson")


def convert(source: Path, target: Path, image: Image | None = None) -> None:
    """With an image, labels get its size, and the nuclei in GeoJSON get their measurements."""
    if source.resolve() == target.resolve():
        raise HistonucleiError(f"{target}: the target is the source itself.")
    shape = image.shape if image else None
    if target.suffix.lower() != ".geojson":
        _require_no_image_at(target)
        write_labels(target, read_nuclei(source, shape).labels, image.known_um if image else None)
        return
    is_drawn = source.suffix.lower() in ANNOTATION_SUFFIXES
    drawn = read_annotations(source, shape) if is_drawn else []
    if is_drawn and not (image and any(annotation.is_detection for annotation in drawn)):
        write_geojson(target, shape, (), map(annotation_feature, drawn))
        return
    from napari_histonuclei.measurement.table import measure

    nuclei = read_nuclei(source, shape)
    tables = [measure(image, nuclei)] if image else None
    features = nucleus_features(nuclei.labels, nuclei.classes, tables, nuclei.guessed)
    others = (annotation_feature(a) for a in drawn if not a.is_detection)
    write_geojson(target, nuclei.labels.shape, features, others)


def _require_no_image_at(target: Path) -> None:
    """It is an easy slip to name the image as the target."""
    if not target.exists():
        return
    with suppress(HistonucleiError):
        labels = read_labels(target)
        middle = labels[Window.whole(labels.shape).middle(2048).slices]
        varies = (middle[:, 1:] != middle[:, :-1])[middle[:, 1:] != np.median(middle)]
        if varies.sum() <= len(varies) / 2:  # off its background, a grey image is nowhere flat
            return
    raise HistonucleiError(f"{target}: it exists and is no label image, so it is left as it is.")


def pair_files(truth: Path, predicted: Path) -> list[tuple[Path, Path | None]]:
    """Each truth file with the prediction of its name, if there is one."""
    if not is_folder(truth) and not is_folder(predicted):
        return [(truth, predicted)]
    predictions = _by_name(predicted)
    truths = _by_name(truth) if is_folder(truth) else {owner_name(truth): truth}
    pairs = [
        (path, predictions.get(name))
        for name, path in truths.items()
        if name in predictions or path == truth or path.suffix.lower() != ".json"  # or else notes
    ]
    if not pairs:
        raise HistonucleiError(f"{truth}: it holds no labels or annotations.")
    return pairs


def _by_name(folder: Path) -> dict[str, Path]:
    """Label images win over a GeoJSON of the same nuclei."""
    notes, drawn, painted = (
        files_by_name(folder, kinds) for kinds in ([".json"], [".geojson", ".xml"], LABEL_SUFFIXES)
    )
    notes.pop("settings", None)
    return notes | drawn | painted


def score_files(truth: Path, predicted: Path | None) -> dict[str, float | None]:
    if predicted is None:
        raise HistonucleiError(f"{truth}: there is no prediction of that name.")
    # Annotations do not state the image's size, so a label image is read first where there is one.
    first, second = sorted(
        (truth, predicted), key=lambda p: p.suffix.lower() in ANNOTATION_SUFFIXES
    )
    labels = {first: np.asarray(read_nuclei(first).labels)}
    is_sized = first.suffix.lower() not in ANNOTATION_SUFFIXES
    labels[second] = np.asarray(
        read_nuclei(second, labels[first].shape if is_sized else None).labels
    )
    size = np.max([values.shape for values in labels.values()], axis=0)
    return score(
        *(np.pad(labels[p], [(0, n) for n in size - labels[p].shape]) for p in (truth, predicted))
    )


def mean_scores(scores: list[dict[str, float | None]]) -> dict[str, float | None]:
    known = {key: [value for s in scores if (value := s[key]) is not None] for key in SCORE_TITLES}
    return {key: float(np.mean(values)) if values else None for key, values in known.items()}
