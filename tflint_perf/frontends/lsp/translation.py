"""Turns findings and rewritten files into the protocol's terms."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from tflint_perf.core.findings import Finding
from tflint_perf.engine.places import Documents, file_line, naming_cell
from tflint_perf.frontends.lsp.buffers import Buffer, OpenFile
from tflint_perf.reporting.impact import message_with_impact
from tflint_perf.source.decoding import BOM, line_end_near
from tflint_perf.source.loading import load_document

SOURCE = "tflint-perf"
_SEVERITIES = {
    "high": types.DiagnosticSeverity.Error,
    "medium": types.DiagnosticSeverity.Warning,
    "low": types.DiagnosticSeverity.Information,
}
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Translator:
    open_files: Mapping[Path, OpenFile]
    documents: Documents
    codec: PositionCodec

    def diagnostic(self, finding: Finding) -> tuple[str, types.Diagnostic]:
        """The URI that a finding belongs to, and its diagnostic."""
        start, end = (finding.line, finding.column), (finding.end_line, finding.end_column)
        location = self._location(finding.path, finding.cell, start, end)
        related = [
            types.DiagnosticRelatedInformation(self._location(step.path, step.cell, at, at), step.note)
            for step in finding.trail
            for at in [(step.line, step.column)]
        ]
        cell = None if self._cell(finding.path, finding.cell) else finding.cell
        return location.uri, types.Diagnostic(
            range=location.range,
            message=naming_cell(message_with_impact(finding), cell, finding.line),
            severity=_SEVERITIES[finding.impact],
            code=finding.code,
            source=SOURCE,
            related_information=related,
        )

    def workspace_edit(self, contents: Mapping[Path, bytes], *, versioned: bool) -> types.WorkspaceEdit:
        """The edit that gives each file its new content. With versions, an editor refuses it once it is stale."""
        edits = [pair for path, content in contents.items() for pair in self._edits(path, content) if pair[1]]
        if not versioned:
            return types.WorkspaceEdit(changes={buffer.uri: changes for buffer, changes in edits})
        return types.WorkspaceEdit(
            document_changes=[
                types.TextDocumentEdit(
                    types.OptionalVersionedTextDocumentIdentifier(buffer.uri, buffer.version), changes
                )
                for buffer, changes in edits
            ]
        )

    def _edits(self, path: Path, content: bytes) -> Iterator[tuple[Buffer, list[types.TextEdit]]]:
        old, new, file = self.documents(path), load_document(path, content), self.open_files.get(path)
        assert old
        if file is None or not file.has_cells:
            buffer = file.buffers[0] if file else Buffer(path.as_uri(), None, old.text)
            yield buffer, self._text_edits(buffer.text, BOM * buffer.text.startswith(BOM) + new.text)
            return
        for cell, buffer in enumerate(file.buffers, start=1):
            if new.lines(cell) != old.lines(cell):
                line_end = line_end_near(buffer.text, 0)
                text = line_end.join(new.lines(cell)) + line_end * buffer.text.endswith(line_end)
                yield buffer, self._text_edits(buffer.text, text)

    def _text_edits(self, old: str, new: str) -> list[types.TextEdit]:
        """Only the changed lines, so that the cursor and folds elsewhere stay put."""
        before, after = _LINE.findall(old), _LINE.findall(new)

        def start_of(index: int) -> types.Position:
            if index == len(before) and before and not old.endswith(("\n", "\r")):
                return types.Position(index - 1, self.codec.client_num_units(before[-1]))
            return types.Position(index, 0)

        return [
            types.TextEdit(types.Range(start_of(first), start_of(last)), "".join(after[new_first:new_last]))
            for tag, first, last, new_first, new_last in difflib.SequenceMatcher(None, before, after).get_opcodes()
            if tag != "equal"
        ]

    def _cell(self, path: Path, cell: int | None) -> Buffer | None:
        file = self.open_files.get(path)
        return file.buffers[(cell or 1) - 1] if file and file.has_cells and file.buffers else None

    def _location(self, path: Path, cell: int | None, start: tuple[int, int], end: tuple[int, int]) -> types.Location:
        file, in_cell = self.open_files.get(path), self._cell(path, cell)
        uri = in_cell.uri if in_cell else file.buffers[0].uri if file and file.buffers else path.as_uri()
        if cell is not None and in_cell is None:  # The editor shows this notebook as JSON, if at all.
            line = file_line(self.documents, path, cell, start[0])
            return types.Location(uri, types.Range(types.Position(line - 1, 0), types.Position(line, 0)))
        return types.Location(uri, types.Range(self._position(path, cell, *start), self._position(path, cell, *end)))

    def _position(self, path: Path, cell: int | None, line: int, column: int) -> types.Position:
        document = self.documents(path)
        before = document.line_text(cell, line)[: column - 1] if document else ""
        return types.Position(line - 1, self.codec.client_num_units(before))
