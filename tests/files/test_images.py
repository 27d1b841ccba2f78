import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

import napari_histonuclei as hn
from napari_histonuclei.core.image import as_image

RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
WIDE = RGB.astype(np.uint16)
OPAQUE = np.dstack([RGB, np.full((20, 30), 255, np.uint8)])
PLANES = np.moveaxis(RGB, -1, 0)

SAME_PICTURE = {
    "plain.png": lambda p: PIL.Image.fromarray(RGB).save(p),
    "ünï cödé [1].BMP": lambda p: PIL.Image.fromarray(RGB).save(p, "BMP"),
    "really a png.tif": lambda p: PIL.Image.fromarray(RGB).save(p, "PNG"),
    "no suffix": lambda p: tifffile.imwrite(p, RGB),
    "alpha.png": lambda p: PIL.Image.fromarray(OPAQUE).save(p),
    "alpha.tif": lambda p: tifffile.imwrite(p, OPAQUE),
    "16.png": lambda p: p.write_bytes(imagecodecs.png_encode(WIDE * 257)),
    "12 in 16.png": lambda p: p.write_bytes(imagecodecs.png_encode(WIDE << 4)),
    "16.tif": lambda p: tifffile.imwrite(p, WIDE * 257),
    "16 shifted.tif": lambda p: tifffile.imwrite(p, WIDE << 8, byteorder=">"),
    "12.tif": lambda p: tifffile.imwrite(p, np.round(RGB / 255 * 4095).astype(np.uint16)),
    "12, overshot.tif": lambda p: tifffile.imwrite(p, np.where(RGB == 255, 4300, WIDE << 4)),
    "float.tif": lambda p: tifffile.imwrite(p, (RGB / 255).astype(np.float32), photometric="rgb"),
    "float 255.tif": lambda p: tifffile.imwrite(p, RGB.astype(np.float64), photometric="rgb"),
    "planar.tif": lambda p: tifffile.imwrite(p, PLANES, photometric="rgb", planarconfig="separate"),
    "channels.ome.tif": lambda p: tifffile.imwrite(
        p, PLANES, photometric="minisblack", metadata={"axes": "CYX"}
    ),
    "tiled.tif": lambda p: tifffile.imwrite(p, RGB, tile=(16, 16), compression="lzw"),
    "spare sample.tif": lambda p: tifffile.imwrite(
        p, np.dstack([RGB, RGB[..., 0]]), photometric="rgb", extrasamples=["unspecified"]
    ),
    "cmyk.tif": lambda p: PIL.Image.fromarray(RGB).convert("CMYK").save(p),
}


@pytest.mark.parametrize("name", SAME_PICTURE)
def test_every_way_of_storing_a_picture_reads_the_same(name, tmp_path):
    SAME_PICTURE[name](tmp_path / name)
    assert np.array_equal(hn.open_image(tmp_path / name).read(), RGB)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
@pytest.mark.parametrize("mode", ["P", "L", "1"])
def test_palette_and_grey(mode, suffix, tmp_path):
    picture = PIL.Image.fromarray(RGB).convert(mode)
    picture.save(path := tmp_path / f"a{suffix}")
    assert np.array_equal(hn.open_image(path).read(), picture.convert("RGB"))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_alpha_goes_over_white(suffix, tmp_path):
    pixels = np.array([[[0, 0, 0, 0], [0, 100, 200, 128], [1, 2, 3, 255]]], np.uint8)
    PIL.Image.fromarray(pixels).save(path := tmp_path / f"a{suffix}")
    assert hn.open_image(path).read().tolist() == [[[255, 255, 255], [127, 177, 227], [1, 2, 3]]]


@pytest.mark.parametrize(
    ("options", "um"),
    [
        ({"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}, 0.25),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (1, 1)}, None),
        ({"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}, None),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "micron"}}, 0.5),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.4, "PhysicalSizeY": 0.4}}, 0.4),
        ({"ome": True, "metadata": {"PhysicalSizeX": 300, "PhysicalSizeXUnit": "nm"}}, 0.3),
    ],
)
def test_only_a_plausible_pixel_size_is_taken(options, um, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB, **options)
    assert hn.open_image(path).known_um == um
    assert str(hn.open_image(path, 0.7).pixel_size) == "0.7 µm per pixel, set by you"


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp"])
def test_a_cut_off_file_is_named(suffix, tmp_path, tissue):
    PIL.Image.fromarray(tissue.image.read()).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[:-20_000])
    with pytest.raises(hn.HistonucleiError, match=rf"cut\{suffix}.*cut off"):
        hn.open_image(path)


@pytest.mark.parametrize("mode", ["LAB", "YCbCr"])
def test_another_colour_space_is_not_taken_for_rgb(mode, tmp_path):
    PIL.Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif")
    with pytest.raises(hn.HistonucleiError, match=rf"a\.tif.*{mode.upper()}\. Save it as RGB"):
        hn.open_image(tmp_path / "a.tif")


def _huge_png(path):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", 90_000, 90_000, 8, 2, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"") + chunk(b"IEND", b"")
    )


def _pages(path):
    for _ in range(3):
        tifffile.imwrite(path, RGB, append=True)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda p: None, "No such file"),
        (lambda p: p.touch(), "empty"),
        (lambda p: p.write_text("hello"), "not a PNG"),
        (
            lambda p: tifffile.imwrite(
                p, np.zeros((7, 9, 9), np.uint8), ome=True, metadata={"axes": "CYX"}
            ),
            "7 channels",
        ),
        (
            lambda p: tifffile.imwrite(
                p, np.zeros((4, 9, 9), np.uint8), imagej=True, metadata={"axes": "CYX"}
            ),
            "4 channels",
        ),
        (
            lambda p: tifffile.imwrite(
                p, np.zeros((3, 9, 9), np.uint8), imagej=True, metadata={"axes": "ZYX"}
            ),
            "stack of 3",
        ),
        (lambda p: tifffile.imwrite(p, np.stack([RGB] * 5)), "stack of 5"),
        (_pages, "stack of 3"),
        (_huge_png, "too large"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(write, cause, tmp_path):
    write(tmp_path / "bad.tif")
    with pytest.raises(hn.HistonucleiError, match=rf"bad\.tif.*{cause}"):
        hn.open_image(tmp_path / "bad.tif")


def test_a_hot_pixel_does_not_darken_a_12_bit_image(tissue):
    pixels = tissue.image.read().astype(np.uint16) << 4
    pixels[0, 0] = 65535
    assert np.array_equal(as_image(pixels).read()[1:], tissue.image.read()[1:])
