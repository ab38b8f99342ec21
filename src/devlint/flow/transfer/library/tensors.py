"""Operations on tensors, as methods or as functions."""

from __future__ import annotations

from devlint.flow import values
from devlint.flow.joins import sequence
from devlint.flow.summary import Call, Same
from devlint.flow.transfer import devices, elements, meetings, operators, updates, views
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model, factories, moves
from devlint.flow.values import ASSUMED, CERTAIN, LIKELY, MANY, PARAMETER, UNSHOWN, Operand, Value
from devlint.knowledge import declared
from devlint.knowledge import factories as known_factories
from devlint.knowledge import operations as ops
from devlint.knowledge.entries import Operation, Parameter, operation

_NOT_OPERATIONS = ops.TO_PYTHON | moves.MOVES | {"copy_", "get_device"}
_NEEDS_CPU = declared.RANDOM | ops.CPU_KERNELS


def model(qualified: str) -> Model | None:
    namespace, _, name = qualified.rpartition(".")
    if namespace == "torch.nn.init":
        return lambda frame, call, _: _fill(frame, call.value(0, "tensor"), is_random=True)
    if namespace not in declared.OPERATIONS or namespace == "torch.Tensor":
        return None
    if name in ops.TO_PYTHON:
        return lambda frame, call, _: values.NUMBER
    if not (known := operation(namespace, name)):
        return None
    takes_many = "+" in known.parameters[0].marks or "*" in known.parameters[0].marks
    evaluate = _join if takes_many else _function
    return lambda frame, call, _: evaluate(frame, call, known)


def _function(frame: Frame, call: Call, known: Operation) -> Value | None:
    subject = known.parameters[0]
    first = call.get(subject.position, *subject.names)
    if first is None or first.value.is_container:
        return None
    if not (known.is_arithmetic or known.name == "where" or {"~", "^"} & {*subject.marks}):
        first.value.observe(CERTAIN)
    found = _operation(frame, call.without_first(), first, known)
    return found._replace(kind="tensor", ref=None) if found and found.kind == "unknown" else found


def method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    value = receiver.value
    known = None if name in _NOT_OPERATIONS else operation("torch.Tensor", name)
    if not known:
        return _irregular_method(frame, call, receiver, name)
    is_question = known.result == "Python" and not known.parameters[1:]
    if (is_question or name in ops.EVERYDAY) and value.evidence < CERTAIN:
        return None
    if name in ops.ARRAY_PRODUCTS and max(value.evidence, call.value(0).evidence) < CERTAIN:
        return None
    if call.keywords and not call.keywords.keys().isdisjoint(("dim", "keepdim", "descending")):
        value.observe(CERTAIN)
    if value.kind == "unknown" and name in ops.AMBIGUOUS and value.evidence <= UNSHOWN:
        return None
    in_place = name[-1] == "_"
    found = _operation(frame, call, receiver, known, "written" if in_place else "")
    if found is None:
        return None
    if not in_place:
        if name not in ops.ONLY_TENSORS:
            return values.made_from(found, value)
        return found._replace(kind="tensor", ref=None) if found.kind == "unknown" else found
    if known.name in ops.RESIZING:
        frame.note("written", value)
    if known.name in ("unsqueeze", "squeeze") or known.name in ops.RESIZING:
        updates.update(frame, receiver.register, found)
        return found
    return _fill(frame, value, known.name in ops.RANDOM_FILLS)


def _irregular_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    value = receiver.value
    if name == "backward" and (gradient := call.get(0, "gradient")) and gradient.value.is_tensor:
        meetings.meet(frame, (), [receiver, gradient])
    if name in ops.TO_PYTHON:
        is_shape = name == "size" and not call.everything
        return values.SHAPE if is_shape else values.PLAIN if name == "tolist" else values.NUMBER
    if name in moves.MOVES:
        return moves.move(frame, call, receiver, name)
    if name == "numpy":
        if "force" not in call.keywords or call.value(None, "force").data is False:
            meetings.require_cpu(frame, receiver, "`.numpy()`")
        return values.ARRAY._replace(on_cpu=True)  # If a branch converts, the other had no tensor.
    if name in ops.CPU_ONLY:
        meetings.require_cpu(frame, receiver, f"`{name}`")
        return value
    if name == "get_device":
        return values.doubted(devices.of(frame, value))
    if name == "new":
        factories.copy_of(frame, call, receiver)
    if name in known_factories.NEW:
        shape = call.value(0, "size")
        rank = None if name == "new_tensor" else 0 if shape.exact and not shape.items else MANY
        return factories.like(frame, call, value, rank)
    if name == "copy_" and value.origins and call.value(0).follows_device:
        frame.note("filled", value, call.value(0))
    return _fill(frame, value, is_random=False) if name == "copy_" else None


def _fill(frame: Frame, value: Value, is_random: bool) -> Value:
    frame.note("written", value)
    if is_random and value.origins:
        frame.note("needs cpu", value)  # A seed gives other numbers on a GPU.
    return value


