"""Operations on tensors, as methods or as functions."""

from __future__ import annotations

from devlint.flow import assignments, indexing, meetings
from devlint.flow.facts import Operand
from devlint.flow.frame import Call, Frame
from devlint.flow.library import factories, moves, views
from devlint.flow.values import (
    ARRAY,
    MANY,
    NUMBER,
    PLAIN,
    SHAPE,
    Evidence,
    Kind,
    Value,
    derive,
    sequence,
)
from devlint.knowledge import factories as known_factories
from devlint.knowledge import operations as ops

_ONE_TENSOR = frozenset().union(
    ops.SAME_RANK, ops.RESHAPING, ops.REDUCTIONS, ops.SPLITTING, ops.WITH_INDICES, ops.CASTS,
    ops.RANDOM_FILLS, ("squeeze",),
)  # fmt: skip
_SEVERAL_TENSORS = frozenset().union(ops.POINTWISE, ops.BOUNDS, ops.SIGNATURES)


def function(frame: Frame, call: Call, qualified: str) -> Value | None:
    """The result of `torch.<qualified>`, if that is an operation on tensors."""
    namespace, _, name = f"torch.{qualified}".rpartition(".")
    if namespace == "torch.nn.init":
        return _fill(frame, call.value(0, "tensor"), is_random=True)
    if qualified == "autograd.Variable":
        return call.value(0, "data")
    if qualified == "autograd.grad":
        given = filter(None, [call.get(0, "outputs"), call.get(2, "grad_outputs")])
        met = meetings.meet(frame, call.node, lenient=[*meetings.flatten(frame, given)])
        return sequence([met.placed_like()], exact=False)
    if qualified == "Size":
        return SHAPE
    if namespace not in ops.NAMESPACES:
        return None
    if name in ops.TO_PYTHON:
        return NUMBER
    if name in ops.JOINING or name in ops.VARIADIC:
        return _join(frame, call, name)
    first = call.get(0, "input")
    if name not in _ONE_TENSOR and name not in _SEVERAL_TENSORS:
        return None
    if first is None:
        return _by_signature(frame, call, name) if name in ops.SIGNATURES else None
    if name not in ops.POINTWISE and name not in ("where", "isin", "normal"):
        first.value.observe(Evidence.TENSOR)
    rest = call.with_positional(call.positional[1:])
    found = _operation(frame, rest, first, name, in_place=False)
    return found._replace(kind=Kind.TENSOR) if found.kind is Kind.UNKNOWN else found


def method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    value = receiver.value
    if name in moves.MOVES:
        return moves.move(frame, call, value, name)
    if name == "numpy":
        if call.value(None, "force").data is not True:
            meetings.require_cpu(frame, call.node, receiver, "`.numpy()`", explicit=True)
        return ARRAY
    if name == "get_device":
        return moves.device_of(frame, value)._replace(doubtful=True)
    if name in ops.TO_PYTHON:
        return (
            SHAPE if name == "size" and not call.operands else PLAIN if name == "tolist" else NUMBER
        )
    if name in known_factories.NEW:
        return factories.like(frame, call, value, None if name == "new_tensor" else _new_rank(call))
    in_place = name.endswith("_")
    base = name.removesuffix("_")
    if base == "copy" and in_place:
        return _fill(frame, value, is_random=False)
    if base not in _ONE_TENSOR and base not in _SEVERAL_TENSORS:
        return None
    if call.keywords.keys() & {"dim", "keepdim", "descending"}:
        value.observe(Evidence.TENSOR)
    is_unproven = value.kind is Kind.UNKNOWN and value.evidence <= Evidence.NONE
    if is_unproven and base in ops.AMBIGUOUS and not in_place:
        return None
    found = _operation(frame, call, receiver, base, in_place)
    if not in_place:
        is_tensor = found.kind is Kind.UNKNOWN and name in ops.ONLY_TENSORS
        return found._replace(kind=Kind.TENSOR) if is_tensor else found
    if base in ("unsqueeze", "squeeze"):
        assignments.update(frame, receiver.node, found)
        return found
    return _fill(frame, value, base in ops.RANDOM_FILLS)


def _new_rank(call: Call) -> int:
    shape = call.value(0, "size")
    return 0 if shape.exact and not shape.items else MANY


def _fill(frame: Frame, value: Value, is_random: bool) -> Value:
    meetings.write_in_place(frame, value)
    for origin in value.cpu_origins:
        origin.needs_cpu |= is_random  # A seed gives other numbers on a GPU.
    return value


def _operation(frame: Frame, rest: Call, first: Operand, name: str, in_place: bool) -> Value:
    target = first if in_place else None
    other = rest.value(0, "other")
    is_pairwise = name in ("max", "min") and (other.kind is Kind.TENSOR or "other" in rest.keywords)
    if name in ops.POINTWISE or is_pairwise:
        strict, lenient = ([first], rest.operands) if in_place else ([], [first, *rest.operands])
        found = meetings.meet(frame, rest.node, strict, lenient, target)
        return found._replace(dtype="bool") if name in ops.COMPARISONS else found
    if name in ops.BOUNDS:
        # Beside a Python number, a 0-dim tensor is read as a number too.
        has_number = any(bound.value.kind is not Kind.TENSOR for bound in rest.operands)
        strict, lenient = ([], rest.operands) if has_number else (rest.operands, [])
        met = meetings.meet(frame, rest.node, [first, *strict], lenient, target)
        return met._replace(rank=first.value.rank, is_count=first.value.is_count)
    if name in ops.SIGNATURES and (name != "where" or rest.operands):
        return _by_signature(frame, rest.with_positional([first, *rest.positional]), name, target)
    return _of_one_tensor(frame, rest, first.value, name)


