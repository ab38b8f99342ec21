"""Operations on tensors, as methods or as functions."""

from __future__ import annotations

from devlint.flow.joins import sequence
from devlint.flow.summary import Call, Same
from devlint.flow.transfer import devices, elements, meetings, operators, updates, views
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model, factories, moves
from devlint.flow.values import (
    ARRAY,
    ARRAY_LIKE,
    ASSUMED,
    CERTAIN,
    LIKELY,
    MANY,
    NUMBER,
    PARAMETER,
    PLAIN,
    SHAPE,
    UNSHOWN,
    Operand,
    Value,
    derive,
    doubted,
    made_from,
)
from devlint.knowledge import factories as known_factories
from devlint.knowledge import operations as ops

_ONE_TENSOR = frozenset().union(
    ops.SAME_RANK, ops.RESHAPING, ops.REDUCTIONS, ops.SPLITTING, ops.WITH_INDICES, ops.CASTS,
    ops.RANDOM_FILLS, ("squeeze",),
)  # fmt: skip
_KNOWN = _ONE_TENSOR.union(ops.POINTWISE, ops.BOUNDS, ops.SIGNATURES)
_RANDOM = ops.RANDOM_FILLS | {"multinomial", "poisson", "dropout"}


def model(qualified: str) -> Model | None:
    namespace, _, name = qualified.rpartition(".")
    if namespace == "torch.nn.init":
        return lambda frame, call, _: _fill(frame, call.value(0, "tensor"), is_random=True)
    if namespace not in ops.NAMESPACES:
        return None
    if name in ops.TO_PYTHON:
        return lambda frame, call, _: NUMBER
    if name in ops.JOINING or name in ops.VARIADIC:
        return lambda frame, call, _: _join(frame, call, name)
    return (lambda frame, call, _: _function(frame, call, name)) if name in _KNOWN else None


def _function(frame: Frame, call: Call, name: str) -> Value | None:
    first = call.get(0, "input")
    if first is None:
        return _by_signature(frame, call, name) if name in ops.SIGNATURES else None
    if name not in ops.POINTWISE and name not in ("where", "isin", "normal"):
        frame.shows(first.value, CERTAIN)
    rest = call.with_positional(call.values[1:], call.registers[1:])
    found = _operation(frame, rest, first, name)
    return found._replace(kind="tensor", ref=None) if found.kind == "unknown" else found


def method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    value = receiver.value
    in_place = name[-1] == "_"
    base = name[:-1] if in_place else name
    if base not in _KNOWN or name in moves.MOVES:
        return _irregular_method(frame, call, receiver, name)
    if call.keywords and not call.keywords.keys().isdisjoint(("dim", "keepdim", "descending")):
        frame.shows(value, CERTAIN)
    if value.kind == "unknown" and name in ops.AMBIGUOUS and value.evidence <= UNSHOWN:
        return None
    found = _operation(frame, call, receiver, base, "written" if in_place else "")
    if not in_place:
        for made in (found, *found.items[:1]):
            if made.kind == "unknown" and not made.ref:
                frame.shows(made, max(value.evidence, ARRAY_LIKE))
        if name not in ops.ONLY_TENSORS:
            return made_from(found, value)
        return found._replace(kind="tensor", ref=None) if found.kind == "unknown" else found
    if base in ("unsqueeze", "squeeze"):
        updates.update(frame, receiver.register, found)
        return found
    return _fill(frame, value, base in ops.RANDOM_FILLS)


def _irregular_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    value = receiver.value
    if name in ops.TO_PYTHON:
        is_shape = name == "size" and not call.everything
        return SHAPE if is_shape else PLAIN if name == "tolist" else NUMBER
    if name in moves.MOVES:
        return moves.move(frame, call, receiver, name)
    if name == "numpy":
        if "force" not in call.keywords or call.value(None, "force").data is False:
            meetings.require_cpu(frame, receiver, "`.numpy()`")
        return ARRAY._replace(on_cpu=True)  # If a branch converts, the other had no tensor.
    if name in ops.CPU_ONLY:
        frame.note("needs cpu", value)
        return value
    if name == "get_device":
        return doubted(devices.of(frame, value))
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


def _operation(frame: Frame, rest: Call, first: Operand, name: str, form: str = "") -> Value:
    has_other = rest.value(0).kind == "tensor" or "other" in rest.keywords
    if name in ops.POINTWISE or (has_other and name in ("max", "min")):
        strict, lenient = ([first], rest.operands) if form else ([], [first, *rest.operands])
        found = meetings.meet(frame, strict, lenient, form)
        return found._replace(dtype="bool") if name in ops.COMPARISONS else found
    if name in ops.BOUNDS:
        # Beside a Python number, a 0-dim tensor is read as a number too.
        has_number = any(bound.kind != "tensor" or bound.path for bound in rest.everything)
        strict, lenient = ([], rest.operands) if has_number else (rest.operands, [])
        met = meetings.meet(frame, [first, *strict], lenient, form)
        return met._replace(rank=first.value.rank, is_count=first.value.is_count)
    if name in ops.SIGNATURES and (name != "where" or rest.everything):
        whole = rest.with_positional([first.value, *rest.values], [first.register, *rest.registers])
        return _by_signature(frame, whole, name, form)
    return _of_one_tensor(frame, rest, first.value, name)


