"""What a Python process does that a simulated program has started."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from devlint.simulation import sites, tracebacks
from devlint.simulation.backups import Backups
from devlint.simulation.events import LEAVE, Event
from devlint.simulation.records import Failure, Setup
from devlint.simulation.stubs import launching, overwriting
from devlint.simulation.stubs.patches import Function, Patches

_joined = Patches()


def join() -> None:
    """The GPU comes with the import of torch, which most helper processes never need."""
    try:
        setup = Setup.load(os.environ[launching.SETUP])
    except (KeyError, OSError):  # The run is over.
        return
    if setup.events.has_happened(Event.OVER):  # A shell script has gone on to its next job.
        os._exit(0)
    if os.path.isfile(script := sys.argv[0]):
        setup = replace(setup, roots=(*setup.roots, os.path.dirname(os.path.realpath(script))))
    sites.set_roots(setup.roots)
    setup.events.enrol()
    signal.signal(LEAVE, setup.events.leave_if_over)
    before_torch = _joined.enter_context(Patches())
    launching.install(before_torch, setup)
    overwriting.watch(before_torch, Backups(setup.folder))
    finder = _TorchFinder(partial(_simulate, setup, before_torch))
    sys.meta_path.insert(0, finder)
    before_torch.callback(sys.meta_path.remove, finder)
    if "torch" in sys.modules:
        _simulate(setup, before_torch)


def leave() -> None:
    """For a process that starts a simulation of its own, such as a worker of pytest-xdist."""
    _joined.close()


class _TorchFinder:
    """Finds torch where the other finders do, and makes a call once it has been imported."""

    def __init__(self, then: Callable[[], None]) -> None:
        self._then, self._is_searching = then, False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = partial(self._execute, spec.loader.exec_module)
        return spec

    def _execute(self, real: Function, module: ModuleType) -> None:
        real(module)
        self._then()


def _simulate(setup: Setup, before_torch: ExitStack) -> None:
    before_torch.close()
    try:
        from devlint.simulation.session import simulate

        _joined.enter_context(simulate(setup))
    except (ImportError, AttributeError) as error:
        what = f"the torch of {sys.executable} ({error})"
        setup.journal.write(Failure(what, "", (), is_unsupported=True))
    else:
        _joined.wrap(sys, "excepthook", _show_error)


def _show_error(real: Function, kind: type, error: BaseException, _: Any) -> None:
    from devlint.simulation import failures

    if failures.is_due_to_bound(error):
        raise SystemExit(0)  # Python takes this for the status, and the launcher sees no failure.
    failures.note_fatal(error)
    real(kind, tracebacks.trimmed(error), error.__traceback__)
