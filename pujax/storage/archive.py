"""The container of a saved result: a zip of a JSON index and numbered `.npy` arrays."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pujax.files import replacing

VERSION = 4
_INDEX = "pujax.json"
_MOST_INDEX_BYTES = 2**28  # only the index is compressed, so nothing else unpacks to more than the file's size


class Archive(NamedTuple):
    version: int
    result: Any  # a JSON tree that refers to the arrays by number
    arrays: list[np.ndarray]


def write_archive(path: str | Path, result: Any, arrays: list[np.ndarray]) -> None:
    index = json.dumps({"version": VERSION, "result": result})
    if len(index) > _MOST_INDEX_BYTES:
        raise ValueError(f"cannot save {path}: its names and words fill over {_MOST_INDEX_BYTES >> 20} MB")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_INDEX, index, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def read_archive(path: str | Path) -> Archive:
    with open(path, "rb") as file, damage_reported(path), zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MOST_INDEX_BYTES + os.fstat(file.fileno()).st_size:
            raise ValueError("it unpacks to far more than its size")
        index = json.loads(archive.read(_INDEX))
        if index["version"] <= VERSION:
            # Reading an entry whole is what checks its checksum.
            entries = (archive.read(f"{number}.npy") for number in range(len(archive.namelist()) - 1))
            return Archive(index["version"], index["result"], [_array(entry) for entry in entries])
    raise ValueError(f"{path} is in format {index['version']}, from a newer pujax; upgrade to open it")


def _array(entry: bytes) -> np.ndarray:
    """`np.load` sets aside the memory that a header claims before it reads, so the claim is checked first."""
    file = io.BytesIO(entry)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if math.prod(shape) * dtype.itemsize != len(entry) - file.tell():
        raise ValueError(f"an array claims the shape {shape}, which it does not have")
    file.seek(0)
    return np.load(file, allow_pickle=False)


@contextmanager
def damage_reported(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        TypeError,
        ValueError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise ValueError(f"{path} is damaged, or was not saved by pujax ({error})") from None