def _by_signature(frame: Frame, call: Call, name: str, form: str = "") -> Value:
    strict: list[Operand] = []
    lenient: list[Operand] = []
    for index, entry in enumerate(ops.SIGNATURES[name].split()):
        parameter, _, family = entry.partition(":")
        operand = call.get(index, parameter.rstrip("?")) if parameter != "-" else None
        if operand is None:
            continue
        is_lenient = parameter[-1] == "?" and not (form and index == 0)
        (lenient if is_lenient else strict).append(operand)
        if not is_lenient and not operand.value.doubtful:
            operand.value.observe(CERTAIN)
            if parameter not in ops.OPTIONAL:
                frame.shows(operand.value, CERTAIN)
        if family:
            meetings.need_dtype(frame, operand.value, family)
        if parameter.startswith("running_"):
            frame.note("written", operand.value, frame.at)
    met = meetings.meet(frame, strict, lenient, form)
    if name == "matmul":
        return met.placed_like(rank=operators.product_rank(call.value(0), call.value(1)))
    if name in ("equal", "allclose"):
        return NUMBER
    rank = met.rank if name in ops.BROADCASTING else None if name in ops.MAY_REDUCE else MANY
    made = met.placed_like(rank=rank)
    return made._replace(marks=views.mark(frame, name)) if name == "index_select" else made


def _join(frame: Frame, call: Call, name: str) -> Value:
    is_joining = name in ops.JOINING
    given = [*call.positional, *call.starred]
    if is_joining:
        given = [*filter(None, [call.get(0, "tensors")])]
    if (is_joining or call.starred) and len(given) == 1 and given[0].value.kind == "unknown":
        # A list that we didn't see made.
        strict, lenient = (given, []) if is_joining else ([], given)
        frame.events += [Same(frame.at, strict, lenient, "")] if given[0].value.alias else []
        given = [Operand(None, elements.taken(frame, given[0].value))]
    operands = meetings.flatten(frame, given)
    for operand in operands:
        if not operand.value.doubtful:
            frame.shows(operand.value, CERTAIN)
    made = meetings.meet(frame, *((operands, ()) if is_joining else ((), operands))).placed_like()
    return sequence([made], exact=False) if name == "meshgrid" else made


def _of_one_tensor(frame: Frame, call: Call, value: Value, name: str) -> Value:
    keeps_dtype = name in ops.RESHAPING or name in ops.KEEPS_DTYPE
    dtype = value.dtype if keeps_dtype else ops.CASTS.get(name)
    rank = _rank(call, value, name)
    made = value.placed_like("unknown" if value.kind == "unknown" else "tensor", rank, dtype)
    if value.kind == "unknown" and value.anchors and value.evidence <= UNSHOWN:
        made = made._replace(anchors=(derive(value.anchors, LIKELY),))
    if value.marks or name in views.MAKING:
        made = made._replace(marks=views.after_method(frame, call, value, name))
    if value.alias and name in ops.KEEPS_STRIDES:
        made = made._replace(alias=value.alias)
    if value.data is PARAMETER and name in ops.MAY_RETURN_SELF:
        made = made._replace(data=PARAMETER)
    if value.is_count or name == "sum" or name == "count_nonzero":
        made = made._replace(is_count=True)
    if value.origins and (name in _RANDOM or name == "pin_memory"):
        frame.note("needs cpu", value)
    if name in ops.SPLITTING or name == "where" or "as_tuple" in call.keywords:
        return sequence([made._replace(rank=None) if name == "unbind" else made], exact=False)
    if name in ("max", "min", "median") and call.everything:
        # The argument is a dimension, or else an unknown tensor to compare with.
        if "dim" not in call.keywords and call.value(0).kind != "plain":
            return meetings.meet(frame, (), [Operand(None, value), *call.operands])
        return sequence([made, made])
    if name == "unique" and call.keywords.keys() - {"dim", "sorted"}:
        return sequence([made], exact=False)
    return sequence([made, made]) if name in ops.WITH_INDICES else made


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
    if name in ops.RESHAPING or name in ops.SPLITTING:
        return MANY
    if name != "squeeze" and name not in ops.REDUCTIONS:
        return rank
    dim = call.get(None if name in ("norm", "vector_norm") else 0, "dim", "axis")
    if dim is None:
        return 0 if name != "squeeze" else ASSUMED if value.anchors else None
    if call.value(None, "keepdim").data is True:
        return rank
    if rank is not None and rank >= 0 and dim.value.kind == "plain":
        return max(rank - 1, 0)
    # Wrongly assuming dimensions would blame a legal 0-dim CPU tensor.
    may_be_position = dim.value.data == 0 and name in ops.PICKING  # Most often in a vector.
    return None if value.cpu_origins or not rank or may_be_position else ASSUMED
