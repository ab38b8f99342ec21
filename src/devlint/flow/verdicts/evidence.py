"""Whether a value may be on a GPU. What its callers give it outranks what is assumed."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.flow.solver import Solver
from devlint.flow.summary import Calls, Does, Event, OnCpu, Summary
from devlint.flow.values import UNSHOWN, Anchor, Origin, Value, leaves
from devlint.knowledge import ecosystem, names, operations
from devlint.project import callers, roles, usage
from devlint.project.imports import Project
from devlint.project.symbols import Function

Parameter = tuple[Function, int]


class Evidence:
    def __init__(self, project: Project, solver: Solver) -> None:
        self.project, self.solver = project, solver
        self._on_cpu: dict[Parameter, bool] = {}
        self._for_numpy: dict[Parameter, bool] = {}
        self._data: dict[object, bool] = {}
        self._calls: dict[Function, dict[Function, list[tuple[Summary, Calls]]]] = {}

    def may_be_on_gpu(self, value: Value, is_wary: bool = False, or_cpu: bool = False) -> bool:
        """If wary, the device of an unknown value doesn't count: it may be the caller's CPU.

        With `or_cpu`, an argument counts wherever its callers have it.
        """
        anchors = [a for a in value.anchors if value.kind != "unknown" or a.shown > UNSHOWN]
        roots = [root for anchor in anchors for root in anchor.roots if root.basis != "held"]
        assumed = [root for root in roots if root.basis == "input" and not root.model_input]
        if any(self._is_running(root) for root in roots if root not in assumed):
            return True
        if or_cpu and any(root.function for root in assumed):
            return True
        return any(
            not (self._is_given_cpu((a.function, a.parameter)) if a.function else is_wary)
            for a in assumed
        )

    def is_sent_to_gpu(self, value: Value, by_model: bool = True) -> bool:
        """Whether the code shows that the value runs on the device, beyond allowing it."""
        for root in value.roots:
            is_input = root.model_input if by_model else root.is_batch
            if is_input or (root.basis in ("chosen", "owner") and self._is_running(root)):
                return True
        return False

    def _is_running(self, root: Anchor) -> bool:
        """A module hasn't moved while it is built, or if it is exported or kept on the CPU."""
        function = root.function if root.basis == "owner" else None
        phase = roles.phase(function, self.solver.extensions) if function else "model"
        if function is None or phase != "other":
            return phase != "building"
        if usage.is_used_by(function, "trace"):
            return False
        given = [value for _, value in self.arguments((function, 0))]
        return not given or not all(value.on_cpu for value in given)

    def is_cpu_test(self, function: Function) -> bool:
        """Whether it is in a file of unit tests, and names no device."""
        module, is_framed = function.module, function.module.packages & ecosystem.TEST_FRAMEWORKS
        is_tested = is_framed or "tests" in self.project.dotted_path(module)
        is_model_code = roles.phase(function, self.solver.extensions) == "model"
        return bool(is_tested) and not (is_model_code or _handles_devices(function))

    def prepares_data(self, function: Function) -> bool:
        symbol = function.outermost.owner or function.outermost
        if symbol not in self._data:
            owner = function.outermost.owner
            is_module = owner and roles.profile(owner, self.solver.extensions).is_module
            may_be = bool(symbol.name) and not is_module
            self._data[symbol] = may_be and callers.prepares_data(self.project, symbol)
        return self._data[symbol]

    def effects(self, functions: list[Function], effect: str) -> Iterator[tuple[Summary, Does]]:
        for outer in dict.fromkeys(each.outermost for each in functions):
            for summary in self.solver.summary(outer).with_closures():
                for event in summary.events:
                    if isinstance(event, Does) and event.effect == effect:
                        yield summary, event

    def is_left_to_caller(self, origin: Origin) -> bool:
        """Whether some caller moves or registers this result, and so expects it on the CPU."""
        found = map(self.solver.summary, callers.possible_callers(self.project, origin.function))
        settled = (each for outer in found for s in outer.with_closures() for each in s.settled)
        return any(origin in (each, each.source) for each in settled)

    def has_unseen_users(self, function: Function) -> bool:
        """Whether the project names it, other than in the calls that its own file shows."""
        name, home = function.name, function.module
        is_private = name.startswith("_") or function.outermost is not function
        others = () if is_private else self.project.holding(home, [name])
        for module in (*self.project.users(function.owner or function, name), *others):
            if module is not home and module.mentioning(name):
                return True
        for user in filter(None, map(self.solver.finished, home.functions())):
            followed = {e.at for e in user.events if isinstance(e, Calls) and e.given is not None}
            if not callers.mentions(user.function, name) <= followed:
                return True
        return False

    def given(self, anchor: Anchor) -> Iterator[Value]:
        """What the project's calls pass for a parameter, directly or through their own."""
        pending = [(anchor.function, anchor.parameter)] if anchor.function else []
        seen = set(pending)
        for parameter in pending if not anchor.depth else ():
            if parameter[1] == parameter[0].takes_receiver:
                yield from self._handed_on(parameter[0])
            for _, value in self.arguments(parameter):
                yield value
                path = value.path
                if path and path.function and not path.depth:
                    pending += {(path.function, path.parameter)} - seen
                    seen.add((path.function, path.parameter))

    def _handed_on(self, function: Function) -> Iterator[Value]:
        """Constants that unseen code is given to call it with, as in `partial(function, 0.5)`."""
        for caller in callers.possible_callers(self.project, function):
            for summary in self.solver.summary(caller).with_closures():
                for at, op in enumerate(summary.function.code.ops):
                    if op[0] == "call" and op[3] and summary.value(op[3][0], at).data is function:
                        given = (summary.value(each, at) for each in op[3][1:2])
                        yield from (each for each in given if each.kind == "plain")

    def arguments(self, parameter: Parameter) -> Iterator[tuple[Summary, Value]]:
        """Each caller in the project, with what it passes."""
        function, number = parameter
        for caller in callers.possible_callers(self.project, function):
            if caller not in self._calls:
                found = self._calls[caller] = {}
                for summary in self.solver.summary(caller).with_closures():
                    for event in summary.events:
                        if isinstance(event, Calls) and event.given:
                            found.setdefault(event.callee.data, []).append((summary, event))
            for summary, event in self._calls[caller].get(function, ()):
                if event.given and (value := event.given[number]):
                    yield summary, value

    def _is_given_cpu(self, start: Parameter) -> bool:
        """Whether it has callers, and none of them gives it a value that may be elsewhere."""
        leads_to: dict[Parameter, Parameter | None] = {start: None}
        pending = [start]
        while pending:
            parameter: Parameter | None = pending.pop()
            further = None
            if parameter and parameter not in self._on_cpu:
                further = self._depends_on(parameter)
            elif parameter and self._on_cpu[parameter]:
                continue
            if further is None:
                while parameter:
                    self._on_cpu[parameter], parameter = False, leads_to[parameter]
                return False
            for each in further:
                if each not in leads_to:
                    leads_to[each] = parameter
                    pending.append(each)
        self._on_cpu.update(dict.fromkeys(leads_to, True))
        return True

    def _depends_on(self, parameter: Parameter) -> list[Parameter] | None:
        """The callers' parameters that have to be on the CPU as well, or None if it may not be."""
        if parameter[1] == 0 and parameter[0].takes_self:
            return None
        if self._ends_in_numpy(parameter):
            return []
        function, further, is_called = parameter[0], [], False
        is_model_code = roles.phase(function.outermost, self.solver.extensions) == "model"
        is_expected = is_model_code or self._expects_gpu(parameter)
        # Where the callers in sight may be all there are, one of them has to show a device.
        is_public = _is_declared(parameter) and not names.is_private(function.name)
        is_closed = not is_expected or not (is_public or is_model_code)
        for caller, given in self.arguments(parameter):
            is_called |= caller.function is not parameter[0] and given.kind != "none"
            for value in leaves(given) if caller.phase != "data" else ():
                if value.on_cpu or value.cpu_origins or value.kind in ("plain", "none", "array"):
                    if not value.may_be_placed:
                        continue
                if not (value.anchors or is_closed):
                    return None
                for root in value.roots:
                    if is_closed and root.basis == "held":
                        continue
                    if root.basis != "input" or root.model_input or not root.function:
                        return None
                    further.append((root.function, root.parameter))
        return further if is_called or not is_expected else None

    def _expects_gpu(self, parameter: Parameter) -> bool:
        """Whether anything but a caller suggests that the argument may be on a device."""
        function = parameter[0].outermost
        if function.name == "__getitem__":  # No search finds its callers, and it serves data.
            return False
        if _handles_devices(parameter[0]):
            return True
        if function is not parameter[0]:  # A callback gets whatever its maker's code gives it.
            is_aware = _handles_devices(function) and not names.is_test(function.name)
            return is_aware or _is_declared(parameter)
        if any(map(names.is_data_module, self.project.dotted_path(function.module))):
            return False
        if _is_declared(parameter):
            return True
        if function.owner is None:
            return not names.is_private(function.name)
        is_called_like_model = function.name in names.RUNNING_METHODS
        is_module = roles.profile(function.owner, self.solver.extensions).is_module
        return (
            is_called_like_model or is_module or any(map(_handles_devices, function.owner.methods))
        )

    def _ends_in_numpy(self, parameter: Parameter) -> bool:
        """Whether a bare `.numpy()` or the like, outside model code, needs it on the CPU."""
        if parameter not in self._for_numpy:
            self._for_numpy[parameter] = False  # It may be recursive.
            summary = self.solver.finished(parameter[0])
            events = summary.events if summary and summary.phase != "model" else ()
            self._for_numpy[parameter] = any(self._converts(parameter, each) for each in events)
        return self._for_numpy[parameter]

    def _converts(self, parameter: Parameter, event: Event) -> bool:
        function = parameter[0]

        def is_from_it(value: Value) -> bool:
            roots = value.roots if value.follows_device else ()
            return any((root.function, root.parameter) == parameter for root in roots)

        if isinstance(event, OnCpu | Does):
            register, value = event.operand
            is_needed = isinstance(event, OnCpu) or event.effect == "needs cpu"
            is_bare = (
                is_needed and value.kind != "distribution" and not is_detached(function, register)
            )
            is_shown = is_bare and is_from_it(value)
        elif isinstance(event, Calls):
            passed = [n for n, value in enumerate(event.given or ()) if value and is_from_it(value)]
            is_shown = any(self._ends_in_numpy((event.callee.data, n)) for n in passed)
        else:
            return False
        # A branch may be there for the CPU alone, or for another type.
        return is_shown and all(each.kind == "loop" for each in function.order.blocks(event.at))


def _is_declared(parameter: Parameter) -> bool:
    return any("tensor" in each for each in parameter[0].code.parameters[parameter[1]].types)


def _handles_devices(function: Function) -> bool:
    return not operations.DEVICE_AWARE.isdisjoint((*function.code.mentions, *function.code.slots))


def is_detached(function: Function, register: int | None) -> bool:
    """Whether the expression detaches its tensor, which shows that it comes from a model."""
    while (op := function.op(register))[0] in ("call", "attribute", "item"):
        if op[2] in ("detach", "data"):
            return True
        register = op[1]
    return False
