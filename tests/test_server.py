"""The language server, over standard input and output with a real client."""

import json
import sys

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from support import BUG, DEVLINT, FIXED, cli, write

import devlint

WITH_EMOJI = BUG.replace("return", "'😀'; return")


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=[DEVLINT, "server"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(lsp.ClientCapabilities()))
    yield
    await lsp_client.shutdown_session()


async def published(client, uri):
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return list(client.diagnostics[uri])


async def open_file(client, path, text):
    item = lsp.TextDocumentItem(path.as_uri(), "python", 1, text)
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
    return await published(client, item.uri)


async def actions(client, path, only=None):
    row = lsp.Range(lsp.Position(6, 0), lsp.Position(6, 1))
    document, context = lsp.TextDocumentIdentifier(path.as_uri()), lsp.CodeActionContext([], only)
    return await client.text_document_code_action_async(
        lsp.CodeActionParams(document, row, context)
    )


def applied(text, action):
    """Apply an action as an editor does, counting in UTF-16."""
    (edits,) = action.edit.changes.values()
    lines = [line.encode("utf-16-le") for line in text.splitlines(keepends=True)]
    data = b"".join(lines)
    for edit in reversed(edits):
        ends = (edit.range.start, edit.range.end)
        start, end = (sum(map(len, lines[: at.line])) + 2 * at.character for at in ends)
        data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


async def test_diagnostics_follow_typing(client, project):
    path = project / "m.py"
    (found,) = await open_file(client, path, WITH_EMOJI)
    assert (found.code, found.severity) == ("DEV001", lsp.DiagnosticSeverity.Error)
    assert found.range.start == lsp.Position(6, 25)
    assert found.related_information[0].message == "raises here on a GPU"

    document = lsp.VersionedTextDocumentIdentifier(version=2, uri=path.as_uri())
    change = lsp.TextDocumentContentChangeWholeDocument(FIXED)
    client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
    assert await published(client, document.uri) == []


async def test_quick_fix_suppress_and_fix_all(client, project):
    path = project / "m.py"
    await open_file(client, path, WITH_EMOJI)
    fix, suppress, fix_all = await actions(client, path)
    expected = FIXED.replace("return", "'😀'; return")
    assert applied(WITH_EMOJI, fix) == applied(WITH_EMOJI, fix_all) == expected
    assert applied(WITH_EMOJI, suppress) == WITH_EMOJI[:-1] + "  # devlint: ignore[DEV001]\n"
    assert devlint.check_source(applied(WITH_EMOJI, suppress)) == []
    assert list(await actions(client, path, [lsp.CodeActionKind.SourceFixAll])) == [fix_all]


async def test_settings_are_those_of_the_command(client, project):
    write({"devlint.toml": 'per-file-ignores = {"old.py" = ["DEV001"]}'})
    assert await open_file(client, project / "old.py", BUG) == []
    assert len(await open_file(client, project / "new.py", BUG)) == 1
    write({"devlint.toml": "selekt = []"})
    assert await open_file(client, project / "other.py", BUG) == []
    assert "selekt" in client.messages[0].message


async def test_hover_explains_the_line_as_it_is_typed(client, project):
    path = project / "m.py"
    write({"m.py": FIXED})
    await open_file(client, path, BUG)

    async def hover(line):
        params = lsp.HoverParams(lsp.TextDocumentIdentifier(path.as_uri()), lsp.Position(line, 20))
        return await client.text_document_hover_async(params)

    shown = (await hover(6)).contents
    assert (await hover(0), await hover(50)) == (None, None)
    await open_file(client, path, BUG + "def (")
    assert await hover(6) is None
    write({"m.py": BUG})
    assert shown.kind == lsp.MarkupKind.PlainText
    assert (
        shown.value.replace(f"{project}/", "") == cli("explain", "m.py:7").stdout.split("\n", 2)[2]
    )


def converse(*messages, root=None, **options):
    """Send everything at once, and give the exit status and what the server said."""
    start = {"capabilities": {}, "processId": None, "rootUri": root and root.as_uri()}
    messages = ({"id": 1, "method": "initialize", "params": start}, *messages)
    bodies = [json.dumps({"jsonrpc": "2.0", **each}) for each in messages]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    done = cli("server", command=[DEVLINT], input=sent, **options)
    parts = done.stdout.split("Content-Length")[1:]
    return done.returncode, [json.loads(part[part.index("{") :]) for part in parts]


@pytest.mark.parametrize(
    ("messages", "status"),
    [
        ([{"id": 2, "method": "shutdown"}, {"method": "exit"}], 0),
        ([{"method": "exit"}], 1),
        ([], 1),
    ],
)
def test_exit_status_tells_whether_it_was_shut_down(messages, status):
    assert converse(*messages)[0] == status


@pytest.mark.parametrize("uri", ["untitled:Untitled-1", "file://", "file:///"])
def test_unnamed_buffer_belongs_to_the_workspace(project, tmp_path, uri):
    write({"helpers.py": "import torch\ndef four():\n    return torch.ones(4)\n"})
    write({"devlint.toml": 'exclude = ["/*", "!/src"]', "../devlint.toml": 'ignore = ["ALL"]'})
    text = "from helpers import four\n" + BUG.replace("torch.ones(4)", "four()")
    item = {"uri": uri, "languageId": "python", "version": 1, "text": text}
    opened = {"method": "textDocument/didOpen", "params": {"textDocument": item}}
    answer = converse(opened, {"method": "exit"}, root=project, cwd=tmp_path)[1][-1]["params"]
    assert (answer["uri"], [each["code"] for each in answer["diagnostics"]]) == (uri, ["DEV001"])


def test_without_the_extra():
    script = "import sys; sys.modules['pygls'] = None; from devlint.cli import main; main()"
    done = cli("server", command=(sys.executable, "-c", script))
    assert done.returncode == 2
    assert 'pip install ".[lsp]"' in done.stderr
