"""Data preparation and unit tests mostly stay on the CPU."""

from __future__ import annotations

from devlint.knowledge import ecosystem, names, operations
from devlint.project import callers, roles
from devlint.project.symbols import Class, Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing.failures import Conversion, CpuOnly, Escape, Mismatch, Packing
from devlint.verdicts.tracing.frames import At
from devlint.verdicts.tracing.trace import Trace, cached

_Any = Mismatch | CpuOnly | Escape


def _entry(failure: _Any) -> Function:
    """The function from which the failure was traced."""
    return (
        failure.origin.function
        if isinstance(failure, Escape)
        else failure.point.frame.root.function
    )


@excuse("data-code", Strength.HABIT)
def data_code(trace: Trace, failure: _Any) -> Shown:
    """It runs in a dataset, or in what is given to one or to a loader as a transform or
    `collate_fn`."""
    calls = () if isinstance(failure, Escape) else failure.point.stack()
    if found := next((each for each in calls if each.frame.summary.phase == "data"), None):
        return At(found.function)
    function = _entry(failure).outermost
    is_other = isinstance(failure, Packing) or (
        isinstance(failure, Escape) and failure.kind == "model"
    )
    return not is_other and _prepares_data(trace, function.owner or function) and At(function)


@cached()
def _prepares_data(trace: Trace, symbol: Function | Class) -> bool:
    if isinstance(symbol, Class) and trace.profile(symbol).is_module:
        if _has_weights(trace, symbol):
            return False
        labels = [*trace.project.dotted_path(symbol.module), *(c.name for c in symbol.ancestors)]
        if symbol.module.mentioning(*operations.NUMPY_BRIDGES) and any(
            map(names.is_preparing, labels)
        ):
            return True
    return bool(symbol.name) and callers.prepares_data(trace.project, symbol)


def _has_weights(trace: Trace, known: Class) -> bool:
    """Whether it builds any, or has a base that may."""
    constructor = known.method("__init__")
    is_built = constructor and "weights" in trace.solver.summary(constructor).traits
    return bool(is_built) or not trace.profile(known).is_closed


@excuse("cpu-only-test", Strength.HABIT)
def cpu_only_test(trace: Trace, failure: Mismatch | Conversion | Escape) -> Shown:
    """The only way there is from a unit test that names no device."""
    function = _entry(failure)
    if not is_test_code(trace, function) or (
        isinstance(failure, Mismatch) and not failure.origin.is_cpu
    ):
        return None
    is_model_code = roles.phase(function, trace.solver.extensions) == "model"
    if isinstance(failure, Conversion):
        return not (is_model_code or expectations.mentions_any(function, operations.SENDING))
    users = function.module.functions() if is_model_code else [function]
    return not any(expectations.mentions_any(each, operations.NAMING_DEVICES) for each in users)


def is_test_code(trace: Trace, function: Function) -> bool:
    is_framed = function.module.packages & ecosystem.TEST_FRAMEWORKS
    return bool(is_framed) or "tests" in trace.project.dotted_path(function.module)
