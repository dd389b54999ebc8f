"""How fast each format is opened and read, and how reading scales to big folders and tables."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
import zarr
from pylibCZIrw import czi

from benchmarks.figures import Figure, data_folder, median_seconds
from benchmarks.replaying import hela_folder
from cellcue.io.readers.names import place_files
from cellcue.io.tables import read_table, write_table
from cellcue.replay import ReadOptions, open_recording

_OPTIONS = ReadOptions(interval_s=1, channels=["1"])
_SAMPLES = {
    "Micro-Manager sample (256 x 256)": "181003_multi_pos_time_course_1_MMStack.ome.tif",
    "NDTiff sample (64 x 64)": "12_bit_pycromanager_mda",
    "ND2 sample (31 x 38 x 10 slices)": "cluster.nd2",
    "LIF sample (64 x 64, up to 11 slices)": "LeicaLASX_wavelength-sweep_example.lif",
}


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = {f"{name} (1100 x 700)": path for name, path in _hela_as(Path(scratch)).items()}
        paths |= {name: data_folder() / "formats" / file for name, file in _SAMPLES.items()}
        for name, path in paths.items():
            seconds = median_seconds(lambda path=path: _read(path), 3)
            yield Figure(f"open and read: {name}", 1000 * seconds / _read(path), "ms/frame")
        for count in (1000, 100_000):
            names = [f"plate_B{k % 20 + 1:02}_s1_w1_t{k // 20}.tif" for k in range(count)]
            seconds = median_seconds(lambda names=names: place_files(names, None), 1)
            yield Figure(f"understand {count:,} file names", seconds, "s")
            table = Path(scratch) / "table.csv"
            write_table(table, ["path", "x_px"], [(name, 1.5) for name in names])
            seconds = median_seconds(lambda table=table: _numbers(table), 1)
            yield Figure(f"read a CSV file of {count:,} rows", seconds, "s")


def _read(path: Path) -> int:
    with open_recording(path, _OPTIONS) as recording:
        return sum(1 for _ in recording.frames())


def _numbers(table: Path) -> list[float]:
    return [row.number("x_px") for row in read_table(table, ["path", "x_px"])]


def _hela_as(scratch: Path) -> dict[str, Path]:
    movie = np.stack([tifffile.imread(path) for path in sorted(hela_folder().glob("*.tif"))[-20:]])
    tifffile.imwrite(scratch / "ij.tif", movie, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(scratch / "m.ome.tif", movie, compression="lzw", metadata={"axes": "TYX"})
    (scratch / "png").mkdir()
    with czi.create_czi(str(scratch / "m.czi")) as file:
        for t, plane in enumerate(movie):
            file.write(plane[..., None], plane={"T": t})
            (scratch / f"png/t{t}.png").write_bytes(imagecodecs.png_encode(plane, level=1))
    image = zarr.open_group(scratch / "m.zarr", mode="w", zarr_format=2)
    image.create_array("0", data=movie, chunks=(1, *movie.shape[1:]))
    axes = [{"name": name} for name in "tyx"]
    image.attrs["multiscales"] = [{"axes": axes, "datasets": [{"path": "0"}]}]
    return {
        "folder of zlib TIFFs": hela_folder(),
        "folder of PNGs": scratch / "png",
        "ImageJ stack": scratch / "ij.tif",
        "OME-TIFF with LZW": scratch / "m.ome.tif",
        "CZI": scratch / "m.czi",
        "OME-Zarr": scratch / "m.zarr",
    }
