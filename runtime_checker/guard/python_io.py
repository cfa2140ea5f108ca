"""Sends Python's own file operations through the overlay."""

from __future__ import annotations

import builtins
import contextlib
import errno
import functools
import genericpath
import glob
import io
import os
import pathlib
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType
from typing import Any

from .. import patching
from .moves import real
from .overlay import Overlay

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_READERS = ("stat", "lstat", "access", "readlink", "listxattr", "getxattr", "statvfs")
_CHANGERS = ("chmod", "chown", "lchown", "utime", "truncate", "setxattr", "removexattr", "mkfifo")
_BY_DESCRIPTOR = {"fchmod": "chmod", "fchown": "chown"}
_NATIVE_TESTS = ("exists", "lexists", "isdir", "isfile", "islink")
_NEVER_FOLLOW = ("lstat", "readlink", "lchown")
_real_open = io.open
_real_rmtree = shutil.rmtree


class _Builtin:
    """Stands in for a built-in function, which unlike a Python one does not become a method inside a class."""

    def __init__(self, original: Any, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        name = vars(self)["__name__"]
        return getattr, (_ImportedAgain("io" if self is io.open else "os"), name)


class _ImportedAgain:
    def __init__(self, module: str) -> None:
        self._module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return __import__, (self._module,)


class _Entry:
    """An `os.DirEntry` of a folder that the script has changed."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name = name
        self.path = os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())


class _Entries(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


@contextlib.contextmanager
def _blaming(path: Any) -> Iterator[None]:
    """Errors name the path that the script gave, not the one in scratch."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            error.filename = os.fspath(path)
        raise


class _Redirected:
    """The `os` functions, as seen through the overlay."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._opened: dict[int, str] = {}
        self._targets: dict[int, str] = {}
        """For each descriptor, `_opened` has the script's name for its file, and this has the real one."""

    def _text(self, path: Any, dir_fd: int | None = None) -> str:
        text = os.fsdecode(path)
        if dir_fd is None or os.path.isabs(text):
            return text
        return os.path.join(self._opened.get(dir_fd) or real.readlink(f"/proc/self/fd/{dir_fd}"), text)

    def on_one_path(self, name: str, path: Any, *args: Any, dir_fd: int | None = None, **kwargs: Any) -> Any:
        if isinstance(path, int):
            # These need no right to write, so a descriptor for reading would change the real file.
            known = self._path_of(path) if name in _CHANGERS and name != "truncate" else None
            if known is None:
                return getattr(real, name)(path, *args, **kwargs)
            path = known
        follow = kwargs.get("follow_symlinks", name not in _NEVER_FOLLOW)
        with _blaming(path):
            if name in _READERS:
                target = self._overlay.to_read(self._text(path, dir_fd), follow=follow)
            else:
                target = self._overlay.to_write(self._text(path, dir_fd), keep=True, follow=follow)
            return getattr(real, name)(os.fsencode(target) if isinstance(path, bytes) else target, *args, **kwargs)

    def _path_of(self, handle: int) -> str | None:
        """The script's name for an open file or folder, if that still has one."""
        opened = real.fstat(handle)
        linked = f"/proc/self/fd/{handle}"
        for path, target in ((self._opened.get(handle), self._targets.get(handle)), (None, linked)):
            with contextlib.suppress(OSError):
                if target and opened.st_nlink and os.path.samestat(opened, real.stat(target)):
                    path = path or self._overlay.as_seen(real.readlink(linked))
                    return path if self._overlay.exists(path) else None
        return None

    def chdir(self, path: Any) -> None:
        with contextlib.nullcontext() if isinstance(path, int) else _blaming(path):
            real.chdir(path if isinstance(path, int) else self._overlay.to_enter(self._text(path)))

    def open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        text = self._text(path, dir_fd)
        with _blaming(path):
            if flags & os.O_CREAT and flags & os.O_EXCL and self._overlay.exists(text):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), text)
            if flags & _WRITING:
                target = self._overlay.to_write(text, keep=not flags & os.O_TRUNC)
            else:
                target = self._overlay.to_read(text)
            handle: int = real.open(target, flags, mode)
        self._opened[handle] = os.path.join(real.getcwd(), text)
        self._targets[handle] = os.path.join(real.getcwd(), target)
        return handle

    def open_file(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        # Through an opener, the file object keeps the name that the script gave.
        if not isinstance(file, int) and len(args) < 7 and kwargs.get("opener") is None:
            kwargs["opener"] = lambda path, flags: self.open(path, flags, 0o666)
        return _real_open(file, *args, **kwargs)

    def getcwd(self) -> str:
        return self._overlay.as_seen(real.getcwd())

    def _names(self, path: Any) -> list[Any] | None:
        names = None if isinstance(path, int) else self._overlay.names_in(self._text(path))
        return [os.fsencode(name) for name in names] if names is not None and isinstance(path, bytes) else names

    def _unchanged(self, path: Any) -> Any:
        if isinstance(path, int):
            return path
        target = self._overlay.to_read(self._text(path))
        is_same = real.access(target, os.F_OK) and real.access(path, os.F_OK)
        return path if is_same and os.path.samestat(real.stat(target), real.stat(path)) else target

    def listdir(self, path: Any = os.curdir) -> Any:
        names = self._names(os.curdir if path is None else path)
        return real.listdir(self._unchanged(os.curdir if path is None else path)) if names is None else names

    def scandir(self, path: Any = None) -> Any:
        path = os.curdir if path is None else path
        names = self._names(path)
        if names is None and self._unchanged(path) is path:
            return real.scandir(path)
        with _blaming(path):
            return _Entries([_Entry(os.fspath(path), name) for name in self.listdir(path)])

    def mkdir(self, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        with _blaming(path):
            self._overlay.make_folder(self._text(path, dir_fd), mode)

    def unlink(self, path: Any, *, dir_fd: int | None = None) -> None:
        with _blaming(path):
            self._overlay.remove(self._text(path, dir_fd))

    def rmdir(self, path: Any, *, dir_fd: int | None = None) -> None:
        with _blaming(path):
            self._overlay.remove_folder(self._text(path, dir_fd))

    def rename(self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
        with _blaming(src):
            self._overlay.rename(self._text(src, src_dir_fd), self._text(dst, dst_dir_fd))

    remove = unlink
    replace = rename

    def symlink(self, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None) -> None:
        real.symlink(src, self._overlay.to_write(self._text(dst, dir_fd), keep=True, follow=False), target_is_directory)

    def link(self, src: Any, dst: Any, **options: Any) -> None:
        # To a copy: a link to the real file would be a way to write to it.
        source = self._overlay.to_write(self._text(src, options.get("src_dir_fd")), keep=True)
        real.link(source, self._overlay.to_write(self._text(dst, options.get("dst_dir_fd")), keep=True, follow=False))

    def rmtree(self, path: Any, *args: Any, **kwargs: Any) -> None:
        text = self._text(path, kwargs.get("dir_fd"))
        if self._overlay.exists(text) and stat.S_ISDIR(os.lstat(text).st_mode):
            self._overlay.remove_tree(text)
        else:
            _real_rmtree(path, *args, **kwargs)  # Only to fail in its own way.


def install(overlay: Overlay) -> None:
    redirected = _Redirected(overlay)
    functions = {name: functools.partial(redirected.on_one_path, name) for name in _READERS + _CHANGERS}
    functions.update({name: functions[by_path] for name, by_path in _BY_DESCRIPTOR.items()})
    own = "open chdir getcwd listdir scandir mkdir unlink remove rmdir rename replace symlink link".split()  # noqa: SIM905
    functions.update({name: getattr(redirected, name) for name in own})
    pairs: list[tuple[Any, Any]] = [
        (getattr(os, name), function) for name, function in functions.items() if hasattr(os, name)
    ]
    pairs.append((_real_open, redirected.open_file))
    stand_ins = {id(old): _Builtin(old, new) for old, new in pairs}
    for abilities in (os.supports_follow_symlinks, os.supports_fd, os.supports_effective_ids):
        abilities.update([stand_ins[id(old)] for old in abilities if id(old) in stand_ins])

    # Several standard modules, and classes in pathlib and glob, keep their own names for these functions.
    modules = [module for name, module in sys.modules.items() if not _must_see_real_files(name)]
    classes = [value for module in (pathlib, glob) for value in vars(module).values() if isinstance(value, type)]
    for owner in (builtins, *modules, *classes):
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            function = value.__func__ if isinstance(value, staticmethod) else value
            if id(function) in stand_ins:
                setattr(owner, name, stand_ins[id(function)])
    patching.replace(shutil, "rmtree", lambda call: redirected.rmtree(*call.args, **call.kwargs), aliases=False)
    _avoid_native_shortcuts()


def _avoid_native_shortcuts() -> None:
    """On Windows, newer Pythons copy files and test paths without going through `os`."""
    winapi = getattr(shutil, "_winapi", None)
    if hasattr(winapi, "CopyFile2"):
        delattr(winapi, "CopyFile2")
    for name in _NATIVE_TESTS:
        if isinstance(getattr(os.path, name), BuiltinFunctionType) and hasattr(genericpath, name):
            setattr(os.path, name, getattr(genericpath, name))


def _must_see_real_files(module: str) -> bool:
    return module in ("posix", "nt", "_io") or module.startswith(("_frozen_importlib", "importlib._", __package__))
