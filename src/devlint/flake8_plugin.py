"""Internal. Reports devlint's findings through flake8, which finds this by its entry point."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator

from devlint import rules
from devlint.engine.buffers import Buffer
from devlint.engine.pipeline import Checker
from devlint.engine.run import Run
from devlint.report import printable
from devlint.settings import Resolver


class Plugin:
    _run: Run
    _checker: Checker

    @classmethod
    def parse_options(cls, options: Namespace) -> None:
        """Starts a run. A selector of flake8's that covers only opt-in rules turns them on."""
        selectors = (*(options.select or ()), *(options.extend_select or ()))
        opt_in = [c for c in rules.catalogue() if not c.startswith(rules.DEFAULT_SELECTION)]
        own = tuple(each for each in selectors if not rules.DEFAULT_SELECTION.startswith(each))
        wanted = tuple(code for code in opt_in if code.startswith(own))
        cls._run, cls._checker = Run(Resolver(overrides={"extend_select": wanted})), Checker()

    def __init__(self, tree: object, filename: str, lines: list[str]) -> None:
        """Asking for `tree` makes flake8 call this for each file, and report what it raises."""
        buffer = Buffer(os.path.abspath(filename), self._run, self._checker)
        self._found = buffer.check("".join(lines))

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        for each in self._found:
            text = f"{each.code} {printable(each.message)}"
            yield each.location.row, each.location.column - 1, text, type(self)
