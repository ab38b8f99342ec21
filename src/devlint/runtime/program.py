"""Runs a script or a module in this process, as `python` would."""

from __future__ import annotations

import atexit
import builtins
import os
import pkgutil
import runpy
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import ModuleType, TracebackType

import devlint
from devlint import paths
from devlint.settings import UsageError


class Program:
    def __init__(self, target: str, arguments: Sequence[str], is_module: bool) -> None:
        self._target, self._arguments = target, arguments
        self._module = target if is_module else None
        self.folder = os.getcwd()  # Where its imports are looked for first.
        if is_module:
            return
        if not os.path.exists(target):
            raise UsageError(f"no such script: {target}")
        if target.endswith(".ipynb"):
            raise UsageError(f"{target} is a notebook; convert it to a script first")
        if pkgutil.get_importer(target):  # A folder or an archive.
            self.folder, self._module = os.path.abspath(target), "__main__"
        elif not os.access(target, os.R_OK):
            raise UsageError(f"cannot read {target}")
        else:
            self.folder = os.path.dirname(os.path.realpath(target))

    def prepare(self) -> None:
        """Gives the process the program's arguments and import path."""
        sys.argv[:] = [self._target, *self._arguments]
        if self._module == "__main__" or not getattr(sys.flags, "safe_path", False):
            sys.path[0] = self.folder
        package = (self._module or "__main__").partition(".")[0]
        if package != "__main__" and not (package and find_spec(package)):
            raise UsageError(f"no such module: {self._target}")

    def run(self) -> BaseException | None:
        """Gives what ended it, if anything did."""
        sys.modules["__main__"] = main = ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        try:
            if self._module:
                runpy._run_module_as_main(self._module, self._module != "__main__")  # type: ignore[attr-defined]
            else:
                main.__file__ = path = os.path.abspath(self._target)
                main.__loader__ = loader = SourceFileLoader("__main__", path)
                exec(loader.source_to_code(loader.get_data(path), path), vars(main))
        except BaseException as error:
            return error
        return None


def wind_down() -> None:
    """Python does this before it exits. The code that it runs may have failures too."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def exit_status(error: BaseException | None) -> int:
    """Prints what Python would print."""
    if error is None:
        return 0
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    traceback = _without_own_frames(error.__traceback__)
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
    return 1


def stopped_by(error: BaseException | None) -> str | None:
    """Why the program didn't get to its end, if it didn't."""
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return None
    if isinstance(error, SystemExit):
        return f"the program exited with status {error.code if isinstance(error.code, int) else 1}"
    if isinstance(error, KeyboardInterrupt):
        return "the program was interrupted"
    return f"the program raised {type(error).__name__}"


def _without_own_frames(traceback: TracebackType | None) -> TracebackType | None:
    kept = []
    while traceback:
        filename = traceback.tb_frame.f_code.co_filename
        if not (paths.below(filename, devlint.__path__[0]) or filename.startswith("<frozen imp")):
            kept.append(traceback)
        traceback = traceback.tb_next
    for each in reversed(kept):
        each.tb_next, traceback = traceback, each
    return traceback
