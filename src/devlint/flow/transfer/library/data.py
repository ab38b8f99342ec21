"""Where data comes from: loaders, tokenizers and checkpoints."""

from __future__ import annotations

from devlint.flow.summary import Call
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import MANY, UNKNOWN, Anchor, Value
from devlint.knowledge import ecosystem, operations
from devlint.project.symbols import Class, Function

_PLACED = Value(data="placed")  # A loader that gives batches on a device.


def model(name: str) -> Model | None:
    if name.startswith("torch.utils.data."):
        return _loader if name.endswith(".DataLoader") else _dataset
    return _load if name == "torch.load" else None


def _load(frame: Frame, call: Call, name: str) -> Value:
    is_mapped = call.get(1, "map_location") or call.starred or call.options
    if is_mapped or frame.module.packages & ecosystem.SAVING_CPU_DATA:
        return UNKNOWN
    return Value(marks=(frame.origin("load"),))


def _dataset(frame: Frame, call: Call, name: str) -> Value:
    # What an object's method is handed is where the object works, unless it only now goes there.
    moved = (frame.function.path(op[1]) for op in frame.function.calls(operations.SENDING))
    is_handed_in = frame.receiver and frame.slots[0] not in (p.partition(".")[0] for p in moved)
    given = call.leaves
    is_moved = any(each.has_basis("chosen") or (each.moved and not each.on_cpu) for each in given)
    if is_moved or (is_handed_in and any(each.follows_device for each in given)):
        return Value(anchors=(Anchor("chosen"),))
    return UNKNOWN


def _loader(frame: Frame, call: Call, name: str) -> Value:
    rows = call.value(0, "dataset")
    is_placed = rows.has_basis("chosen") or (rows.is_tensor and rows.may_be_placed)
    if frame.context.default_device or call.options or is_placed:
        return _PLACED
    collate = call.keywords.get("collate_fn")
    if collate is None or collate.value.kind == "none":
        return Value("loader")
    function = collate.value.data
    function = function.method("__call__") if type(function) is Class else function
    if type(function) is not Function:
        return _PLACED
    is_nested = function.outermost is not function
    summary = frame.solver.closure(frame, function) if is_nested else frame.solver.summary(function)
    # Its batches may be of any class.
    return _PLACED if "places" in summary.traits or is_nested else Value("loader", doubtful=True)


def wrapped(call: Call) -> Value:
    """What unknown code makes of a loader and a device is a loader for that device."""
    kinds = [value.kind for value in call.everything]
    return _PLACED if "loader" in kinds and "device" in kinds else UNKNOWN


def tokenized(frame: Frame, call: Call) -> Value | None:
    """The CPU tensors that a Hugging Face tokenizer or processor returns."""
    keywords = call.keywords
    if "return_tensors" not in keywords or "device" in keywords:
        return None
    if keywords["return_tensors"].value.data != "pt":
        return None
    if not frame.makes_cpu_tensors:
        return UNKNOWN
    return Value(origins=(frame.origin("batch", "", "tokenizer"),), rank=MANY)
