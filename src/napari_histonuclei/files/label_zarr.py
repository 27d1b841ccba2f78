"""Labels as Zarr version 3 arrays, whose chunks are ours byte for byte."""

import json
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from napari_histonuclei.core.chunked import SIDE, Chunk, ChunkedLabels, window_of
from napari_histonuclei.core.errors import HistonucleiError
from napari_histonuclei.core.image import MAX_SLIDE_PIXELS, check_shape
from napari_histonuclei.files.atomic import move_into_place, writing


def array_metadata(shape: tuple[int, int]) -> dict[str, Any]:
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": "uint32",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [SIDE, SIDE]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": 1, "checksum": False}},
        ],
        "dimension_names": ["y", "x"],
    }


def array_files(labels: ChunkedLabels) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file of the array."""
    yield "zarr.json", json.dumps(array_metadata(labels.shape)).encode()
    for (row, column), chunk in labels.chunks.items():
        yield f"c.{row}.{column}", chunk.packed


def array_from_files(shape: tuple[int, int], files: Iterator[tuple[str, bytes]]) -> ChunkedLabels:
    labels = ChunkedLabels(shape)
    for name, content in files:
        if name.startswith("c."):
            row, column = map(int, name.split(".")[1:])
            if not window_of((row, column)).clipped(shape).area:
                raise HistonucleiError(f"its chunk {name} lies outside the image.")
            labels.put((row, column), Chunk(content))
    labels.highest_id()  # unpacks every chunk, so that damage shows now and not in mid-edit
    return labels


def write_label_zarr(path: Path, labels: ChunkedLabels, pixel_size_um: float | None) -> None:
    """Write a multiscale OME-Zarr 0.5 label image."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    unit = {"unit": "micrometer"} if pixel_size_um else {}
    datasets: list[dict[str, Any]] = []
    try:
        with writing(path):
            while True:
                level = partial / str(len(datasets))
                level.mkdir(parents=True)
                for name, content in array_files(labels):
                    (level / name).write_bytes(content)
                scale = {"type": "scale", "scale": [(pixel_size_um or 1) * 2 ** len(datasets)] * 2}
                datasets.append({"path": level.name, "coordinateTransformations": [scale]})
                if max(labels.shape) <= 2 * SIDE:
                    break
                labels = _halved(labels)
            axes = [{"name": name, "type": "space", **unit} for name in "yx"]
            multiscale = {"name": "nuclei", "axes": axes, "datasets": datasets}
            ome = {"version": "0.5", "multiscales": [multiscale], "image-label": {}}
            group = {"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}}
            (partial / "zarr.json").write_text(json.dumps(group, indent=2))
        move_into_place(partial, path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _halved(labels: ChunkedLabels) -> ChunkedLabels:
    half = ChunkedLabels((-(-labels.shape[0] // 2), -(-labels.shape[1] // 2)), keep=labels.keep)
    for key in {(row // 2, column // 2) for row, column in labels.chunks}:
        top, left, bottom, right = (2 * edge for edge in window_of(key))
        values = labels[top:bottom:2, left:right:2]
        half.put(key, Chunk.of(np.pad(values, [(0, SIDE - length) for length in values.shape])))
    return half


def read_label_zarr(path: Path) -> ChunkedLabels:
    """The full resolution of any OME-Zarr label image."""
    from napari_histonuclei.files.slides import ome_zarr_levels

    array = ome_zarr_levels(path)[0][0]
    if array.ndim != 2:
        raise HistonucleiError(f"labels must be one plane, but the shape is {array.shape}.")
    check_shape(array.shape, MAX_SLIDE_PIXELS)
    metadata = path / array.path / "zarr.json"
    if metadata.exists() and json.loads(metadata.read_bytes()) == array_metadata(array.shape):
        files = ((file.name, file.read_bytes()) for file in metadata.parent.iterdir())
        return array_from_files(array.shape, files)
    return ChunkedLabels.of(array)
