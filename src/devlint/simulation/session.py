"""Starts and ends the simulation."""

from __future__ import annotations

import os
import warnings
from contextlib import ExitStack
from typing import Any

from devlint import paths
from devlint.knowledge import execution
from devlint.simulation import failures, mode, sites
from devlint.simulation.backups import Backups
from devlint.simulation.calls import registry
from devlint.simulation.machine import machine
from devlint.simulation.mode import Function, Mode
from devlint.simulation.records import Setup
from devlint.simulation.saved import Saved
from devlint.simulation.stubs import (
    autograd,
    compilers,
    constructors,
    devices,
    distributed,
    generators,
    launching,
    overwriting,
    parallel,
    processes,
    saving,
    steps,
)
from devlint.simulation.stubs.patches import Patches
from devlint.simulation.tally import tally


def simulate(setup: Setup) -> ExitStack:
    """The process has a GPU until the result is closed."""
    machine.start(setup)
    tally.start(setup.folder)
    sites.set_roots(setup.roots)
    if not Mode.handlers:
        Mode.handlers.update(registry.named_handlers())
        Mode.choose = registry.other_handler
    with Patches() as patches:
        failures.setups[:] = [setup]
        unset = execution.ENVIRONMENT.keys() - os.environ.keys()
        patches.set_environment({name: execution.ENVIRONMENT[name] for name in unset})
        for stubs in (devices, generators, constructors, autograd, compilers, parallel):
            stubs.install(patches)
        saving.install(patches, Saved(setup.folder))
        overwriting.watch(patches, Backups(setup.folder))
        overwriting.wrap_writers(patches)
        launching.install(patches, setup)
        processes.install(patches, setup.events)
        distributed.install(patches, setup.events)
        if setup.max_steps:
            steps.install(patches, setup.max_steps, setup.events)
        patches.wrap(warnings, "showwarning", _show_warning)
        patches.enter_context(mode.active())
        return patches.pop_all()


def _show_warning(
    real: Function, message: Any, category: Any, filename: str, row: int, *rest: Any, **named: Any
) -> None:
    """torch's warnings name its caller, and that shouldn't be the simulation."""
    if paths.below(filename, os.path.dirname(__file__)):
        for caller in sites.lines(sites.here())[-1:]:
            filename, row = caller.filename, caller.row
    real(message, category, filename, row, *rest, **named)
