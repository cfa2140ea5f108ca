"""Sends the files of native libraries other than TensorFlow through the overlay."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

from .. import patching
from .moves import real
from .overlay import Overlay

_LARGE = 32 * 2**20
"""Bytes. A smaller file is simply copied when it is mapped for writing."""
_ARRAY_WRITERS = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "fill", "sort", "flush")
_SQLITE_COMPANIONS = ("-wal", "-journal")


def hooks(overlay: Overlay) -> dict[str, Callable[[Any], None]]:
    """For each module, what to call once it is imported."""
    installers = {
        "h5py": _h5py,
        "sqlite3": _sqlite,
        "numpy": _numpy,
        "pyarrow": _arrow,
        "pyarrow.parquet": _parquet,
        "cv2": _opencv,
    }
    return {name: functools.partial(install, overlay) for name, install in installers.items()}


def _redirect(owner: Any, name: str, parameter: str, move: Callable[[str, patching.Call], str]) -> None:
    def redirected(call: patching.Call) -> Any:
        if isinstance(call[parameter], (str, bytes, os.PathLike)):
            call[parameter] = move(os.fsdecode(call[parameter]), call)
        return call.proceed()

    with contextlib.suppress(AttributeError):  # The kernel's guard still holds.
        patching.replace(owner, name, redirected, aliases=False)


def _h5py(overlay: Overlay, h5py: Any) -> None:
    def move(path: str, call: patching.Call) -> str:
        mode = call["mode"] or "r"
        return overlay.to_read(path) if mode == "r" else overlay.to_write(path, keep=mode != "w")

    _redirect(h5py.File, "__init__", "name", move)


def _sqlite(overlay: Overlay, sqlite3: Any) -> None:
    def move(path: str, call: patching.Call) -> str:
        if path in ("", ":memory:") or path.startswith("file:"):
            return path
        if overlay.would_copy(path):
            for suffix in _SQLITE_COMPANIONS:  # They may hold committed rows.
                overlay.to_write(path + suffix, keep=True)
        return overlay.to_write(path, keep=True)

    for module in (sqlite3, sqlite3.dbapi2):
        _redirect(module, "connect", "database", move)


def _arrow(overlay: Overlay, pyarrow: Any) -> None:
    native = pyarrow.OSFile

    class OSFile(native):  # type: ignore[misc,valid-type]
        def __new__(cls, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if isinstance(path, str):
                path = overlay.to_read(path) if mode in ("r", "rb") else overlay.to_write(path, keep="w" not in mode)
            return native.__new__(cls, path, mode, *args, **kwargs)

    pyarrow.OSFile = OSFile


def _parquet(overlay: Overlay, parquet: Any) -> None:
    def is_local(path: str, call: patching.Call) -> bool:
        return type(call["filesystem"]).__name__ in ("NoneType", "LocalFileSystem") and "://" not in path

    def to_write(path: str, call: patching.Call) -> str:
        return overlay.to_write(path) if is_local(path, call) else path

    def to_read(path: str, call: patching.Call) -> str:
        return overlay.to_read(path) if is_local(path, call) else path

    _redirect(parquet.ParquetWriter, "__init__", "where", to_write)
    _redirect(parquet.ParquetFile, "__init__", "source", to_read)
    _redirect(parquet, "read_table", "source", to_read)


def _opencv(overlay: Overlay, cv2: Any) -> None:
    _redirect(cv2, "imwrite", "filename", lambda path, _: overlay.to_write(path))
    _redirect(cv2, "imread", "filename", lambda path, _: overlay.to_read(path))


def _numpy(overlay: Overlay, numpy: Any) -> None:
    """`memmap` opens for writing by default. A large file is mapped privately, and saved only if it is written to."""
    private_maps: dict[int, str] = {}

    def construct(call: patching.Call) -> Any:
        path = call["filename"]
        is_path = isinstance(path, (str, os.PathLike))
        if not (is_path and call["mode"] in ("r+", "readwrite") and overlay.would_copy(os.fspath(path)) > _LARGE):
            array = call.proceed()
            private_maps.pop(id(array.base), None)
            return array
        call["mode"] = "c"
        array = call.proceed()
        array.mode = "r+"
        private_maps[id(array.base)] = os.path.abspath(path)
        return array

    def save(whole: Any, path: str) -> None:
        with open(real.open(overlay.to_write(path, keep=True), os.O_WRONLY), "wb") as file:
            file.seek(whole.offset)
            file.write(numpy.asarray(whole).ravel(order="K").view("uint8"))

    def note_write(name: str) -> Callable[..., Any]:
        original = getattr(numpy.memmap, name)

        def method(array: Any, *args: Any, **kwargs: Any) -> Any:
            whole = array
            while isinstance(whole.base, numpy.ndarray):
                whole = whole.base
            if path := private_maps.get(id(whole.base)):
                overlay.before_next_use(path, id(whole), functools.partial(save, whole, path))
            return original(array, *args, **kwargs)

        return method

    patching.replace(numpy.memmap, "__new__", construct)
    for name in _ARRAY_WRITERS:
        setattr(numpy.memmap, name, note_write(name))
