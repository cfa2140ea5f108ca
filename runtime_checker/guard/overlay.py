"""A copy-on-write view of the file system: the real files below, and the script's changes above, in scratch."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
from collections.abc import Callable, Iterable

from .moves import BINARY, Moves, real

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)
_URL_ROOT = os.path.join(os.sep, ".url")
_NOT_FILES = ("/proc/", "/sys/", "/dev/fd/", "/dev/std", "ram://")
_MOST_LINKS = 40


def scheme_of(path: str) -> str | None:
    url = _URL.match(path)
    return url[1] if url and url[1] != "file" else None


def _mode(path: str) -> int:
    """The kind of file at a real path, or 0 where there is none."""
    try:
        mode: int = real.lstat(path).st_mode
    except (OSError, ValueError):
        return 0
    return mode


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def _copy(source: str | None, target: str, mode: int) -> None:
    with open(real.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | BINARY, stat.S_IMODE(mode)), "wb") as copy:
        if source is not None:
            with open(real.open(source, os.O_RDONLY | BINARY), "rb") as original:
                while block := original.read(1 << 20):
                    copy.write(block)


class Overlay:
    """Paths go in as the script gave them, and come out as the real paths to act on."""

    def __init__(self, scratch: str, writable: Iterable[str] = ()) -> None:
        """Beneath the `writable` paths, changes are real."""
        self._passed = tuple(path.rstrip(os.sep) + os.sep for path in (scratch, *writable))
        self._top = os.path.join(scratch, "files")
        self._moves = Moves(os.path.join(scratch, "moves"))
        self._unsaved: dict[str, dict[int, Callable[[], None]]] = {}
        self._make_folders(self._top)

    def to_read(self, path: str, *, follow: bool = True) -> str:
        if path.startswith(_NOT_FILES) or not path:
            return path
        name = self._saved(self._resolve(path, follow))
        found = self._find(name)
        as_given = name == os.path.join(real.getcwd(), path) or scheme_of(path)
        return path if found == name and as_given else found

    def to_write(self, path: str, *, keep: bool = False, follow: bool = True) -> str:
        """Where to write instead. With `keep`, that file starts with the real one's contents."""
        if path.startswith(_NOT_FILES) or not path:
            return path
        name = self._saved(self._resolve(path, follow))
        above = self._above(name)
        if above == name:
            return name
        below = self._mode_below(name)
        if below and not (stat.S_ISREG(below) or stat.S_ISDIR(below) or stat.S_ISLNK(below)):
            return path  # A device, pipe or socket.
        # Otherwise the folder stays missing, and the write fails as it would have.
        if scheme_of(path) or stat.S_ISDIR(_mode(self._find(os.path.dirname(name)))):
            self._make_folders(os.path.dirname(above))
            if below and not _mode(above):
                self._copy_up(name, below, keep)
        return above

    def to_enter(self, path: str) -> str:
        """For `chdir`. The real place of a renamed folder would give relative paths their old names."""
        name = self._resolve(path, True)
        return self.to_read(path) if self._moves.origin(name) == name else self.to_write(path)

    def would_copy(self, path: str) -> int:
        """How many bytes `to_write` would copy, to keep a file's contents."""
        name = self._saved(self._resolve(path, True))
        found = self._find(name)
        return int(real.stat(found).st_size) if found != self._above(name) and stat.S_ISREG(_mode(found)) else 0

    def before_next_use(self, path: str, key: int, save: Callable[[], None]) -> None:
        """`save` writes changes that have so far been made only in memory."""
        self._unsaved.setdefault(self._resolve(path, True), {})[key] = save

    def _saved(self, name: str) -> str:
        for save in self._unsaved.pop(name, {}).values():
            save()
        return name

    def to_write_under(self, path: str) -> str:
        """For a folder or prefix whose writer makes missing folders itself."""
        self.make_folders(os.path.dirname(path.rstrip("/")) or os.curdir)
        return self.to_write(path)

    def changed_copy(self, path: str) -> str:
        """Where the script's own version of `path` is, whether or not it has made one."""
        return self._above(self._resolve(path, True))

    def has_changes_in(self, folder: str) -> bool:
        name = self._resolve(folder, True)
        return self._above(name) != name and (bool(_mode(self._above(name))) or self._moves.origin(name) != name)

    def is_hidden(self, path: str) -> bool:
        name = self._resolve(path, True)
        return self._moves.origin(name) != name

    def exists(self, path: str) -> bool:
        return bool(_mode(self.to_read(path, follow=False)))

    def as_seen(self, path: str) -> str:
        """Undoes the redirection of a real path."""
        return path[len(self._top) :] if path.startswith(self._top + os.sep) else path

    def names_in(self, path: str) -> list[str] | None:
        """A folder's entries, or None where the script has changed nothing in it."""
        if path.startswith(_NOT_FILES) or not path:
            return None
        name = self._resolve(path, True)
        above = self._above(name)
        origin = self._moves.origin(name)
        if above == name or not _mode(above):
            return None
        names: list[str] = real.listdir(above) + self._moves.arrived_in(name)
        if origin and stat.S_ISDIR(_mode(origin)):
            names += real.listdir(origin)
        return [entry for entry in dict.fromkeys(names) if self._is_there(os.path.join(name, entry))]

    def _is_there(self, name: str) -> bool:
        return self._moves.origin(name) == name or bool(_mode(self._find(name)))

    def make_folder(self, path: str, mode: int = 0o777) -> None:
        if self.exists(path):
            raise _error(errno.EEXIST, path)
        real.mkdir(self.to_write(path, follow=False), mode)

    def make_folders(self, path: str) -> None:
        if not path.startswith(_NOT_FILES):
            self._make_folders(self.changed_copy(path))

    def remove(self, path: str) -> None:
        if stat.S_ISDIR(real.lstat(self.to_read(path, follow=False)).st_mode):
            raise _error(errno.EISDIR, path)
        self.remove_tree(path)

    def remove_folder(self, path: str) -> None:
        if self._entries(path):
            raise _error(errno.ENOTEMPTY, path)
        self.remove_tree(path)

    def remove_tree(self, path: str) -> None:
        name = self._resolve(path, False)
        self._erase(self._above(name))
        self._hide(name)

    def rename(self, source: str, target: str) -> None:
        old, new = self._saved(self._resolve(source, False)), self._resolve(target, False)
        real.lstat(self._find(old))
        if old == new:
            return
        is_folder, replaced = stat.S_ISDIR(_mode(self._find(old))), _mode(self._find(new))
        if not scheme_of(target) and not stat.S_ISDIR(_mode(self._find(os.path.dirname(new)))):
            raise _error(errno.ENOENT, target)
        if replaced and stat.S_ISDIR(replaced) != is_folder:
            raise _error(errno.ENOTDIR if is_folder else errno.EISDIR, target)
        if replaced and is_folder and self._entries(target):
            raise _error(errno.ENOTEMPTY, target)
        if self._above(new) == new:  # Nothing shows through there, so the files themselves must arrive.
            self._copy_tree_up(old)
        for name in (old, new):
            self._make_folders(os.path.dirname(self._above(name)))  # Marks the folder as changed.
        if _mode(self._above(old)):
            self._move(self._above(old), self._above(new))
        else:
            self._erase(self._above(new))
        if self._above(old) == old or self._above(new) == new:
            self._hide(old)
            self._hide(new)
        else:
            self._moves.record(old, new)

    def _move(self, old: str, new: str) -> None:
        try:
            real.replace(old, new)
        except OSError as error:
            if error.errno != errno.EXDEV or not stat.S_ISREG(_mode(old)):
                raise
            _copy(old, new, _mode(old))  # A writable path may be on another disk than scratch.
            real.unlink(old)

    def _entries(self, path: str) -> list[str]:
        names = self.names_in(path)
        return list(real.listdir(self.to_read(path))) if names is None else names

    def _resolve(self, path: str, follow: bool) -> str:
        """The one absolute name of a path, with links followed as the script would see them."""
        self._moves.catch_up()
        url = _URL.match(path)
        if url and url[1] != "file":
            return os.path.join(_URL_ROOT, url[1], os.path.normpath(os.sep + url[2]).lstrip(os.sep)).rstrip(os.sep)
        drive, rest = os.path.splitdrive(os.path.join(real.getcwd(), url[2] if url else path))
        name, links = drive + os.sep, 0
        pending = [part for part in reversed(rest.replace("/", os.sep).split(os.sep)) if part]
        while pending:
            name = os.path.normpath(os.path.join(name, pending.pop()))
            if name == self._top:
                name = drive + os.sep
            elif (pending or follow) and stat.S_ISLNK(_mode(found := self._find(name))):
                links += 1
                if links > _MOST_LINKS:
                    raise _error(errno.ELOOP, path)
                target = real.readlink(found)
                name = drive + os.sep if os.path.isabs(target) else os.path.dirname(name)
                pending += [part for part in reversed(os.path.splitdrive(target)[1].split(os.sep)) if part]
        return name

    def _above(self, name: str) -> str:
        if (name + os.sep).startswith(self._passed):
            return name
        return self._top + os.path.splitdrive(name)[1].rstrip(os.sep)

    def _find(self, name: str) -> str:
        above = self._above(name)
        mode, origin = _mode(above), self._moves.origin(name)
        if origin is None or (mode and not (stat.S_ISDIR(mode) and _mode(origin))):
            return above
        return origin

    def _mode_below(self, name: str) -> int:
        origin = self._moves.origin(name)
        return _mode(origin) if origin else 0

    def _hide(self, name: str) -> None:
        may_show = self._mode_below(name) or name.startswith(_URL_ROOT) or self._moves.has_within(name)
        if self._above(name) != name and may_show:
            self._make_folders(os.path.dirname(self._above(name)))  # Marks the folder as changed.
            self._moves.record(name, None)

    def _make_folders(self, above: str) -> None:
        if not _mode(above):
            self._make_folders(os.path.dirname(above))
            with contextlib.suppress(FileExistsError):
                real.mkdir(above)

    def _copy_up(self, name: str, mode: int, keep: bool) -> None:
        above, origin = self._above(name), self._moves.origin(name)
        if stat.S_ISDIR(mode):
            self._make_folders(above)
        elif stat.S_ISLNK(mode):
            real.symlink(real.readlink(origin), above)
        else:
            _copy(origin if keep else None, above, mode)

    def _copy_tree_up(self, name: str) -> None:
        if stat.S_ISDIR(_mode(self.to_write(name, keep=True, follow=False))):
            for entry in self._entries(name):
                self._copy_tree_up(os.path.join(name, entry))

    def _erase(self, above: str) -> None:
        if stat.S_ISDIR(_mode(above)):
            for entry in real.listdir(above):
                self._erase(os.path.join(above, entry))
            real.rmdir(above)
        elif _mode(above):
            real.unlink(above)
