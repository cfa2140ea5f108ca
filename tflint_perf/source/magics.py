"""Turns a notebook cell, or a script with IPython's syntax, into Python.

It works line for line, and leaves the user's code in its columns.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tflint_perf.source.line_scanner import LineScanner

MAGIC_IN_THE_WAY = "the edit would change a line that holds an IPython magic"

_RUNS_ITS_BODY = frozenset(
    {"time", "timeit", "capture", "prun", "debug", "memit", "python", "python3", "tflint_profile"}
)
_DOES_NOT_RUN_PYTHON = frozenset(
    {"bash", "sh", "shell", "script", "sx", "system", "cmd", "powershell", "perl", "ruby", "python2", "cython", "skip"}
    | {"html", "javascript", "js", "latex", "markdown", "svg", "sql", "bigquery", "r", "julia", "octave", "ai"}
)
_WRITES_ITS_BODY = frozenset({"writefile", "file"})

_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
_ASSIGNMENT = r"(?:\([\w.,* \t]+\)[ \t]*|[\w*](?:[\w.,* \t]|\[[^\]]*\])*)="
_TIMED = re.compile(
    rf"(?P<indent>\s*)(?P<target>{_ASSIGNMENT}\s*)?"
    r"(?P<magic>%(?:time|timeit|prun|memit)\s+(?:(?:-[nrplsTD]\s*\S+|--?[a-z][a-z-]*)\s+)*)(?P<statement>[^\s%!#].*)"
)
_CAPTURED = re.compile(rf"(\s*{_ASSIGNMENT})\s*(?:!|%[A-Za-z])")
_ESCAPED = re.compile(r"\s*(?:[%!?]|[\w.*\[\]()]+\?\??\s*$)")
_AUTOMAGIC = re.compile(
    r"\s*(?:pip3?|conda|mamba|cd|ls|ll|cat|cp|mv|rm|mkdir|env|run|load_ext|matplotlib|tensorboard|tensorflow_version)"
    r"[ \t]+(?!(?:if|in|is|and|or|not|for)\b)(?:[\w~$'\"]|\.+/|\.\.|--?[A-Za-z]|/\w)"
)
_COMPOUND = re.compile(r"(?:for|while|with|if)\b")
_SETS_VARIABLE = re.compile(r"(\s*)%(?:set_)?env\s+(\w+)(?:\s*=|\s+(?=[^=\s][^=]*$))([^${\\]*)$")
_FIRST_PROMPT = re.compile(r">>>(?: |$)|In \[\d+\]: ")
_PROMPT = re.compile(r"(?:>>>|\.\.\.)(?: |$)|In \[\d+\]: |\s*\.{3,}: ?")
_CELL_MARKER = re.compile(r"#\s*(?:%%(?!\w)|In\s*\[[ \d]*\]|<codecell>|COMMAND -{4})")


@dataclass
class MaskedCell:
    lines: list[str]
    masked: set[int] = field(default_factory=set)
    """Indexes of the lines that are not as the user wrote them."""
    header: int = 0
    """How many lines the `%%` magics take up. Nothing may be inserted before them."""
    has_unknown_magic: bool = False
    """An extension's `%%` magic. Most run their body, so it counts as Python if it parses."""

    @classmethod
    def blank(cls, count: int) -> MaskedCell:
        return cls([""] * count, set(range(count)), count)

    @property
    def indented(self) -> bool:
        """IPython runs a cell that is indented as a whole."""
        statements = (line.rpartition("\f")[2] for line in self.lines if line.strip()[:1] not in ("", "#"))
        return next(statements, "").startswith((" ", "\t"))

    def replace(self, index: int, line: str) -> None:
        self.lines[index] = line
        self.masked.add(index)

    def is_disturbed(self, written: Sequence[str], start: tuple[int, int], end: tuple[int, int], text: str) -> bool:
        """Whether putting `text` between two lines and columns of the `written` lines would change a masked one."""
        (first, column), (last, end_column) = start, end
        # An edit that ends where a line starts leaves that line alone, provided that it still starts a line.
        spares_last = end_column == 0 and (text.endswith("\n") or (not text and column == 0))
        if not self.masked.isdisjoint(range(first, last if spares_last else last + 1)):
            return True
        return first - 1 in self.masked and written[first - 1].endswith("\\")


