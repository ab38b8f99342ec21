"""Runs functions and top-level code, and keeps what each run showed."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import libcst as cst

from devlint.flow import expressions, parameters, statements
from devlint.flow.facts import Facts, Origin, Site
from devlint.flow.frame import Call, Closure, Frame
from devlint.flow.functions import Function
from devlint.flow.library.moves import TO_CPU
from devlint.flow.project import Module, Project
from devlint.flow.project_calls import PLAIN_RESULTS
from devlint.flow.values import (
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Value,
    join_all,
    leaves,
    map_leaves,
    sequence,
    variable,
)
from devlint.source.outline import Definition
from devlint.source.text import SourceError

_MAX_NESTED_SUMMARIES = 60
_MAY_HOLD_TENSORS = re.compile(r"torch\.|nn\.|cuda|device|DEVICE|\.to\(|[Ll]oader")
_NAMES_DEVICE = re.compile(r"device|DEVICE|cuda|cpu|Tensor|numpy")
_MAX_HOPS = 3
_SHORT_FUNCTION, _LONG_FUNCTION = 25, 100  # Lines.
_LINES_PER_IMPORT = 200  # The most that is interpreted for one imported function.
_SHORT_STATEMENT = 400  # Characters.
_RETURNS = re.compile(r"\b(?:return[ \t]*[^\s#]|yield\b)")


@dataclass(frozen=True)
class Summary:
    """What a function does when nothing is known about its arguments."""

    result: Value
    parameters: dict[str, Anchor]
    leaks: bool  # Its result has an origin, so each call is worth following.
    needs_cpu_input: bool
    notable_stores: frozenset[str]  # The attributes in which it leaves an origin.
    known_stores: frozenset[str]  # And those about whose values anything is known.


class Analysis:
    """The analysis of one file. Nothing mutable is shared with that of any other."""

    evaluate = staticmethod(expressions.evaluate)

    def __init__(self, module: Module, matters: Callable[[Function], bool], hops: int = 0) -> None:
        self.facts = Facts(module)
        self.matters = matters
        self.owner = Anchor(Basis.OWNER, Evidence.TENSOR)
        self.named_devices: dict[tuple[object, str], Anchor] = {}
        self.stores: dict[tuple[Function, str], list[Value]] = {}
        self.running: set[Function] = set()
        self.placed_plates: list[Origin] = []
        self.hops = hops  # How many imports lie between the checked file and this one.
        self._lines_run = 0
        self._summaries: dict[Function, Summary | None] = {}
        self.globals: dict[tuple[Module, str], Value] = {}

    def summary(self, function: Function) -> Summary | None:
        """None for a function that is still being interpreted, or can't be."""
        if function not in self._summaries:
            size = function.definition.size
            is_over_budget = self.hops and self._lines_run + size > _LINES_PER_IMPORT
            if is_over_budget or len(self.running) >= _MAX_NESTED_SUMMARIES:
                return None
            self._lines_run += size
            self._summaries[function] = None
            self.running.add(function)
            frame = self.run(function)
            self.running.discard(function)
            self._summaries[function] = self._summarise(function, frame)
        return self._summaries[function]

    def _summarise(self, function: Function, frame: Frame) -> Summary:
        stored = [(name, value) for name in frame.stored for value in self.stores[function, name]]
        return Summary(
            frame.result,
            frame.parameters,
            any(map(carries_origin, leaves(frame.result))),
            frame.needs_cpu_input,
            frozenset(name for name, value in stored if any(map(carries_origin, leaves(value)))),
            frozenset(name for name, value in stored if _says_something(value)),
        )

    def imported_summary(self, function: Function) -> Summary | None:
        """The summary of another file's function, computed once per run and on its own."""
        if function.module is self.facts.module:
            return self.summary(function)
        project, hops = function.module.project, self.hops + 1
        if hops > _MAX_HOPS or function.definition.size > _LONG_FUNCTION:
            return None

        def compute() -> Summary | None:
            alone = Project(project.files, project.extensions)
            module = alone.add(function.module.path, function.module.outline)
            analysis = Analysis(module, self.matters, hops)
            found = analysis.summary(module.function(function.definition))
            return found and replace(found, result=map_leaves(found.result, _detached))

        return function.remember(("summary", hops), compute)

    def summary_if_useful(self, function: Function, on_device: bool = False) -> Summary | None:
        """None also for a function that leads to no finding, unless it is short and its result
        may follow a device: one that it names, or that of its arguments if they are `on_device`.
        """
        definition = function.definition
        if definition.returns in PLAIN_RESULTS or not _RETURNS.search(function.text):
            is_useful = self.matters(function)
        else:
            is_short = function.definition.size < _SHORT_FUNCTION
            may_follow = on_device or _NAMES_DEVICE.search(function.text) is not None
            is_useful = (is_short and may_follow) or self.leads_somewhere(function)
        return self.imported_summary(function) if is_useful else None

    def leads_somewhere(self, function: Function) -> bool:
        """Whether a rule could fire in the function, or in one that it mentions."""
        hops = self.hops + (function.module is not self.facts.module)
        return _leads_somewhere(function, self.matters, _MAX_HOPS - hops)

    def stores_origin(self, writer: Function, name: str) -> bool:
        summary = self.imported_summary(writer) if self.leads_somewhere(writer) else None
        return summary is not None and name in summary.notable_stores

    def run(
        self,
        function: Function,
        caller: Site | None = None,
        call: Call | None = None,
        receiver: Value | None = None,
    ) -> Frame:
        """Interpret a function, for one call or on its own."""
        frame = Frame(self, function.module, function.definition, function, caller)
        frame.call, frame.receiver = call, receiver
        for node in self._parsed(function.module, function.definition):
            if isinstance(node, cst.FunctionDef):
                self._run_body(frame, node, function.key)
        return frame

    def run_closure(self, closure: Closure, caller: Site | None, call: Call | None) -> Frame:
        outer = closure.frame
        closure.called = True
        site = caller or outer.site(closure.node)
        frame = Frame(self, outer.module, closure.unit, outer.function, site)
        frame.call, frame.enclosing, frame.closure = call, outer, closure
        self._run_body(frame, closure.node, closure.node)
        return frame

    def _run_body(self, frame: Frame, node: cst.FunctionDef | cst.Lambda, key: object) -> None:
        parameters.bind(frame, node.params, key)
        if isinstance(node, cst.Lambda):
            frame.returned.append(frame.evaluate(node.body))
        else:
            statements.run_function(frame, node.body)
        frame.result = sequence(frame.yielded, False) if frame.yielded else join_all(frame.returned)
        self._run_uncalled_closures(frame)

    def _run_uncalled_closures(self, frame: Frame) -> None:
        if frame.call is None:
            for closure in frame.closures:
                if not closure.called:
                    self.run_closure(closure, None, None)

    def run_script(self) -> None:
        """Interpret the checked file's top-level statements in order."""
        module = self.facts.module
        if module.outline.statements:
            self._run_uncalled_closures(self._run_statements(module, module.outline.statements))

    def _run_statements(self, module: Module, units: list[Definition]) -> Frame:
        frame = Frame(self, module, units[0])
        # Out of their order, statements give values but no verdicts.
        frame.catches_errors = frame.out_of_order = units is not module.outline.statements
        for unit in units:
            if not _worth_running(unit) and not self.matters(module.function(unit)):
                for name in frame.scope.values.keys() & set(unit.references):
                    frame.scope.set(name, UNKNOWN)
                continue
            frame.unit, frame.live = unit, True
            statements.run_block(frame, self._parsed(module, unit))
        return frame

    def global_value(self, module: Module, name: str) -> Value:
        """A global variable, as a function that runs at some later time sees it."""
        if (module, name) not in self.globals:
            self.globals[module, name] = UNKNOWN
            units = module.outline.names.get(name)
            if isinstance(units, list) and all(map(_worth_running, units)):
                value = self._run_statements(module, units).scope.values.get(name, UNKNOWN)
                self.globals[module, name] = _after_other_code(module, name, variable(value))
        return self.globals[module, name]

    def _parsed(self, module: Module, unit: Definition) -> list[cst.CSTNode]:
        try:
            return list(unit.tree.body)
        except SourceError:
            if module is self.facts.module and self.hops == 0:
                module.outline.verify()  # Python's own message is the better one.
                raise
            return []  # That file gets its own report.


