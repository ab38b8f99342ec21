"""A device that `__init__` stores and later code uses, and Lightning's `self.device` there."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.diagnostic import TARGETS
from devlint.facts import Verdict
from devlint.flow.values import Origin
from devlint.verdicts.cuda import survey
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, fields, grade
from devlint.verdicts.repairs import fixed_devices, moves
from devlint.verdicts.tracing import ESCAPES, At, Failure, StaleUse, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    # An attribute that several branches assign gets one finding.
    stored = [o for o in trace.origins("captured") if o.role == "device" and trace.placements(o)]
    first = {(o.function, o.name): o for o in sorted(stored, key=lambda each: -each.at)}
    for origin in (each for each in stored if first[each.function, each.name] is each):
        uses = [(o, use.point) for o in trace.placements(origin) for use in trace.uses(o, "placed")]
        placed = [*{each: None for each, point in uses if point.entry_phase != "building"}]
        failures: list[Failure] = [*survey.mismatches_of(trace, placed)]
        failures = failures or [each for made in placed for each in trace.mismatches(made)]
        failures += [StaleUse(p, origin) for _, p in uses if p.entry_phase == "model"]
        candidate = Candidate("DEV004", origin, failures, fails_on=TARGETS)
        if failures and (found := grade(trace, candidate)):
            doubt = "it may be given a dtype, or a tensor" * _may_hold_dtype(trace, origin, placed)
            repair = moves.doubted(fixed_devices.replace_uses(trace, placed), doubt)
            spans = fixed_devices.uses(trace, placed)
            yield facts.CapturedDevice(*fields(trace, found, repair), name=origin.name, uses=spans)
    for origin in (each for each in trace.origins("early") if each.role == "device"):
        if trace.uses(origin, *ESCAPES) or any(each.source == origin for each in trace.records):
            if found := grade(trace, Candidate("DEV004", origin, is_plain=True)):
                yield Verdict(*fields(trace, found))


@excuse("round-trip", Strength.HABIT)
def round_trip(trace: Trace, use: StaleUse) -> Shown:
    """An input is sent to the stored device, and a result is sent back to the input's."""
    function, op = use.point.function, use.point.op
    sent = function.path(op.callee) if isinstance(op, ir.Call) and op.method == "to" else ""
    for at, later in enumerate(function.code.ops[use.point.at :], use.point.at) if sent else ():
        match later:
            case ir.Call(_, "to", (target, *_)) if function.path(target) == f"{sent}.device":
                return At(function, at)
    return None


@excuse("second-device", Strength.HABIT)
def second_device(trace: Trace, use: StaleUse) -> Shown:
    """The attribute is a device for one purpose, such as `offload_device`, and nothing fails."""
    return use.origin.name.strip("_") != "device" and use.origin


def _may_hold_dtype(trace: Trace, stored: Origin, placed: list[Origin]) -> bool:
    """`to` takes either in place of a device, so each constructor call has to show a device."""
    store, uses = stored.function.op(stored.at), (each.function.op(each.at) for each in placed)
    number = ~store.value if isinstance(store, ir.Store) else -1
    if not (0 <= number < len(stored.function.code.parameters) and "to" in map(ir.member, uses)):
        return False
    calls = trace.callers.constructions(stored.function)
    return any(given[number].kind not in ("device", "none") for _, _, given in calls)
