"""Internal. The language server, on the same engine and settings as the command."""

from __future__ import annotations

import asyncio
import os

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

import devlint
from devlint.engine.buffers import UNNAMED, Buffer
from devlint.engine.pipeline import Checker
from devlint.engine.run import Run
from devlint.report import explanation
from devlint.server import actions, convert
from devlint.settings import Resolver, UsageError

_PAUSE_SECONDS = 0.15  # Typing that goes on within this time postpones the check.


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls also ends lines at form feeds and U+2028 when it applies edits.
        super().__init__("devlint", devlint.__version__, lsp.TextDocumentSyncKind.Full)
        self.timers: dict[str, asyncio.TimerHandle] = {}
        self.last_error = ""
        self.was_shut_down = False

    def view(self, uri: str) -> convert.View:
        encoding = self.workspace.position_encoding or lsp.PositionEncodingKind.Utf16
        path = to_fs_path(uri)
        if not path or os.path.isdir(path):  # It has no name, and counts as part of the workspace.
            folders = (to_fs_path(each) for each in self.workspace.folders)
            root = self.workspace.root_path or next(filter(None, folders), os.getcwd())
            path = os.path.join(root, UNNAMED)
        return convert.View(uri, path, self.workspace.get_text_document(uri).source, encoding)

    def buffer(self, path: str) -> Buffer | None:
        """Settings are read afresh. A fault in them is shown once, and gives None."""
        try:
            return Buffer(path, Run(Resolver()), Checker())
        except UsageError as error:
            if str(error) != self.last_error:
                self.last_error = str(error)
                message = lsp.ShowMessageParams(lsp.MessageType.Error, f"devlint: {error}")
                self.window_show_message(message)
            return None

    def publish(self, uri: str) -> None:
        view = self.view(uri)
        buffer = self.buffer(view.path)
        found = [*map(view.diagnostic, buffer.check(view.text))] if buffer else []
        version = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found, version))

    def cancel(self, uri: str) -> None:
        if timer := self.timers.pop(uri, None):
            timer.cancel()


def serve() -> int:
    """Returns the exit status that the protocol asks for, which pygls drops."""
    server = Server()

    @server.feature(lsp.SHUTDOWN)
    def shut_down(params: None) -> None:
        server.was_shut_down = True

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: lsp.DidOpenTextDocumentParams) -> None:
        server.publish(params.text_document.uri)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        server.cancel(uri)
        server.timers[uri] = asyncio.get_running_loop().call_later(
            _PAUSE_SECONDS, server.publish, uri
        )

    @server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: lsp.DidSaveTextDocumentParams) -> None:
        for document in list(server.workspace.text_documents.values()):  # Any may import it.
            server.publish(document.uri)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        server.cancel(uri)
        server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))

    @server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions(actions.KINDS))
    def code_actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        view = server.view(params.text_document.uri)
        buffer = server.buffer(view.path)
        return actions.available(view, params, buffer.check, buffer.task.unsafe) if buffer else []

    @server.feature(lsp.TEXT_DOCUMENT_HOVER)
    def hover(params: lsp.HoverParams) -> lsp.Hover | None:
        view = server.view(params.text_document.uri)
        buffer = server.buffer(view.path)
        found = buffer and buffer.explain(view.text, params.position.line + 1)
        text = "".join(part for part, _ in explanation.render(found)) if found else ""
        # Markdown would let the user's code become links and images.
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text)) if text else None

    server.start_io()
    return 0 if server.was_shut_down else 1
