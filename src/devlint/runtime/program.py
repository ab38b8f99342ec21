"""Runs a script or a module in this process, as `python` would, or a notebook or a command."""

from __future__ import annotations

import atexit
import builtins
import os
import pkgutil
import runpy
import shutil
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from devlint.settings import UsageError
from devlint.simulation import tracebacks
from devlint.source import disk
from devlint.source.notebook import Notebook
from devlint.source.opening import is_notebook
from devlint.source.text import SourceError, decode


@dataclass(frozen=True)
class Program:
    argv: list[str]
    folder: str  # Where its imports are looked for first.
    start: Callable[[], object]
    package: str | None = None  # It has to be there.
    is_folder: bool = False

    def prepare(self) -> None:
        """Gives the process the program's arguments and import path."""
        sys.argv[:] = self.argv
        if self.is_folder or not getattr(sys.flags, "safe_path", False):
            sys.path[0] = self.folder
        if self.package is not None and not (self.package and find_spec(self.package)):
            raise UsageError(f"no such module: {self.argv[0]}")

    def run(self) -> BaseException | None:
        """Gives what ended it, if anything did."""
        sys.modules["__main__"] = main = ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        try:
            self.start()
        except BaseException as error:
            return error
        return None


def find(target: str, arguments: Sequence[str], is_module: bool) -> Program:
    """A file of that name comes before a command, and so does a folder that Python can run."""
    argv, path = [target, *arguments], os.path.abspath(target)
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]
    if is_module:
        return Program(argv, os.getcwd(), partial(run_module, target), target.partition(".")[0])
    importer = pkgutil.get_importer(target) if os.path.exists(target) else None
    if importer and importer.find_spec("__main__"):  # A folder or an archive.
        return Program(argv, path, partial(run_module, "__main__", False), is_folder=True)
    if not os.path.isfile(target):
        return _command(argv)
    if not os.access(target, os.R_OK):
        raise UsageError(f"cannot read {target}")
    if target.endswith(".sh"):
        return _command([path, *arguments] if os.access(path, os.X_OK) else ["bash", *argv])
    if is_notebook(target):
        return _notebook(argv, path)
    return Program(argv, os.path.dirname(os.path.realpath(target)), partial(_run_script, path))


def _run_script(path: str) -> None:
    main = sys.modules["__main__"]
    main.__file__ = path
    main.__loader__ = loader = SourceFileLoader("__main__", path)
    exec(loader.source_to_code(loader.get_data(path), path), vars(main))


def _command(argv: list[str]) -> Program:
    """The environment that devlint is in may not be activated."""
    folders = [*os.get_exec_path(), sysconfig.get_path("scripts")]
    if not (path := shutil.which(argv[0], path=os.pathsep.join(folders))):
        raise UsageError(f"no such script: {argv[0]}")
    return Program(argv, os.getcwd(), lambda: sys.exit(status_of([path, *argv[1:]])))


def status_of(command: Sequence[str], executable: str | None = None, env: Any = None) -> int:
    """Runs it as a child. A signal's status is the one that a shell gives."""
    status = subprocess.Popen(command, executable=executable, env=env, close_fds=False).wait()
    return status if status >= 0 else 128 - status


def _notebook(argv: list[str], path: str) -> Program:
    if find_spec("IPython") is None:
        raise UsageError(
            f"{argv[0]} is a notebook, which needs IPython, and that isn't installed beside devlint"
        )
    try:
        cells = Notebook(decode(disk.read(path), "utf-8"))
    except SourceError as error:
        raise UsageError(f"{argv[0]}: {error}") from None
    from devlint.runtime import notebook

    return Program(argv, os.path.dirname(path), partial(notebook.run, path, cells))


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
    sys.excepthook(type(error), tracebacks.trimmed(error), error.__traceback__)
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