def _operation(
    frame: Frame, rest: Call, first: Operand, known: Operation, form: str = ""
) -> Value | None:
    """`rest` has the arguments after the first."""
    found = _result(frame, rest, first, known, form)
    if found and first.value.dtype == "double" and found.kind == "tensor" and not found.dtype:
        is_kept = known.result == "Pointwise" or known.name in ops.KEEPS_DOUBLE
        if is_kept and known.name not in ops.TESTS and "dtype" not in rest.keywords:
            return found._replace(dtype="double")
    return found


def _result(frame: Frame, rest: Call, first: Operand, known: Operation, form: str) -> Value | None:
    name = known.name
    is_extreme = name == "max" or name == "min"
    has_other = is_extreme and (rest.value(0).kind == "tensor" or "other" in rest.keywords)
    if known.is_arithmetic or has_other:
        strict, lenient = ([first], rest.operands) if form else ([], [first, *rest.operands])
        found = meetings.meet(frame, strict, lenient, form)
        return found._replace(dtype="bool") if name in ops.COMPARISONS else found
    if name in ops.BOUNDS:
        # Beside a Python number, a 0-dim tensor is read as a number too.
        has_number = any(bound.kind != "tensor" or bound.path for bound in rest.everything)
        strict, lenient = ([], rest.operands) if has_number else (rest.operands, [])
        met = meetings.meet(frame, [first, *strict], lenient, form)
        return met._replace(rank=first.value.rank, is_count=first.value.is_count)
    if name in _NEEDS_CPU and first.value.origins:
        frame.note("needs cpu", first.value)
    if known.parameters[1:] and not is_extreme and (others := _others(rest, known)):
        return _of_several(frame, rest, [(known.parameters[0], first), *others], known, form)
    return _of_one_tensor(frame, rest, first.value, known)


def _others(rest: Call, known: Operation) -> list[tuple[Parameter, Operand]]:
    """The arguments that must be on the device of the first."""
    found = []
    for parameter in known.parameters[1:]:
        operand = rest.get(parameter.position - 1 if parameter.position else None, *parameter.names)
        if operand and ("^" not in parameter.marks or _shows_tensor(operand.value)):
            found.append((parameter, operand))
    return found


def _is_surely_tensor(value: Value) -> bool:
    return value.kind == "tensor" and not value.doubtful


def _shows_tensor(value: Value) -> bool:
    return any(leaf.evidence > LIKELY for leaf in values.leaves(value))


def _of_several(
    frame: Frame, rest: Call, given: list[tuple[Parameter, Operand]], known: Operation, form: str
) -> Value | None:
    name, first = known.name, given[0][1]
    strict: list[Operand] = []
    lenient: list[Operand] = []
    for parameter, operand in given:
        is_lenient = parameter.is_lenient and not (form and operand is first)
        is_sequence = "+" in parameter.marks
        parts = meetings.flatten(frame, [operand]) if is_sequence else [operand]
        # Where a number would do, a tensor still picks the overload that checks its device.
        is_checked = "?" not in parameter.marks and _is_surely_tensor(operand.value)
        (lenient if is_lenient and not is_checked else strict).extend(parts)
        if not (is_lenient or is_sequence or operand.value.doubtful):
            operand.value.observe(CERTAIN)
        for needing, family in ops.FAMILIES.get(name, ()):
            if needing in parameter.names:
                meetings.need_dtype(frame, operand.value, family)
        if parameter.names[0].startswith("running_"):
            frame.note("written", operand.value, frame.at)
    met = meetings.meet(frame, strict, lenient, form)
    if name == "matmul":
        return met.placed_like(rank=operators.product_rank(first.value, given[1][1].value))
    if known.result == "Pointwise" or name in ops.BROADCASTING:
        return met.placed_like(rank=met.rank, dtype="bool" if name in ops.COMPARISONS else None)
    rank = _rank(rest, first.value, name)
    if name in ops.SHAPED_BY_SECOND:
        rank = given[1][1].value.rank
    made = met.placed_like(rank=MANY if rank == ASSUMED else rank)
    if name == "index_select":
        return made._replace(marks=views.mark(frame, name))
    return _whole_result(made, known, rest)


def _join(frame: Frame, call: Call, known: Operation) -> Value | None:
    """An operation whose first parameter takes any number of tensors."""
    name, subject = known.name, known.parameters[0]
    is_joining = name in ops.JOINING
    given = [*call.positional, *call.starred]
    if "+" in subject.marks:
        given = [*filter(None, [call.get(0, *subject.names)])]
    if (is_joining or call.starred) and len(given) == 1 and given[0].value.kind == "unknown":
        # A list that we didn't see made.
        strict, lenient = (given, []) if is_joining else ([], given)
        frame.events += [Same(frame.at, strict, lenient, "")] if given[0].value.alias else []
        given = [Operand(None, elements.next_of(frame, given[0].value))]
    operands = meetings.flatten(frame, given)
    for operand in operands:
        if not operand.value.doubtful:
            operand.value.observe(CERTAIN)
    met = meetings.meet(frame, *((operands, ()) if is_joining else ((), operands)))
    rank = _einsum_rank(call) if name == "einsum" else MANY if name in ops.WITH_DIMENSIONS else None
    return _whole_result(met.placed_like(rank=rank), known, call)


