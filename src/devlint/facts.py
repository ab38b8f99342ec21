"""Internal. The analysis's verdicts, as frozen data. Rules know nothing else about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from devlint.diagnostic import Location, Severity, Target

MAY_BE_NOTICED = "other code may need the value where it is"


class Span(NamedTuple):
    path: str
    start: Location
    end: Location


class Definition(NamedTuple):
    """What has to be added to a file before it can name a device.

    variable: a new choice, on the GPU in `source`.     local: a variable that holds `source`.
    function: a new `get_device`, with a setter if `source` names one.
    import: a name from the module `source`.
    in place: nothing, as the new choice is written where it is needed.
    """

    form: Literal["variable", "function", "import", "local", "in place"]
    name: str
    source: str
    after: Span | None = None  # Code that has to run first.


class Device(NamedTuple):
    """An expression for a device that can be written at some place."""

    code: str
    doubt: str = MAY_BE_NOTICED  # Why using it is unsafe. Only `repairs.safety` empties it.
    may_be_text: bool = False
    definition: Definition | None = None
    takes_index: bool = False  # It is a function, to be called with the index of a GPU.

    @property
    def adds_choice(self) -> bool:
        return self.definition is not None and self.definition.form not in ("import", "local")


RewriteForm = Literal[
    "argument",  # A call is given the device, as the parameter in `detail`.
    "result",  # `.to(device)` follows the expression,
    "halves",  # or each tensor of a pair.
    "before",  # The variable in `detail` is moved on a line before the statement,
    "after",  # or after it.
    "to cpu",  # `.cpu()` follows the expression,
    "others to cpu",  # which is the other side of a mismatch.
    "contiguous",  # `.contiguous()` follows it.
    "replace",  # The expression gives way to the device,
    "text",  # or to its text,
    "type",  # or to that of its type.
    "move",  # `.cuda()` becomes `.to(device)`.
    "indexed move",  # Its index goes through the function that `device` names.
    "rename",  # Its argument is a device already.
    "unmove",  # Only its receiver stays.
    "creation",  # A factory takes the device, and `detail` as its dtype in place of `out`.
    "cast",  # `.type(...)` becomes a move to the dtype in `detail`.
    "sized",  # The legacy constructor in `detail` becomes `empty`,
    "filled",  # or `tensor`,
    "copied",  # or its twin for the CPU and a move.
    "made first",  # A legacy constructor's `device=` becomes a move of its result.
    "device attribute",  # `.get_device()` becomes `.device`.
    "fall back",  # A device of the kind in `detail` gets an alternative: `device`, or all others.
    "fall back as text",
    "add mps",  # `"cpu"` gets MPS before it.
    "default",  # The default tensor type becomes the default device.
    "late default",  # The parameter in `detail` defaults to None, and gets the device in the body.
    "assign",  # The `if` around it gives way to an assignment to the variable in `detail`.
    "remove",  # The statement around it goes.
]


class Rewrite(NamedTuple):
    at: Span
    form: RewriteForm
    device: Device
    detail: str = ""
    # For "add mps": a test that has to pass too, the call in it that asks for CUDA, and its truth.
    test: tuple[Span, Span, bool] | None = None


Repair = tuple[Rewrite, ...]  # To be made together.


class Failure(NamedTuple):
    """An operation that raises, most often because the value isn't where `other` is."""

    at: Span
    other: Span | None
    call: Span | None  # The call that leads there, if it is in another file.
    name: str  # A variable that the other side comes from.


class Excused(NamedTuple):
    """An excuse that drops a candidate, or that makes it a warning."""

    code: str
    at: Span
    name: str
    sentence: str
    shown_at: Span
    failure: Span | None  # Where it would have raised.
    silences: bool
    fails_on: tuple[Target, ...]


class Rating(NamedTuple):
    severity: Severity
    fails_on: tuple[Target, ...]
    caveat: str = ""  # Why it is no error.


_ONLY_FOR_PORTING = Rating("warning", ("mps",))


@dataclass(frozen=True)
class Verdict:
    """That the node at `at` is to be reported. Subclasses add what one rule's message needs."""

    at: Span
    rating: Rating = _ONLY_FOR_PORTING
    failures: tuple[Failure, ...] = ()
    source: Span | None = None  # What the value was first made from.
    repairs: tuple[Repair, ...] = ()  # The best comes first.

    @property
    def adds_choice(self) -> bool:
        """Whether its fix gives the file a choice of device of its own."""
        devices = [each.device for repair in self.repairs[:1] for each in repair]
        return any(each.adds_choice for each in (*devices, getattr(self, "device", None)) if each)


@dataclass(frozen=True, kw_only=True)
class CpuTensor(Verdict):
    omitted: str  # The device parameter that this call leaves out.
    returned_to: tuple[Span, ...]
    escapes: tuple[tuple[str, Span], ...]  # How it leaves model code, if it meets nothing.
    in_model: bool
    fills: tuple[Span, ...]  # Where values from a device are copied into it.


