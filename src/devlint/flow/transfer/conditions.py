"""What a test tells us about the code that it guards."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from devlint import ir
from devlint.flow import values
from devlint.flow.summary import Context, Test
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.operators import DENYING
from devlint.flow.values import ARRAY, MIXED, NONE, PLAIN, REFUTED, UNBOUND, UNKNOWN, Tag, Value
from devlint.knowledge import factories, names, operations

# Whether a comparison of a length holds for an empty container, and for that alone or all others.
_EMPTY: dict[tuple[str, object], bool] = {
    **dict.fromkeys([("Eq", 0), ("Lt", 1), ("LtE", 0)], True),
    **dict.fromkeys([("NotEq", 0), ("GtE", 1), ("Gt", 0)], False),
}
_SAME_PLACE = ("data", "device")


def assume(frame: Frame, register: int, holds: bool) -> None:
    """Narrow the variables that the test is about, and note it as a guard."""
    op = frame.function.op(register)
    if type(op) is ir.Unary and op.operator == "Not":
        assume(frame, op.operand, not holds)
        return
    is_logical = isinstance(op, (ir.And, ir.Or))
    if isinstance(op, (ir.And, ir.Or)) and isinstance(op, ir.And) == holds:
        assume(frame, op.left, holds)
        assume(frame, op.right, holds)
        return
    if register < 0 and (earlier := _earlier_test(frame, register, holds)):
        assume(frame, earlier, holds)
    value, outer = frame.registers[register], frame.context
    gpu, no_gpu, tests, asked = outer.gpu, outer.no_gpu, outer.tests, outer.asked
    with_gpu = value.data if value.kind == "flag" else _named_for_gpu(frame, register)
    if with_gpu == holds:
        subject = value.items[0] if value.kind == "flag" and value.items else UNKNOWN
        source = "hardware" if subject.data is Tag.HARDWARE else "flag"
        gpu |= {"input" if subject.anchors else source}
        asked = subject.anchors or asked
    elif with_gpu is not None:
        # `x.is_cuda and is_fused` may fail on a GPU too.
        no_gpu = no_gpu or not (is_logical and value.items and value.items[0].anchors)
    about: tuple[Any, ...] | None = (value, "true", None, holds)
    if isinstance(op, (ir.Compare, ir.Call)):
        about = _narrow_by(frame, op, holds)
    # What has replaced a parameter on some branch is most often of the type that it wanted.
    is_type = about and about[1] == "type" and (holds or about[0].anchors == (about[0].alias,))
    if about and (path := about[0].alias if is_type else about[0].path):
        if len(tests) == values.MAX_SET:
            values.widenings["tests"] += 1
            tests = tests[1:]
        tests += (Test(path, *about[1:]),)
    known = (tests, gpu, no_gpu, *outer[5:7], asked, with_gpu == holds)
    frame.enter(Context._make((outer, (register, holds), *known)))


def _earlier_test(frame: Frame, slot: int, holds: bool) -> int | None:
    """The call in `is_list = isinstance(x, list)`, for a later `if is_list:`.

    A test that would show `x` to be a tensor doesn't count, as `x` may have changed since.
    """
    test = frame.function.sole_bindings.get(slot)
    op = frame.function.op(test)
    types = tested_types(frame, op) if isinstance(op, ir.Call) else None
    return test if types and not (holds and "tensor" in types) else None


def _narrow_by(frame: Frame, op: ir.Compare | ir.Call, holds: bool) -> tuple[Any, ...] | None:
    """Returns the test as a subject, a relation, its operand and its truth."""
    asked = _layout_asked(frame, op)
    if asked and holds != (isinstance(op, ir.Compare) and op.operator in DENYING):
        _narrow(frame, asked, lambda old: old._replace(marks=(), alias=None))
    if isinstance(op, ir.Call):
        types = tested_types(frame, op)
        return None if types is None else _narrow_type(frame, op.arguments[0], types, holds)
    left, right = op.operands[:2]
    call, bound = frame.function.op(left), frame.function.constants.get(right)
    is_equality = op.operator in ("Is", "IsNot", "Eq", "NotEq")
    is_equal = (op.operator not in DENYING) == holds
    if isinstance(call, ir.Call) and call.arguments:
        tested, callee = call.arguments[0], frame.function.callee(call)
        if callee == "len" and (op.operator, bound) in _EMPTY:
            return _current(frame, tested), "empty", None, _EMPTY[op.operator, bound] == holds
        if callee == "type" and is_equality and len(call.arguments) == 1:
            return _narrow_type(frame, tested, _classes(frame, right), is_equal)
    if not is_equality:
        return None
    subject, other = _current(frame, left), frame.registers[right]
    if other.kind == "none":
        _narrow(frame, left, (lambda old: NONE) if is_equal else _not_none)
        return subject, "none", None, is_equal
    sides = [each for side in (left, right) for each in _placement_asked(frame, side)]
    if is_equal and (len(sides) == 2 or subject.kind == "device" == other.kind):
        for side in sides:
            _narrow(frame, side, _without_cpu_origins)
    return (subject, "equals", other.data, is_equal) if type(other.data) is str else None


def _narrow_type(frame: Frame, tested: int, types: frozenset[str], holds: bool) -> tuple[Any, ...]:
    subject = _current(frame, tested)
    _narrow(frame, tested, lambda old: _of_type(old, types, holds))
    return subject, "type", types, holds


def _placement_asked(frame: Frame, register: int) -> list[int]:
    """The tensor of `x.device`, `x.data.type()` and the like, if it is one of those."""
    op = frame.function.op(register)
    tensor = ir.base(op)
    if tensor is None or ir.member(op) not in operations.PLACEMENT_QUESTIONS:
        return []
    while isinstance(op := frame.function.op(tensor), ir.Attribute) and op.name in _SAME_PLACE:
        tensor = op.holder
    return [tensor]


def _layout_asked(frame: Frame, test: ir.Op) -> int | None:
    """The tensor of `x.is_contiguous()`, or of a comparison with `x.stride()`."""
    if operations.LAYOUT_QUESTIONS.isdisjoint(frame.module.mentions):
        return None
    parts = frame.function.subtree(test.operands[0]) if isinstance(test, ir.Compare) else ()
    calls = (op for op in (test, *map(frame.function.op, parts)) if isinstance(op, ir.Call))
    return next((op.callee for op in calls if op.method in operations.LAYOUT_QUESTIONS), None)


def tested_types(frame: Frame, op: ir.Call) -> frozenset[str] | None:
    """The classes that a call of `isinstance` or its kin asks for. `?` is an unknown one."""
    name = op.method or frame.function.path(op.callee)
    if name in operations.TENSOR_TESTS and op.arguments:
        return frozenset({"tensor"})
    if name != "isinstance" or len(op.arguments) != 2:
        return None
    return _classes(frame, op.arguments[1])


def _classes(frame: Frame, expression: int) -> frozenset[str]:
    registers, found = [expression], set()
    for register in registers:
        if isinstance(op := frame.function.op(register), ir.Operate):
            registers += [op.left, op.right]
            continue
        for leaf in values.leaves(frame.registers[register]):
            bases = leaf.known_class.library_bases if leaf.kind == "class" else []
            short = leaf.text.rpartition(".")[2] if leaf.kind == "library" else "?"
            is_tensor = short in factories.LEGACY or short in ("Variable", "Parameter")
            found.add("tensor" if is_tensor or "torch.Tensor" in bases else short.lower())
    return frozenset(found)


def _named_for_gpu(frame: Frame, register: int) -> bool | None:
    """Settings such as `args.cuda`, `use_gpu` and `n_gpus > 0` say what they are by name."""
    op = frame.function.op(register)
    if isinstance(op, (ir.And, ir.Or)):
        left = _named_for_gpu(frame, op.left)
        return _named_for_gpu(frame, op.right) if left is None else left
    if isinstance(op, ir.Compare):
        found = _named_for_gpu(frame, op.operands[0])
        other, name = frame.registers[op.operands[1]], frame.function.path(op.operands[0])
        is_zero = (op.operator, other.data) in (("Eq", 0), ("NotEq", 0), ("Lt", 1))
        if found is None or (is_zero and names.is_index(name)):
            return None  # GPU 0 is a GPU.
        is_absent = (
            other.kind == "none" or is_zero or (other.kind == "plain" and other.data in (0, -1))
        )
        return found != (is_absent and op.operator in ("Is", "Eq", "Lt", "LtE"))
    if isinstance(op, ir.Item):
        key = frame.registers[op.indices[0]].data
        return names.means_gpu(key) if type(key) is str else None
    return names.means_gpu(frame.function.spelling(register))


def _current(frame: Frame, register: int) -> Value:
    """A register's value, as earlier parts of the same test have narrowed it."""
    slot = frame.slot_behind(register)
    return frame.registers[slot if slot and frame.registers[slot] is not UNBOUND else register]


