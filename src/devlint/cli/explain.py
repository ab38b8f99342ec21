"""`devlint explain`."""

from __future__ import annotations

import os
import re
from typing import Any

import click

from devlint.cli import options, output
from devlint.diagnostic import Location
from devlint.report import explanation as text_of
from devlint.report import printable
from devlint.settings import Resolver, UsageError
from devlint.source import disk
from devlint.source.opening import encoding_for
from devlint.source.text import SourceError, decode

# As `check` prints a position, so that one can be pasted. The column is ignored.
_POSITION = re.compile(r"(.+?)(?::cell ?(\d{1,9}))?:(\d{1,9})(?::\d+)?:?", re.DOTALL)


@click.command()
@click.argument("position", metavar="FILE:LINE")
@options.extend_select
@options.targets
@options.config
@options.isolated
def explain(position: str, **given: Any) -> None:
    """Say where each value on a line lives and why, and what was reported or excused there."""
    from devlint.engine import explanation  # It imports the analysis.

    options.refuse_together(given, "config", "isolated")
    if not (parts := _POSITION.fullmatch(position)):
        raise UsageError(f"`{position}` names no line; give FILE:LINE, as in `model.py:12`")
    name, cell, row = parts.groups()
    path = os.path.abspath(name)
    resolver = Resolver(given["config"], given["isolated"], options.overrides(given))
    try:
        data = disk.read(path)
        chosen = resolver.for_file(path).options_for(path)
        text = decode(data, encoding_for(path, data))
        found = explanation.explain(path, text, chosen, int(cell) if cell else None, int(row))
    except SourceError as error:
        place = f":{error.location.row}" if error.location > Location(1, 1) else ""
        raise UsageError(f"{name}{place}: {error}") from None
    body = text_of.render(found) or [("Nothing on this line has a device.\n", "")]
    output.show([(f"{row} | ", "bold blue"), (f"{printable(found.line.strip())}\n\n", ""), *body])
