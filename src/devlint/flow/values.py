"""Abstract values: what kind of thing an expression is, and which device it follows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from devlint.flow.facts import Origin

T = TypeVar("T")
MANY = -1  # A rank that is unknown, but not 0.
# These bounds keep the cost of a statement constant, however long its function is.
_MAX_TRACKED = 24
_MAX_DEPTH = 4


class Kind(Enum):
    UNKNOWN = auto()
    PLAIN = auto()  # A number, string or shape. `data` holds a known constant.
    NONE = auto()
    FLAG = auto()  # A test for a GPU. `data` is its truth when there is one.
    TENSOR = auto()
    PACKED = auto()
    DISTRIBUTION = auto()
    ARRAY = auto()
    DEVICE = auto()
    DTYPE = auto()
    TENSOR_TYPE = auto()  # The string from `x.type()`.
    SEQUENCE = auto()
    MAPPING = auto()  # `data` holds the keys, if `exact`.
    LOADER = auto()
    MODULE = auto()  # `data` is a `Class`, a `Layer` or None.
    OBJECT = auto()  # `data` is a `Class`.
    FUNCTION = auto()  # `data` is a `Function` or `Closure`; `items` holds a bound receiver.
    CLASS = auto()
    NAMESPACE = auto()  # A module of the project.
    LIBRARY = auto()  # Anything outside the project. `data` is its qualified name.


class Basis(Enum):
    """Why a value may be on an accelerator."""

    INPUT = auto()  # It comes from a parameter, so the caller decides.
    OWNER = auto()  # It belongs to the module, and moves with it.
    CHOSEN = auto()  # The code sent it to a device.


class Evidence(IntEnum):
    """How well the code shows that an unannotated value is a tensor."""

    REFUTED = -1
    NONE = 0
    LIKELY = 1  # A tensor if it is used in arithmetic, but perhaps a container of them.
    ARRAY_LIKE = 2
    TENSOR = 3


@dataclass(eq=False, slots=True)
class Anchor:
    """A device that isn't known, but that values can be known to share."""

    basis: Basis
    evidence: Evidence = Evidence.NONE
    parameters: tuple[tuple[object, str], ...] = ()  # (definition, name) that it stems from.
    wholes: tuple[Anchor, ...] = ()  # What it is an element of.
    peers: tuple[Anchor, ...] = ()  # Known to be on the same device.
    presumed: bool = False  # Nothing but arithmetic suggests that it is a tensor.
    model_input: bool = False
    moved_whole: bool = False  # Every tensor in it is on one device.
    is_batch: bool = False  # Lightning has moved it.
    automatic: bool = False  # The current GPU if there is one, and otherwise the CPU.
    parts: dict[object, Anchor] = field(default_factory=dict)

    @property
    def shown(self) -> Evidence:
        if self.evidence is Evidence.REFUTED:
            return self.evidence
        return max(self.evidence, Evidence.NONE, *(whole.evidence for whole in self.wholes))

    def lineage(self) -> set[Anchor]:
        """The anchors on the same device."""
        wholes = (w for w in self.wholes if w.moved_whole or w.evidence >= Evidence.ARRAY_LIKE)
        return {self, *self.peers, *wholes}


class Layer(NamedTuple):
    """An instance of a class in `torch.nn`."""

    name: str
    states: int | None = None  # Layers times directions, for an RNN.


class Value(NamedTuple):
    """What an expression may be. After a branch it holds the possibilities of both sides."""

    kind: Kind = Kind.UNKNOWN
    anchors: tuple[Anchor, ...] = ()  # The devices it follows.
    origins: tuple[Origin, ...] = ()  # What ties it to the CPU or to one fixed device.
    marks: tuple[Origin, ...] = ()  # Other things to remember, such as being a strided view.
    moved: tuple[Origin, ...] = ()  # Origins that a move has put right.
    rank: int | None = None
    dtype: str | None = None  # "bool", "int" or "float".
    on_cpu: bool = False  # Put there on purpose.
    doubtful: bool = False  # It may be unbound, None, or of another kind.
    ref: Anchor | None = None  # It is this anchor's very value, so its uses are evidence.
    items: tuple[Value, ...] = ()  # Each element if `exact`, otherwise some that stand for all.
    exact: bool = False
    depth: int = 0
    data: Any = None
    is_count: bool = False  # It was summed from a larger tensor, as lengths are from a mask.

    @property
    def cpu_origins(self) -> list[Origin]:
        return [origin for origin in self.origins if origin.cause.is_cpu]

    @property
    def follows_device(self) -> bool:
        return bool(self.anchors) and not self.on_cpu and not self.cpu_origins

    @property
    def evidence(self) -> Evidence:
        if self.kind is Kind.UNKNOWN:
            return max((anchor.shown for anchor in self.anchors), default=Evidence.NONE)
        return Evidence.TENSOR if self.kind in _HOLDS_TENSORS else Evidence.REFUTED

    @property
    def has_dimensions(self) -> bool:
        return self.rank not in (0, None)

    @property
    def is_container(self) -> bool:
        return self.kind is Kind.SEQUENCE or self.kind is Kind.MAPPING

    def placed_like(self, kind: Kind = Kind.TENSOR, rank: int | None = MANY) -> Value:
        """A new value on the same device."""
        return Value(kind, self.anchors, self.origins, (), self.moved, rank, None, self.on_cpu)

    def presume_tensor(self) -> None:
        """Take a likely tensor for one, now that it is used in arithmetic."""
        if self.ref and self.evidence is Evidence.LIKELY:
            self.observe(Evidence.ARRAY_LIKE)
            self.ref.presumed = True

    def observe(self, evidence: Evidence) -> None:
        """Note what a use of this value shows about it."""
        ref = self.ref
        if ref is None or ref.evidence is Evidence.REFUTED:
            return
        if evidence is not Evidence.REFUTED:
            ref.evidence = max(ref.evidence, evidence)
            ref.presumed &= evidence < Evidence.ARRAY_LIKE
        elif ref.evidence < Evidence.TENSOR:
            ref.evidence = evidence


