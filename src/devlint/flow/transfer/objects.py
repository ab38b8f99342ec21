"""The attributes of objects: the join of what their class's methods store."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from devlint.flow import paths, values
from devlint.flow.joins import join_all, sequence
from devlint.flow.substitution import Binding
from devlint.flow.summary import Summary
from devlint.flow.values import MANY, UNKNOWN, UNSHOWN, Value
from devlint.knowledge import layers, operations
from devlint.project import roles
from devlint.project.symbols import Class, Function


class Summaries(Protocol):
    extensions: roles.Extensions

    def summary(self, function: Function) -> Summary: ...


class Member(NamedTuple):
    """What the structure of a class says about one of its attributes."""

    method: Function | None
    is_registered: bool
    builders: list[Function]  # The constructor comes first.
    late_writers: list[Function]


def member(solver: Summaries, known: Class, name: str) -> Member:
    found: Member | None = known.memo.get((name,))
    if found is None:
        profile = roles.profile(known, solver.extensions)
        writers, constructor = profile.writers(name), known.method("__init__")
        builders = [each for each in writers if each.name in profile.building]
        late = [each for each in writers if each.name not in profile.building]
        if constructor and builders:
            builders = [constructor, *(each for each in builders if each is not constructor)]
        is_weight = name in profile.registered or (name in layers.WEIGHT_NAMES and not writers)
        found = Member(known.method(name), is_weight and profile.is_module, builders, late)
        known.memo[name,] = found
    return found


class Objects:
    """Reads attributes on behalf of one function."""

    def __init__(self, solver: Summaries, known: paths.Paths, reader: Summary) -> None:
        self.solver, self.known, self.reader = solver, known, reader

    def bind(
        self,
        function: Function,
        given: Sequence[Value | None],
        outer: Binding | None = None,
        around: Sequence[Value] = (),
    ) -> Binding:
        """`around` has the arguments of the call that made a closure."""
        outer = self.bind(function.outermost, around) if around else outer
        return Binding(function, given, self.known, self.attribute, outer)

    def attribute(self, holder: Value, name: str) -> Value:
        kind, known = holder.kind, holder.data
        if type(known) is Class and kind != "class":
            found = member(self.solver, known, name)
            if found.method is None:
                return self.stored(holder, name, found)
            if found.method.is_property:
                results = self.solver.summary(found.method).results
                return self.bind(found.method, [holder])(join_all([each for _, each in results]))
            receiver = (holder,) if found.method.takes_self else ()
            return Value("function", items=receiver, data=found.method)
        if kind == "module" and name == "module" and holder.items and values.is_parallel(holder):
            return holder.items[0].like(holder)
        if kind == "module" and name.startswith(("weight", "bias")):
            is_own = type(known) is values.Layer and name in layers.WEIGHT_NAMES
            return holder.placed_like()._replace(data=values.PARAMETER if is_own else None)
        if kind == "module":
            return UNKNOWN
        if name in operations.TENSOR_ATTRIBUTES and holder.evidence > UNSHOWN:
            return holder._replace(data=None)
        if kind != "unknown" or not (holder.origins or holder.anchors):
            return UNKNOWN
        if holder.alias and holder.alias.basis == "held" and not holder.origins:
            return self.held(holder, name)
        # Outside a model, an object's tensors are as likely to be settings as data.
        is_data = self.reader.phase == "model" or all(a.moved_whole for a in holder.anchors)
        if is_data or holder.origins:
            made = paths.part_of(self.known, holder, ("attribute", name))
            return made._replace(marks=()) if made.marks else made
        return self.held(holder, name)

    def held(self, holder: Value, name: str) -> Value:
        """`holder.name` as a path from a parameter, with nothing assumed about its device."""
        path, step = holder.path, ("attribute", name)
        return values.anchored(paths.extend(self.known, path, step, "held")) if path else UNKNOWN

    def stored(self, holder: Value, name: str, found: Member) -> Value:
        if found.is_registered:
            return holder.placed_like()
        value = self.built(holder, name, found)
        if not found.late_writers:
            return self.held(holder, name) if value is None else value
        # What the other methods store is left as a path, which keeps their summaries apart.
        self.reader.late_reads.add(name)
        held = self.held(holder, name)
        return held if value is None else self._or_later(value, held)

    def _or_later(self, value: Value, held: Value) -> Value:
        """Either what the constructor has stored, or what another method stores later."""
        if value.is_container:
            if value.exact and value.items and value.kind == "sequence":
                steps = (("item", at) for at in range(len(value.items)))
                parts = (paths.part_of(self.known, held, step) for step in steps)
                return sequence([*map(self._or_later, value.items, parts)])
            later = paths.part_of(self.known, held, ("item", None))
            items = [self._or_later(item, later) for item in value.items] or [later]
            return sequence(items, False, value.kind)
        if value.kind == "plain" or not (value.kind != "unknown" or value.origins or value.anchors):
            return values.doubted(held)
        anchors = values.union(value.anchors, held.anchors)
        return value._replace(anchors=anchors, ref=None, alias=held.alias)

    def built(self, holder: Value, name: str, found: Member) -> Value | None:
        """What setting the object up leaves in the attribute, if anything is known."""
        fields = holder.known_class.code.variables if holder.exact and not found.builders else ()
        if name in fields[: len(holder.items)]:
            is_record = holder.known_class.method("__init__") is None and not found.late_writers
            return holder.items[fields.index(name)] if is_record else None
        for builder in found.builders:
            if builder is self.reader.function:
                continue
            summary = self.solver.summary(builder)
            value = summary.stores.get(name)
            if value is None or (value.kind == "none" and builder is not found.builders[-1]):
                continue
            has_arguments = holder.exact and builder.name == "__init__" and not found.late_writers
            if value.path and value.kind == "unknown" and not has_arguments:
                return None  # A parameter of the constructor, which each instance decides.
            value = without_settled(value, summary)
            if _is_submodule(value):
                return value.like(holder)
            is_known = has_arguments or value.origins or value.has_basis("chosen", "owner")
            if value.kind == "unknown" and not is_known:
                return UNKNOWN
            if value.anchors or value.items or value.alias:
                given: list[Value | None] = [UNKNOWN] * len(builder.code.parameters)
                given[: len(holder.items) * has_arguments] = holder.items * has_arguments
                given[0] = holder
                read = partial(self._read_in_init, holder)
                value = Binding(builder, given, self.known, read)(value)
            return values.variable(value)
        return None

    def _read_in_init(self, built: Value, holder: Value, name: str) -> Value:
        """In `self.b = self.a`, the `self.a` stays a path, and its value isn't looked up."""
        return (self.held if holder.data is built.data else self.attribute)(holder, name)


def _is_submodule(value: Value) -> bool:
    anchors = value.anchors
    is_owned = len(anchors) == 1 and anchors[0].basis == "owner" and not anchors[0].sources
    has_weights = value.rank == MANY or value.kind == "tensor"
    return is_owned and has_weights and not value.origins and value.alias is None


def without_settled(value: Value, maker: Summary) -> Value:
    """A model may be on any device once the function that built it passes it to unknown code."""

    def change(leaf: Value) -> Value:
        is_gone = any(o.cause == "layer" and o.identity in maker.settled for o in leaf.origins)
        return leaf._replace(origins=()) if is_gone else leaf

    return values.map_leaves(value, change)
