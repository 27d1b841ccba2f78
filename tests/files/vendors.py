"""The least that OpenSlide takes for each vendor's format, as a JPEG pyramid of 0.25 µm pixels."""

import io
import struct

import cv2
import numpy as np
import PIL.Image
import tifffile

SIDE = 128
TILED = {"tile": (SIDE, SIDE), "compression": "jpeg", "photometric": "rgb", "metadata": None}
PER_CM = {"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}


def levels_of(rgb):
    return [cv2.resize(rgb, None, fx=f, fy=f, interpolation=cv2.INTER_AREA) for f in (1, 0.5)]


def jpeg(rgb, **options):
    PIL.Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


def write_tiff(path, rgb, *options):
    with tifffile.TiffWriter(path, bigtiff=True, append=True) as tiff:
        for level, own in zip(levels_of(rgb), options, strict=True):
            tiff.write(level, **TILED, **own)


def write_svs(path, rgb):
    write_tiff(path, rgb, {"description": "Aperio Image Library|MPP = 0.25"}, {})


def write_scn(path, rgb, gap=0):
    """`gap` is the width of the glass on the left that was never scanned."""
    height, width = rgb.shape[:2]
    dimensions = "".join(
        f'<dimension sizeX="{level.shape[1]}" sizeY="{level.shape[0]}" r="{n}" ifd="{n}"/>'
        for n, level in enumerate(levels_of(rgb))
    )
    # An image that fills its collection would be taken for the overview, so this is 1 nm short.
    description = f"""<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{(gap + width) * 250}" sizeY="{height * 250 - 1}"><image>
    <pixels>{dimensions}</pixels>
    <view sizeX="{width * 250}" sizeY="{height * 250}" offsetX="{gap * 250}" offsetY="0"/>
    <scanSettings><objectiveSettings><objective>40</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource>
    </illuminationSettings></scanSettings></image></collection></scn>"""
    write_tiff(path, rgb, {"description": description, **PER_CM}, {})


def write_bif(path, rgb):
    xmp = b'<iScan Magnification="40" ScanRes="0.25"/>'
    label = {"description": "Label Image", "extratags": [(700, "B", len(xmp), xmp)]}
    tifffile.imwrite(path, rgb[:8, :8], bigtiff=True, metadata=None, **label)
    write_tiff(path, rgb, {"description": "level=0 mag=40"}, {"description": "level=1 mag=20"})


def write_philips(path, rgb):
    def spacing(mm):
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{mm}" "{mm}"</Attribute>'

    def array(name, kind, members):
        objects = "".join(f'<DataObject ObjectType="{kind}">{m}</DataObject>' for m in members)
        return f'<Attribute Name="{name}"><Array>{objects}</Array></Attribute>'

    levels = map(spacing, (0.00025, 0.0005))
    image = '<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>' + spacing(0.00025)
    image += array("PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE", "PixelDataRepresentation", levels)
    images = array("PIM_DP_SCANNED_IMAGES", "DPScannedImage", [image])
    description = f'<DataObject ObjectType="DPUfsImport">{images}</DataObject>'
    write_tiff(path, rgb, {"description": description, "software": "Philips"}, {"subfiletype": 1})


def write_ndpi(path, rgb):
    """Like a TIFF, but with 64-bit links, and each level one JPEG with restart markers."""
    content, link = bytearray(b"II*\0" + bytes(8)), 4
    for level, lens in zip(levels_of(rgb), (40, 20), strict=True):
        start, packed = len(content), jpeg(level, subsampling=0, restart_marker_blocks=8)
        content += packed + struct.pack("<II", 1000 * lens, 1)
        (height, width), resolution = level.shape[:2], len(content) - 8
        numbers = {256: width, 257: height, 259: 7, 262: 6, 273: start, 277: 3, 278: height}
        numbers |= {279: len(packed), 296: 3, 65420: 1}
        tags = {code: struct.pack("<HII", 4, 1, value) for code, value in numbers.items()}
        tags |= dict.fromkeys((282, 283), struct.pack("<HII", 5, 1, resolution))
        tags[65424] = struct.pack("<HIi", 9, 1, 0)
        tags[65421] = struct.pack("<HIf", 11, 1, lens)
        struct.pack_into("<Q", content, link, len(content))
        content += struct.pack("<H", len(tags))
        content += b"".join(struct.pack("<H", code) + tags[code] for code in sorted(tags))
        link = len(content)
        content += bytes(8 + 4 * len(tags))
    path.write_bytes(content)


def write_mrxs(path, rgb):
    """A folder of settings, JPEG tiles and their index, beside a thumbnail."""
    (folder := path.with_suffix("")).mkdir()
    rows, columns = (length // SIDE for length in rgb.shape[:2])
    settings = f"""[GENERAL]\nSLIDE_ID=abc\nIMAGENUMBER_X={columns}\nIMAGENUMBER_Y={rows}
OBJECTIVE_MAGNIFICATION=40\n[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data.dat
[HIERARCHICAL]\nINDEXFILE=Index.dat\nHIER_COUNT=1\nHIER_0_NAME=Slide zoom level\nHIER_0_COUNT=2
HIER_0_VAL_0_SECTION=L0\nHIER_0_VAL_1_SECTION=L1\nNONHIER_COUNT=1\nNONHIER_0_NAME=None
NONHIER_0_COUNT=1\n"""
    data, lists = b"", []
    for n, level in enumerate(levels_of(rgb)):
        settings += f"""[L{n}]\nOVERLAP_X=0\nOVERLAP_Y=0\nIMAGE_FORMAT=JPEG\nIMAGE_CONCAT_FACTOR={n}
MICROMETER_PER_PIXEL_X={0.25 * 2**n}\nMICROMETER_PER_PIXEL_Y={0.25 * 2**n}
IMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={SIDE}\nDIGITIZER_HEIGHT={SIDE}\n"""
        lists.append([])
        for row, column in np.ndindex(rows >> n, columns >> n):
            packed = jpeg(level[row * SIDE :, column * SIDE :][:SIDE, :SIDE])
            lists[n] += [(row * columns + column) << n, len(data), len(packed), 0]
            data += packed
    # After 8 bytes of header: two roots, a link for each level, and each level's two pages.
    index = [16, 0, 0, 0]
    for n, tiles in enumerate(lists):
        index[2 + n] = place = 8 + 4 * len(index)
        index += [0, place + 8, len(tiles) // 4, 0, *tiles]
    (folder / "Index.dat").write_bytes(b"01.02abc" + np.array(index, "<i4").tobytes())
    (folder / "Data.dat").write_bytes(data)
    (folder / "Slidedat.ini").write_text(settings)
    path.write_bytes(jpeg(rgb[:8, :8]))


WRITERS = {
    "aperio.svs": write_svs,
    "leica.scn": write_scn,
    "ventana.bif": write_bif,
    "philips.tiff": write_philips,
    "hamamatsu.ndpi": write_ndpi,
    "mirax.mrxs": write_mrxs,
}