def mask(lines: list[str], *, automagics: bool = False) -> MaskedCell:
    """Hides IPython's syntax. With `automagics`, also commands without their `%`, like `pip install x`."""
    cell = MaskedCell(list(lines))
    _mask_prompts(cell)
    if not _mask_cell_magics(cell):
        return MaskedCell.blank(len(lines))
    scanner, continued = LineScanner(), False
    for index in range(cell.header, len(lines)):
        line = cell.lines[index]
        if continued:
            cell.replace(index, "")
            continued = line.endswith("\\")
        elif scanner.at_statement and (timed := _TIMED.match(line)):
            cell.replace(index, _without_timer(timed))
        elif scanner.at_statement and (stand_in := _stand_in(line, automagics)):
            cell.replace(index, stand_in)
            continued = line.endswith("\\")
        scanner.feed(cell.lines[index])
    return cell


def mask_script(lines: list[str], *, automagics: bool = False) -> MaskedCell:
    """The same for a script, whose cells start at comments such as `# %%`."""
    script = MaskedCell([])
    starts = [0, *(index for index, line in enumerate(lines) if index and _CELL_MARKER.match(line))]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        cell = mask(lines[start:end], automagics=automagics)
        script.lines += cell.lines
        script.masked |= {start + index for index in cell.masked}
    return script


def commands_in(lines: Sequence[str]) -> Iterator[str]:
    """The `!` and `%` commands, each on one line. An automagic gets its `%`."""
    for line in "\n".join(lines).replace("\\\n", " ").split("\n"):
        if line.lstrip().startswith(("!", "%")):
            yield line.lstrip()
        elif _AUTOMAGIC.match(line):
            yield f"%{line.lstrip()}"


def _mask_prompts(cell: MaskedCell) -> None:
    """IPython strips the prompts from a cell that was pasted from a session."""
    if _FIRST_PROMPT.match(next(filter(str.strip, cell.lines), "")):
        for index, line in enumerate(cell.lines):
            if prompt := _PROMPT.match(line):
                # Python counts indentation afresh after a form feed.
                cell.replace(index, "\f".rjust(prompt.end()) + line[prompt.end() :])


def _mask_cell_magics(cell: MaskedCell) -> bool:
    """Hides the `%%` lines, which Colab lets comments precede. Returns whether the body is Python."""
    for index, line in enumerate(cell.lines):
        if magic := _CELL_MAGIC.match(line):
            if magic[1] in _WRITES_ITS_BODY:
                if not magic[2].strip().rstrip("'\"").endswith(".py"):
                    return False
            elif magic[1].lower() in _DOES_NOT_RUN_PYTHON:
                return False
            elif magic[1] not in _RUNS_ITS_BODY:
                cell.has_unknown_magic = True
            cell.replace(index, "")
            cell.header = index + 1
        elif line.strip()[:1] not in ("", "#"):
            break
    return True


def _without_timer(timed: re.Match[str]) -> str:
    indent, target, magic, statement = timed.group("indent", "target", "magic", "statement")
    if target:
        return indent + target + " " * len(magic) + statement
    if _COMPOUND.match(statement):
        # No `;` may precede it, but Python counts indentation afresh after a form feed.
        return "\f".rjust(len(magic)) + indent + statement
    return indent + "pass;".ljust(len(magic)) + statement


def _stand_in(line: str, automagics: bool) -> str | None:
    if variable := _SETS_VARIABLE.match(line):
        # These choose Keras's version and back end. The alias keeps a fix from thinking that `os` is imported.
        return f'{variable[1]}import os as _os; _os.environ["{variable[2]}"] = {json.dumps(variable[3].strip())}'
    if _ESCAPED.match(line) or (automagics and _AUTOMAGIC.match(line)):
        return line[: len(line) - len(line.lstrip())] + "pass"
    if captured := _CAPTURED.match(line):
        return f"{captured[1]} get_ipython()"
    return None
