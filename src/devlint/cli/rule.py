"""`devlint rule`."""

from __future__ import annotations

import sys

import click

from devlint import rules
from devlint.cli import output
from devlint.report import Styled, rule_docs
from devlint.settings import UsageError, suggestion


@click.command()
@click.argument("name", required=False, metavar="[CODE|NAME]")
@click.option("--all", "everything", is_flag=True, help="Explain every rule, in Markdown.")
def rule(name: str | None, everything: bool) -> None:
    """List the rules, or explain one."""
    catalogue = rules.catalogue()
    if everything:
        output.show([(rule_docs.manual(), "")])
    elif name is None:
        width = max(map(len, catalogue.values()))
        listing: Styled = []
        for code, title in catalogue.items():
            listing += [(code, "bold"), (f"  {title:{width}}  ", "cyan")]
            listing.append((rule_docs.summary(code) + "\n", ""))
        output.show(listing)
    else:
        matching = [
            code for code, title in catalogue.items() if name.upper() in (code, title.upper())
        ]
        if not matching:
            hint = suggestion(name, [*catalogue, *catalogue.values()])
            raise UsageError(f"unknown rule `{name}`{hint}")
        _show_markdown(rule_docs.unlinked(rule_docs.section(matching[0])))


def _show_markdown(text: str) -> None:
    if not (sys.stdout.isatty() and output.is_coloured(sys.stdout)):
        output.show([(text, "")])
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(text))
