"""Internal. What the analysis found out, as frozen data. Rules know nothing else about it.

Each fact belongs to the node at `at`, and its fields say what a finding and a fix need.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from devlint.diagnostic import Location

Escape = Literal["returned", "stored", "put away", "passed", "combined"]
Elsewhere = Literal["cpu", "gpu", "both"]  # Which of the CPU and a second GPU.
Form = Literal["creation", "result", "halves", "before", "after", "replace", "back"]
MAY_BE_NOTICED = "other code may need the value where it is"


class Span(NamedTuple):
    path: str
    start: Location
    end: Location


class Definition(NamedTuple):
    """What has to be added to a file before it can name a device.

    variable, function: a new choice of device, and `source` is the GPU of a variable.
    import: the choice that the module `source` makes.     local: a variable that holds `source`.
    in place: nothing, as the new choice is written where it is needed.
    """

    form: Literal["variable", "function", "import", "local", "in place"]
    name: str
    source: str
    after: Span | None = None  # Code that has to run first.
    sharers: tuple[str, ...] = ()  # The files, and the folder, that could use a new choice.


class Device(NamedTuple):
    """An expression for a device that can be written at some place."""

    code: str
    doubt: str = MAY_BE_NOTICED  # Why using it is unsafe. Only `verdicts.safety` empties it.
    may_be_text: bool = False
    definition: Definition | None = None
    takes_index: bool = False  # It is a function, to be called with the index of a GPU.


class Meeting(NamedTuple):
    """An operation that raises, because the value isn't where `other` is."""

    at: Span
    other: Span | None
    call: Span | None  # The call that leads there, if it is in another file.
    name: str  # A variable that the other side comes from.


class Move(NamedTuple):
    """A place where sending a value to the device would stop the failure.

    creation: the call that makes it takes the device.     result: follow it with a move.
    halves: it is a pair of tensors.     before, after: rebind `name` beside this statement.
    replace: it is a device, and gives way to the right one.     back: bring it to the CPU.
    """

    at: Span
    form: Form
    device: Device
    name: str = ""


Remedy = tuple[Move, ...]  # To be made together.


@dataclass(frozen=True)
class Fact:
    at: Span


@dataclass(frozen=True)
class Misplaced(Fact):
    """A value that stays on one device. Its remedies come best first."""

    meetings: tuple[Meeting, ...]
    source: Span | None  # What it was first made from.
    remedies: tuple[Remedy, ...]
    is_sure: bool  # It has a meeting, and no step of the way there is a guess.


@dataclass(frozen=True)
class CpuTensor(Misplaced):
    factory: str  # Relative to `torch`. Empty if the tensor comes from another file.
    omitted: str  # The device parameter that this call leaves out.
    returned_to: tuple[Span, ...]
    escapes: tuple[tuple[Escape, Span], ...]  # How it leaves model code, if it meets nothing.
    in_model: bool
    fills: tuple[Span, ...]  # Where values from a device are copied into it.


@dataclass(frozen=True)
class CpuBatch(Misplaced):
    pass


@dataclass(frozen=True)
class CpuIndices(Misplaced):
    """Those of a Pyro plate."""


@dataclass(frozen=True)
class UnmovedLayer(Misplaced):
    """It is built while a model runs."""


@dataclass(frozen=True)
class UnmovedModel(Misplaced):
    added: Span | None  # Where it is put into a model that has been moved.
    is_sent_back: bool  # `at` is a call that brings it back to the CPU.


@dataclass(frozen=True)
class BroughtBack(Misplaced):
    is_result: bool  # A call returns it on the CPU, without being asked to.


@dataclass(frozen=True)
class LeftArgument(Misplaced):
    """`at` is its use."""


@dataclass(frozen=True)
class CpuGenerator(Misplaced):
    pass


@dataclass(frozen=True)
class LoaderConflict(Fact):
    setting: Literal["workers", "pinned", "shuffled"]
    source: Span | None  # Where the GPU tensors come from.


@dataclass(frozen=True)
class EarlyState(Fact):
    """An optimizer's state, before its model is moved."""

    move: Span
    is_loaded: bool


@dataclass(frozen=True)
class PlainAttribute(Misplaced):
    name: str
    is_placed: bool  # It was sent to a device once.
    in_module: bool
    can_be_buffer: bool


@dataclass(frozen=True)
class ListedLayers(Misplaced):
    name: str
    container: str  # The class of `torch.nn` that could hold them, if any can.


@dataclass(frozen=True)
class DiscardedMove(Misplaced):
    target: str  # What the result can be assigned to, if anything.


RewriteForm = Literal[
    "move",  # `.cuda()` becomes `.to(device)`.
    "indexed move",  # Its index goes through the function that `device` names.
    "rename",  # Its argument is a device already.
    "unmove",  # Only its receiver stays.
    "creation",  # A factory takes the device, and `detail` as its dtype in place of `out`.
    "cast",  # `.type(...)` becomes a move to the dtype in `detail`.
    "sized",  # The legacy constructor in `detail` becomes `empty`,
    "filled",  # or `tensor`,
    "copied",  # or its twin for the CPU and a move.
    "replace",  # The expression gives way to the device,
    "text",  # or to its text,
    "type",  # or to that of its type.
    "argument",  # A call is given the device, as the parameter in `detail`.
    "fall back",  # A device of the kind in `detail` gets an alternative: `device`, or all others.
    "fall back as text",
    "add mps",  # `"cpu"` gets MPS before it.
    "default",  # The default tensor type becomes the default device.
    "remove",  # The statement around it goes.
]


