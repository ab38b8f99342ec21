"""Abstract values: what kind of thing an expression is, and which device it follows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from devlint.knowledge import layers
from devlint.project.symbols import Function

T = TypeVar("T")
# What `data` holds for each. plain: a known constant. flag: its truth when a GPU is in use.
# An `exact` device is a `torch.device`, and not its text.
# An `exact` flag depends on nothing but whether there is one.
# sequence: "list" or the like, if known. mapping: its keys, if exact.
# module: a `Class`, a `Layer` or None. object, class: a `Class`.
# loader: "assumed" if it is only named like one. An `exact` one is a batch that no loop has taken.
# transform: "converts" if it makes a CPU tensor, "converts images" if it lets tensors through.
# A dataset is one of torchvision's that gives such tensors.
# function: a `Function`. namespace: a `Module`. library: a qualified name.
Kind = Literal[
    "unknown", "plain", "none", "flag", "tensor", "packed", "distribution", "array", "device",
    "dtype", "tensor type", "sequence", "mapping", "loader", "module", "object", "function",
    "class", "namespace", "library", "generator", "transform", "dataset",
]  # fmt: skip
# Why a value may be on an accelerator. input: the caller decides. owner: it moves with its module.
# chosen: the code sent it there. held: nothing is assumed, but a caller or a store may tell.
Basis = Literal["held", "input", "chosen", "owner"]
Cause = Literal[
    "factory", "batch", "plate", "attribute", "layer", "listed layers", "discarded move",  # CPU.
    "brought back", "generator",  # CPU too.
    "cuda", "device type", "captured", "early", "missing", "placed attribute",  # One fixed device.
    "view", "cast", "load", "placed plate", "autoguide", "moved parameter",  # Marks.
    "loader", "weights",  # Marks too.
]  # fmt: skip
Rank = int | None
Dtype = str | None  # "bool", "int", "double" or any other "float".
_ON_CPU = {
    "factory", "batch", "plate", "attribute", "layer", "listed layers", "discarded move",
    "brought back", "generator",
}  # fmt: skip
_BASES = {"held": 0, "input": 1, "chosen": 2, "owner": 3}
_HOLDS_TENSORS = {"tensor", "module", "packed", "distribution"}

# How well the code shows that a value is a tensor. A likely one may be a container of them.
REFUTED, UNSHOWN, LIKELY, ARRAY_LIKE, CERTAIN = range(-1, 4)
# Ranks that aren't exact: not 0; that of the arguments; taken not to be 0 while it is on a device.
MANY, GIVEN, ASSUMED = -1, -2, -3

# The domain is bounded, so that an operation costs the same however long its function is.
MAX_SET, MAX_DEPTH = 24, 4
widenings: Counter[str] = Counter()  # How often each bound has lost information.


class Anchor:
    """A device that isn't known, but that values can be known to share.

    It is a path from a parameter, or is derived from `sources`, or stands for a choice of device.
    Only the solving of the function that made it adds to its evidence.
    """

    function: Function | None = None  # With `parameter`, where its path starts.
    parameter = 0
    parent: Anchor | None = None
    step: tuple[Any, ...] = ()  # From its parent: a name for the step, and its operand.
    depth = 0
    sources: tuple[Anchor, ...] = ()
    wholes: tuple[Anchor, ...] = ()  # What it is an element of.
    peers: tuple[Anchor, ...] = ()  # Known to be on the same device.
    variable: tuple[int, str, bool] | None = None  # Its first `bind`, the name, and if unpacked.
    declared = UNSHOWN  # Its evidence before any use, as from an annotation.
    presumed = False  # Nothing but arithmetic suggests that it is a tensor.
    model_input = False
    is_guessed = False  # It is the output of something that is only named like a model.
    moved_whole = False  # Every tensor in it is on one device.
    is_batch = False  # Lightning has moved it.
    has_index = True  # It may name one GPU among several.
    automatic = False  # The current GPU if there is one, and otherwise another device.
    named = ""  # How the code names it, as in "mps", "cuda:1" or "cuda:args.gpu".
    flag = ""  # The variable whose truth alone decides that it is this one.

    def __init__(self, basis: Basis, evidence: int = UNSHOWN) -> None:
        self.basis, self.evidence = basis, evidence

    @property
    def shown(self) -> int:
        if self.evidence < 0 or not self.wholes:
            return self.evidence
        return max(self.evidence, *[whole.evidence for whole in self.wholes])

    @property
    def roots(self) -> tuple[Anchor, ...]:
        return self.sources or (self,)


# No device. Among an anchor's sources, it says that unseen code stands between it and the others.
UNSEEN = Anchor("held")


class Origin(NamedTuple):
    """An operation that decides where a value lives, or something else to remember about it."""

    cause: Cause
    function: Function
    at: int
    name: str = ""  # The factory, attribute, parameter or variable.
    role: str = ""  # Which variant of its cause it is.
    source: Origin | None = None  # What it was first made from.

    @property
    def is_cpu(self) -> bool:
        return self.cause in _ON_CPU

    @property
    def is_creation(self) -> bool:
        """Whether it makes a new tensor or layer on the CPU each time that it runs."""
        return self.cause in ("factory", "layer")

    @property
    def identity(self) -> Origin:
        """A module moves in place, so all that is known of one is settled together."""
        return self.source or self if self.cause in ("layer", "early") else self

    @property
    def names_device(self) -> bool:
        """Whether it is a device, which matters only through the tensors that are sent to it."""
        return self.role == "device" or (self.role == "omitted" and self.cause == "cuda")


class Layer(NamedTuple):
    """An instance of a class in `torch.nn`."""

    name: str
    states: int | None = None  # Layers times directions, for an RNN.
    has_weights: bool = False  # Its own, and not those of the layers in it.


class Value(NamedTuple):
    """What an expression may be. After a branch it holds the possibilities of both sides."""

    kind: Kind = "unknown"
    anchors: tuple[Anchor, ...] = ()  # The devices that it follows.
    origins: tuple[Origin, ...] = ()  # What ties it to the CPU or to one fixed device.
    rank: Rank = None
    dtype: Dtype = None
    marks: tuple[Origin, ...] = ()
    moved: tuple[Origin | Anchor, ...] = ()  # What a move has put right.
    on_cpu: bool = False  # Put there on purpose.
    doubtful: bool = False  # It may be unbound, None, or of another kind.
    ref: Anchor | None = None  # Its uses are evidence about this anchor.
    alias: Anchor | None = None  # It may be that path's own object. With `ref`, it is.
    items: tuple[Value, ...] = ()  # Each element if `exact`, otherwise some that stand for all.
    exact: bool = False
    depth: int = 0
    data: Any = None
    is_count: bool = False  # It was summed from a larger tensor, as lengths are from a mask.

    @property
    def cpu_origins(self) -> Sequence[Origin]:
        return self.origins and [origin for origin in self.origins if origin.cause in _ON_CPU]

    @property
    def follows_device(self) -> bool:
        return bool(self.anchors) and not (self.on_cpu or (self.origins and self.cpu_origins))

    @property
    def evidence(self) -> int:
        if self.kind != "unknown":
            return CERTAIN if self.kind in _HOLDS_TENSORS else REFUTED
        anchors = self.anchors
        return anchors[0].shown if len(anchors) == 1 else max([a.shown for a in anchors] or [0])

    @property
    def is_tensor(self) -> bool:
        """Whether it is shown to be one on every path."""
        return self.evidence == CERTAIN and not self.doubtful

    @property
    def is_container(self) -> bool:
        return self.kind == "sequence" or self.kind == "mapping"

    @property
    def path(self) -> Anchor | None:
        """The parameter path whose very value it is."""
        return self.alias if self.alias is self.ref else None

    @property
    def roots(self) -> list[Anchor]:
        return [root for anchor in self.anchors for root in anchor.roots if root is not UNSEEN]

    @property
    def is_from_unseen_code(self) -> bool:
        return any(UNSEEN in anchor.sources for anchor in self.anchors)

    @property
    def may_be_placed(self) -> bool:
        """Whether a caller, its module or the code may have put it on an accelerator."""
        return self.has_basis("input", "owner", "chosen")

    def has_basis(self, *bases: Basis) -> bool:
        for anchor in self.anchors:  # noqa: SIM110  A generator would cost three times as much.
            if anchor.basis in bases:
                return True
        return False

    def placed_like(self, kind: Kind = "tensor", rank: Rank = MANY, dtype: Dtype = None) -> Value:
        """A new value on the same device."""
        first = (kind, self.anchors, self.origins, rank, dtype, (), self.moved, self.on_cpu)
        return _new(Value, first + _REST)

    def like(self, other: Value) -> Value:
        """The same value, where the other is."""
        return _new(Value, (self[0], other[1], other[2], *self[3:]))

    def observe(self, evidence: int) -> None:
        """Note what a use of this value shows about it."""
        ref = self.ref
        if ref is None or ref.evidence == REFUTED:
            return
        if evidence > ref.evidence or (evidence == REFUTED and ref.evidence < CERTAIN):
            ref.evidence = evidence
        if ref.presumed and evidence >= ARRAY_LIKE:
            ref.presumed = False


class Operand(NamedTuple):
    register: int | None  # None if nothing spells it. That of a call stands for the callee there.
    value: Value


_new = tuple.__new__
_REST, _NO_ITEMS = Value()[8:], Value()[11:]
PARAMETER = object()  # As the `data` of a tensor that `nn.Parameter` has wrapped.
MIXED = object()  # As that of a tensor which is something else on some path.
UNKNOWN = Value()
UNBOUND = Value(doubtful=True)
PLAIN = Value("plain")
NUMBER = Value("plain", rank=0)
SHAPE = Value("plain", rank=1)
NONE = Value("none")
ARRAY = Value("array", rank=MANY)
MODULE = Value("module", rank=MANY)


def union(first: tuple[T, ...], second: Sequence[T]) -> tuple[T, ...]:
    """An ordered union, so that results never depend on memory addresses."""
    for each in second:
        if each not in first:
            if len(first) == MAX_SET:
                widenings["set"] += 1
                break
            first += (each,)
    return first


def anchored(anchor: Anchor, kind: Kind = "unknown", rank: Rank = ASSUMED) -> Value:
    alias = anchor if anchor.function else None
    first = (kind, (anchor,), (), rank, None, (), (), False, False, anchor, alias)
    return _new(Value, first + _NO_ITEMS)


def derive(sources: tuple[Anchor, ...], evidence: int = UNSHOWN) -> Anchor:
    """A new anchor for something computed on the same device as `sources`."""
    made = Anchor("held", evidence)
    roots: tuple[Anchor, ...] = ()
    for source in sources:
        roots = union(roots, source.sources or (source,))
        if _BASES[source.basis] > _BASES[made.basis]:
            made.basis = source.basis
    made.sources, made.peers, made.moved_whole, made.declared = roots, sources, True, evidence
    return made


def leaves(value: Value) -> list[Value]:
    if value.kind == "sequence" or value.kind == "mapping":
        return [leaf for item in value.items for leaf in leaves(item)]
    return [value]


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    if value.kind == "sequence" or value.kind == "mapping":
        return value._replace(items=tuple([map_leaves(item, change) for item in value.items]))
    return change(value)


def doubted(value: Value, doubtful: bool = True) -> Value:
    return value if value.doubtful is doubtful else _new(Value, (*value[:8], doubtful, *value[9:]))


def made_from(result: Value, *operands: Value) -> Value:
    """What arrays can do too gives a tensor for sure only if one of its operands is one."""
    is_mixed = any(each.data is MIXED and each.doubtful for each in operands)
    if is_mixed and result.kind == "tensor" and not any(each.is_tensor for each in operands):
        return result._replace(doubtful=True, data=MIXED)
    return result


def variable(value: Value) -> Value:
    """Forget constants, for an attribute or global that other code may have changed."""
    if value.kind == "none":
        return UNBOUND
    if value.kind == "plain" and value.data is not None and type(value.data) is not int:
        return value._replace(data=None)
    return map_leaves(value, variable) if value.items and value.is_container else value


def is_parallel(value: Value) -> bool:
    """Whether it may be a wrapper that sends its inputs to the model's device."""
    return type(value.data) is Layer and value.data.name in layers.PARALLEL
