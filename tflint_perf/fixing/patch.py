"""Changes as a unified diff that `git apply` and `patch -p1` take."""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tflint_perf.fixing.plan import Change
from tflint_perf.project.discovery import project_root

_NEEDS_ESCAPE = re.compile(rb'[\x00-\x1f\x7f"\\]')


def patch_folder(changes: Sequence[Change]) -> Path:
    """Where the patch applies: the working directory, unless a file lies outside it, since git refuses `..`."""
    here = Path(os.path.realpath(os.curdir))
    files = [_real_path(change) for change in changes]
    if all(file.is_relative_to(here) for file in files):
        return here
    return Path(os.path.commonpath([project_root(file) for file in files]))


def render_patch(changes: Sequence[Change]) -> bytes:
    """Bytes, because each file keeps its own encoding and line ends."""
    folder = patch_folder(changes)
    return b"".join(line for change in changes for line in _file_patch(change, folder))


def _file_patch(change: Change, folder: Path) -> Iterator[bytes]:
    name = os.fsencode(_real_path(change).relative_to(folder).as_posix())
    yield b"--- " + _header_name(b"a/" + name) + b"\n"
    yield b"+++ " + _header_name(b"b/" + name) + b"\n"
    # To git only LF ends a line, which is how a binary stream reads too.
    before, after = io.BytesIO(change.before).readlines(), io.BytesIO(change.after).readlines()
    for line in list(difflib.diff_bytes(difflib.unified_diff, before, after))[2:]:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _real_path(change: Change) -> Path:
    """git patches a symbolic link's own text, not the file behind it."""
    return Path(os.path.realpath(change.path))


def _header_name(name: bytes) -> bytes:
    if _NEEDS_ESCAPE.search(name):
        return b'"' + _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], name) + b'"'
    return name + b"\t" if b" " in name else name
