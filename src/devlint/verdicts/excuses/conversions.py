"""What goes to NumPy, or is packing's lengths, may be on the CPU already."""

from __future__ import annotations

from devlint import ir
from devlint.flow.joins import join_all
from devlint.flow.values import CERTAIN, LIKELY, Anchor, Value
from devlint.knowledge import ecosystem, layers, operations
from devlint.project import usage
from devlint.project.symbols import Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import At, Conversion, CpuOnly, Packing, Trace


@excuse("plain-argument", Strength.HABIT)
def plain_argument(trace: Trace, failure: CpuOnly) -> Shown:
    """It is an argument that nothing moves or detaches, and whose device nothing asks for."""
    here, is_sent = failure.reported, trace.callers.is_sent_to_gpu
    if isinstance(failure, Packing):
        lengths = here.operand.value
        is_placed = _is_counted(trace, lengths) or is_sent(lengths, by_model=False)
        return not (is_placed or _is_derived(trace, failure))
    value = failure.operand.value
    if failure.is_explicit and expectations.is_detached(here.point.function, here.operand.register):
        return None
    parameters = ((root.function, root.parameter) for root in value.roots if root.function)
    return not (is_sent(value) or any(expectations.minds_device(trace, p) for p in parameters))


def _is_counted(trace: Trace, lengths: Value) -> bool:
    """As `(x > 0).sum(1)` is."""
    return lengths.is_count and expectations.may_be_on_gpu(trace, lengths)


def _is_derived(trace: Trace, failure: Packing) -> bool:
    """Whether a model computes them from its arguments, as when it sorts the batch."""
    point, value = failure.reported.point, failure.reported.operand.value
    is_made = value.evidence == CERTAIN and value.ref is None and point.entry_phase == "model"
    return is_made and trace.callers.is_sent_to_gpu(value)


@excuse("may-be-list", Strength.HABIT)
def may_be_list(trace: Trace, failure: Packing) -> Shown:
    """The lengths are one of an unknown model's several results, which may well be a list."""
    value = failure.reported.operand.value
    is_part = value.kind == "unknown" and value.ref and value.ref.evidence < LIKELY
    is_moved = value.moved or any(root.is_batch for root in value.roots)
    return bool(is_part) and not (is_moved or _is_counted(trace, value))


@excuse("sorted-lengths", Strength.WEAK_HABIT)
def sorted_lengths(trace: Trace, failure: Packing) -> Shown:
    """The lengths come from an argument of the model, which its caller may keep on the CPU."""
    value = failure.reported.operand.value
    return not (_is_counted(trace, value) or trace.callers.is_sent_to_gpu(value, by_model=False))


@excuse("not-moved-yet", Strength.HABIT)
def not_moved_yet(trace: Trace, failure: CpuOnly) -> Shown:
    """It runs while the module is built, before its user can move that."""
    root, value = failure.point.frame.root, failure.operand.value
    is_placed = value.origins or value.has_basis("chosen")
    return root.summary.phase == "building" and not is_placed and At(root.function)


@excuse("numpy-method", Strength.HABIT)
def numpy_method(trace: Trace, failure: Conversion) -> Shown:
    """It is in the class's own `numpy` or `__array__`, which leaves the move to its callers."""
    point = failure.point
    return point.function.name in operations.TO_ARRAY and not point.frame.is_called


@excuse("other-framework", Strength.HINT)
def other_framework(trace: Trace, failure: Conversion) -> Shown:
    """The file uses TensorFlow, JAX or the like, whose tensors have `.numpy()` too."""
    value, module = failure.operand.value, trace.module
    entries = map(module.code.names.get, module.mentions)
    used = {each.module.partition(".")[0] for each in entries if isinstance(each, ir.Import)}
    is_foreign = (used if module.uses_torch else module.packages) & ecosystem.OTHER_FRAMEWORKS
    may_be_theirs = failure.is_explicit or any(root.is_guessed for root in value.roots)
    return bool(is_foreign) and may_be_theirs and not (value.kind == "tensor" or value.moved)


@excuse("own-batch-transfer", Strength.HABIT)
def own_batch_transfer(trace: Trace, failure: CpuOnly) -> Shown:
    """The project moves Lightning's batches itself, and isn't seen to move this part."""
    roots, hook = failure.operand.value.roots, ecosystem.LIGHTNING_TRANSFER_HOOK
    owner = failure.entry.owner
    if not (owner and roots and all(root.is_batch for root in roots)):
        return None
    others = usage.classes_defining(trace.project, trace.module, hook)
    data_modules = (each.method(hook) for each in others if trace.profile(each).is_data)
    transfer = owner.method(hook) or next(data_modules, None)
    if transfer is None or any(_is_transferred(trace, transfer, root) for root in roots):
        return None
    return At(transfer)


def _is_transferred(trace: Trace, transfer: Function, part: Anchor) -> bool:
    summary, step = trace.solver.summary(transfer), part.function
    batch = join_all([value for _, value in summary.results])
    given = [batch] * (part.parameter + 1)
    found = step and trace.callers.bind(summary, step, given).lookup(part)
    return bool(found and found.has_basis("chosen", "owner"))


@excuse("batch-field", Strength.HABIT)
def batch_field(trace: Trace, failure: Conversion) -> Shown:
    """It is a field such as `batch["meta"]["id"]`, which code that moves by hand may leave out."""
    value = failure.operand.value
    if value.kind != "tensor" and not trace.is_here(failure.point):
        if all(map(_is_field, failure.own.roots)):
            return True
    return all(_is_field(r) and r.basis == "input" and not r.is_batch for r in value.roots)


def _is_field(root: Anchor) -> bool:
    return root.step[:1] == ("attribute",) or root.depth > 1


@excuse("own-weights", Strength.HABIT)
def own_weights(trace: Trace, failure: Conversion) -> Shown:
    """A method outside model code writes out its module's weights, and nothing shows a move."""
    point, (register, value) = failure.point, failure.operand
    function, method = point.function, point.frame.root
    owner, is_own = method.function.owner, all(root.basis == "owner" for root in value.roots)
    if not (is_own and owner and method.summary.phase == "other") or register is None:
        return None
    parts = function.sources(register)
    calls = (op for op in map(function.op, parts) if isinstance(op, ir.Call))
    called = {op.method.removeprefix("named_") for op in calls if _may_run_layer(function, op)}
    is_read = function.takes_self and called <= {"state_dict", *layers.TENSOR_ITERATORS}
    return is_read and "lightning" not in trace.profile(owner).traits


def _may_run_layer(function: Function, call: ir.Call) -> bool:
    """`self.head(x)` or `layer(x)`, and not `list(x)` or `self.head.weight.detach()`."""
    if call.method:
        return call.callee == ~0
    return not isinstance(function.module.resolve(function.path(call.callee)), str)


@excuse("moves-nothing", Strength.HABIT)
def moves_nothing(trace: Trace, failure: Conversion) -> Shown:
    """A function that moves nothing has it from unseen code, or from a model that it feeds CPU
    tensors."""
    root, value = failure.point.frame.root, failure.operand.value
    if root.summary.phase == "model" or root.function.mentions(operations.SENDING):
        return None
    if value.is_from_unseen_code and not any(each.is_guessed for each in value.roots):
        return At(root.function)
    made = (o for o in root.summary.origins if o.cause == "factory" and o.function is root.function)
    return all(each.basis == "owner" for each in value.roots) and next(made, None)
