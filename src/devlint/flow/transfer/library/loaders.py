"""Loaders and datasets: whether their batches are on the CPU, and settings that need them there."""

from __future__ import annotations

from devlint.flow.joins import join_all
from devlint.flow.summary import Call
from devlint.flow.transfer import placing
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import UNKNOWN, Anchor, Operand, Origin, Tag, Value, leaves
from devlint.knowledge import libraries, operations, training
from devlint.project import default_devices
from devlint.project.symbols import Class

PLACED = Value(data=Tag.PLACED_LOADER)  # A loader that gives batches on a device.


def model(name: str) -> Model | None:
    if name in training.LOADERS:
        return _loader
    return _dataset if name.startswith("torch.utils.data.") else None


def _argument(call: Call, name: str) -> Operand | None:
    found = call.get(training.LOADER_PARAMETERS.index(name), name)
    return found if found and found.value.kind != "none" else None


def _dataset(frame: Frame, call: Call, name: str) -> Value:
    if name in training.SHUFFLERS and not call.get(training.SHUFFLERS[name], "generator"):
        _note_shuffling(frame, call)
    # A method's arguments are on its object's device, unless it is the method that moves `self`.
    moved = (frame.function.path(op.callee) for op in frame.function.calls(operations.SENDING))
    is_handed_in = frame.receiver and frame.slots[0] not in (p.partition(".")[0] for p in moved)
    given = call.leaves
    is_moved = any(each.has_basis("chosen") or (each.moved and not each.on_cpu) for each in given)
    if is_moved or (is_handed_in and any(each.follows_device for each in given)):
        is_sent = name.endswith(".TensorDataset") and any(_is_sent(frame, each) for each in given)
        source = Origin("loader", frame.function, frame.at) if is_sent else None
        return Value(anchors=(Anchor("chosen"),), data=source)
    return UNKNOWN


def _loader(frame: Frame, call: Call, name: str) -> Value:
    rows, collate = call.value(0, "dataset", "data"), _argument(call, "collate_fn")
    if name.startswith("torch."):
        _check_settings(frame, call, rows, collate.value if collate else None)
    is_placed = rows.has_basis("chosen") or (rows.is_tensor and rows.may_be_placed)
    is_placed = is_placed or rows.data is Tag.PLACED_LOADER  # A dataset that was given a device.
    if frame.context.default_device or is_placed or (collate and _may_place(frame, collate)):
        return PLACED
    # A collate function's batches may be of any class, and unknown options may name one.
    is_unbatched = call.value(1, "batch_size").kind == "none"
    is_plain = name.startswith("torch.") and not (collate or call.options or is_unbatched)
    return Value("loader", doubtful=not is_plain)


def _may_place(frame: Frame, collate: Operand) -> bool:
    """A library's collator leaves the batch on the CPU, unless it is given more than settings."""
    register, value = collate
    if placing.function_of(value) or register is None:
        return placing.is_placing(frame, value) or value.kind == "unknown"
    parts = frame.function.subtree(frame.function.sole_bindings.get(register) or register)
    values = [frame.registers[each] for each in parts]
    has_device = any(each.kind == "device" or placing.is_placing(frame, each) for each in values)
    return has_device or not any(each.kind == "library" for each in values)


def of_own_class(frame: Frame, call: Call, known: Class) -> Value | None:
    """A subclass of `DataLoader` that hands out batches as torch does."""
    bases = map(libraries.public_name, known.library_bases)
    if training.LOADERS.isdisjoint(bases) or known.method("__iter__"):
        return None
    methods = (method for ancestor in known.ancestors for method in ancestor.methods)
    if frame.context.default_device or any(each.has_basis("chosen") for each in call.leaves):
        return None
    is_placing = any(placing.may_place(frame, each) for each in methods)
    return None if is_placing else Value("loader", doubtful=True)


def _check_settings(frame: Frame, call: Call, rows: Value, collate: Value | None) -> None:
    shuffle, pinning = _argument(call, "shuffle"), _argument(call, "pin_memory")
    if shuffle and shuffle.value.data is True and "generator" not in call.keywords:
        _note_shuffling(frame, call)
    workers = _argument(call, "num_workers")
    has_workers = workers and type(workers.value.data) is int and workers.value.data > 0
    start = call.keywords.get("multiprocessing_context")
    is_forked = has_workers and (start.value.data == "fork" if start else not call.options)
    is_pinned = pinning and pinning.value.data is True  # As a test for the GPU is.
    if not (is_forked or is_pinned) or frame.context.no_gpu:
        return
    source = _gpu_source(frame, rows)
    collated = collate and _gpu_source(frame, collate)
    batched = source if collate is None else collated  # It has the last word on the batch.
    if is_pinned and batched:
        frame.origin("loader", "", "pinned", batched)
    elif is_forked and (collated or source):
        frame.origin("loader", "", "workers", collated or source)


def _note_shuffling(frame: Frame, call: Call) -> None:
    """What counts is the default when the loop runs, so a file that changes it back is left out."""
    is_default = {each.is_cpu for each in default_devices.in_force(frame.function)} == {False}
    if is_default and not (call.options or frame.context.no_gpu):
        frame.origin("loader", "", "shuffled")


def _gpu_source(frame: Frame, giver: Value) -> Origin | None:
    """Where a dataset or a collate function gets the GPU tensors that it gives."""
    if type(giver.data) is Origin:
        return giver.data
    is_dataset = type(giver.data) is Class and not giver.data.method("__call__")
    function = giver.known_class.method("__getitem__") if is_dataset else placing.function_of(giver)
    if function is None:
        return None
    summary = placing.summary_of(frame, function)
    given: list[Value | None] = [UNKNOWN] * len(function.code.parameters)
    given[:1] = [giver] if function.takes_self else given[:1]
    binding = frame.objects.bind(function, given)
    result = binding(join_all([value for _, value in summary.results]))
    if not any(_is_sent(frame, each) for each in leaves(result)):
        return None
    made = range(len(function.code.ops))
    at = next((n for n in made if _is_sent(frame, binding(summary.values[n]))), made[-1])
    return Origin("loader", function, at)


def _is_sent(frame: Frame, value: Value) -> bool:
    """Whether it is a tensor on a device that was chosen here, and not by some other caller."""
    chosen = [root for root in value.roots if root.basis == "chosen"]
    is_here = any(root.function in (None, frame.function) for root in chosen)
    return is_here and value.follows_device and value.kind in ("tensor", "unknown")