def _by_signature(frame: Frame, call: Call, name: str, target: Operand | None = None) -> Value:
    strict: list[Operand] = []
    lenient: list[Operand] = []
    for index, entry in enumerate(ops.SIGNATURES[name].split()):
        parameter, _, family = entry.partition(":")
        operand = call.get(index, parameter.rstrip("?")) if parameter != "-" else None
        if operand is None:
            continue
        is_lenient = parameter.endswith("?") and operand is not target
        (lenient if is_lenient else strict).append(operand)
        if not is_lenient and not operand.value.doubtful:
            operand.value.observe(Evidence.TENSOR)
        if family:
            meetings.need_dtype(frame, call.node, operand.value, family)
    met = meetings.meet(frame, call.node, strict, lenient, target)
    for operand in strict[1:3] if name == "batch_norm" else ():
        meetings.written_by(call.node, operand.value)
    if name == "matmul":
        return met.placed_like(rank=assignments.product_rank(call.value(0), call.value(1)))
    if name in ("equal", "allclose"):
        return NUMBER
    rank = met.rank if name == "where" else None if name in ops.MAY_REDUCE else MANY
    marks = views.mark(frame, call.node, "index_select") if name == "index_select" else ()
    return met.placed_like(rank=rank)._replace(marks=marks)


def _join(frame: Frame, call: Call, name: str) -> Value:
    given = [*filter(None, [call.get(0, "tensors")])] if name in ops.JOINING else call.operands
    operands = []
    for operand in meetings.flatten(frame, given):
        if operand.value.kind is Kind.UNKNOWN and operand in given and name in ops.JOINING:
            operand = indexing.iterate(frame, call.node, operand)  # A list that we didn't see made.
        if not operand.value.doubtful:
            operand.value.observe(Evidence.TENSOR)
        operands.append(operand)
    strict, lenient = (operands, []) if name in ops.JOINING else ([], operands)
    if name == "meshgrid":
        return sequence([meetings.meet(frame, call.node, strict, lenient).placed_like()], False)
    return meetings.meet(frame, call.node, strict, lenient).placed_like()


def _of_one_tensor(frame: Frame, call: Call, value: Value, name: str) -> Value:
    kind = Kind.UNKNOWN if value.kind is Kind.UNKNOWN else Kind.TENSOR
    made = value.placed_like(kind, _rank(call, value, name))
    if kind is Kind.UNKNOWN and value.anchors and value.evidence <= Evidence.NONE:
        made = made._replace(anchors=(derive(value.anchors, Evidence.LIKELY),))
    if value.marks or frame.analysis.facts.module.mentions_rnn:
        made = made._replace(marks=views.after_method(frame, call, value, name))
    keeps_dtype = name in ops.RESHAPING or name in ops.KEEPS_DTYPE
    made = made._replace(dtype=ops.CASTS.get(name, value.dtype if keeps_dtype else None))
    if value.is_count or name in ("sum", "count_nonzero"):
        made = made._replace(is_count=True)
    if name in ops.RANDOM_FILLS or name in ("multinomial", "poisson", "dropout"):
        for origin in value.cpu_origins:
            origin.needs_cpu = True
    if name in ops.SPLITTING or name == "where" or "as_tuple" in call.keywords:
        return sequence([made._replace(rank=None) if name == "unbind" else made], exact=False)
    if name in ("max", "min", "median") and call.operands:
        # The argument is a dimension, or else an unknown tensor to compare with.
        is_dim = "dim" in call.keywords or call.value(0).kind is Kind.PLAIN
        if not is_dim:
            return meetings.meet(frame, call.node, lenient=[Operand(None, value), *call.operands])
        return sequence([made, made])
    if name == "unique" and call.keywords.keys() - {"dim", "sorted"}:
        return sequence([made], exact=False)
    return sequence([made, made]) if name in ops.WITH_INDICES else made


def _rank(call: Call, value: Value, name: str) -> int | None:
    rank = value.rank
    is_exact = rank is not None and rank != MANY
    if name == "unsqueeze":
        return (rank or 0) + 1 if is_exact else MANY
    if name in ("view", "reshape", "expand"):
        shape = call.value(0, "shape", "size")
        if len(call.positional) > 1 and not call.starred:
            return len(call.positional)
        return len(shape.items) if shape.exact else 1 if shape.rank == 0 else MANY
    if name in ops.RESHAPING or name in ops.SPLITTING:
        return MANY
    if name != "squeeze" and name not in ops.REDUCTIONS:
        return rank
    dim = call.get(None if name in ("norm", "vector_norm") else 0, "dim", "axis")
    if dim is None:
        return 0 if name != "squeeze" else MANY if value.anchors else None
    if call.value(None, "keepdim").data is True:
        return rank
    if is_exact and dim.value.kind is Kind.PLAIN:
        return max((rank or 0) - 1, 0)
    # Wrongly assuming dimensions would blame a legal 0-dim CPU tensor.
    return None if value.cpu_origins else rank
