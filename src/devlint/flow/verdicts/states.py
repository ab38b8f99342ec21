"""Facts about views that become the hidden state of an RNN."""

from __future__ import annotations

from devlint import facts, ir
from devlint.flow.values import Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.safety import edits
from devlint.flow.verdicts.tracing import Seen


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
    is_tensor = (isinstance(op, ir.Item) and len(op.indices) > 1) or not (
        value.is_container or value.doubtful
    )
    copies = [case.span(origin)] * is_tensor
    doubt = edits.copying_view(case, case.point(origin), [use.point for use in uses])
    if (doubt or not is_tensor) and all(_is_spelled(case, use) for use in uses):
        at_calls = [(use.point, use.operand.register or 0) for use in uses]
        copies = [span for each in at_calls for span in case.spans(*each)]
        doubt = next(filter(None, (edits.copying_state(case, *each) for each in at_calls)), "")
    yield facts.StridedState(
        case.span(origin),
        origin.name,
        is_view and any(each.other for each in uses),
        tuple(case.span(each.point) for each in uses),
        case.source(origin),
        tuple(dict.fromkeys(copies)),
        doubt,
    )


def _is_spelled(case: Case, use: Seen) -> bool:
    """Whether the RNN's call names the state itself, and it can't be None there."""
    point, register = use.point, use.operand.register
    if register is None or not case.is_here(point) or not case.spans(point, register):
        return False
    value = point.scene.summary.value(register, point.at)
    return not value.doubtful and (value.is_tensor or not value.alias)
