"""Whether a value may be on a GPU. What its callers give it outranks what is assumed."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.flow.solver import Solver
from devlint.flow.summary import Calls, Does, Summary
from devlint.flow.values import UNSHOWN, Anchor, Origin, Value, leaves
from devlint.flow.verdicts.intent import Intent, Parameter, is_declared, mentions_any
from devlint.knowledge import ecosystem, names, operations
from devlint.project import callers, roles, usage
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function


class Evidence:
    def __init__(self, project: Project, solver: Solver) -> None:
        self.project, self.solver = project, solver
        self.intent = Intent(project, solver)
        self._on_cpu: dict[bool, dict[Parameter, bool]] = {False: {}, True: {}}
        self._data: dict[object, bool] = {}
        self._calls: dict[callers.Search, dict[Function, list[tuple[Summary, Calls]]]] = {}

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
        if any(not each.function for each in assumed) and not is_wary:
            return True
        parameters = [(each.function, each.parameter) for each in assumed if each.function]
        open_ = [each for each in parameters if not self._is_given_cpu(each)]
        # Beside an argument that is on the CPU, one that no caller gives is no sign of a GPU.
        return bool(open_) and (open_ == parameters or not all(map(self._is_omitted, open_)))

    def _is_omitted(self, parameter: Parameter) -> bool:
        return all(value.kind == "none" for _, value in self.arguments(parameter))

    def is_sent_to_gpu(self, value: Value, by_model: bool = True) -> bool:
        """Whether the code shows that the value runs on the device, beyond allowing it."""
        for root in value.roots:
            is_input = root.model_input if by_model else root.is_batch
            if is_input or (root.basis in ("chosen", "owner") and self._is_running(root)):
                return True
        return False

    def is_guessed(self, value: Value) -> bool:
        """Whether its device is only taken to be that of what unseen code was given, or named."""
        if value.is_from_unseen_code:
            return True
        rest = tuple([root for root in value.roots if not root.is_guessed])
        is_named = any(root.is_guessed for root in value.roots)
        return is_named and not self.is_sent_to_gpu(Value(anchors=rest))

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
        if not self.is_test_code(function):
            return False
        is_model_code = roles.phase(function, self.solver.extensions) == "model"
        users = function.module.functions() if is_model_code else [function]
        return not any(mentions_any(each, operations.NAMING_DEVICES) for each in users)

    def is_test_code(self, function: Function) -> bool:
        is_framed = function.module.packages & ecosystem.TEST_FRAMEWORKS
        return bool(is_framed) or "tests" in self.project.dotted_path(function.module)

    def prepares_data(self, function: Function) -> bool:
        symbol = function.outermost.owner or function.outermost
        if symbol not in self._data:
            self._data[symbol] = bool(symbol.name) and self._is_data_code(symbol)
        return self._data[symbol]

    def _is_data_code(self, symbol: Function | Class) -> bool:
        if isinstance(symbol, Class) and roles.profile(symbol, self.solver.extensions).is_module:
            if self.intent.has_weights(symbol):
                return False
            if self.intent.is_host_transform(symbol):
                return True
        return callers.prepares_data(self.project, symbol)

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

    def given(self, anchor: Anchor) -> Iterator[Value]:
        """What the project's calls pass for a parameter, directly or through their own."""
        pending = [(anchor.function, anchor.parameter)] if anchor.function else []
        seen = set(pending)
        for parameter in pending if not anchor.depth else ():
            for _, value in self.arguments(parameter):
                yield value
                path = value.path
                if path and path.function and not path.depth:
                    pending += {(path.function, path.parameter)} - seen
                    seen.add((path.function, path.parameter))

    def arguments(self, parameter: Parameter) -> Iterator[tuple[Summary, Value]]:
        """Each caller in the project, with what it passes."""
        function, number = parameter
        for summary, event in self.calls(function):
            if event.given and (value := event.given[number]):
                yield summary, value

    def calls(self, function: Function) -> Iterator[tuple[Summary, Calls]]:
        for search in callers.searches(self.project, function):
            if search not in self._calls:
                found = self._calls[search] = {}
                for outer in map(self.solver.summary, search.functions()):
                    for summary, event in ((s, e) for s in outer.with_closures() for e in s.events):
                        if isinstance(event, Calls) and event.given is not None:
                            found.setdefault(event.callee.function, []).append((summary, event))
            yield from self._calls[search].get(function, ())

    def _is_given_cpu(self, start: Parameter) -> bool:
        """Whether it has callers, and none of them gives it a value that may be elsewhere."""
        # What its own code says outranks what is only assumed about its callers' arguments.
        is_wary = self.intent.expects_cpu(start)
        on_cpu = self._on_cpu[is_wary]
        leads_to: dict[Parameter, Parameter | None] = {start: None}
        pending = [start]
        while pending:
            parameter: Parameter | None = pending.pop()
            further = None
            if parameter and parameter not in on_cpu:
                further = self._depends_on(parameter, is_wary)
            elif parameter and on_cpu[parameter]:
                continue
            if further is None:
                while parameter:
                    on_cpu[parameter], parameter = False, leads_to[parameter]
                return False
            for each in further:
                if each not in leads_to:
                    leads_to[each] = parameter
                    pending.append(each)
        on_cpu.update(dict.fromkeys(leads_to, True))
        return True

    def _depends_on(self, parameter: Parameter, is_wary: bool) -> list[Parameter] | None:
        """The callers' parameters that have to be on the CPU as well, or None if it may not be."""
        if parameter[1] == 0 and parameter[0].takes_self:
            return None
        if self.intent.ends_in_numpy(parameter):
            return []
        function, further, is_called = parameter[0], [], False
        is_model_code = roles.phase(function.outermost, self.solver.extensions) == "model"
        is_expected = is_model_code or (not is_wary and self.intent.expects_gpu(parameter))
        # Where the callers in sight may be all there are, one of them has to show a device.
        is_public = is_declared(parameter) and not names.is_private(function.name)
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
