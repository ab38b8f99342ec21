"""What a function's own code, and its place in the project, say about where its arguments are."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.flow.solver import Solver
from devlint.flow.summary import Calls, Does, Event, OnCpu
from devlint.flow.values import Value
from devlint.knowledge import names, operations
from devlint.project import roles
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function

Parameter = tuple[Function, int]


class Intent:
    def __init__(self, project: Project, solver: Solver) -> None:
        self.project, self.solver = project, solver
        self._for_cpu: dict[Parameter, bool] = {}
        self._sent: dict[Parameter, bool] = {}  # For callees.
        self._for_numpy: dict[Parameter, bool] = {}

    def expects_gpu(self, parameter: Parameter) -> bool:
        """Whether anything but a caller suggests that the argument may be on a device."""
        inner, function = parameter[0], parameter[0].outermost
        if function.name == "__getitem__":  # No search finds its callers, and it serves data.
            return False
        if self.expects_cpu(parameter):
            return False
        if is_declared(parameter) or self._is_asked_for_device(parameter):
            return True
        if function is not inner:  # A callback gets whatever its maker's code gives it.
            is_aware = _handles_devices(function) and not names.is_test(function.name)
            return is_aware or _handles_devices(inner)
        if function.owner is None:
            return _handles_devices(function) or not names.is_private(function.name)
        # A plain object does its bookkeeping on the CPU as often as not, even beside a model.
        profile = roles.profile(function.owner, self.solver.extensions)
        is_loss = any(names.scores_outputs(each.name) for each in function.owner.ancestors)
        is_run = is_loss or function.name in names.RUNNING_METHODS
        return profile.is_module or is_run

    def expects_cpu(self, parameter: Parameter) -> bool:
        """Whether it is sent to a device only here, or is in a file for data or plots."""
        if parameter not in self._for_cpu:
            is_data = any(map(names.is_data_module, self.project.dotted_path(parameter[0].module)))
            seen: set[Parameter] = set()
            is_early = is_data or self._is_sent_away(parameter, seen)
            self._sent.update(dict.fromkeys(() if is_early else seen, False))
            self._for_cpu[parameter] = is_early and not self._is_asked_for_device(parameter)
        return self._for_cpu[parameter]

    def _is_asked_for_device(self, parameter: Parameter) -> bool:
        """Whether the code follows it to wherever it is, or brings it back from there."""
        function, summary = parameter[0], self.solver.finished(parameter[0])
        for at, op in enumerate(function.code.ops) if summary else ():
            if (
                isinstance(op, (ir.Attribute, ir.Call))
                and ir.member(op) in operations.FOLLOWING
                and summary
            ):
                subjects = (
                    op.arguments
                    if ir.member(op) == "type_as" and isinstance(op, ir.Call)
                    else [ir.base(op) or 0]
                )
                if any(_is_from(parameter, summary.value(each, at)) for each in subjects):
                    return True
        return False

    def _is_sent_away(self, parameter: Parameter, seen: set[Parameter]) -> bool:
        """Whether what is computed from it is moved to a chosen device, and so wasn't there."""
        seen.add(parameter)
        summary = self.solver.finished(parameter[0])
        for event in summary.events if summary else ():
            if isinstance(event, Does) and event.effect == "moved" and event.other:
                # A callee's `device` argument may be None, or where the value is already.
                is_told = len(seen) > 1 and _is_argument(parameter[0], event.other)
                is_sent = event.other.has_basis("chosen") and not is_told
                if is_sent and _is_from(parameter, event.operand.value):
                    return True
            elif isinstance(event, Calls):
                further = (each for each in _passed_on(parameter, event) if each not in seen)
                for each in further:
                    if self._sent[each] if each in self._sent else self._is_sent_away(each, seen):
                        self._sent[each] = True
                        return True
        return False

    def is_host_transform(self, known: Class) -> bool:
        """Whether a module is named as a step that prepares data, and works through NumPy."""
        labels = [*self.project.dotted_path(known.module), *(each.name for each in known.ancestors)]
        uses_numpy = bool(known.module.mentioning(*operations.NUMPY_BRIDGES))
        return uses_numpy and any(map(names.is_preparing, labels))

    def has_weights(self, known: Class) -> bool:
        """Whether it builds any, or has a base that may."""
        constructor = known.method("__init__")
        is_built = constructor and "weights" in self.solver.summary(constructor).traits
        return bool(is_built) or not roles.profile(known, self.solver.extensions).is_closed

    def ends_in_numpy(self, parameter: Parameter) -> bool:
        """Whether a bare `.numpy()` or the like, outside model code, needs it on the CPU."""
        if parameter not in self._for_numpy:
            self._for_numpy[parameter] = False  # It may be recursive.
            summary = self.solver.finished(parameter[0])
            events = summary.events if summary and summary.phase != "model" else ()
            self._for_numpy[parameter] = any(self._converts(parameter, each) for each in events)
        return self._for_numpy[parameter]

    def _converts(self, parameter: Parameter, event: Event) -> bool:
        function = parameter[0]
        if isinstance(event, OnCpu | Does):
            register, value = event.operand
            is_needed = isinstance(event, OnCpu) or event.effect == "needs cpu"
            is_bare = (
                is_needed and value.kind != "distribution" and not is_detached(function, register)
            )
            is_shown = is_bare and _is_from(parameter, value)
        elif isinstance(event, Calls):
            is_shown = any(map(self.ends_in_numpy, _passed_on(parameter, event)))
        else:
            return False
        # A branch may be there for the CPU alone, or for another type.
        return is_shown and all(each.kind == "loop" for each in function.order.blocks(event.at))


def _is_from(parameter: Parameter, value: Value) -> bool:
    roots = value.roots if value.follows_device else ()
    return any((root.function, root.parameter) == parameter for root in roots)


def _is_argument(function: Function, value: Value) -> bool:
    first = int(function.takes_receiver)
    return any(root.function is function and root.parameter >= first for root in value.roots)


def _passed_on(parameter: Parameter, call: Calls) -> Iterator[Parameter]:
    given = enumerate(call.given or ())
    return ((call.callee.function, n) for n, value in given if value and _is_from(parameter, value))


def is_declared(parameter: Parameter) -> bool:
    function, number = parameter
    types = function.module.original_types(function.code.parameters[number])
    return any("tensor" in each for each in types)


def mentions_any(function: Function, words: frozenset[str]) -> bool:
    return not words.isdisjoint((*function.code.mentions, *function.code.slots))


def _handles_devices(function: Function) -> bool:
    return mentions_any(function, operations.DEVICE_AWARE)


def is_detached(function: Function, register: int | None) -> bool:
    """Whether the expression detaches its tensor, which shows that it comes from a model."""
    while isinstance(op := function.op(register), (ir.Call, ir.Attribute, ir.Item)):
        if ir.member(op) in ("detach", "data"):
            return True
        register = ir.base(op)
    return False
