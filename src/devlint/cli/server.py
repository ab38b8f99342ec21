"""`devlint server`."""

from __future__ import annotations

import gc
from importlib.util import find_spec

import click

from devlint.settings import UsageError


@click.command()
def server() -> int:
    """Run the language server on standard input and output."""
    if find_spec("pygls") is None:
        raise UsageError(
            "the language server needs the `lsp` extra; "
            'install it with `pip install ".[lsp]"` in a clone of devlint'
        )
    from devlint.server import serve

    gc.enable()
    return serve()
