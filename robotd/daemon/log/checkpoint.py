"""Checkpoints: NumPy's .npz layout with a header, and the whole file's CRC-32 as its comment."""

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from robotd.daemon.log.records import Header, check_header
from robotd.errors import SettingsError, UserError
from robotd.files import replacing
from robotd.learn.arrays import Arrays

_CHECKSUM_BYTES = 8
_CHUNK_BYTES = 1 << 18


class Damaged(UserError):
    pass


def write(path: Path, header: Header, arrays: Arrays) -> None:
    """Whatever happens, `path` is afterwards either whole or as it was."""
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("header.json", json.dumps(header.model_dump() | {"arrays": [*arrays]}))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    _write_array(member, np.asarray(array, order="C"))
            archive.comment = bytes(_CHECKSUM_BYTES)
        file.flush()
        file.seek(0)
        file.write(_checksum(file))


def read_header(path: Path) -> Header:
    """Raises Damaged unless the whole file is as it was written."""
    with _opened(path) as archive, path.open("rb") as file:
        header = check_header(json.loads(archive.read("header.json")), path)
        if _checksum(file) != file.read():
            raise ValueError("wrong checksum")
        return header


def read_arrays(path: Path) -> Arrays:
    arrays = {}
    with _opened(path) as archive:
        for name in json.loads(archive.read("header.json"))["arrays"]:
            with archive.open(f"{name}.npy") as member:
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
    return arrays


def _write_array(file: IO[bytes], array: NDArray[Any]) -> None:
    # NumPy's own writer copies 16 MB at a time, holding the GIL against the control thread.
    np.lib.format.write_array_header_2_0(file, np.lib.format.header_data_from_array_1_0(array))
    data = array.reshape(-1).view(np.uint8).data
    for start in range(0, len(data), _CHUNK_BYTES):
        file.write(data[start : start + _CHUNK_BYTES])


def _checksum(file: IO[bytes]) -> bytes:
    """Read `file` up to the place of its checksum, and return what belongs there."""
    checksum, size = 0, os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
    while data := file.read(min(_CHUNK_BYTES, size - file.tell())):
        checksum = zlib.crc32(data, checksum)
    return b"%08x" % checksum


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except SettingsError, MemoryError:
            raise
        except Exception as error:  # zipfile, zlib and NumPy each have several ways to object
            raise Damaged(f"{path} is damaged ({error!s:.80}).") from None