def _narrow(frame: Frame, register: int, change: Callable[[Value], Value]) -> None:
    if slot := frame.slot_behind(register):
        old = _current(frame, register)
        if register >= 0 and frame.registers[slot] is UNBOUND:
            frame.last_read.setdefault(slot, old)
        if (new := change(old)) is not old:
            frame.remember(slot, new)


def _without_cpu_origins(value: Value) -> Value:
    return value._replace(origins=()) if value.kind == "tensor" and value.cpu_origins else value


def _not_none(value: Value) -> Value:
    is_traced = value.kind != "unknown" or value.ref or value.origins
    is_sure = value.doubtful and is_traced and value.data is not MIXED
    return values.doubted(value, False) if is_sure else value


def _of_type(value: Value, types: frozenset[str], holds: bool) -> Value:
    is_only_tensor = types == {"tensor"}
    if value.kind == "unknown" and value.ref and not (holds and is_only_tensor):
        # Its uses say nothing about the other side of the test.
        value = value._replace(ref=None, doubtful=True)
    if value.kind not in ("unknown", "tensor"):
        return value
    if not holds and "tensor" in types:
        # It may still be a container of tensors, which its uses will show.
        anchor = value.follows_device and values.derive(value.anchors, REFUTED)
        rest = values.anchored(anchor) if anchor else UNKNOWN
        return rest._replace(marks=value.marks, moved=value.origins, rank=None, alias=value.alias)
    if not holds:
        return value
    if is_only_tensor:
        return value._replace(kind="tensor", doubtful=False, ref=None)
    if "ndarray" in types and "tensor" not in types:
        return ARRAY
    return PLAIN if types <= operations.SCALAR_TYPES else value
