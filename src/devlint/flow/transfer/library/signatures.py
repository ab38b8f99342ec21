"""Applies the signatures of `knowledge.signatures`, as the requirements and result of a call."""

from __future__ import annotations

from collections import defaultdict
from functools import cache

from devlint.flow.joins import join_all, sequence
from devlint.flow.summary import Call
from devlint.flow.transfer import meetings
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import CERTAIN, SHAPE, UNKNOWN, Operand, Tag, Value, leaves
from devlint.knowledge.signatures import SIGNATURES


def model(name: str) -> Model | None:
    return _apply if name in SIGNATURES else None


@cache
def _parsed(name: str) -> tuple[list[tuple[str, str, str]], list[str]]:
    parameters, results = SIGNATURES[name].split(" -> ")
    return [each.partition(": ") for each in parameters.split(", ")], results.split(", ")


def _apply(frame: Frame, call: Call, name: str) -> Value:
    parameters, results = _parsed(name)
    roles: dict[str, list[Operand]] = defaultdict(list)
    for index, (parameter, _, role) in enumerate(parameters):
        roles[role] += filter(None, [call.get(index, parameter)])
    for operand in roles["On"]:
        operand.value.observe(CERTAIN)
    for operand in roles["OnCpu"]:
        meetings.require_cpu(frame, operand, f"`{name.rpartition('.')[2]}`")
    roles["Near"] += meetings.flatten(frame, roles["First"])[:1]
    is_unsorted = any(each.value.data is False for each in roles["Sorted"])
    met = meetings.meet(frame, *(meetings.flatten(frame, roles[role]) for role in ("On", "Near")))
    first = call.value(0, parameters[0][0])
    like = "unknown" if first.is_container else first.kind
    kept = roles["Kept"][0].value if roles["Kept"] else UNKNOWN
    is_tracked = "CpuVector" in results and frame.makes_cpu_tensors
    origins = (frame.origin("brought back", name.rpartition(".")[2]),) if is_tracked else ()
    is_empty = not call.everything or (first.exact and not first.items)
    known = {
        "Tensor": met.placed_like(),
        "Gradients": sequence([join_all(leaves(kept)).placed_like()], exact=False),
        "Packed": met.placed_like("packed")._replace(data=Tag.UNSORTED if is_unsorted else None),
        "Like": met.placed_like(like),
        "Reduced": met.placed_like(like, None),
        "CpuVector": Value("tensor", (), origins, rank=1, on_cpu=True),
        "Shape": sequence(()) if is_empty else SHAPE,
        "Kept": kept,
        "Unknown": UNKNOWN,
    }
    return known[results[0]] if len(results) == 1 else sequence([known[each] for each in results])
