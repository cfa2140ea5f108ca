"""The index of one file, as plain data.

A *word* is how code refers to something:

- `name`, a global of the file;
- `.method`, of any object, and `:member`, of any module or class;
- `(attribute`, a value that is stored on any object and is called there;
- `#Class.attribute`, read from `self` in a class that defines it;
- `/name.rest`, a whole chain that starts at an imported name.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

DefinitionKind = Literal["function", "class", "statements", "variable"]


class Import(NamedTuple):
    """`import module`, or `from module import name`. `level` counts leading dots."""

    module: str
    level: int
    name: str
    alias: str


class Definition(NamedTuple):
    """A function with its closures, a class less its methods, a module's statements, or what is stored under a name."""

    kind: DefinitionKind
    name: str
    """Qualified. Only functions and classes have one."""
    binds: list[str]
    signals: int
    """What the libraries that it names may do, as in `analysis.effects`."""
    uses: frozenset[str]
    repeats: frozenset[str]
    """The part of `uses` that is in a loop, or is handed on to code that may loop."""
    digest: str = ""
    line: int = 0


class Outline(NamedTuple):
    definitions: list[Definition]
    skeleton: str
    """A digest of what running the module does, short of calling its functions."""
    statement_lines: list[tuple[int, int]]
    """The first and last line of each statement that runs on import."""


class Header(NamedTuple):
    """What every run needs to know about every file."""

    imports: list[Import]
    signals: int = 0
    """Of all its definitions together."""
    is_test: bool = False
    parses: bool = True
    """Whether Python's own parser takes it. If not, the outline is one definition that has all its words."""
    problems: tuple[tuple[int | None, int, int, str], ...] = ()
    """The cell, line, column and cause of whatever keeps the file, or a cell of it, from being read at all."""
    skip_reason: str | None = None


class FileIndex:
    """It is kept as text, which is small and is what the cache stores. Most runs never unpack most outlines."""

    def __init__(self, packed: str) -> None:
        self.packed = packed
        imports, signals, is_test, parses, problems, why = json.loads(packed[: packed.index("\n")])
        self.header = Header([Import(*each) for each in imports], signals, is_test, parses, problems, why)

    @classmethod
    def of(cls, header: Header, outline: Outline) -> FileIndex:
        return cls("\n".join(json.dumps(part, default=sorted, separators=(",", ":")) for part in (header, outline)))

    @cached_property
    def outline(self) -> Outline:
        rows, skeleton, lines = json.loads(self.packed.partition("\n")[2])
        definitions = [
            Definition(kind, name, binds, signals, frozenset(uses), frozenset(repeats), text, line)
            for kind, name, binds, signals, uses, repeats, text, line in rows
        ]
        return Outline(definitions, skeleton, lines)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset().union(*(definition.uses for definition in self.outline.definitions))

    @cached_property
    def defined(self) -> frozenset[str]:
        """The words that its definitions bind."""
        return frozenset(word for definition in self.outline.definitions for word in definition.binds)

    @cached_property
    def names(self) -> frozenset[str]:
        """What the module binds at its top level, apart from star imports."""
        imported = (alias or name or module.partition(".")[0] for module, _, name, alias in self.header.imports)
        return self.defined.union(imported)

    @cached_property
    def packages(self) -> frozenset[str]:
        """The top-level names that it imports absolutely. `from backend import tf` counts as TensorFlow."""
        found = frozenset(entry.module.partition(".")[0] for entry in self.header.imports if not entry.level)
        return found | {"tensorflow" for entry in self.header.imports if entry.name == "tf"}

    @cached_property
    def functions(self) -> dict[str, list[Definition]]:
        """By qualified name. Branches may define one name more than once."""
        found: dict[str, list[Definition]] = {}
        for definition in self.outline.definitions:
            if definition.kind == "function":
                found.setdefault(definition.name, []).append(definition)
        return found


def digest(parts: Iterable[object]) -> str:
    text = "\n".join(map(str, parts))
    return hashlib.sha1(text.encode("utf-8", "surrogatepass"), usedforsecurity=False).hexdigest()[:20]
