"""Puts changes on disk so that each file, and each group of files, is wholly old or wholly new."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import stat
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tflint_perf.core.paths import display_path
from tflint_perf.fixing.plan import Change


@dataclass
class Written:
    changes: list[Change] = field(default_factory=list)
    """Those that are on disk."""
    errors: list[str] = field(default_factory=list)
    """For each group that is not: the file, the cause, and the files held back with it."""
    interrupted: bool = False


class _NotWritten(Exception):
    def __init__(self, change: Change, cause: str) -> None:
        super().__init__(cause)
        self.change, self.cause = change, cause


def write_changes(changes: Sequence[Change]) -> Written:
    """A group that cannot be written does not stop the others. Ctrl-C does, between two groups."""
    groups: dict[Path, list[Change]] = defaultdict(list)
    for change in changes:
        groups[change.group].append(change)
    written = Written()
    try:
        for group in groups.values():
            with _signals_deferred():
                try:
                    _write_group(group, written.changes)
                except _NotWritten as failure:
                    written.errors.append(_describe(failure, group, written.changes))
    except KeyboardInterrupt:
        written.interrupted = True
    return written


def _write_group(group: Sequence[Change], done: list[Change]) -> None:
    with contextlib.ExitStack() as cleanup:
        drafts = [_draft(change, change.after, cleanup) for change in group]
        # Made now, so that going back needs no free space.
        backups = [_draft(change, change.before, cleanup) for change in group[:-1]]
        for change in group:
            with _blaming(change):
                if change.path.read_bytes() != change.before:
                    raise _NotWritten(change, "it has changed since it was read")
        for count, (change, draft) in enumerate(zip(group, drafts, strict=True)):
            try:
                with _blaming(change):
                    os.replace(draft, os.path.realpath(change.path))
            except _NotWritten:
                for replaced, backup in zip(group[:count], backups, strict=False):
                    with contextlib.suppress(OSError):
                        os.replace(backup, os.path.realpath(replaced.path))
                        done.remove(replaced)
                raise
            done.append(change)


def _draft(change: Change, content: bytes, cleanup: contextlib.ExitStack) -> str:
    """A complete copy with new content, beside the real file so that a rename can put it in its place."""
    target = os.path.realpath(change.path)
    with _blaming(change):
        status = os.stat(target)
        # A rename would get past both, and the superuser passes `access` whatever the mode.
        if not status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) or not os.access(target, os.W_OK):
            raise _NotWritten(change, "it is read-only")
        descriptor, draft = tempfile.mkstemp(prefix=".tflint-perf-", suffix=".tmp", dir=os.path.dirname(target))
        cleanup.callback(_discard, draft)
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        _copy_owner(status, draft)
        shutil.copystat(target, draft)
        os.utime(draft)
    return draft


def _copy_owner(status: os.stat_result, draft: str) -> None:
    """As far as this user may: the group alone can often be kept where the owner cannot."""
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(draft, owner, group)


def _discard(draft: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(draft)


@contextlib.contextmanager
def _blaming(change: Change) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _NotWritten(change, error.strerror or str(error)) from None


def _describe(failure: _NotWritten, group: Sequence[Change], done: Sequence[Change]) -> str:
    message = f"{display_path(failure.change.path)}: left as it was: {failure.cause}"
    others = [change for change in group if change is not failure.change]
    if held := [display_path(change.path) for change in others if change not in done]:
        message += f"; also left as it was, since a fix spans them: {', '.join(held)}"
    if stuck := [display_path(change.path) for change in others if change in done]:
        message += f"; changed by the same fix, and could not be put back: {', '.join(stuck)}"
    return message


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """A request to stop takes effect on leaving. Only the main thread receives one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {stop: signal.signal(stop, lambda number, _: received.append(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, signal.SIG_DFL if handler is None else handler)
        if received:
            signal.raise_signal(received[0])
