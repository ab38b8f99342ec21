"""Runs a notebook's cells in IPython, as Jupyter's "Run All" does. The file is only read."""

from __future__ import annotations

import os
import re
import sys
import warnings
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from devlint.simulation import sites
from devlint.simulation.stubs.launching import SETUP
from devlint.source.notebook import Notebook

_CONTINUED_MAGIC = re.compile(r"^[ \t]*(\w+ *= *)?[!%]\w(.*\\\n)+.*", re.MULTILINE)


class _Compiler(CachingCompiler):
    """Gives code the name of the running cell, even if a magic such as `%%time` compiles it."""

    cell_name = ""

    def get_code_name(self, *given: Any) -> str:
        return self.cell_name

    def __call__(self, source: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
        name = self.cell_name if filename.startswith("<timed") else filename
        return super().__call__(source, name, *args, **kwargs)


class _Shell(InteractiveShell):
    cell_text = ""
    error: BaseException | None = None
    system = InteractiveShell.system_raw

    def transform_cell(self, raw_cell: str) -> str:
        """Puts back the rows that IPython joins, or takes from above the code."""
        start = max(self.cell_text.find(raw_cell.strip()), 0)
        padded = _CONTINUED_MAGIC.sub(
            lambda found: found[0] + "\n" * found[0].count("\n"), raw_cell
        )
        code: str = super().transform_cell(padded)  # type: ignore[no-untyped-call]
        return "\n" * self.cell_text.count("\n", 0, start) + code

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """`%run` and `%%capture` only show an error. It is kept, to end the run."""
        self.error = self.error or sys.exc_info()[1]

    showsyntaxerror = showindentationerror = showtraceback

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: Any = None) -> None:
        """`%matplotlib` asks for this."""


def run(path: str, notebook: Notebook) -> None:
    os.chdir(os.path.dirname(path))
    os.environ["MPLBACKEND"] = "agg"  # A window would wait to be closed.
    warnings.filterwarnings("ignore", "To exit: use")
    config = Config({"HistoryManager": {"enabled": False}})
    scratch = os.path.dirname(os.environ[SETUP])
    shell: Any = _Shell.instance(config=config, ipython_dir=scratch, compiler_class=_Compiler)
    for number, lines in notebook.cells.items():
        shell.cell_text = "\n".join(lines)
        shell.compile.cell_name = sites.cell_name(path, number or 0)
        result = shell.run_cell(shell.cell_text, store_history=True)
        if error := shell.error or result.error_before_exec or result.error_in_exec:
            raise _from_own_code(error)


def _from_own_code(error: BaseException) -> BaseException:
    """Takes IPython's frames from the top of its traceback."""
    at = error.__traceback__
    while at and sites.owners[at.tb_frame.f_code.co_filename] is not sites.Owner.PROJECT:
        at = at.tb_next
    return error.with_traceback(at)
