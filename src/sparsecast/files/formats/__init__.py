"""One module for each kind of file, imported on first need, with `read(source)` and `write(output)`."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

TEXT = (".csv", ".tsv", ".txt", ".dat", ".lvm")
IMAGES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp")
#: These hold rows and columns and no more axes.
FLAT = (*TEXT, ".xlsx", ".mtx", ".wav")

KINDS = {
    ".npy": "npy", ".npz": "npz", ".mat": "matlab", ".h5": "hdf5", ".hdf5": "hdf5", ".mtx": "matrix_market",
    ".cfl": "bart", ".wav": "sound", ".xlsx": "spreadsheet", **dict.fromkeys(TEXT, "text"),
    **dict.fromkeys(IMAGES, "picture"), ".tif": "tiff", ".tiff": "tiff",
}  # fmt: skip


def format_of(path: Path) -> ModuleType:
    return import_module(f".{KINDS[path.suffix.lower()]}", __name__)