SiteForm = Literal[
    "method", "following", "cast", "constructor", "alias", "default type", "type test",
    "literal", "variable", "omitted", "default", "choice", "device type",
]  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Site(Verdict):
    """An expression that names one kind of accelerator."""

    form: SiteForm
    name: str  # The device, the tensor type, or the parameter that a call leaves out.
    uses: tuple[Span, ...]
    test: Span | None  # One that the repair makes pointless, if all that it guards is ported.
    merged: Repair  # The repair, if it can join the statement before it once that test has gone.


@dataclass(frozen=True, kw_only=True)
class DeviceType(Verdict):
    uses: tuple[Span, ...]
    direct: Device | None  # It without `.type`, if nothing but its uses reads it.


@dataclass(frozen=True, kw_only=True)
class CastMove(Verdict):
    needing_dtype: tuple[Span, ...]  # The uses that need the dtype it had.
    makes_floats: bool
    doubt: str  # Why keeping the dtype may be wrong.


@dataclass(frozen=True, kw_only=True)
class Named(Verdict):
    name: str  # Of the attribute, the class or the kind of view.


@dataclass(frozen=True, kw_only=True)
class CapturedDevice(Named):
    uses: tuple[Span, ...]


@dataclass(frozen=True, kw_only=True)
class RebuiltPlate(Named):
    plate: Span


@dataclass(frozen=True, kw_only=True)
class PlainAttribute(Named):
    is_placed: bool  # It was sent to a device once.
    in_module: bool
    can_be_buffer: bool


@dataclass(frozen=True, kw_only=True)
class ListedLayers(Named):
    container: str  # The class of `torch.nn` that could hold them, if any can.


@dataclass(frozen=True, kw_only=True)
class CpuOnly(Named):
    """A conversion to an array, or packing. Its name is that of a variable behind the operand."""

    consumer: str
    operand: Span | None
    caller: Span | None  # The call that passes the tensor in.


@dataclass(frozen=True, kw_only=True)
class UnmappedLoad(Verdict):
    uses: tuple[tuple[str, Span], ...]


@dataclass(frozen=True, kw_only=True)
class UnmovedModel(Verdict):
    is_added: bool  # It is put into a model that has been moved.
    is_sent_back: bool  # `at` is a call that brings it back to the CPU.


@dataclass(frozen=True, kw_only=True)
class DoubleOnMps(Verdict):
    is_moved: bool  # It was float64 already.
    device: Device | None
    dtype: Span | None = None  # The argument that asks for float64.
    later_cast: Span | None = None  # The call that casts the result at once.
    is_always: bool = True  # No caller or path gives it another dtype.


@dataclass(frozen=True, kw_only=True)
class DoubleWeight(Verdict):
    """A float64 tensor is registered with a module."""

    others: tuple[Span, ...]  # Those that the same function registers.


@dataclass(frozen=True, kw_only=True)
class LateCast(Verdict):
    """Data that may be float64 is moved, and only then cast."""

    cast: Span


Topic = Literal[
    "command", "precision", "query", "stream", "kernel", "backend", "replicas", "count", "package",
    "capture", "weights", "checkpoint", "number",
]  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class CudaCall(Verdict):
    """A call that needs CUDA, and names no device."""

    topic: Topic
    is_portable: bool = False  # It can be rewritten, or be kept to CUDA.
    device: Device | None = None
    has_device_type: bool = False  # Its first argument is `"cuda"`.


@dataclass(frozen=True, kw_only=True)
class CudaTest(Verdict):
    """A test for CUDA that stops the program, decides whether tensors move, or has no use."""

    role: Literal["required", "moves", "flag", "fallback", "unused"]
    is_portable: bool  # Nothing that it guards needs CUDA any more.
    device: Device | None = None
    moves: tuple[Span, ...] = ()


# name: it is a device's. word: it may be "cpu", or something that torch doesn't know.
# index: it is a GPU's, and below 0 for the CPU.
SwitchKind = Literal["name", "word", "index", "gpu flag", "cpu flag"]


@dataclass(frozen=True, kw_only=True)
class IgnoredSwitch(Verdict):
    """`at` is the last code to change the setting, or else the first of its function."""

    path: str
    kind: SwitchKind
    setter: Device | None  # How to name `set_device` there.
    is_first: bool


@dataclass(frozen=True, kw_only=True)
class EarlyChoice(Verdict):
    """`get_device()` is called before the user's switch is read."""


@dataclass(frozen=True, kw_only=True)
class Collective(Verdict):
    started: Span  # The call that starts the group.


@dataclass(frozen=True, kw_only=True)
class Autocast(Verdict):
    """A call that may be refused. For a fill, that depends on a literal, which the rule reads."""

    enabled: Span  # What turns autocast on.
    lowered: Span | None  # The operation that gives float16, if it is a fill.


@dataclass(frozen=True, kw_only=True)
class DeviceArgument(Verdict):
    form: Literal["constructor", "index", "selection"]
