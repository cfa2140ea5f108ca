"""Chooses the reader for a file."""

from __future__ import annotations

from pathlib import Path

from tflint_perf.source.document import Document, UnreadableSource
from tflint_perf.source.notebook import Notebook
from tflint_perf.source.script import Script

MAX_SCRIPT_SIZE = 5 * 2**20
MAX_NOTEBOOK_SIZE = 256 * 2**20


def load_document(path: Path, content: bytes | str) -> Document:
    """Reads a file's bytes, or an editor's decoded buffer. Raises `UnreadableSource`."""
    is_notebook = path.suffix.lower() == ".ipynb"
    limit = MAX_NOTEBOOK_SIZE if is_notebook else MAX_SCRIPT_SIZE
    if len(content) > limit:
        raise UnreadableSource(f"the file is larger than the limit of {limit // 2**20} MiB")
    return Notebook(path, content) if is_notebook else Script(path, content)
