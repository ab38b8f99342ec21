"""What the project's calls pass to a function, and so whether a value is shown to be on a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from devlint.flow.solver import Solver
from devlint.flow.substitution import Binding
from devlint.flow.summary import Call, Calls, Does, Effect, Summary
from devlint.flow.transfer import project_calls
from devlint.flow.transfer.objects import Objects
from devlint.flow.values import UNKNOWN, Anchor, Value
from devlint.project import constructions, roles, usage
from devlint.project.callers import Search, searches
from devlint.project.imports import Project
from devlint.project.iteration import grouped
from devlint.project.symbols import Function

Parameter = tuple[Function, int]


class Callers:
    def __init__(self, project: Project, solver: Solver) -> None:
        self.project, self.solver = project, solver
        self._calls: dict[Search, dict[Function, list[tuple[Summary, Calls]]]] = {}

    def calls(self, function: Function) -> Iterator[tuple[Summary, Calls]]:
        for search in searches(self.project, function):
            if search not in self._calls:
                outers = map(self.solver.summary, search.functions())
                events = ((s, e) for o in outers for s in o.with_closures() for e in s.events)
                calls = ((s, e) for s, e in events if isinstance(e, Calls) and e.given is not None)
                self._calls[search] = grouped((e.callee.function, (s, e)) for s, e in calls)
            yield from self._calls[search].get(function, ())

    def bind(self, caller: Summary, function: Function, given: Sequence[Value | None]) -> Binding:
        """Puts the function's values into the caller's terms."""
        return Objects(self.solver, {}, caller).bind(function, given)

    def arguments(self, parameter: Parameter) -> Iterator[tuple[Summary, Value]]:
        """Each caller in the project, with what it passes."""
        function, number = parameter
        for summary, event in self.calls(function):
            if event.given and (value := event.given[number]):
                yield summary, value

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

    def constructions(self, constructor: Function) -> Iterator[tuple[Summary, int, list[Value]]]:
        """Each call that builds the class, with what each parameter gets there."""
        known, defaults = constructor.owner, self.solver.summary(constructor).defaults
        for module in self.project.users(known) if known else ():
            for function, at, op in constructions.calls(module).get(known, ()):
                if caller := self.solver.finished(function):
                    call = Call.of(op, partial(caller.value, at=at))
                    matched = project_calls.match(constructor, call, UNKNOWN)
                    given = zip(matched, defaults, strict=True)
                    yield caller, at, [each or default or UNKNOWN for each, default in given]

    def effects(self, functions: list[Function], effect: Effect) -> Iterator[tuple[Summary, Does]]:
        for outer in dict.fromkeys(each.outermost for each in functions):
            for summary in self.solver.summary(outer).with_closures():
                for event in summary.events:
                    if isinstance(event, Does) and event.effect == effect:
                        yield summary, event

    def is_sent_to_gpu(self, value: Value, by_model: bool = True) -> bool:
        """Whether it was moved, is a model's weight or, with `by_model`, is a model's input."""
        for root in value.roots:
            is_input = root.model_input if by_model else root.is_batch
            if is_input or (root.basis in ("chosen", "owner") and self.has_moved(root)):
                return True
        return False

    def is_guessed(self, value: Value) -> bool:
        """Whether it is the result of unseen code, or of something only named like a model."""
        if value.is_from_unseen_code:
            return True
        rest = tuple([root for root in value.roots if not root.is_guessed])
        is_named = any(root.is_guessed for root in value.roots)
        return is_named and not self.is_sent_to_gpu(Value(anchors=rest))

    def has_moved(self, root: Anchor) -> bool:
        """False for a module that is being built or exported, or that callers keep on the CPU."""
        function = root.function if root.basis == "owner" else None
        phase = roles.phase(function, self.solver.extensions) if function else "model"
        if function is None or phase != "other":
            return phase != "building"
        if usage.is_used_by(function, "trace"):
            return False
        given = [value for _, value in self.arguments((function, 0))]
        return not given or not all(value.on_cpu for value in given)