_HOLDS_TENSORS = (Kind.TENSOR, Kind.MODULE, Kind.PACKED, Kind.DISTRIBUTION)
PARAMETER = object()  # As the `data` of a tensor that `nn.Parameter` has wrapped.
UNKNOWN = Value()
PLAIN = Value(Kind.PLAIN)
NUMBER = Value(Kind.PLAIN, rank=0)
SHAPE = Value(Kind.PLAIN, rank=1)
NONE = Value(Kind.NONE)
ARRAY = Value(Kind.ARRAY, rank=MANY)


def union(first: tuple[T, ...], second: Iterable[T]) -> tuple[T, ...]:
    """An ordered union, so that results never depend on memory addresses."""
    if not second or first is second:
        return first
    return tuple(dict.fromkeys((*first, *second)))[:_MAX_TRACKED]


def anchored(anchor: Anchor, kind: Kind = Kind.UNKNOWN, rank: int | None = MANY) -> Value:
    return Value(kind, (anchor,), rank=rank, ref=anchor)


def derive(sources: Sequence[Anchor], evidence: Evidence = Evidence.NONE) -> Anchor:
    """A new anchor for something computed on the same device as `sources`."""
    bases = {source.basis for source in sources}
    basis = next(basis for basis in (Basis.OWNER, Basis.CHOSEN, Basis.INPUT) if basis in bases)
    made = Anchor(basis, evidence, moved_whole=True)
    for source in sources:
        made.parameters = union(made.parameters, source.parameters)
        made.peers = union(made.peers, (*source.peers[:8], source))
        made.model_input |= source.model_input
        made.is_batch |= source.is_batch
    return made


def part_of(whole: Value, key: object, is_element: bool, rank: int | None = MANY) -> Value:
    """An element or attribute of an unknown value. A key of None never matches another part."""
    if not whole.anchors:
        return whole.placed_like(Kind.UNKNOWN, rank)._replace(marks=whole.marks)
    ref = whole.ref
    made = ref.parts.get(key) if ref and key is not None else None
    if made is None:
        made = derive(whole.anchors)
        if ref and not ref.moved_whole:
            made.peers, made.moved_whole = ref.peers, False
        if is_element:
            made.wholes = union(whole.anchors, whole.anchors[0].wholes[:3])
        if ref and key is not None:
            ref.parts[key] = made
    return Value(
        Kind.UNKNOWN, (made,), whole.origins, whole.marks, whole.moved, rank, None, whole.on_cpu
    )._replace(ref=made)


def sequence(items: Sequence[Value], exact: bool = True, kind: Kind = Kind.SEQUENCE) -> Value:
    if len(items) > _MAX_TRACKED or (not exact and len(items) > 1):
        items, exact = [join_all(items)], False
    depth = 1 + max((item.depth for item in items), default=0)
    if depth > _MAX_DEPTH:
        return UNKNOWN
    return Value(kind, items=tuple(items), exact=exact, depth=depth)


def mixture(items: Sequence[Value]) -> Value:
    """A list that holds all of these at once. CPU tensors stay apart from placed ones."""
    whole = sequence(items, exact=False)
    on_cpu = [item for item in items if item.cpu_origins]
    placed = [item for item in items if item.follows_device]
    if not (on_cpu and placed and whole.items and whole.items[0].cpu_origins):
        return whole
    return whole._replace(items=(join_all(on_cpu), join_all(placed)))


def mapping(items: Sequence[Value], keys: Sequence[object] | None = None) -> Value:
    made = sequence(items, keys is not None, Kind.MAPPING)
    return made._replace(data=tuple(keys)) if keys is not None and made.exact else made


def element(container: Value) -> Value:
    return join_all(container.items)


def leaves(value: Value) -> Iterator[Value]:
    if value.is_container:
        for item in value.items:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    if value.is_container:
        return value._replace(items=tuple(map_leaves(item, change) for item in value.items))
    return change(value)


