"""Path patterns in `.gitignore` syntax."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tflint_perf.core.errors import TflintPerfError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@functools.cache
def compile_patterns(lines: tuple[str, ...]) -> GitIgnoreSpec:
    """Like git, passes over a line that is not a pattern."""
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):
        return GitIgnoreSpec.from_lines(filter(_is_pattern, lines))


def _is_pattern(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


@dataclass(frozen=True)
class Patterns:
    """Patterns that are relative to the folder `base`."""

    base: Path
    lines: tuple[str, ...]

    @classmethod
    def parse(cls, base: Path, written: tuple[str, ...], where: str) -> list[Patterns]:
        """Also takes paths as a shell would complete them: `./build`, `../data` or an absolute one."""
        relative, absolute = [], []
        for line in written:
            if not _is_pattern(line):
                raise TflintPerfError(f"{where}: '{line}' is not a valid pattern")
            if line.startswith("./"):
                relative.append(line[1:])
                continue
            relative.append(line)
            if line.startswith("../") or os.path.isabs(line):
                path = Path(os.path.normpath(base / line))
                absolute.append("/" + path.relative_to(path.anchor).as_posix())
        groups = (cls(base, tuple(relative)), cls(Path(base.anchor), tuple(absolute)))
        return [group for group in groups if group.lines]

    def match(self, path: Path, *, is_folder: bool = False) -> bool:
        shared = len(os.path.commonprefix([self.base.parts, path.parts]))  # noqa: RUF071
        below = path.parts[shared:]
        # Outside `base`, only the patterns that match at any depth can apply.
        parts = below if shared == len(self.base.parts) else ("..", *below)
        return bool(below) and compile_patterns(self.lines).match_file("/".join(parts) + ("/" if is_folder else ""))