def _leads_somewhere(function: Function, matters: Callable[[Function], bool], hops: int) -> bool:
    def compute() -> bool:
        near = sorted(function.module.reachable([function]), key=lambda each: each.key)
        if any(map(matters, near)):
            return True
        far = (callee for each in near for callee in each.imported_callees())
        return hops > 0 and any(_leads_somewhere(callee, matters, hops - 1) for callee in far)

    return function.remember(("leads somewhere", hops), compute)


def carries_origin(value: Value) -> bool:
    return bool(value.origins or value.marks) or value.kind is Kind.LOADER


def _says_something(value: Value) -> bool:
    is_blank = value.kind in (Kind.UNKNOWN, Kind.NONE) and not value.anchors
    return not is_blank or carries_origin(value)


def _worth_running(unit: Definition) -> bool:
    return len(unit.text) < _SHORT_STATEMENT or _MAY_HOLD_TENSORS.search(unit.text) is not None


def _after_other_code(module: Module, name: str, value: Value) -> Value:
    """Account for statements elsewhere in the file that move, fill or rebind a global."""
    if value.is_container and not any(leaf.origins or leaf.anchors for leaf in leaves(value)):
        return sequence([UNKNOWN], False, value.kind)
    if not (value.origins or value.is_container or value.kind in (Kind.MODULE, Kind.DEVICE)):
        return value
    text, word = module.outline.text, re.escape(name)
    if "global " in text and re.search(rf"\bglobal\b.*\b{word}\b", text):
        return UNKNOWN
    if value.is_container:
        is_filled = re.search(rf"{word}(?:\.(?:append|extend|update|set)|\[.*\]\s*=)", text)
        return UNKNOWN if is_filled else value
    if value.kind is Kind.MODULE and re.search(rf"\b{word}{TO_CPU}", text):
        return value._replace(anchors=(), origins=())
    is_model = value.kind is Kind.MODULE and not value.anchors
    if is_model and re.search(rf"\b{word}\s*(?:\.\w+\(\))*\.(?:to|cuda)\(", text):
        return value._replace(anchors=(Anchor(Basis.CHOSEN),), origins=())
    return value._replace(origins=()) if is_model else value


def _detached(value: Value) -> Value:
    """The value without its ties to the analysis that made it."""
    if value.kind in (Kind.OBJECT, Kind.FUNCTION, Kind.CLASS, Kind.NAMESPACE):
        return UNKNOWN
    data = None if value.kind is Kind.MODULE else value.data
    return value._replace(origins=(), marks=(), moved=(), items=(), exact=False, data=data)
