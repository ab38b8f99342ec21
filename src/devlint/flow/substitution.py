"""Puts one call's arguments in place of a function's parameter paths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from devlint.flow import paths, values
from devlint.flow.joins import holding, join
from devlint.flow.placement import broadcast_rank, combine
from devlint.flow.summary import Test
from devlint.flow.values import UNKNOWN, Anchor, Origin, Value, derive, doubted, leaves, union
from devlint.knowledge import operations
from devlint.project.symbols import Function

Attribute = Callable[[Value, str], Value]
_WITHOUT_PLACE = frozenset({"plain", "none", "flag", "dtype", "library", "function", "class"})
_DECIDED = frozenset({"tensor", "device", "sequence", "mapping", "module", "object", "array"})


class Binding:
    """Rewrites the callee's values in the caller's terms.

    A parameter whose entry in `given` is None keeps its anchors, and so what is assumed about it.
    """

    def __init__(
        self,
        function: Function,
        given: Sequence[Value | None],
        known: paths.Paths,
        attribute: Attribute,
        outer: Binding | None = None,
    ) -> None:
        self.function, self.given, self.outer = function, given, outer
        self._known, self._attribute = known, attribute
        self.ruled_out: set[Anchor] = set()  # Devices that only other arguments lead to.
        self._found: dict[Anchor, Value | None] = {}

    def lookup(self, anchor: Anchor) -> Value | None:
        """The argument at a path, or None if the path isn't one that is bound here."""
        if anchor.function is not self.function:
            return self._of_receiver(anchor) or (self.outer.lookup(anchor) if self.outer else None)
        if anchor.parent is None:
            return self.given[anchor.parameter]
        if anchor not in self._found:
            whole = self.lookup(anchor.parent)
            found = whole and self._step(whole, anchor.step)
            if found and anchor.variable and len(found.origins) == 1:
                found = named_batch(found, self.function, *anchor.variable)
            self._found[anchor] = found
        return self._found[anchor]

    def _of_receiver(self, anchor: Anchor) -> Value | None:
        """A plain object holds the device that its constructor was given."""
        receiver = self.given[0] if self.given and self.function.takes_self else None
        if not (receiver and receiver.kind == "object" and receiver.exact) or anchor.depth:
            return None
        init = receiver.known_class.method("__init__") if anchor.basis == "chosen" else None
        return receiver.items[anchor.parameter] if init and anchor.function is init else None

    def _step(self, whole: Value, step: tuple[Any, ...]) -> Value:
        name, kind = step[0], whole.kind
        if name == "attribute":
            return self._attribute(whole, step[1])
        if name == "new":  # Made on this device. Without one, that is the CPU.
            return Value("device", origins=whole.origins) if kind == "none" else whole
        if name == "or":
            return self(step[1]) if kind == "none" else whole
        if name in ("device", "named"):
            return self._attribute(whole, "device") if kind == "object" else whole
        if name == "each":
            found = paths.element(self._known, whole, step[1:])
            if found.kind == "loader" and found.exact:
                role = paths.batch_role(found._replace(alias=None))
                return paths.batch(found, Origin("batch", step[1], step[2], "", role))
            return found
        if whole.is_container:
            return paths.item_of(whole, step[1])
        if kind == "unknown":
            rank = None if step[1] is None else values.ASSUMED
            return paths.part_of(self._known, whole, step, rank)
        return paths.element(self._known, whole, (None, 0))

    def __call__(self, value: Value) -> Value:
        if value.items and value.kind != "module":
            value = holding(value, tuple(map(self, value.items)))
        alias = value.alias
        given = alias and self.lookup(alias)
        if given is None and not value.anchors:
            return value
        if given and alias is value.ref and not (value.origins or value.marks or value.moved):
            if given.anchors or given.kind not in ("unknown", "plain") or value.kind != "device":
                if given.kind != "unknown" or value.kind in ("unknown", "plain"):
                    return given if given.kind != "none" or not given.origins else doubted(UNKNOWN)
        if given and value.kind == "unknown" and value.evidence == values.REFUTED and value.anchors:
            # A tensor doesn't get past the test that this did.
            if given.evidence >= values.LIKELY or given.origins:
                return Value(origins=value.origins, rank=value.rank, marks=value.marks)
        made = self._placed(value)
        if given and given.is_container and value.kind == "unknown":
            return join(given, made) if made.origins or made.marks else doubted(given)
        if given and (given.marks or given.alias):
            made = made._replace(marks=union(made.marks, given.marks), alias=given.alias)
        if given and given.kind in ("module", "loader", "object") and value.kind == "unknown":
            made = made._replace(kind=given.kind, data=given.data, items=given.items)
        return made

    def _placed(self, value: Value) -> Value:
        """The value, on the device that the arguments behind its anchors share."""
        found: list[Value] = []
        is_bound = is_derived = False
        moved = [origin for origin in value.moved if isinstance(origin, Origin)]
        for anchor in value.moved:
            if isinstance(anchor, Anchor) and (given := self.lookup(anchor)):
                moved += [origin for leaf in leaves(given) for origin in leaf.origins]
        for anchor in value.anchors:
            is_derived = is_derived or bool(anchor.sources)
            for root in anchor.sources or (anchor,):
                given = values.NONE if root in self.ruled_out else self.lookup(root)
                is_bound = is_bound or given is not None
                if given is None or (root.basis == "chosen" and _is_unplaced(given)):
                    kind: values.Kind = "tensor" if root.basis in ("chosen", "owner") else "unknown"
                    found.append(Value(kind, (root,), rank=values.ASSUMED))
                    continue
                for leaf in leaves(given):
                    if leaf.cpu_origins and values.UNSEEN in anchor.sources:  # That may move it.
                        found.append(leaf._replace(origins=()))
                    elif leaf.kind == "device":
                        found.append(leaf.placed_like(rank=value.rank))
                    elif leaf.kind not in _WITHOUT_PLACE and leaf.kind != "object":
                        found.append(leaf)
        if not (is_bound or value.moved) and (value.ref is None or value.ref.function):
            return value
        for at, each in enumerate(found) if moved else ():
            found[at] = each._replace(origins=tuple(o for o in each.origins if o not in moved))
        kind, rank = value.kind, value.rank
        if kind == "unknown" and value.anchors and not (found or is_derived or value.origins):
            return values.NUMBER if value.evidence <= values.LIKELY else UNKNOWN
        if len(found) > 1:  # What is known about one of them holds for all.
            found = [v for v in found if v.anchors or v.origins or v.on_cpu or v.rank != 0] or found
        place = combine(found, None) if len(found) > 1 else found[0] if found else UNKNOWN
        anchors = place.anchors
        if not (anchors or any(v.cpu_origins or v.on_cpu for v in found)):
            anchors = union((), [anchor for v in found for anchor in v.anchors])
        if rank == values.GIVEN and is_bound:
            rank = broadcast_rank(found)
        elif rank == values.ASSUMED and place.origins and not value.origins:
            rank = None
        ref = None
        if kind == "unknown" and not is_derived and place.kind in ("tensor", "array"):
            kind = place.kind if is_bound else kind
        if kind == "unknown" and anchors:
            given_evidence = place.evidence if is_bound and not is_derived else values.UNSHOWN
            ref = derive(anchors, max(value.evidence, given_evidence, values.UNSHOWN))
            anchors = (ref,)
        placed = (kind, anchors, union(value.origins, place.origins), rank, value.dtype)
        on_cpu = value.on_cpu or place.on_cpu
        rest = (union(place.moved, moved), on_cpu, value.doubtful, ref, None, *value[11:])
        return Value._make((*placed, value.marks, *rest))

    def truth(self, test: Test) -> bool | None:
        """Whether the test's relation holds for these arguments, where that is sure."""
        given = self.lookup(test.subject)
        if given and test.relation == "true" and decide(given, "empty", None) is False:
            return True
        return decide(given, test.relation, test.operand) if given else None

    def decide(self, tests: tuple[Test, ...]) -> tuple[Test, ...] | None:
        """The tests that are still open, in the caller's terms, or None if one of them fails."""
        remaining = []
        for test in tests:
            given, known = self.lookup(test.subject), self.truth(test)
            if known is None and (path := given.path if given else test.subject):
                remaining.append(test._replace(subject=path))
            elif known is not None and known != test.holds:
                return None
        return tuple(remaining)


