"""The printed form of values and summaries."""

from __future__ import annotations

from devlint.explaining.wording import path_of
from devlint.flow.summary import Calls, Contiguous, Does, Event, OnCpu, Summary, Test
from devlint.flow.values import Value


def show_value(value: Value) -> str:
    """Such as `cpu, rank 1`, `like x, mask` or `(cpu, rank 2; none)`."""
    if value.is_container:
        items = "; ".join(map(show_value, value.items))
        return f"({items})" if value.exact else f"[{items}]"
    places = ["cpu" if origin.is_cpu else origin.cause for origin in value.origins]
    places += ["cpu on purpose"] * (value.on_cpu and value.kind != "array")
    roots = dict.fromkeys(map(path_of, value.roots))
    if roots and all(origin.is_cpu for origin in value.origins):
        places.append(f"like {' and '.join(roots)}")
    if not places:
        return value.kind
    rank = [f"rank {value.rank}"] * (value.rank is not None and value.rank >= 0)
    kind = [value.kind] * (value.kind not in ("tensor", "unknown"))
    marks = [mark.name if mark.cause == "view" else mark.cause for mark in value.marks]
    return ", ".join([" or ".join(dict.fromkeys(places)), *rank, *kind, *marks])


def _guard(tests: tuple[Test, ...]) -> str:
    def shown(test: Test) -> str:
        operand = "|".join(sorted(test.operand)) if test.relation == "type" else repr(test.operand)
        relation = {"none": "None", "true": "true", "empty": "empty"}.get(test.relation, operand)
        return f"{path_of(test.subject)} is {'' if test.holds else 'not '}{relation}"

    return " if " + " and ".join(map(shown, tests)) if tests else ""


def _event(event: Event) -> str:
    if isinstance(event, Calls):
        given = event.call.everything if event.given is None else filter(None, event.given)
        callee = "unseen code" if event.given is None else event.callee.function
        return f"calls {callee}: {'; '.join(map(show_value, given))}"
    if isinstance(event, OnCpu | Contiguous | Does):
        need = "requires on cpu" if isinstance(event, OnCpu) else "requires contiguous"
        return f"{getattr(event, 'effect', need)}: {show_value(event.operand.value)}"
    values = (value for _, value in (*event.strict, *event.lenient) if value.kind != "plain")
    return f"requires same: {'; '.join(map(show_value, values))}"


def show_summary(summary: Summary) -> str:
    lines = [f"{summary.function}"]
    lines += [f"  result: {show_value(value)}{_guard(tests)}" for tests, value in summary.results]
    lines += [f"  stores {name}: {show_value(value)}" for name, value in summary.stores.items()]
    for event in summary.events:
        lines.append(f"  @{event.at} {_event(event)}{_guard(summary.context(event.at).tests)}")
    return "\n".join(dict.fromkeys(lines)) + "\n"
