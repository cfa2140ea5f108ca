"""Where messages go: to the process that started us, as JSON lines with one-word answers, or to a sink in memory."""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import threading
from collections.abc import Callable

from .protocol.messages import Message, Question
from .protocol.records import MESSAGE_MARK, encode

sink: Callable[[Message], None] | None = None
"""Takes the messages where there is no parent process. Every question is then answered with no."""

last_words: list[Callable[[], None]] = []
"""Called before the last message."""

_out: int | None = None
_sending = threading.RLock()
_asking = threading.Lock()
_answers: queue.Queue[str] = queue.Queue()


def connect(on_where: Callable[[], None]) -> None:
    """Takes over stdin and stdout. The script gets an empty stdin, and prints into the log behind stderr."""
    global _out
    incoming, _out = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_disconnect)
    threading.Thread(target=_listen, args=(incoming, on_where), daemon=True, name="tflint-perf").start()


def send(message: Message) -> None:
    if sink is not None:
        sink(message)
    elif _out is not None:
        data = MESSAGE_MARK + encode(message).encode() + b"\n"
        with _sending, contextlib.suppress(BrokenPipeError):
            while data:
                data = data[os.write(_out, data) :]


def ask(question: Question) -> bool:
    if _out is None or sink is not None:
        return False
    with _asking:
        send(question)
        return _answers.get() == "yes"


def end(message: Message) -> None:
    """Sends the last message, and waits to be killed along with whatever the script left running."""
    while last_words and _out is not None:
        last_words.pop()()
    send(message)
    if _out is not None:
        threading.Event().wait()


def _disconnect() -> None:
    global _out
    if _out is not None:
        os.close(_out)
    _out = None


def _listen(incoming: int, on_where: Callable[[], None]) -> None:
    # Unbuffered, because a daemon thread that holds a buffer's lock can abort the interpreter's shutdown.
    unread = b""
    while received := os.read(incoming, 256):
        *words, unread = (unread + received).split(b"\n")
        for word in words:
            if word == b"where":
                on_where()
            else:
                _answers.put(word.decode())
    # Our parent died, and nobody else would stop the script.
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