def _is_unplaced(value: Value) -> bool:
    is_blank = not (value.origins or value.on_cpu) and value.kind in ("unknown", "plain")
    return is_blank and not value.has_basis("chosen", "owner") and value.evidence <= values.UNSHOWN


def decide(value: Value, relation: str, operand: Any) -> bool | None:
    """The truth of a test on a value, where that is sure."""
    kind = value.kind
    if value.doubtful:
        return None
    if kind == "none":
        return relation == "none" or (None if relation == "type" and "?" in operand else False)
    is_constant = kind == "plain" and value.data is not None and type(value.data) is not tuple
    if relation == "none":
        return False if is_constant or (kind in _DECIDED and not value.alias) else None
    if relation == "empty":  # One that was seen to be empty may have been filled out of sight.
        return False if value.is_container and value.exact and value.items else None
    if relation == "true":
        return value.data if is_constant and type(value.data) is bool else None
    if relation == "equals":
        return value.data == operand if is_constant and type(value.data) is str else None
    if value.is_container:
        own = value.data if kind == "sequence" else "dict"
        others = operations.SCALAR_TYPES | {"tensor", "ndarray"}
        others |= operations.CONTAINER_TYPES if own else set()
        return True if own in operand else False if operand <= others else None
    # What is computed from tensors is taken for one, though an argument may be a list of them.
    needed = values.ARRAY_LIKE if value.alias and not value.moved else values.LIKELY
    if not (kind == "tensor" or (kind == "unknown" and value.evidence >= needed)):
        return None
    return "tensor" in operand or (False if operand <= operations.NOT_TENSOR_TYPES else None)


def named_batch(value: Value, function: Function, at: int, name: str, is_part: bool) -> Value:
    """Each variable that holds part of a batch gets its own origin, so that it can be moved."""
    whole = value.origins[0]
    if whole.cause != "batch" or whole.role == "tokenizer" or whole.function is not function:
        return value
    role: values.BatchRole = "part" if is_part else "loader"
    named = Origin("batch", function, at, name, role, whole.source or whole)
    return value._replace(origins=(named,)) if value.kind == "unknown" else value
