"""What Linux enforces for us, on this process and on all that it starts."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import stat
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator

# These are the same on every architecture that TensorFlow runs on.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38

_WRITE_FILE = 1 << 1
_REMOVE_OR_MAKE = sum(1 << bit for bit in range(4, 13))
_MOVE = 1 << 13
_TRUNCATE = 1 << 14
_FIRST_TO_DENY_TRUNCATION = 3


def deny_writes_outside(scratch: str, writable: Iterable[str]) -> str | None:
    """Has Landlock deny writes but to `scratch`, `writable` and devices. Returns why not, where it cannot in full."""
    if not sys.platform.startswith("linux"):
        return "it needs Linux"
    _load_gpu_driver()
    try:
        version = _call("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION)
        rights = _WRITE_FILE | _REMOVE_OR_MAKE | (_MOVE if version >= 2 else 0)
        rights |= _TRUNCATE if version >= _FIRST_TO_DENY_TRUNCATION else 0
        ruleset = _call("syscall", _CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
        for path in (scratch, *writable):
            _allow(ruleset, path, rights if os.path.isdir(path) else rights & (_WRITE_FILE | _TRUNCATE))
        for path, allowed in _system_paths(rights):
            with contextlib.suppress(OSError):
                _allow(ruleset, path, allowed)
        _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)
    except OSError as error:
        return f"this kernel does not offer Landlock ({error.strerror})"
    return None if version >= _FIRST_TO_DENY_TRUNCATION else "Landlock before Linux 6.2 cannot stop truncation"


def adopt_orphans() -> None:
    """Keeps processes that detach themselves among our descendants, where the end of the run finds them."""
    if sys.platform.startswith("linux"):
        with contextlib.suppress(OSError):
            _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _load_gpu_driver() -> None:
    """After a boot, CUDA has this setuid program make its device files. Under Landlock it could not."""
    program = shutil.which("nvidia-modprobe")
    if program and not os.path.exists("/dev/nvidia-uvm"):
        for command in ([program, "-u", "-c=0"], ["nvidia-smi", "-L"]):
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False)


def _system_paths(rights: int) -> Iterator[tuple[str, int]]:
    to_write = rights & (_WRITE_FILE | _TRUNCATE)
    yield "/dev/shm", rights  # multiprocessing's locks and NCCL's buffers are files here.
    yield "/proc", to_write  # CUDA names its threads here, in child processes too, and does not start otherwise.
    yield os.environ.get("CUDA_CACHE_PATH") or os.path.expanduser("~/.nv"), rights  # Compiled kernels.
    with os.scandir("/dev") as entries:
        for entry in entries:
            mode = entry.stat(follow_symlinks=False).st_mode
            if stat.S_ISCHR(mode) or stat.S_ISDIR(mode):
                yield entry.path, to_write


def _allow(ruleset: int, path: str, rights: int) -> None:
    handle = os.open(path, getattr(os, "O_PATH", 0))
    try:
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
    finally:
        os.close(handle)


def _call(name: str, *args: int | bytes) -> int:
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    result: int = function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
