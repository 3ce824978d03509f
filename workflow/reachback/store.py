"""Our HDF5 files: each says what it is, which version of its format it has, and who made it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

from reachback.errors import ReachbackError
from reachback.study.job import require_version

FORMAT_VERSION = 1


def create(path: Path, kind: str, provenance: Mapping[str, Any]) -> h5py.File:
    # No locks: each file has one writer and is renamed into place, and locking fails on NFS.
    file = h5py.File(path, "w", locking=False)
    file.attrs["format"] = f"reachback-{kind}"
    file.attrs["format_version"] = FORMAT_VERSION
    file.attrs["provenance"] = json.dumps(provenance, sort_keys=True)
    return file


def open_file(path: Path, kind: str) -> h5py.File:
    if not path.is_file():
        raise ReachbackError(f"there is no file {path}")
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise ReachbackError(f"{path} is cut short, or is not an HDF5 file: {error}") from None
    if file.attrs.get("format") != f"reachback-{kind}":
        file.close()
        raise ReachbackError(f"{path} is not a Reachback {kind} file")
    require_version(path, file.attrs["format_version"], FORMAT_VERSION)
    return file
