"""Facts about views that become the hidden state of an RNN."""

from __future__ import annotations

from devlint import facts
from devlint.flow.summary import Calls, Does, Event
from devlint.flow.values import UNSHOWN, Origin, leaves
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import Seen
from devlint.ir.code import operands
from devlint.knowledge import operations

_HANDING_ON = ("bind", "copy", "sequence", "unpack", "choose", "collect", "iterate")


def views(case: Case, group: list[Origin]) -> Facts:
    origin, is_view = group[0], group[0].name != "index_select"
    uses = [
        use
        for each in group
        for use in case.seen(each, "state")
        if use.other != 1 or each.role or not is_view
    ]
    if not uses:
        return
    value = case.point(origin).scene.summary.values[origin.at]
    op = origin.function.op(origin.at)
    is_tensor = (op[0] == "item" and len(op[2]) > 1) or not (value.is_container or value.doubtful)
    copies, doubt = [case.span(origin)] * is_tensor, ""
    if not (is_tensor and _is_only_state(case, group, uses)):
        states = [_state_spans(case, use) for use in uses]
        if all(states):
            copies = [span for spans in states for span in spans]
        else:
            doubt = "other code may rely on the view's layout, or on its sharing memory"
    yield facts.StridedState(
        case.span(origin),
        origin.name,
        is_view and any(each.other for each in uses),
        tuple(case.span(each.point) for each in uses),
        case.source(origin),
        tuple(dict.fromkeys(copies)),
        doubt,
    )


def _state_spans(case: Case, use: Seen) -> list[facts.Span]:
    """Where the RNN is given the state, if it is sure to be a tensor there."""
    point, register = use.point, use.operand.register
    if register is None or not case.is_here(point):
        return []
    summary = point.scene.summary
    value = summary.value(register, point.at)
    is_made = bool(value.marks) and value.evidence > UNSHOWN and not (value.doubtful or value.alias)
    is_tensor = is_made or case.proofs.is_tensor(summary, point.at, value)
    return case.spans(point, register) if is_tensor else []


def _is_only_state(case: Case, group: list[Origin], uses: list[Seen]) -> bool:
    """Whether nothing but these RNNs reads the view, and nothing is written while it waits."""
    origin = group[0]
    if origin.name == "index_select":  # It is a contiguous copy already.
        return True
    on_the_way = {point for use in uses for point in use.point.stack()}
    births = {point for use in uses for point in case.point(origin, use.point).stack()}
    for scene in {point.scene for point in on_the_way | births}:
        start = min([point.at for point in births if point.scene is scene], default=-1)
        end = max([_last_run(point) for point in on_the_way if point.scene is scene], default=-1)
        written = {each.at for each in scene.summary.events if _is_write(each)}
        for point in (Point(scene, at) for at in range(start + 1, end)):
            if point not in on_the_way and (point.at in written or _may_write(point)):
                return False
        before = scene.function.code.ops[: max(start, 0)]
        if any(op[0] == "with" and start < op[2] <= end for op in before):
            return False  # A copy that is made under `no_grad` wants no gradients.
        for point in (Point(scene, at) for at in range(start + 1, len(scene.function.code.ops))):
            if point not in on_the_way and _reads(case, point, group):
                return False
    return True


def _is_write(event: Event) -> bool:
    return isinstance(event, Calls) or (isinstance(event, Does) and event.effect == "written")


def _may_write(point: Point) -> bool:
    """Whether it calls a layer or a callback, or names the tensor that takes its result."""
    if point.op[0] != "call":
        return False
    is_known = point.value(point.op[1]).kind not in ("module", "object", "function", "unknown")
    is_tensor_method = point.op[2] in operations.ONLY_TENSORS | operations.ARRAYS_OR_TENSORS
    return not (is_known or is_tensor_method) or bool({"out", "inplace"} & dict(point.op[4]).keys())


def _last_run(point: Point) -> int:
    """The end of the outermost loop around it, or else its own place."""
    blocks = point.function.order.blocks(point.at)
    return max([point.at, *(block.end for block in blocks if block.kind != "branch")])


def _reads(case: Case, point: Point, group: list[Origin]) -> bool:
    """Whether the operation does more with the view than to hand it on, or ask what it is."""

    def is_view(register: int) -> bool:
        return any(mark in group for leaf in leaves(point.value(register)) for mark in leaf.marks)

    op = point.op
    if op[0] in _HANDING_ON or not any(map(is_view, operands(op))):
        return False
    if op[0] == "return":
        return not point.scene.caller or case.evidence.has_unseen_users(point.function)
    is_plain = op[0] in ("attribute", "call", "compare") and point.value(point.at).kind == "plain"
    return not (is_plain or is_view(point.at)) or op[0] == "augment"