def _einsum_rank(call: Call) -> int | None:
    equation = call.value(0).data
    if type(equation) is not str or "->" not in equation:
        return None
    output = equation.partition("->")[2].strip()
    return MANY if output.strip(". ") else None if output else 0


def _of_one_tensor(frame: Frame, call: Call, value: Value, known: Operation) -> Value | None:
    name = known.name
    keeps_dtype = name in ops.RESHAPING or name in ops.KEEPS_DTYPE
    dtype = value.dtype if keeps_dtype else ops.CASTS.get(name)
    rank = value.rank if known.result == "Pointwise" else _rank(call, value, name)
    made = value.placed_like("unknown" if value.kind == "unknown" else "tensor", rank, dtype)
    if value.kind == "unknown" and value.anchors and value.evidence <= UNSHOWN:
        made = made._replace(anchors=(values.derive(value.anchors, LIKELY),))
    if value.marks or name in views.MAKING:
        made = made._replace(marks=views.after_method(frame, call, value, name))
    if value.alias and name in ops.KEEPS_STRIDES:
        made = made._replace(alias=value.alias)
    if value.data is PARAMETER and name in ops.MAY_RETURN_SELF:
        made = made._replace(data=PARAMETER)
    if value.is_count or name == "sum" or name == "count_nonzero":
        made = made._replace(is_count=True)
    if name in ops.INDICES_WITH_DIM and call.everything:
        # The argument is a dimension, or else an unknown tensor to compare with.
        if "dim" not in call.keywords and call.value(0).kind != "plain":
            return meetings.meet(frame, (), [Operand(None, value), *call.operands])
        return sequence([made, made])
    if name == "where" or "as_tuple" in call.keywords:
        return sequence([made._replace(rank=MANY)], exact=False)
    return _whole_result(made._replace(rank=None) if name == "unbind" else made, known, call)


def _whole_result(made: Value, known: Operation, call: Call) -> Value | None:
    """The whole result, given one of its tensors."""
    result = known.result
    if result == "Tensor" or result == "Pointwise" or known.name in ops.INDICES_WITH_DIM:
        return made
    if result == "Python":
        return values.NUMBER
    if result == "List":
        return sequence([made], exact=False)
    if result != "Varies":
        return sequence([made] * int(result.removeprefix("Tuple")))
    if known.name not in ops.MORE_ON_REQUEST or call.starred or call.options:
        return None
    flags = [each.value.data for key, each in call.keywords.items() if key.startswith("return_")]
    if True in flags:
        return sequence([made], exact=False)
    is_single = len(call.values) <= ops.MORE_ON_REQUEST[known.name] and None not in flags
    return made if is_single else None


def _rank(call: Call, value: Value, name: str) -> int | None:
    rank = value.rank
    if name == "view" and call.value(0, "dtype").kind == "dtype":
        return rank
    if name in ("view", "reshape", "expand"):
        if len(call.values) > 1 and not call.starred:
            return len(call.values)
        shape = call.value(0, "shape", "size")
        return len(shape.items) if shape.exact else 1 if shape.rank == 0 else MANY
    if name == "unsqueeze":
        return rank + 1 if rank is not None and rank >= 0 else MANY
    if name in ops.SHAPED_AS_OTHER and call.value(0, "other").rank == 0:
        return 0
    if name == "linear" and rank == 1 and call.value(0, "weight").rank == 1:
        return 0
    if name in ops.RESHAPING or name in ops.SPLITTING or name in ops.WITH_DIMENSIONS:
        return MANY
    if name != "squeeze" and name not in ops.REDUCTIONS:
        return rank if name in ops.SAME_RANK else None
    dim = call.get(None if name in ("norm", "vector_norm") else 0, "dim", "axis")
    if name == "squeeze" and any(origin.cause == "batch" for origin in value.origins):
        return rank if rank is None or rank < 0 else MANY  # What is left counts the rows.
    if dim is None or dim.value.kind == "none":
        return 0 if name != "squeeze" else ASSUMED if value.anchors else None
    if type(dim.value.data) is bool:  # As in `x.std(False)`.
        return 0
    is_exact, keeps = rank is not None and rank >= 0, call.value(None, "keepdim").data is True
    if not is_exact and type(dim.value.data) is int and dim.value.data not in (0, -1):
        return MANY  # The input has at least two dimensions, and loses one at most.
    if keeps:
        return rank
    if rank is not None and is_exact and dim.value.kind == "plain":
        return max(rank - 1, 0)
    # Wrongly assuming dimensions would blame a legal 0-dim CPU tensor.
    may_be_position = dim.value.data == 0 and name in ops.PICKING  # Most often in a vector.
    return None if value.cpu_origins or not rank or may_be_position else ASSUMED
