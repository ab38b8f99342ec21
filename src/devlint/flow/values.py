"""Abstract values: what kind of thing an expression is, and which device it follows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from types import EllipsisType
from typing import Any, Literal, NamedTuple, NewType, TypeVar, cast

from devlint.knowledge import layers
from devlint.project.symbols import Class, Function, Module

T = TypeVar("T")
# plain: a number, string or other value without a device. flag: a test for whether a GPU is in use.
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
# Which variant of its cause an origin is.
FactoryRole = Literal[
    "single", "empty",  # It has one element, or none.
    "host data",  # It wraps a Python list or an array.
    "suits cpu",  # It is a decoded file, a random order, or the caller's own array.
    "pinned",
    "refusing",  # It is a legacy constructor, and is given a tensor that may be on a GPU.
    "omitted",  # A call leaves a device at its default. A hard-coded device has this role too.
]  # fmt: skip
# assumed: its loader is only named like one. collated: by a function of the user's.
# sibling: only the move of a value that came with it shows that it is data on the CPU.
# transformed: it comes from something that is only named like a transform.
BatchRole = Literal["loader", "collated", "assumed", "tokenizer", "part", "sibling", "transformed"]
# anywhere: it may have been given a device. kept: by an object that isn't a module.
LayerRole = Literal["anywhere", "kept", "sent back"]
# device: the device itself. placed: a tensor that is sent there. The others are `.cuda()`,
# `.cuda(x.device)`, `.type(torch.cuda.FloatTensor)` and `torch.cuda.FloatTensor(...)`.
DeviceRole = Literal["device", "placed", "method", "following", "cast", "constructor"]
LoaderRole = Literal["workers", "pinned", "shuffled"]  # The setting that needs the CPU.
AttributeRole = Literal["given"]  # It holds an argument of the constructor.
CastRole = Literal["keyword"]  # `type_as` is given `device=`.
GeneratorRole = Literal["default"]  # It is `torch.Generator()`.
MoveRole = Literal["copy"]  # The project's own `to` returns a new object.
ViewRole = Literal["always"]  # It is strided even if the RNN has one layer.
Role = Literal[
    "", FactoryRole, BatchRole, LayerRole, DeviceRole, LoaderRole, AttributeRole, CastRole,
    GeneratorRole, MoveRole, ViewRole,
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
    def given(self) -> Anchor:
        """The parameter itself, for what is made on the device that it names."""
        return self.parent if self.parent and self.step[0] in ("new", "named") else self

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
    role: Role = ""
    source: Origin | None = None  # What it was first made from.
    register: int | None = None  # That of the device which places it, or of its loader.

    @property
    def is_cpu(self) -> bool:
        return self.cause in _ON_CPU

    @property
    def is_creation(self) -> bool:
        """Whether it makes a new tensor or layer on the CPU each time that it runs."""
        return self.cause in ("factory", "layer")

    @property
    def identity(self) -> Origin:
        """For a module, the origin that built it: one `.to()` in place moves all its aliases."""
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


class Tag(Enum):
    """Something more that is known about a value of some kind."""

    PARAMETER = auto()  # A tensor that `nn.Parameter` has wrapped.
    MIXED = auto()  # A tensor that is something else on some path.
    NAMED_LOADER = auto()  # It is only named like a loader.
    PLACED_LOADER = auto()  # Its batches are on a device.
    PLACING_TRANSFORM = auto()  # It sends its result to a device.
    TAKES_CPU = auto()  # A model that accepts CPU tensors wherever it is.
    FOREIGN = auto()  # An instance of a library's class that no table describes.
    TRAINER = auto()  # Lightning's.
    TO_TENSOR = auto()  # A transform that makes a CPU tensor.
    IMAGE_TO_TENSOR = auto()  # One that does so for an image, and lets a tensor through.
    OF_NUMBERS = auto()  # A distribution whose parameters are Python numbers.
    UNSORTED = auto()  # A packed sequence for which an RNN reorders its state, and so copies it.
    HARDWARE = auto()  # The subject of a test for whether the machine has a GPU.
    SCRIPT_GLOBAL = auto()  # A device that a script chooses while it runs.


Slice = tuple[int | None, ...]  # Its bounds, or none if they are computed.
Constant = bool | int | str | EllipsisType | Slice  # A flag has its truth when a GPU is in use.
Keys = NewType("Keys", tuple[object, ...])  # Of a mapping that is `exact`.
Container = Literal["list", "tuple", "set", "generator"]  # The type of a sequence.
QualifiedName = NewType("QualifiedName", str)  # Of something in a library.
# An `Origin` is where a dataset gets its GPU tensors.
Data = (
    Constant | Keys | Container | QualifiedName | Tag | Layer | Class | Function | Module | Origin
) | None


class Value(NamedTuple):
    """What an expression may be. After a branch it holds the possibilities of both sides."""

    kind: Kind = "unknown"
    anchors: tuple[Anchor, ...] = ()  # The devices that it follows.
    origins: tuple[Origin, ...] = ()  # What ties it to the CPU or to one fixed device.
    rank: Rank = None
    dtype: Dtype = None
    marks: tuple[Origin, ...] = ()  # Origins that say nothing of its device, such as a view.
    moved: tuple[Origin | Anchor, ...] = ()  # Where it was before a move.
    on_cpu: bool = False  # Put there on purpose.
    doubtful: bool = False  # It may be unbound, None, or of another kind.
    ref: Anchor | None = None  # Its uses are evidence about this anchor.
    alias: Anchor | None = None  # It may be that path's own object. With `ref`, it is.
    items: tuple[Value, ...] = ()  # Each element if `exact`, otherwise some that stand for all.
    # Of a container: its length is known. Of a device: it is a `torch.device`, and not its text.
    # Of a flag: it asks nothing else. Of a loader: it is a batch that no loop has taken yet.
    exact: bool = False
    depth: int = 0
    data: Data = None
    is_count: bool = False  # It was summed from a larger tensor, as lengths are from a mask.

    @property
    def text(self) -> str:
        """A string constant, a device's name or a library's qualified name, or else nothing."""
        return self.data if type(self.data) is str else ""

    # Each of these is `data`, for a value that is known to have data of that type.
    @property
    def known_class(self) -> Class:
        return cast("Class", self.data)

    @property
    def layer(self) -> Layer:
        return cast("Layer", self.data)

    @property
    def function(self) -> Function:
        return cast("Function", self.data)

    @property
    def keys(self) -> Keys:
        return cast("Keys", self.data)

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
PARAMETER, MIXED = Tag.PARAMETER, Tag.MIXED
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
    """`a + b` or `a[0]` works on arrays too, so it is surely a tensor only if an operand is."""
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
