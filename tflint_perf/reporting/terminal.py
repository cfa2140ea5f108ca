"""Colour, and making text from users' files harmless to print."""

from __future__ import annotations

import os
import re
import unicodedata
from dataclasses import dataclass
from typing import TextIO


@dataclass(frozen=True)
class Style:
    """Wraps text in ANSI colours, or leaves it as it is."""

    colour: bool = False

    @classmethod
    def for_stream(cls, stream: TextIO) -> Style:
        if os.environ.get("NO_COLOR"):
            return cls(False)
        return cls(os.environ.get("FORCE_COLOR", "") not in ("", "0") or is_terminal(stream))

    def bold(self, text: str) -> str:
        return self._paint("1", text)

    def dim(self, text: str) -> str:
        return self._paint("2", text)

    def red(self, text: str) -> str:
        return self._paint("1;31", text)

    def green(self, text: str) -> str:
        return self._paint("1;32", text)

    def yellow(self, text: str) -> str:
        return self._paint("1;33", text)

    def blue(self, text: str) -> str:
        return self._paint("1;34", text)

    def cyan(self, text: str) -> str:
        return self._paint("1;36", text)

    def _paint(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour and text else text


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def printable(text: str) -> str:
    """One line of `text`, with escapes for the characters that could move the cursor or reorder what is shown."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode("ascii") for each in text)


def write_source(content: bytes, stream: TextIO) -> None:
    """Writes users' code: byte for byte to a file or a pipe, and with its control characters escaped to a terminal."""
    stream.flush()
    if stream.isatty():
        text = content.decode("utf-8", "backslashreplace").replace("\r\n", "\n")
        stream.write(re.sub(r"[^\t\n]+", lambda piece: printable(piece[0]), text))
    else:
        stream.buffer.write(content)
    stream.flush()


def display_width(text: str) -> int:
    """How many cells of a terminal printable text takes."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))
