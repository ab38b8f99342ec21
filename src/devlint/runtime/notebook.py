"""Runs a notebook's cells in IPython, as Jupyter's "Run All" does. The file is only read."""

from __future__ import annotations

import os
import warnings
from tempfile import TemporaryDirectory
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from devlint.simulation import sites
from devlint.source.notebook import Notebook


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
    system = InteractiveShell.system_raw

    def transform_cell(self, raw_cell: str) -> str:
        """Puts back the rows above the code, which IPython or a cell's magic has taken away."""
        start = max(self.cell_text.find(raw_cell.strip()), 0)
        code: str = super().transform_cell(raw_cell)  # type: ignore[no-untyped-call]
        return "\n" * self.cell_text.count("\n", 0, start) + code

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """An error is shown at the end, as a script's is."""

    showsyntaxerror = showindentationerror = showtraceback

    def enable_gui(self, gui: Any = None) -> None:
        """`%matplotlib` asks for this."""


def run(path: str, notebook: Notebook) -> None:
    os.chdir(os.path.dirname(path))
    os.environ["MPLBACKEND"] = "agg"  # A window would wait to be closed.
    warnings.filterwarnings("ignore", "To exit: use")
    with TemporaryDirectory() as profile:
        config = Config({"HistoryManager": {"enabled": False}})
        shell: Any = _Shell.instance(config=config, ipython_dir=profile, compiler_class=_Compiler)
        for number, lines in notebook.cells.items():
            shell.cell_text = "\n".join(lines)
            shell.compile.cell_name = sites.cell_name(path, number or 0)
            result = shell.run_cell(shell.cell_text, store_history=True)
            if error := result.error_before_exec or result.error_in_exec:
                raise _from_its_cell(error)


def _from_its_cell(error: BaseException) -> BaseException:
    traceback = error.__traceback__
    while traceback and not sites.path_and_cell(traceback.tb_frame.f_code.co_filename)[1]:
        traceback = traceback.tb_next
    return error.with_traceback(traceback)