class Rewrite(NamedTuple):
    at: Span
    form: RewriteForm
    device: Device
    detail: str = ""
    # For "add mps": a test that has to pass too, the call in it that asks for CUDA, and its truth.
    test: tuple[Span, Span, bool] | None = None


Port = tuple[Rewrite, ...]  # To be made together.
SiteForm = Literal[
    "method", "following", "cast", "constructor", "alias", "default type", "type test",
    "literal", "variable", "omitted", "default", "choice",
]  # fmt: skip


@dataclass(frozen=True)
class Site(Fact):
    """An expression that names one kind of accelerator."""

    form: SiteForm
    name: str  # The device, the tensor type, or the parameter that a call leaves out.
    meetings: tuple[Meeting, ...]
    fails_on: Elsewhere
    uses: tuple[Span, ...]
    port: Port  # Empty if there is no sound one.
    test: Span | None  # One that the port makes pointless, if all that it guards is ported.
    merged: Port  # The port, if it can join the statement before it once that test has gone.


@dataclass(frozen=True)
class FailingSite(Site):
    """Nothing keeps it from running where it fails."""


@dataclass(frozen=True)
class GuardedSite(Site):
    """It runs only where there is CUDA, or only if the user asks for that."""


@dataclass(frozen=True)
class CudaCall(Fact):
    """A call that needs CUDA, and names no device."""

    topic: Literal[
        "command",
        "precision",
        "query",
        "stream",
        "kernel",
        "backend",
        "replicas",
        "count",
        "package",
    ]
    neutral: str = ""  # Its counterpart, relative to `torch`, if it can be rewritten as that.
    device: Device | None = None
    has_device_type: bool = False  # Its first argument is `"cuda"`.
    is_guarded: bool = False  # An `if` around it has found CUDA.
    test: Span | None = None  # The test of that `if`, if it asks nothing else.


@dataclass(frozen=True)
class CudaTest(Fact):
    """A test for CUDA that stops the program, decides whether tensors move, or has no use."""

    role: Literal["required", "moves", "flag", "unused"]
    is_portable: bool  # Nothing that it guards needs CUDA any more.
    device: Device | None = None
    moves: tuple[Span, ...] = ()


@dataclass(frozen=True)
class DoubleOnMps(Fact):
    """`at` is a call that gives a float64 tensor on a device which may be MPS."""

    is_moved: bool  # It was float64 already.
    dtype: Span | None  # The argument that asks for float64.
    device: Device | None
    later_cast: Span | None  # The call that casts the result at once.
    is_always: bool = True  # No caller or path gives it another dtype.


@dataclass(frozen=True)
class FixedDevice(Misplaced):
    """A device that doesn't follow the model, with the places that send tensors to it."""

    name: str
    uses: tuple[Span, ...]


@dataclass(frozen=True)
class DeviceType(FixedDevice):
    direct: Device | None  # It without `.type`, if nothing but its uses reads it.


@dataclass(frozen=True)
class CapturedDevice(FixedDevice):
    pass


@dataclass(frozen=True)
class MissingDevice(FixedDevice):
    pass


@dataclass(frozen=True)
class EarlyDevice(Fact):
    """Lightning's `self.device`, used in `__init__`."""


@dataclass(frozen=True)
class MovedParameter(Fact):
    name: str


@dataclass(frozen=True)
class RebuiltPlate(Fact):
    guide: str
    plate: Span
    use: Span


@dataclass(frozen=True)
class CastMove(Fact):
    """`type_as` or `.type(x.type())`, on a CPU tensor or with a `device` argument."""

    has_device: bool
    source: Span | None
    needing_dtype: tuple[Span, ...]  # The uses that need the dtype it had.
    makes_floats: bool
    doubt: str  # Why keeping the dtype may be wrong.


@dataclass(frozen=True)
class StridedState(Fact):
    operation: str  # "slice", "transpose", "expand" or "index_select".
    raises: bool
    rnns: tuple[Span, ...]
    source: Span | None
    copies: tuple[Span, ...]  # Where a contiguous copy should be made.
    doubt: str


@dataclass(frozen=True)
class ArrayConversion(Fact):
    consumer: str
    operand: Span | None
    name: str  # A variable that the operand comes from.
    raises_at: Span  # In another file, if `at` is a call that leads there.
    caller: Span | None  # The call that passes the tensor in.
    tensors: tuple[Span, ...]  # All that need bringing back, or none if one can't be.
    doubt: str
    is_shown: bool  # It comes from a model or a move, and is not just taken to.


@dataclass(frozen=True)
class DeviceLengths(Fact):
    """`at` is the lengths, or else the call that they go into."""

    raises: bool
    is_operand: bool
    can_move: bool
    doubt: str
    packing: Span
    caller: Span | None


@dataclass(frozen=True)
class UnmappedLoad(Fact):
    uses: tuple[tuple[Escape | Literal["loaded", "moved"], Span], ...]
