"""Operators, comparisons and displays."""

from __future__ import annotations

from devlint import ir
from devlint.flow import values
from devlint.flow.joins import join_all, mapping, mixture, sequence
from devlint.flow.substitution import decide
from devlint.flow.transfer import devices, elements, meetings, updates
from devlint.flow.transfer.frame import Frame, constant
from devlint.flow.values import LIKELY, NUMBER, PLAIN, UNKNOWN, UNSHOWN, Operand, Value, made_from

DENYING = ("IsNot", "NotEq", "NotIn")


def operate(frame: Frame, op: ir.Operate | ir.Augment) -> Value:
    operator, left, right = op.operator, op.left, op.right
    a, b = frame.registers[left], frame.registers[right]
    if a.kind == "plain" and b.kind == "plain":
        if a.text.startswith("cuda:"):
            return devices.numbered(frame, right)
        return NUMBER if a.rank == b.rank == 0 else PLAIN
    if a.kind == "plain" or b.kind == "plain":
        other = b if a.kind == "plain" else a
        if other.kind == "unknown" and not (other.marks or other.origins):  # Most often a size.
            return other.placed_like("unknown", other.rank)._replace(ref=other.ref)
    if a.is_container or b.is_container:
        return _on_containers(operator, a, b)
    if a.kind == "device":
        return devices.chosen(frame)
    if a.kind == "module" or b.kind == "module":
        return UNKNOWN
    if a.kind == "array" or b.kind == "array":
        frame.note("needs cpu", b if a.kind == "array" else a)
    operands = (Operand(left, a), Operand(right, b))
    _check_arrays(frame, *operands)
    if operator == "MatMult":
        a.observe(LIKELY)
        b.observe(LIKELY)
        return made_from(meetings.meet(frame, operands), a, b)._replace(rank=product_rank(a, b))
    result = made_from(meetings.meet(frame, (), operands), a, b)
    if a.dtype == "bool" == b.dtype and operator in ("BitAnd", "BitOr"):
        result = result._replace(dtype="bool")
    elif any(each.dtype == "double" and (each.rank or each.kind == "array") for each in (a, b)):
        result = result._replace(dtype="double")
    elif any(each.kind == "array" and each.dtype == "int" for each in (a, b)):
        constants = [type(frame.function.constants.get(each)) for each in (left, right)]
        is_float = operator == "Div" or float in constants
        result = result._replace(
            dtype="double" if is_float else "int" if int in constants else None
        )
    plates = (a.marks or b.marks) and [m for m in a.marks + b.marks if m.cause == "placed plate"]
    return result._replace(marks=tuple(plates)) if plates else result


def _check_arrays(frame: Frame, left: Operand, right: Operand) -> None:
    """NumPy converts a tensor that meets an array, though not one that meets its scalars."""
    for tensor, (_, array) in ((left, right), (right, left)):
        # What `.numpy()` gave may have become a scalar, as its rank isn't known.
        is_array = array.kind == "array" and array.rank and not (array.doubtful or array.on_cpu)
        # A caller may show that an argument is a tensor.
        is_argument = tensor.value.path and tensor.value.evidence >= UNSHOWN
        if is_array and (tensor.value.is_tensor or is_argument):
            meetings.require_cpu(frame, tensor, "NumPy")


def product_rank(a: Value, b: Value) -> int:
    return 0 if a.rank == b.rank == 1 else values.MANY


def _on_containers(operator: str, a: Value, b: Value) -> Value:
    container, other = (a, b) if a.is_container else (b, a)
    if operator == "Mult":
        return sequence(container.items, exact=False)
    if operator != "Add" or container.kind != "sequence":
        return UNKNOWN
    if a.kind == b.kind:
        return sequence(a.items + b.items) if a.exact and b.exact else mixture(a.items + b.items)
    return sequence([*container.items, NUMBER if other.kind == "plain" else UNKNOWN], False)


def augment(frame: Frame, op: ir.Augment) -> Value:
    target, given, read = op.left, op.right, frame.function.op(op.left)
    left = frame.registers[target]
    if isinstance(read, ir.Item):
        frame.note("written", frame.registers[read.holder], target)
    if left.kind == "module":  # A `ModuleList` or `ParameterList` registers what it is given.
        frame.settle([frame.registers[given]])
        return left
    if left.is_container or frame.registers[given].is_container or left.evidence <= UNSHOWN:
        result = operate(frame, op)
    else:
        result = updates.add_in_place(frame, target, given)
    if result is not left and (left.is_container or not isinstance(read, ir.Item)):
        updates.update(frame, target, result)
    return result


def unary(frame: Frame, op: ir.Unary) -> Value:
    value = frame.registers[op.operand]
    if op.operator != "Not":
        return NUMBER if value.kind == "plain" else value._replace(ref=None, alias=None)
    if value.kind == "flag":
        return value._replace(data=not value.data)
    known = decide(value, "true", None)
    return NUMBER if known is None else constant(not known)


def compare(frame: Frame, op: ir.Compare) -> Value:
    operator, registers = op.operator, list[int](op.operands)
    left, right = frame.registers[registers[0]], frame.registers[registers[1]]
    differs = operator in DENYING
    if left.kind == "tensor type" and str(right.data).startswith("torch.cuda."):
        return devices.flag(not differs, devices.subject(left))
    if right.kind == "none" or (right.kind == "plain" and type(right.data) is str):
        is_equality = operator in ("Eq", "NotEq", "Is", "IsNot")
        relation = "none" if right.kind == "none" else "equals"
        known = decide(left, relation, right.data) if is_equality else None
        return NUMBER if known is None else constant(known != differs)
    for named, subject in ((right, left), (left, right)):
        if named.kind == "device" and type(named.data) is str:
            if not named.text.startswith(("cuda", "cpu")):
                return NUMBER
            return devices.flag(named.text.startswith("cuda") != differs, devices.subject(subject))
    if left.kind == "flag":
        is_zero = (operator, right.data) in (("Eq", 0), ("Is", False), ("LtE", 0), ("Lt", 1))
        return left._replace(data=left.data != is_zero)
    if operator in ("In", "NotIn") and left.kind == "tensor" == right.kind:
        meetings.meet(frame, (), [*map(frame.operand, registers[:2])])
    if operator in ("Is", "IsNot", "In", "NotIn") or left.is_container or right.is_container:
        return NUMBER
    if left.kind == "plain" == right.kind:
        return NUMBER
    _check_arrays(frame, *map(frame.operand, registers[:2]))
    met = meetings.meet(frame, (), [*map(frame.operand, registers)])
    return made_from(met, left, right)._replace(dtype="bool")


def build_sequence(frame: Frame, op: ir.Sequence) -> Value:
    items = [frame.registers[register] for register in op.items]
    exact = True
    for at in reversed(op.starred):
        is_known = items[at].kind == "sequence" and items[at].exact
        items[at : at + 1] = items[at].items if is_known else [elements.next_of(frame, items[at])]
        exact = exact and is_known
    return sequence(items, exact, data=op.kind)


def build_mapping(frame: Frame, op: ir.Mapping) -> Value:
    keys = [None if key is None else elements.key_of(frame.registers[key]) for key in op.keys]
    items = [frame.registers[register] for register in op.values]
    for at, key in enumerate(op.keys):
        if key is None:
            items[at] = join_all(items[at].items) if items[at].is_container else UNKNOWN
    return mapping(items, None if None in keys else keys)