def join_all(values: Sequence[Value]) -> Value:
    return reduce(join, values) if values else UNKNOWN


def join(a: Value, b: Value) -> Value:
    """A value that is either of two."""
    if a is b or a == b:
        return a
    if a.kind is Kind.NONE or b.kind is Kind.NONE:
        other = b if a.kind is Kind.NONE else a
        return (PLAIN if other.kind is Kind.PLAIN else other)._replace(doubtful=True)
    if a.is_container or b.is_container:
        return _join_containers(a, b)
    kind, mixed = _joined_kind(a, b)
    if kind is Kind.DEVICE:
        return _join_devices(a, b, mixed)
    moved = union(a.moved, b.moved)
    # A move on one side only is almost always guarded by the need for it.
    origins = tuple(origin for origin in union(a.origins, b.origins) if origin not in moved)
    same = a.kind is b.kind and a.data == b.data
    return Value(
        kind if same or kind not in _NAMED else Kind.UNKNOWN,
        union(a.anchors, b.anchors),
        origins,
        union(a.marks, b.marks),
        moved,
        _joined_rank(a, b),
        a.dtype if a.dtype == b.dtype else None,
        a.on_cpu or b.on_cpu,
        a.doubtful or b.doubtful or mixed,
        a.ref if a.ref is b.ref else None,
        a.items if same else (),
        a.exact and b.exact and len(a.items) == len(b.items) and same,
        max(a.depth, b.depth),
        a.data if same else PARAMETER if PARAMETER in (a.data, b.data) else None,
    )


_NAMED = (Kind.OBJECT, Kind.FUNCTION, Kind.CLASS, Kind.NAMESPACE, Kind.LIBRARY, Kind.FLAG)


def _joined_kind(a: Value, b: Value) -> tuple[Kind, bool]:
    """The kind to go on with, and whether it holds on one side only."""
    if a.kind is b.kind:
        return a.kind, a.kind is Kind.UNKNOWN and (a.evidence > 0) != (b.evidence > 0)
    for one, other in ((a, b), (b, a)):
        if one.kind is Kind.TENSOR and other.kind in (Kind.UNKNOWN, Kind.PLAIN):
            return Kind.TENSOR, other.evidence < Evidence.ARRAY_LIKE
        if one.kind is Kind.DEVICE and other.kind in (Kind.UNKNOWN, Kind.PLAIN):
            return Kind.DEVICE, True
    return Kind.UNKNOWN, True


def _join_devices(a: Value, b: Value, mixed: bool) -> Value:
    """A choice between devices isn't hard-coded, and isn't sure to be the CPU."""
    anchors = union(a.anchors, b.anchors)
    both_fixed = a.origins and b.origins and not a.cpu_origins and not b.cpu_origins
    origins = union(a.origins, b.origins) if both_fixed else ()
    on_cpu = a.on_cpu and b.on_cpu
    doubtful = a.doubtful or b.doubtful or mixed
    return Value(Kind.DEVICE, anchors, origins, on_cpu=on_cpu, doubtful=doubtful)


def _joined_rank(a: Value, b: Value) -> int | None:
    if a.rank == b.rank:
        return a.rank
    if bool(a.cpu_origins) != bool(b.cpu_origins):
        return a.rank if a.cpu_origins else b.rank  # It matters for the CPU side alone.
    return MANY if a.has_dimensions and b.has_dimensions else None


def _join_containers(a: Value, b: Value) -> Value:
    doubtful = a.doubtful or b.doubtful
    if a.kind is not b.kind:
        # Say, one tensor or a tuple of them. Nothing is blamed for being on the CPU after that.
        parts = [leaf for side in (a, b) for leaf in leaves(side)]
        marks = union((), [mark for part in parts for mark in part.marks])
        if not parts or not all(part.follows_device and not part.origins for part in parts):
            return Value(marks=marks, doubtful=True)
        evidence = min(max(part.evidence, Evidence.NONE) for part in parts)
        anchor = derive([x for part in parts for x in part.anchors], min(evidence, Evidence.LIKELY))
        return anchored(anchor)._replace(marks=marks, doubtful=True)
    if a.exact and b.exact and len(a.items) == len(b.items) and a.data == b.data:
        items = tuple(map(join, a.items, b.items))
        return a._replace(items=items, doubtful=doubtful, depth=max(a.depth, b.depth))
    if any(len(side.items) > 1 and not side.exact for side in (a, b)):
        return mixture([*a.items, *b.items])._replace(doubtful=doubtful)
    return sequence([*a.items, *b.items], False, a.kind)._replace(doubtful=doubtful)


def variable(value: Value) -> Value:
    """Forget constants, for an attribute or global that other code may have changed."""
    if value.kind is Kind.NONE:
        return UNKNOWN._replace(doubtful=True)
    if value.kind is Kind.PLAIN and type(value.data) is not int:
        return value._replace(data=None)
    if value.is_container:
        return value._replace(items=tuple(map(variable, value.items)))
    return value
