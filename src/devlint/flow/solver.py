"""Gives each function its summary, on demand and once.

A summary never depends on which function was asked about first: a recursive group is always
iterated from the empty summary, starting at the member that comes first in the project.

An attribute is the join of what its class's methods store.
"""

from __future__ import annotations

import sys

from devlint.flow.joins import join_all, sequence
from devlint.flow.summary import Call, Calls, Summary
from devlint.flow.transfer import control, dispatch, parameters
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import MAX_SET, UNBOUND, Value, widenings
from devlint.project.files import Files
from devlint.project.roles import Extensions
from devlint.project.symbols import Function

_ROUNDS = 2  # And one more if a file's top level is in the group, as its globals take one.
_MAX_STACK = 200


class _TooDeep(Exception):
    """Unwinds the stack, so that a function far down a chain of calls is solved first."""


class Solver:
    run = staticmethod(dispatch.run)

    def __init__(self, files: Files, extensions: Extensions) -> None:
        self.files, self.extensions = files, extensions
        self._open: dict[Function, int] = {}  # Tarjan's stack, with each one's position.
        self._drafts: dict[Function, Summary] = {}
        self._lowest = sys.maxsize  # The lowest position that the current work has led back to.
        self._depth = 0
        self._unwound: set[Function] = set()

    def summary(self, function: Function) -> Summary:
        known: tuple[Summary, int] | None = function.module.memo.get(function)
        if known:
            self.files.used |= known[1]
            return known[0]
        if function in self._open:
            self._lowest = min(self._lowest, self._open[function])
            return self._drafts.get(function) or Summary(function)
        if not self._open:
            return self._from_the_top(function)
        if self._depth >= _MAX_STACK and function not in self._unwound:
            raise _TooDeep(function)
        return self._solve(function)

    def _from_the_top(self, function: Function) -> Summary:
        pending = [function]
        while pending:
            try:
                if pending[-1] not in pending[-1].module.memo:
                    self._solve(pending[-1])
                pending.pop()
            except _TooDeep as deep:
                pending += deep.args
                self._unwound.update(self._open)
                self._open, self._drafts, self._lowest, self._depth = {}, {}, sys.maxsize, 0
        self._unwound.clear()
        return self.summary(function)

    def _solve(self, function: Function) -> Summary:
        position, lowest, used = len(self._open), self._lowest, self.files.used
        self.files.used = 0
        try:
            self._visit(function)
            if self._lowest == position:
                self._iterate(function, position)
            is_final = self._lowest >= position
            while is_final and len(self._open) > position:
                member, _ = self._open.popitem()
                member.module.memo[member] = (self._drafts.pop(member), self.files.used)
            self._lowest = lowest if is_final else min(lowest, self._lowest)
        finally:
            self.files.used |= used
        return self.summary(function)

    def _visit(self, function: Function) -> None:
        self._open[function], self._lowest = len(self._open), sys.maxsize
        self._depth += 1
        self._drafts[function] = self._summarise(Frame(self, function))
        self._depth -= 1

    def _iterate(self, root: Function, position: int) -> None:
        rounds, members = 1, set[Function]()
        widenings["recursion"] += 1
        while self._lowest == position:
            group = list(self._open)[position:]
            members.update(group)
            first = min(group, key=lambda member: member.key)
            if first is not root:
                root, rounds = first, 0
                self._drafts = {f: draft for f, draft in self._drafts.items() if f not in members}
            elif rounds >= _ROUNDS + any(not member.index for member in group):
                break
            for _ in group:
                self._open.popitem()
            self._visit(root)
            rounds += 1
        for member in members.difference(self._open):
            self._drafts.pop(member, None)

    def finished(self, function: Function) -> Summary | None:
        """The summary of any function, even a nested one, unless its `def` is never reached."""
        family = self.summary(function.outermost).with_closures()
        return next((each for each in family if each.function is function), None)

    def closure(self, outer: Frame, function: Function) -> Summary:
        """A nested function is solved with the variables around it, when it is first called."""
        frame: Frame | None = outer
        while frame and frame.function.index != function.code.parent:
            frame = frame.enclosing
        if frame is None:  # It has left the function that made it.
            return self.finished(function) or Summary(function)
        closures = frame.summary.closures
        if function not in closures:
            frame.uncalled.pop(function, None)
            closures[function] = Summary(function)
            closures[function] = self._summarise(Frame(self, function, frame))
            frame.traits.update(closures[function].traits)
            frame.summary.late_reads.update(closures[function].late_reads)
        return closures[function]

    def _summarise(self, frame: Frame) -> Summary:
        code, summary = frame.function.code, frame.summary
        if code.start:
            dispatch.run(frame, 0, code.start)
        parameters.bind(frame)
        dispatch.run(frame, code.start, len(code.ops))
        if frame.live:
            control.finish(frame)
        if frame.yielded or len(summary.results) > MAX_SET:
            results = join_all([value for _, value in summary.results])
            summary.results = [((), sequence(frame.yielded, False) if frame.yielded else results)]
        for function, at in list(frame.uncalled.items()):
            given = [None] * len(self.closure(frame, function).parameters)
            frame.events.append(Calls(at, Value("function", data=function), Call([], ()), given))
        if not frame.function.index:
            summary.stores = _globals(frame)
        return summary


def _globals(top: Frame) -> dict[str, Value]:
    """What the top of a file leaves for its functions."""
    found = {name: top.registers[slot] for name, slot in top.slot_of.items()}
    calls = (each for each in top.events if isinstance(each, Calls) and each.given is not None)
    for call in (each for each in calls if each.callee.function.module is top.module):
        for name in call.callee.function.code.mentions:
            # A script often ends by loading the best model into the variable that it has trained.
            last = found.get(name, UNBOUND)
            if last.kind == "unknown" and not (last is UNBOUND or last.anchors or last.origins):
                earlier = top.summary.value(top.slot_of[name], call.at)
                found[name] = earlier if earlier.kind == "module" else last
    return {name: value for name, value in found.items() if value is not UNBOUND}
