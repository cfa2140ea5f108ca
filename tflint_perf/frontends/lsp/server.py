"""The protocol's side of the server: it tracks buffers, waits for a pause in typing, and publishes."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from tflint_perf.core.errors import TflintPerfError
from tflint_perf.core.version import VERSION
from tflint_perf.frontends.lsp.buffers import Buffers
from tflint_perf.frontends.lsp.session import FIX_ALL, QUICK_FIX, Session
from tflint_perf.frontends.lsp.translation import SOURCE
from tflint_perf.settings import Options, requirements

_PAUSE_SECONDS = 0.15
_STACK_BYTES = 64 * 2**20  # The analysis recurses, and a thread's default stack is small on macOS and musl.
_WATCHED = ("**/*.{py,ipynb}", "**/.gitignore", *requirements.GLOBS)
_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells(cells=[types.NotebookCellLanguage("python")])], save=True
)
_DiskNews = types.DidSaveTextDocumentParams | types.DidSaveNotebookDocumentParams | types.DidChangeWatchedFilesParams
Result = TypeVar("Result")


class Server(LanguageServer):
    buffers: Buffers
    session: Session

    def __init__(self, options: Options) -> None:
        super().__init__(SOURCE, VERSION, notebook_document_sync=_NOTEBOOKS)
        self.options = options
        self.is_shut_down = False
        self.exit_status = 0
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._scheduled: asyncio.Task[None] | None = None
        self._with_diagnostics: set[str] = set()
        self._last_error: str | None = None
        self._logged_notes: set[str] = set()

    def check_soon(self, *, disk_changed: bool = False) -> None:
        if disk_changed:
            self._worker.submit(self.session.notice_disk_change)
        if self._scheduled:
            self._scheduled.cancel()
        self._scheduled = asyncio.ensure_future(self._check_and_publish())

    async def in_worker(self, work: Callable[..., Result], *arguments: Any) -> Result | None:
        """Runs `work` off the event loop. A failure is shown to the user once, and the server lives on."""
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._worker, work, *arguments)
        except Exception as error:
            expected = isinstance(error, TflintPerfError)
            message = str(error) if expected else f"internal error: {type(error).__name__}: {error}"
            if message != self._last_error:
                self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"{SOURCE}: {message}"))
            self._last_error = message
            return None
        self._last_error = None
        return result

    async def _check_and_publish(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        files = self.buffers.snapshot()
        diagnostics, notes = await self.in_worker(self.session.diagnose, files) or ({}, ())
        versions = {buffer.uri: buffer.version for file in files.values() for buffer in file.buffers}
        for uri in sorted(diagnostics.keys() | self._with_diagnostics):
            published = types.PublishDiagnosticsParams(uri, diagnostics.get(uri, []), versions.get(uri))
            self.text_document_publish_diagnostics(published)
        self._with_diagnostics = {uri for uri, found in diagnostics.items() if found}
        for note in sorted(set(notes) - self._logged_notes):
            self.window_log_message(types.LogMessageParams(types.MessageType.Info, note))
        self._logged_notes = set(notes)


def serve(options: Options) -> int:
    """Serves on stdin and stdout until the client leaves."""
    threading.stack_size(_STACK_BYTES)
    server = Server(options)
    _handle_lifecycle(server)
    _handle_documents(server)

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([QUICK_FIX, FIX_ALL]))
    async def code_action(params: types.CodeActionParams) -> list[types.CodeAction]:
        return await server.in_worker(server.session.code_actions, server.buffers.snapshot(), params) or []

    # pygls closes the stream that it is given, and `sys.stdout` must outlive the server.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        server.start_io(stdout=stdout)
    return server.exit_status


def _handle_lifecycle(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        codec, workspace = server.workspace.position_codec, params.capabilities.workspace
        versioned = bool(workspace and workspace.workspace_edit and workspace.workspace_edit.document_changes)
        root = Path(server.workspace.root_path) if server.workspace.root_path else None
        server.buffers = Buffers(codec, root or Path.cwd())
        server.session = Session(server.options, codec, root, versioned_edits=versioned)

    @server.feature(types.INITIALIZED)
    def initialized(params: types.InitializedParams) -> None:
        workspace = server.client_capabilities.workspace
        watching = workspace.did_change_watched_files if workspace else None
        if watching and watching.dynamic_registration:
            watchers = types.DidChangeWatchedFilesRegistrationOptions(list(map(types.FileSystemWatcher, _WATCHED)))
            registration = types.Registration(SOURCE, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, watchers)
            server.client_register_capability(types.RegistrationParams([registration]))

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        server.is_shut_down = True

    @server.feature(types.EXIT)
    def leave(params: None) -> None:
        server.exit_status = 0 if server.is_shut_down else 1  # As the protocol asks.


def _handle_documents(server: Server) -> None:
    # Not every editor watches files, so opening, saving and closing one also count as news from the disk.
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        server.buffers.open(params.text_document)
        server.check_soon(disk_changed=True)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        server.buffers.change(params.text_document.uri, params.text_document.version, params.content_changes)
        server.check_soon()

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        server.buffers.close(params.text_document.uri)
        server.check_soon(disk_changed=True)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
    def did_open_notebook(params: types.DidOpenNotebookDocumentParams) -> None:
        server.buffers.open_notebook(params)
        server.check_soon(disk_changed=True)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
    def did_change_notebook(params: types.DidChangeNotebookDocumentParams) -> None:
        server.buffers.change_notebook(params)
        server.check_soon()

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
    def did_close_notebook(params: types.DidCloseNotebookDocumentParams) -> None:
        server.buffers.close_notebook(params.notebook_document.uri)
        server.check_soon(disk_changed=True)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    @server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)
    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def disk_changed(params: _DiskNews) -> None:
        server.check_soon(disk_changed=True)
