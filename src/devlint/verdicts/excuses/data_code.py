"""Data preparation and unit tests mostly stay on the CPU."""

from __future__ import annotations

from devlint.knowledge import names, operations
from devlint.project import callers, loading, roles
from devlint.project.symbols import Class, Function
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import At, Conversion, CpuOnly, Escape, Mismatch, Trace, cached

_Any = Mismatch | CpuOnly | Escape


@excuse("data-code", Strength.HABIT)
def data_code(trace: Trace, failure: _Any) -> Shown:
    """It runs in a dataset, or in what is given to one as a transform or `collate_fn`."""
    if found := next((each for each in failure.point.stack() if each.phase == "data"), None):
        return At(found.function)
    return _prepares_data(trace, failure.entry.owner or failure.entry) and At(failure.entry)


@cached()
def _prepares_data(trace: Trace, symbol: Function | Class) -> bool:
    """A module that has weights, or a base that may, is moved like any model."""
    if isinstance(symbol, Class) and trace.profile(symbol).is_module:
        constructor = symbol.method("__init__")
        traits = trace.solver.summary(constructor).traits if constructor else ()
        if "weights" in traits or not trace.profile(symbol).is_closed:
            return False
    return bool(symbol.name) and callers.prepares_data(trace.project, symbol)


@excuse("named-for-data", Strength.HINT)
def named_for_data(trace: Trace, failure: _Any) -> Shown:
    """Its function names no device, and a name or path speaks of data, plots or tests."""
    function = failure.entry
    classes = [each.name for each in function.owner.ancestors] if function.owner else []
    labels = [function.name, *classes, *trace.project.dotted_path(function.module)]
    is_batch = isinstance(failure, Mismatch) and failure.origin.cause == "batch"
    is_named = any(map(names.is_host_code, labels)) or any(map(names.is_transform, classes))
    names_device = function.mentions(operations.NAMING_DEVICES)
    return is_named and not (is_batch or names_device) and At(function)


@excuse("cpu-only-program", Strength.WEAK_HABIT)
def cpu_only_program(trace: Trace, failure: Mismatch | CpuOnly) -> Shown:
    """It is run by a notebook or a script that names no device."""
    entry, module = failure.entry, failure.entry.module
    name, is_program = (
        (entry.owner or entry).name,
        module.path.endswith(".ipynb") or module.has_main,
    )
    is_run = name in (module.mentions if is_program else module.function(0).code.mentions)
    if entry.index and not is_run:
        return None
    sides = failure.other_values
    if any(each.origins or any(r.named or r.is_batch for r in each.roots) for each in sides):
        return None  # Other code names a GPU, or Lightning picks one.
    is_lightning = any("lightning" in trace.profile(each).traits for each in module.classes())
    naming = (each.mentions(operations.NAMING_DEVICES) for each in module.functions())
    if is_lightning or any(naming):
        return None
    return not (entry.index and loading.importers(trace.project, module) != [])


@excuse("only-in-test", Strength.WEAK_HABIT)
def only_in_test(trace: Trace, failure: Mismatch | CpuOnly) -> Shown:
    """It is traced from a unit test, whose fixtures and marks decide where it runs."""
    return roles.is_test_code(failure.entry) and At(failure.entry)


@excuse("cpu-only-test", Strength.HABIT)
def cpu_only_test(trace: Trace, failure: Mismatch | Conversion | Escape) -> Shown:
    """The only way there is from a unit test that names no device."""
    function = failure.entry
    names_gpu = isinstance(failure, Mismatch) and not failure.origin.is_cpu
    if names_gpu or not roles.is_test_code(function):
        return None
    is_model_code = roles.phase(function, trace.solver.extensions) == "model"
    users = function.module.functions() if is_model_code else [function]
    return not any(each.mentions(operations.NAMING_DEVICES) for each in users) and At(function)
