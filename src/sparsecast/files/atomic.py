"""Writing files so that they appear whole or not at all, and the versioned archives that we store."""

import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {target.parent} does not exist")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("x+b") as file:
            if target.exists():  # a private file stays private
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def save_archive(path: PathLike, kind: str, version: int, facts: dict[str, Any], **arrays: Any) -> None:
    """An `.npz` file of plain arrays, with its kind, format version and other facts as JSON."""
    with replacing(path) as file:
        np.savez_compressed(file, sparsecast=kind, format_version=version, facts=json.dumps(facts), **arrays)


def add_to_archive(path: PathLike, **arrays: Any) -> None:
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive) | arrays
    with replacing(path) as file:
        np.savez_compressed(file, **arrays)


def load_archive(path: PathLike, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise ValueError(f"{path} is damaged, or is not a sparsecast {kind} ({error})") from error
    if str(arrays.pop("sparsecast", "")) != kind:
        raise ValueError(f"{path} is not a sparsecast {kind}")
    found = int(arrays.pop("format_version"))
    if found > version:
        raise ValueError(
            f"{path} has format version {found}, and this release reads up to {version}; upgrade sparsecast"
        )
    return json.loads(str(arrays.pop("facts"))), arrays
